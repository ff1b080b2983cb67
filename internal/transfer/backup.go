package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/slotkv/slotkv/internal/datadir"
	"github.com/slotkv/slotkv/internal/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// backupName numbers the files of a backup, so that a missing one is noticed.
const backupName = "shard-%d-of-%d.rdb"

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
	files := make([]*datadir.Temp, len(shards))
	for i := range files {
		if files[i], err = datadir.CreateTemp(dir); err != nil {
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
		if err := s.save(ctx, shards[i].Slots, files[i], &size); err != nil {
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
		if err := file.Commit(filepath.Join(dir, fmt.Sprintf(backupName, i+1, len(files)))); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("Saved %d bytes to %s, one file for each of %d shards", size.Load(), dir, len(files)), nil
}

// save copies a snapshot, and checks it on the way.
func (s source) save(ctx context.Context, owned slots.Set, file io.Writer, size *atomic.Int64) error {
	conn, _, _, err := s.attach(ctx, position{})
	if err != nil {
		return err
	}
	defer conn.Close()
	return readSnapshot(conn, func(snapshot io.Reader) error {
		_, err := eachCommand(io.TeeReader(counted(snapshot, size), file), func(args [][]byte) error {
			if key := keyOf(args); key != nil && !owned.Has(slots.Of(key)) { // left from a move that has just ended
				return errMoving
			}
			return nil
		})
		return err
	})
}

// expand puts the files of a backup in place of its folder.
func expand(paths []string) (files []string, err error) {
	for _, path := range paths {
		entries, err := os.ReadDir(path)
		if err != nil { // If it is no file either, opening it will say so.
			files = append(files, path)
			continue
		}
		var one, shards int
		for i := 0; i < len(entries) && shards == 0; i++ {
			_, _ = fmt.Sscanf(entries[i].Name(), backupName, &one, &shards)
		}
		if shards < 1 || shards > slots.Count {
			return nil, fmt.Errorf("%s is a folder that holds no backup; name the RDB files themselves", path)
		}
		for i := range shards {
			files = append(files, filepath.Join(path, fmt.Sprintf(backupName, i+1, shards)))
		}
	}
	return files, nil
}
