package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/place"
	"github.com/slotkv/slotkv/internal/admin/task"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/release"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// unfinishedName is the lease of a backup that is being written, or whose writer was killed.
	unfinishedName = "unfinished"
	// ShardsAtOnce bounds the memory that uploads and downloads take.
	ShardsAtOnce = 8
	// failoverTime, in down-after, is how long a shard that cannot be read is waited for.
	failoverTime = 5
	askAgain     = 200 * time.Millisecond
)

var errMoving = errors.New("slots are moving")

// Progress says how far a backup has come.
type Progress struct {
	Bytes        int64 // saved by the present attempt
	Done, Shards int
	// Blocked is set if slots are moving, so that the backup waits and starts over.
	Blocked bool
}

type run struct {
	cluster *admin.Client
	place   place.Place
	lease   *place.Lease
	report  func(Progress)
}

// Run writes a snapshot of each shard into a new or empty place, and reports each second. If some shards cannot be
// read, it saves the others, and the manifest says which are missing. After an error it leaves nothing.
func Run(ctx context.Context, cluster *admin.Client, to place.Place, report func(Progress)) (*Manifest, error) {
	r := &run{cluster: cluster, place: to, report: report}
	names, err := to.List(ctx, "", "")
	if err != nil {
		return nil, err
	}
	leftovers := slices.Contains(names, unfinishedName) && !slices.ContainsFunc(names, func(name string) bool { return !isOwn(name) })
	if len(names) > 0 && !leftovers {
		return nil, fmt.Errorf("%s is not empty; a backup needs a folder or prefix of its own", to)
	}
	r.lease, err = place.Take(ctx, to, unfinishedName)
	if err != nil {
		return nil, err
	}
	manifest, err := r.write(ctx)
	if err != nil {
		lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		if r.clear(lasting) == nil {
			_ = to.Remove(lasting, unfinishedName)
		}
		return nil, err
	}
	return manifest, to.Remove(ctx, unfinishedName)
}

func isOwn(name string) bool { return name == unfinishedName || isShardFile(name) }

func isShardFile(name string) bool {
	return strings.HasPrefix(name, "shard-") && strings.HasSuffix(name, ".rdb")
}

// clear removes the files of an attempt that has not succeeded.
func (r *run) clear(ctx context.Context) error {
	names, err := r.place.List(ctx, "shard-", "")
	if err == nil {
		err = r.lease.Check(ctx)
	}
	if err != nil {
		return err
	}
	return r.place.Remove(ctx, append(names, ManifestName)...)
}

func (r *run) write(ctx context.Context) (*Manifest, error) {
	for since := time.Now(); ; {
		if err := r.clear(ctx); err != nil {
			return nil, err
		}
		manifest, err := r.try(ctx)
		if !errors.Is(err, errMoving) || time.Since(since) > r.cluster.Timeout {
			return manifest, err
		}
		r.report(Progress{Blocked: true})
		if err := task.Sleep(ctx, time.Second); err != nil {
			return nil, err
		}
	}
}

func (r *run) try(ctx context.Context) (*Manifest, error) {
	before, err := r.cluster.LeaderStatus(ctx)
	if err != nil {
		return nil, err
	}
	m := before.Map
	shards := slices.DeleteFunc(slices.Clone(m.Shards), func(s topology.Shard) bool { return s.Slots.Len() == 0 })
	if len(shards) == 0 {
		return nil, errors.New("the cluster has no shards; run `clusterctl create` first")
	}
	if slices.ContainsFunc(m.Moves, func(move topology.Move) bool { return move.Attempt.ID != 0 }) {
		return nil, errMoving
	}
	manifest := &Manifest{Cluster: m.Cluster, Program: release.Version, Began: time.Now().UTC(), Shards: make([]Shard, len(shards))}
	var size, done atomic.Int64
	stop := task.EachSecond(func() { r.report(Progress{Bytes: size.Load(), Done: int(done.Load()), Shards: len(shards)}) })
	err = task.Each(ctx, len(shards), ShardsAtOnce, func(ctx context.Context, i int) (err error) {
		defer done.Add(1)
		manifest.Shards[i], err = r.save(ctx, before, &shards[i], &size)
		return err
	})
	stop()
	if err != nil {
		return nil, err
	}
	if manifest.Saved().Len() == 0 {
		return nil, fmt.Errorf("no shard can be read: shard %d: %s", manifest.Shards[0].ID, manifest.Shards[0].Missing)
	}
	manifest.Ended = time.Now().UTC()
	manifest.Settings, err = r.cluster.SavedSettings(ctx)
	if err == nil {
		err = r.lease.Check(ctx)
	}
	if err != nil {
		return nil, err
	}
	return manifest, place.Store(ctx, r.place, ManifestName, manifest)
}

// save fails only if the whole backup must.
func (r *run) save(ctx context.Context, before *topology.Status, shard *topology.Shard, size *atomic.Int64) (Shard, error) {
	label := Label{Cluster: before.Map.Cluster, Shard: shard.ID, Slots: shard.Slots}
	text, err := json.Marshal(&label)
	if err != nil {
		return Shard{}, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	m, result := before.Map, Shard{ID: shard.ID, Slots: shard.Slots}
	refresh := func() {
		switch fresh, err := r.cluster.Map(ctx); {
		case err != nil:
			fail(err)
		case fresh.LastAttempt != before.Map.LastAttempt:
			fail(errMoving)
		default:
			m = fresh
		}
	}
	job := Copy{Cluster: r.cluster, Place: r.place, Label: string(text), Memory: before.Nodes[shard.Primary.ID].Report.Memory, Size: size}
	job.Begun = func(at replication.Stamp) (string, error) {
		result.Time = time.Now().UTC()
		refresh()
		if now := m.Shard(shard.ID); now == nil || at.Epoch != now.Epoch {
			return "", errors.New("it does not follow the shard's primary")
		}
		return label.fileName(), context.Cause(ctx)
	}
	var failingSince time.Time
	for {
		saved, err := job.Run(ctx, m, shard.ID)
		if _, unreadable := errors.AsType[nodeError](err); !unreadable {
			if err == nil && saved.Contents.Slots.Without(shard.Slots) != (slots.Set{}) { // left from a move that has just ended
				err = errMoving
			}
			result.File = saved.File
			result.Node = saved.Node
			result.Position = saved.At.Position()
			return result, err
		}
		if failingSince.IsZero() {
			failingSince = time.Now()
		}
		if time.Since(failingSince) > min(failoverTime*m.DownAfter, r.cluster.Timeout) {
			return Shard{ID: shard.ID, Slots: shard.Slots, Missing: err.Error()}, nil
		}
		if err := task.Sleep(ctx, askAgain); err != nil {
			return result, err
		}
		refresh()
	}
}
