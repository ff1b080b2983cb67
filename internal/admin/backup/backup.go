package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/source"
	"github.com/slotkv/slotkv/internal/admin/task"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/internal/platform/datadir"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

var errMoving = errors.New("slots are moving")

// A Result says what a backup has written.
type Result struct {
	Bytes int64
	Files int
}

// Progress says how far a backup has come.
type Progress struct {
	Bytes int64 // saved by the present attempt
	// Blocked is set if slots are moving, so that the backup waits and starts over.
	Blocked bool
}

// Run writes a snapshot of each shard into a new or empty folder, and reports each second. The files get
// their names only once all are complete, and hold each slot exactly once.
func Run(ctx context.Context, cluster *admin.Client, dir string, report func(Progress)) (Result, error) {
	lock, err := datadir.Lock(dir)
	if err != nil {
		return Result{}, err
	}
	defer lock.Close()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		return Result{}, errors.Join(err, fmt.Errorf("%s is not empty; a backup needs a folder of its own", dir))
	}
	for since := time.Now(); ; {
		result, err := tryBackup(ctx, cluster, dir, report)
		if !errors.Is(err, errMoving) || time.Since(since) > cluster.Timeout {
			return result, err
		}
		report(Progress{Blocked: true})
		if err := task.Sleep(ctx, time.Second); err != nil {
			return Result{}, err
		}
	}
}

func tryBackup(ctx context.Context, cluster *admin.Client, dir string, report func(Progress)) (Result, error) {
	before, err := cluster.Map(ctx)
	if err != nil {
		return Result{}, err
	}
	shards := slices.DeleteFunc(slices.Clone(before.Shards), func(s topology.Shard) bool { return s.Slots.Len() == 0 })
	if len(shards) == 0 {
		return Result{}, errors.New("the cluster has no shards; run `clusterctl create` first")
	}
	if len(before.Moves) > 0 {
		return Result{}, errMoving
	}
	var size atomic.Int64
	files := make([]*datadir.Temp, len(shards))
	labels := make([]Label, len(shards))
	for i, shard := range shards {
		labels[i] = Label{Cluster: before.Cluster, Shard: shard.ID, Slots: shard.Slots}
		files[i], err = datadir.CreateTemp(dir)
		if err != nil {
			return Result{}, err
		}
		defer files[i].Discard()
	}
	defer task.EachSecond(func() { report(Progress{Bytes: size.Load()}) })()
	err = task.Together(ctx, len(shards), func(ctx context.Context, i int) error {
		primary := before.Node(shards[i].Primary.ID)
		if primary == nil {
			return fmt.Errorf("shard %d has no primary at present", shards[i].ID)
		}
		addr, err := cluster.AddrOf(ctx, primary)
		if err == nil {
			err = save(ctx, source.Server{Options: cluster.Access.Options(), Timeout: cluster.Timeout}.At(addr), &labels[i], files[i], &size)
		}
		if err != nil {
			return fmt.Errorf("shard %d at %s: %w", shards[i].ID, primary.Addr, err)
		}
		return nil
	})
	if err != nil {
		return Result{}, err
	}
	after, err := cluster.Map(ctx)
	if err != nil {
		return Result{}, err
	}
	if after.LastAttempt != before.LastAttempt {
		return Result{}, errMoving
	}
	for i, file := range files {
		if err := file.Commit(filepath.Join(dir, labels[i].fileName())); err != nil {
			return Result{}, err
		}
	}
	return Result{Bytes: size.Load(), Files: len(files)}, nil
}

// save copies a snapshot with a label added, and checks it on the way.
func save(ctx context.Context, server source.Server, l *Label, file io.Writer, size *atomic.Int64) error {
	text, err := json.Marshal(l)
	if err != nil {
		return err
	}
	link, err := server.Attach(ctx, replication.Stamp{})
	if err != nil {
		return err
	}
	defer link.Close()
	labelled := rdb.NewLabeller(file, string(text))
	err = link.ReadSnapshot(func(snapshot io.Reader) error {
		_, err := source.EachCommand(io.TeeReader(source.Counted(snapshot, size), labelled), func(args [][]byte) error {
			if key := source.KeyOf(args); key != nil && !l.Slots.Has(slots.Of(key)) { // left from a move that has just ended
				return errMoving
			}
			return nil
		})
		return err
	})
	if err != nil {
		return err
	}
	return labelled.Close()
}
