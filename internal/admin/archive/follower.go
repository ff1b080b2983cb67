package archive

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slotkv/slotkv/internal/admin/place"
	"github.com/slotkv/slotkv/internal/admin/source"
	"github.com/slotkv/slotkv/internal/admin/task"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/pkg/replication"
)

const maxQueuedSegments = 4096 // of one shard

var errShardGone = errors.New("the shard has been removed")

// A follower archives one shard. One goroutine reads the log, one stores it, and one takes snapshots.
type follower struct {
	*Archiver
	shard topology.ShardID
	since time.Time

	// These are the reader's, and others look at them under the Archiver's lock.
	chain       *Chain // nil until it has one
	history     replication.History
	committed   replication.Offset
	committedAt time.Time
	mapVersion  uint64
	primary     topology.Member
	hangUp      func() // nil between links
	heardAt     time.Time
	// supersededAt is when the map was first seen to name another primary. Only followMap and aim set it.
	supersededAt time.Time

	batch    batch
	sealedAt time.Time
	queue    chan batch
	unstored atomic.Int64 // batches
}

// A batch is the commits that go into one segment. One of a shard without writes only moves the chain's Until.
type batch struct {
	chain      *Chain
	start, end replication.Offset
	data       []byte // the log and, once it is sealed, the segment
	claims     []Claim
	history    string
	until      time.Time // zero if there has been no commit
}

// newFollower must be called under the lock.
func (a *Archiver) newFollower(shard topology.ShardID) *follower {
	f := &follower{Archiver: a, shard: shard, since: time.Now(), heardAt: time.Now(), queue: make(chan batch, maxQueuedSegments)}
	f.chain = a.catalog.latest(shard)
	if f.chain != nil {
		f.history.ID = f.chain.History
		f.committed = f.chain.End
	}
	return f
}

// run returns when reading has ended or the shard is gone, and what was read is stored.
func (f *follower) run(reading, writing context.Context) {
	reading, stop := context.WithCancel(reading)
	var helpers sync.WaitGroup
	helpers.Go(func() { f.store(writing) })
	helpers.Go(func() { f.takeSnapshots(reading) })
	trouble := f.newTrouble("follow the primary", "shard", f.shard)
	for {
		err := f.follow(reading, writing, trouble)
		f.seal(writing)
		pause := lookEvery
		if time.Since(f.heardAt) > time.Minute {
			pause = time.Second
		}
		if errors.Is(err, errShardGone) || task.Sleep(reading, pause) != nil {
			break
		}
		if time.Since(f.heardAt) > 3*time.Second { // A failover is no trouble.
			trouble.note(reading, err)
		}
	}
	stop()
	close(f.queue)
	helpers.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.status.Map.Shard(f.shard) == nil {
		delete(f.followers, f.shard)
	}
}

// follow returns when its link to the primary has ended.
func (f *follower) follow(reading, writing context.Context, trouble *trouble) error {
	ctx, hangUp := context.WithCancel(reading)
	defer hangUp()
	m, primary, err := f.aim(hangUp)
	if err != nil {
		return err
	}
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.hangUp = nil
	}()
	link, start, err := f.attach(ctx, m, primary)
	if err != nil {
		return fmt.Errorf("%s: %w", primary.Addr, err)
	}
	defer link.Close()
	defer link.KeepAlive()()
	f.begin(m, start)
	f.Log.Info("following the primary", "shard", f.shard, "primary", primary.Addr, "resumed", start.Resumes)
	for in := (stream{in: link, start: start.Offset}); ; {
		commit, err := in.next()
		if err != nil {
			return fmt.Errorf("%s: %w", primary.Addr, err)
		}
		trouble.note(ctx, nil)
		f.take(writing, &in, commit)
	}
}

// aim returns the primary by the newest map.
func (f *follower) aim(hangUp func()) (*topology.Map, *topology.Node, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	m := f.status.Map
	shard := m.Shard(f.shard)
	switch {
	case shard == nil:
		return nil, nil, errShardGone
	case m.Node(shard.Primary.ID) == nil:
		return nil, nil, errors.New("the shard has none at present")
	}
	f.primary = shard.Primary
	f.supersededAt = time.Time{}
	f.hangUp = hangUp
	return m, m.Node(shard.Primary.ID), nil
}

func (f *follower) attach(ctx context.Context, m *topology.Map, primary *topology.Node) (link *source.Link, start topology.ArchiveStart, err error) {
	server, err := source.Node(ctx, f.cluster, primary)
	if err != nil {
		return nil, start, err
	}
	id, _ := f.history.At(f.committed)
	request, _ := json.Marshal(topology.ArchiveRequest{Cluster: m.Cluster, Shard: f.shard, History: id, Offset: f.committed}) // cannot fail
	link, status, err := server.Ask(ctx, topology.CmdArchive, string(request))
	if err != nil {
		return nil, start, err
	}
	if json.Unmarshal([]byte(status), &start) != nil || start.Offset < 0 || start.Resumes && (f.chain == nil || start.Offset != f.committed) {
		link.Close()
		return nil, start, fmt.Errorf("it answered %.200q", status)
	}
	return link, start, nil
}

// begin goes on with the chain, or starts another.
func (f *follower) begin(m *topology.Map, start topology.ArchiveStart) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.history = start.History
	f.heardAt = time.Now()
	if start.Resumes {
		return
	}
	chain := &Chain{
		Folder: fmt.Sprintf("%s%d-%s-%.6s/", chainPrefix, f.shard, time.Now().UTC().Format("20060102T150405Z"), replication.NewID()),
		Shard:  f.shard, Start: start.Offset, End: start.Offset,
	}
	chain.History, _ = start.At(start.Offset)
	if !start.EmptyAt.IsZero() {
		chain.Bases = []Base{{Offset: start.Offset, DB: start.DB, Time: start.EmptyAt.UTC()}}
	}
	if f.chain != nil {
		chain.Cause, chain.Loss = f.causeOfGap(m, start)
		f.counts.gaps.Add(1)
		f.covering = false
		f.Log.Warn("a gap begins in the archive, and ends with the next snapshot", "shard", f.shard, "from", later(f.committedAt, f.chain.Until), "cause", chain.Cause)
	}
	f.catalog.Chains = append(f.catalog.Chains, chain)
	f.chain = chain
	f.committed = start.Offset
	f.committedAt = time.Time{}
}

func (f *follower) causeOfGap(m *topology.Map, start topology.ArchiveStart) (cause string, loss uint64) {
	i := slices.IndexFunc(m.Losses, func(l topology.Loss) bool { return l.Shard == f.shard })
	switch {
	case start.Diverged && i >= 0:
		return fmt.Sprintf("shard %d lost data", f.shard), m.Losses[i].Version
	case start.Diverged:
		return fmt.Sprintf("shard %d had a primary that the archiver never reached, as when all nodes stop at once, or lost its last writes", f.shard), 0
	case start.Fork > f.committed:
		return fmt.Sprintf("the new primary of shard %d did not have what the archiver had missed: it has restarted, or repl-backlog-size is too small", f.shard), 0
	}
	return fmt.Sprintf("the archiver had missed more of shard %d than its primary still had (repl-backlog-size)", f.shard), 0
}

// take adds what a commit covers to the batch. While the place keeps the storer waiting, segments get larger.
func (f *follower) take(writing context.Context, in *stream, commit topology.Commit) {
	b := &f.batch
	if b.until.IsZero() {
		b.chain = f.chain
		b.start = in.start
	}
	b.claims = append(b.claims, in.take(commit.Offset, func(log []byte) { b.data = append(b.data, log...) })...)
	b.end = commit.Offset
	b.until = commit.Time
	b.history, _ = f.history.At(commit.Offset)

	f.mu.Lock()
	f.committed = commit.Offset
	f.committedAt = commit.Time
	f.mapVersion = commit.MapVersion
	f.heardAt = time.Now()
	f.mu.Unlock()
	if len(b.data) >= segmentSize || time.Since(f.sealedAt) >= storeEvery-engine.MarkEvery && f.unstored.Load() == 0 {
		f.seal(writing)
	}
}

// seal waits if too much is queued already.
func (f *follower) seal(writing context.Context) {
	b := f.batch
	if b.until.IsZero() {
		return
	}
	f.sealedAt = time.Now()
	f.batch = batch{data: recycle(b.data)}
	if b.end > b.start {
		b.data = b.segment().pack(b.data)
	}
	if f.queued.Acquire(writing, b.weight()) == nil {
		f.unstored.Add(1)
		f.queue <- b
	}
}

func (b *batch) segment() segment { return segment{b.chain.Folder, b.start, b.end} }
func (b *batch) weight() int64    { return min(int64(len(b.data)), maxQueued) }

// store writes the batches in order. A chain gets one only once its segment is in the place.
func (f *follower) store(ctx context.Context) {
	trouble := f.newTrouble("store the log", "shard", f.shard)
	for b := range f.queue {
		for b.end > b.start && ctx.Err() == nil {
			err := place.Put(ctx, f.place, b.segment().name(), b.data)
			trouble.note(ctx, err)
			if err == nil {
				break
			}
			_ = task.Sleep(ctx, storeEvery)
		}
		if ctx.Err() == nil {
			f.extend(b)
		}
		f.queued.Release(b.weight())
		f.unstored.Add(-1)
	}
}

func (f *follower) extend(b batch) {
	f.counts.logBytes.Add(int64(b.end - b.start))
	f.mu.Lock()
	defer f.mu.Unlock()
	b.chain.End = b.end
	b.chain.History = b.history
	b.chain.Until = b.until
	for _, claim := range b.claims {
		b.chain.addClaim(claim)
	}
}
