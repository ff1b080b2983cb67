package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/admin/cli"
	"github.com/slotkv/slotkv/internal/admin/restore"
	"github.com/slotkv/slotkv/internal/cluster/topology"
)

type placeArgument struct {
	Place string `arg:"" help:"A folder, or s3://bucket/prefix."`
}

type archiveCommand struct {
	placeArgument
	Keep          time.Duration `default:"168h" help:"How far back moments stay restorable."`
	SnapshotEvery time.Duration `placeholder:"6h" help:"How often a shard is saved whole (default: 6h, or a quarter of --keep if that is less)."`
	HTTP          string        `name:"http" placeholder:"HOST:PORT" help:"Serve metrics here."`
}

func (a archiveCommand) run(ctx context.Context, c *cli.CLI) error {
	return c.Archive(ctx, a.Place, cli.ArchiveOptions{Keep: a.Keep, SnapshotEvery: a.SnapshotEvery, HTTP: a.HTTP})
}

type restoreCommand struct {
	placeArgument
	Shard      *topology.ShardID `placeholder:"N" help:"Restore only the slots that this shard owns now."`
	Until      *string           `placeholder:"TIME" help:"The moment of an archive, as in 2030-01-31T12:00:00Z (default: its end)."`
	NoSettings bool              `help:"Give another cluster none of the saved options and users."`
	consent
}

// run takes an empty --until or --shard 0, which a script may pass by mistake, for an error and not for everything.
func (r restoreCommand) run(ctx context.Context, c *cli.CLI) (err error) {
	options := restore.Options{NoSettings: r.NoSettings}
	if r.Shard != nil {
		options.Shard = *r.Shard
		if options.Shard <= 0 {
			return fmt.Errorf("there is no shard %d", options.Shard)
		}
	}
	if r.Until != nil {
		options.Until, err = time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(strings.TrimSpace(*r.Until)), " ", "T", 1))
		if err != nil || options.Until.IsZero() {
			return fmt.Errorf("--until needs a time with its zone, such as 2030-01-31T12:00:00Z or 2030-01-31T13:00:00.250+01:00, not %q", *r.Until)
		}
	}
	return c.Restore(ctx, r.Place, options, cli.Consent(r.consent))
}
