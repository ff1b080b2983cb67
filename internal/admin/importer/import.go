package importer

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/trust"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

var errHasKeys = errors.New("the cluster has keys already; with --merge, imported keys replace those of the same name")

// Options say what to import.
type Options struct {
	Files []string         // RDB files, AOFs, and folders that a backup wrote
	From  string           // or a live server
	Once  bool             // stop following as soon as all snapshots are copied
	Merge bool             // the cluster may have keys already
	DB    *int             // copy only this database, into database 0
	Shard topology.ShardID // copy from the files only the slots that this shard owns; 0 for all

	DryRun bool // only read the source, and say what would not come over
	// The authorities of a live source behind TLS, and a certificate to show it.
	FromCA, FromCert, FromKey string
}

// A Result says what an import has copied.
type Result struct {
	Keys   int64
	Writes int64 // of a live source's log, after its snapshot

	Obstacles []Obstacle // of a dry run
}

// importing is what the copiers of one import share.
type importing struct {
	Options
	Observer
	cluster       *admin.Client
	sharded, live bool
	databases     int       // that the cluster offers; only a dry run asks an unsharded one
	wanted        slots.Set // keys of other slots are left out
	largest       int       // argument that the cluster takes; only a dry run and a Load ask
	split         bool      // collections travel in pieces that fit largest
	own           ownKeys
	scratches     scratchPool

	record topology.Import
	// begin puts record into the map, once. It must have succeeded before the cluster is written to.
	begin func() error
	begun atomic.Bool

	keys, writes, bytes atomic.Int64
	postponing          atomic.Bool // some deadline has been postponed
}

// Run copies data into a cluster. It follows a live source until ctx ends, and then goes on until the
// cluster has all that the source had by then.
// From before its first write until it has succeeded, the map lists it as unfinished.
func Run(ctx context.Context, cluster *admin.Client, options Options, observer Observer) (Result, error) {
	im := &importing{Options: options, Observer: observer, cluster: cluster, live: options.From != "", wanted: slots.Full()}
	if im.live == (len(options.Files) > 0) || options.Once && !im.live {
		return Result{}, errors.New("give either files, or a live server with --from and perhaps --once")
	}
	if im.live && options.Shard != 0 {
		return Result{}, errors.New("--shard is for files, not for --from")
	}
	if !im.live && options.sourceFiles() != (trust.Files{}) {
		return Result{}, errors.New("the --from-tls flags need --from")
	}
	defer im.scratches.close()
	lasting := context.WithoutCancel(ctx)
	im.record = topology.Import{ID: replication.NewID(), Source: describeFiles(options.Files)}
	if options.Shard != 0 { // Its success must not clear the record of an import into other shards.
		im.record.Source += fmt.Sprintf(" (shard %d)", options.Shard)
	}
	im.begin = sync.OnceValue(func() error {
		im.begun.Store(true)
		return cluster.RecordImport(lasting, topology.ImportState{Import: im.record})
	})
	t, err := newTarget(ctx, cluster)
	if err != nil {
		return Result{}, err
	}
	defer t.close()
	if options.DryRun {
		return im.rehearse(ctx, t)
	}
	if err := im.inspect(ctx, t); err != nil {
		return Result{}, err
	}
	if im.live {
		err = im.fromServer(ctx, t)
	} else {
		err = im.fromFiles(ctx)
	}
	if err == nil {
		err = cluster.RecordImport(lasting, topology.ImportState{Import: im.record, Finished: true})
	}
	if err != nil && im.begun.Load() {
		err = fmt.Errorf("%w. The cluster may hold part of the data; import again, with --merge or after emptying it", err)
	}
	return Result{Keys: im.keys.Load(), Writes: im.writes.Load()}, err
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
	hasKeys := false
	for _, reply := range infos {
		info, _ := reply.Text()
		im.sharded = field(info, "cluster_enabled") == "1"
		hasKeys = hasKeys || strings.Contains(info, ":keys=")
	}
	if im.sharded {
		err = im.countDatabases(ctx)
	}
	if err == nil && hasKeys && !im.Merge {
		return errHasKeys
	}
	return err
}

// destination returns the cluster's database for one of the source, and whether that is copied at all.
func (im *importing) destination(db int) (to int, wanted bool, err error) {
	switch {
	case im.DB != nil:
		return 0, db == *im.DB, nil
	case im.sharded && (db < 0 || db >= im.databases):
		return 0, false, fmt.Errorf("there are keys in database %d, and cluster-databases is %d; raise that with `clusterctl config set`, "+
			"or choose one database with --db", db, im.databases)
	}
	return db, true, nil
}
