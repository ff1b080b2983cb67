package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// ImportOptions say what to import.
type ImportOptions struct {
	Files []string         // RDB files, AOFs, and folders that Backup wrote
	From  string           // or a live server
	Once  bool             // stop following as soon as all snapshots are copied
	Merge bool             // the cluster may have keys already
	DB    *int             // copy only this database, into database 0
	Shard topology.ShardID // copy from the files only the slots that this shard owns; 0 for all
}

// importing is what the copiers of one import share.
type importing struct {
	Cluster
	ImportOptions
	sharded, live bool
	wanted        slots.Set // keys of other slots are left out
	own           ownKeys

	record topology.Import
	// begin puts record into the map, once. It must have succeeded before the cluster is written to.
	begin func() error
	begun atomic.Bool

	keys, writes, bytes atomic.Int64
	postponing          atomic.Bool // some deadline has been postponed
	unattended          atomic.Bool // the terminal is gone
}

// Import copies data into a cluster. It follows a live source until ctx ends, and then goes on until the
// cluster has all that the source had by then. It tells progress each second, and returns a summary.
// From before its first write until it has succeeded, the map lists it as unfinished.
func Import(ctx context.Context, cluster Cluster, options ImportOptions, progress io.Writer) (string, error) {
	im := &importing{Cluster: cluster, ImportOptions: options, live: options.From != "", wanted: slots.Full()}
	if im.live == (len(options.Files) > 0) || options.Once && !im.live {
		return "", errors.New("give either files, or a live server with --from and perhaps --once")
	}
	if im.live && options.Shard != 0 {
		return "", errors.New("--shard is for files, not for --from")
	}
	progress, stopWatching := watchTerminal(progress, func() { im.unattended.Store(true) })
	defer stopWatching()
	lasting := context.WithoutCancel(ctx)
	im.record = topology.Import{ID: replication.NewID(), Source: describeFiles(options.Files)}
	if options.Shard != 0 { // Its success must not clear the record of an import into other shards.
		im.record.Source += fmt.Sprintf(" (shard %d)", options.Shard)
	}
	im.begin = sync.OnceValue(func() error {
		im.begun.Store(true)
		return im.Record(lasting, topology.ImportState{Import: im.record})
	})
	t, err := newTarget(ctx, cluster)
	if err != nil {
		return "", err
	}
	defer t.close()
	if err := im.inspect(ctx, t); err != nil {
		return "", err
	}
	if im.live {
		err = im.fromServer(ctx, t, progress)
	} else {
		err = im.fromFiles(ctx, progress)
	}
	if err == nil {
		err = im.Record(lasting, topology.ImportState{Import: im.record, Finished: true})
	}
	if err != nil && im.begun.Load() {
		err = fmt.Errorf("%w. The cluster may hold part of the data; import again, with --merge or after emptying it", err)
	}
	summary := fmt.Sprintf("Imported %d keys", im.keys.Load())
	if im.live {
		summary += fmt.Sprintf(" and %d later writes", im.writes.Load())
	}
	return summary, err
}

// describeFiles names files in one short line, which is the same from any working folder.
func describeFiles(paths []string) string {
	const longest = 200
	var names []string
	for _, path := range paths {
		if whole, err := filepath.Abs(path); err == nil {
			path = whole
		}
		names = append(names, strings.Trim(strconv.QuoteToASCII(path), `"`))
	}
	line := strings.Join(names, ", ")
	if len(line) > longest {
		return "..." + line[len(line)-longest:]
	}
	return line
}

func (im *importing) inspect(ctx context.Context, t *target) error {
	infos, err := t.everywhere(ctx, "INFO", "cluster", "keyspace")
	if err != nil {
		return err
	}
	for _, reply := range infos {
		info, _ := reply.Text()
		im.sharded = field(info, "cluster_enabled") == "1"
		if strings.Contains(info, ":keys=") && !im.Merge {
			return errors.New("the cluster has keys already; with --merge, imported keys replace those of the same name")
		}
	}
	return nil
}

// destination returns the cluster's database for one of the source, and whether that is copied at all.
func (im *importing) destination(db int) (to int, wanted bool, err error) {
	switch {
	case im.DB != nil:
		return 0, db == *im.DB, nil
	case im.sharded && db != 0:
		return 0, false, fmt.Errorf("there are keys in database %d, and a sharded cluster has only one; choose one with --db", db)
	}
	return db, true, nil
}

// counted returns a reader that adds to size.
func counted(r io.Reader, size *atomic.Int64) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		n, err := r.Read(p)
		size.Add(int64(n))
		return n, err
	})
}
