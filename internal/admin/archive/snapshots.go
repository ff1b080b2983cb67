package archive

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slotkv/slotkv/internal/admin/backup"
	"github.com/slotkv/slotkv/internal/admin/task"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/pkg/replication"
)

const (
	snapshotName = "snapshot-%020d.rdb"
	// A snapshot is due early when the log since the last is longer than both of these, so that a restore's time has a bound.
	longLog, logPerData = 1 << 30, 8
	longestRetry        = time.Minute
)

func (f *follower) takeSnapshots(ctx context.Context) {
	trouble, pause := f.newTrouble("take a snapshot", "shard", f.shard), lookEvery
	for task.Sleep(ctx, pause) == nil {
		if !f.snapshotDue() || f.snapshotting.Acquire(ctx, 1) != nil {
			continue
		}
		err := f.takeSnapshot(ctx)
		f.snapshotting.Release(1)
		trouble.note(ctx, err)
		pause = min(4*pause, longestRetry)
		if err == nil {
			pause = lookEvery
		}
	}
}

func (f *follower) snapshotDue() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.committedAt.IsZero() || time.Since(f.heardAt) > lateAfter {
		return false
	}
	if len(f.chain.Bases) == 0 {
		return true
	}
	last := f.chain.Bases[len(f.chain.Bases)-1]
	written := int64(f.committed - last.Offset)
	return written > 0 && (last.File.Name == "" || f.committedAt.Sub(last.Time) >= f.SnapshotEvery) || written > max(longLog, logPerData*f.memory())
}

func (f *follower) memory() int64 { return f.status.Nodes[f.primary.ID].Report.Memory }

// takeSnapshot adds a base to the chain. A replica's snapshot may have writes that a failover then undoes, so it counts
// only if the chain's log comes to include its position.
func (f *follower) takeSnapshot(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f.mu.Lock()
	chain, m, earliest := f.chain, f.status.Map, f.chain.Start
	if n := len(chain.Bases); n > 0 {
		earliest = chain.Bases[n-1].Offset + 1
	}
	job := backup.Copy{Cluster: f.cluster, Place: f.place, Memory: f.memory(), Size: &f.counts.snapshotBytes}
	f.mu.Unlock()
	var committed chan time.Time
	job.Begun = func(at replication.Stamp) (string, error) {
		if at.Offset < earliest {
			return "", errors.New("it is behind the archive")
		}
		answer := make(chan time.Time, 1)
		committed = answer
		go func() { answer <- f.awaitCommit(ctx, chain, at) }()
		return chain.Folder + fmt.Sprintf(snapshotName, at.Offset), nil
	}
	saved, err := job.Run(ctx, m, f.shard)
	if err != nil {
		return err
	}
	at := <-committed
	if at.IsZero() {
		return errors.Join(errors.New("the shard's log has gone on without the snapshot's last writes"), f.place.Remove(ctx, saved.Name))
	}
	f.counts.snapshots.Add(1)
	f.Log.Info("took a snapshot", "shard", f.shard, "node", saved.Node, "keys", saved.Keys, "bytes", saved.Size)
	f.mu.Lock()
	defer f.mu.Unlock()
	// The mark that speaks for the first records after the snapshot is before it, so replays must not end earlier than that does.
	chain.Bases = append(chain.Bases, Base{Offset: saved.At.Offset, DB: saved.At.DB, Time: at.Add(engine.MarkEvery), File: saved.File})
	return nil
}

// awaitCommit returns the time of a commit that covers a position, or zero if the chain will have none.
func (f *follower) awaitCommit(ctx context.Context, chain *Chain, at replication.Stamp) time.Time {
	id, _ := at.At(at.Offset)
	for {
		f.mu.Lock()
		included := f.chain == chain && f.history.Includes(id, at.Offset)
		reached, when := f.committed >= at.Offset, f.committedAt
		f.mu.Unlock()
		switch {
		case included && reached:
			return when
		case !included || task.Sleep(ctx, lookEvery) != nil:
			return time.Time{}
		}
	}
}
