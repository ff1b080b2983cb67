package importer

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

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/internal/platform/datadir"
	"github.com/slotkv/slotkv/pkg/slots"
)

var errMoving = errors.New("slots are moving")

// Backup writes a snapshot of each shard into a new or empty folder, and returns a summary. The files get
// their names only once all are complete, and hold each slot exactly once.
func Backup(ctx context.Context, cluster Cluster, dir string, progress io.Writer) (string, error) {
	lock, err := datadir.Lock(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		return "", errors.Join(err, fmt.Errorf("%s is not empty; a backup needs a folder of its own", dir))
	}
	for since := time.Now(); ; {
		summary, err := tryBackup(ctx, cluster, dir, progress)
		if !errors.Is(err, errMoving) || time.Since(since) > cluster.Timeout {
			return summary, err
		}
		fmt.Fprintln(progress, "Waiting for slots to stop moving")
		if err := pause(ctx, time.Second); err != nil {
			return "", err
		}
	}
}

func tryBackup(ctx context.Context, cluster Cluster, dir string, progress io.Writer) (string, error) {
	before, err := cluster.Map(ctx)
	if err != nil {
		return "", err
	}
	shards := slices.DeleteFunc(slices.Clone(before.Shards), func(s topology.Shard) bool { return s.Slots.Len() == 0 })
	if len(shards) == 0 {
		return "", errors.New("the cluster has no shards; run `clusterctl create` first")
	}
	if len(before.Moves) > 0 {
		return "", errMoving
	}
	var size atomic.Int64
	files, labels := make([]*datadir.Temp, len(shards)), make([]label, len(shards))
	for i, shard := range shards {
		labels[i] = label{Cluster: before.Cluster, Shard: shard.ID, Slots: shard.Slots}
		files[i], err = datadir.CreateTemp(dir)
		if err != nil {
			return "", err
		}
		defer files[i].Discard()
	}
	defer tell(progress, func() string { return fmt.Sprintf("Saved %d MB", size.Load()>>20) })()
	err = together(ctx, len(shards), func(ctx context.Context, i int) error {
		primary := before.Node(shards[i].Primary.ID)
		if primary == nil {
			return fmt.Errorf("shard %d has no primary at present", shards[i].ID)
		}
		s := source{cluster.Options, cluster.Timeout, slots.Set{}}.at(primary.Addr)
		if err := s.save(ctx, &labels[i], files[i], &size); err != nil {
			return fmt.Errorf("shard %d at %s: %w", shards[i].ID, primary.Addr, err)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	if after, err := cluster.Map(ctx); err != nil {
		return "", err
	} else if after.LastAttempt != before.LastAttempt {
		return "", errMoving
	}
	for i, file := range files {
		if err := file.Commit(filepath.Join(dir, labels[i].fileName())); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("Saved %d bytes to %s, one file for each of %d shards", size.Load(), dir, len(files)), nil
}

// save copies a snapshot with a label added, and checks it on the way.
func (s source) save(ctx context.Context, l *label, file io.Writer, size *atomic.Int64) error {
	text, err := json.Marshal(l)
	if err != nil {
		return err
	}
	conn, _, _, err := s.attach(ctx, position{})
	if err != nil {
		return err
	}
	defer conn.Close()
	labelled := rdb.NewLabeller(file, string(text))
	err = readSnapshot(conn, func(snapshot io.Reader) error {
		_, err := eachCommand(io.TeeReader(counted(snapshot, size), labelled), func(args [][]byte) error {
			if key := keyOf(args); key != nil && !l.Slots.Has(slots.Of(key)) { // left from a move that has just ended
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
