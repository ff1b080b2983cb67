package raftlog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"github.com/slotkv/slotkv/internal/cluster/planner"
)

// A slowDisk is a database each of whose writes takes two syncs, as bbolt's do.
type slowDisk struct {
	*raft.InmemStore
	sync time.Duration
	busy chan struct{}
}

func (d slowDisk) wait() {
	d.busy <- struct{}{}
	time.Sleep(2 * d.sync)
	<-d.busy
}

func (d slowDisk) Close() error { return nil }

func (d slowDisk) Set(key, value []byte) error {
	d.wait()
	return d.InmemStore.Set(key, value)
}

func (d slowDisk) SetUint64(key []byte, value uint64) error {
	d.wait()
	return d.InmemStore.SetUint64(key, value)
}

func (d slowDisk) StoreLogs(entries []*raft.Log) error {
	d.wait()
	return d.InmemStore.StoreLogs(entries)
}

// A trio is three Logs that are joined by pipes.
type trio struct {
	logs  []*Log
	stops []func()

	mu    sync.Mutex
	pipes []net.Conn
	down  map[string]bool
	byID  map[string]*Log
}

func startTrio(t *testing.T, syncs [3]time.Duration) *trio {
	g := &trio{down: map[string]bool{}, byID: map[string]*Log{}}
	for i, delay := range syncs {
		store := &Store{dir: t.TempDir(), db: slowDisk{raft.NewInmemStore(), delay, make(chan struct{}, 1)}}
		id := fmt.Sprint(i)
		store.identity.Store(&Identity{ID: id})
		ctx, fail := context.WithCancelCause(t.Context())
		l, err := Open(ctx, store, Options{Dial: g.dial, OnNews: func() {}, Fail: fail, Log: slog.New(slog.DiscardHandler)})
		check(t, err)
		var running sync.WaitGroup
		running.Go(l.Run)
		g.logs, g.byID[id] = append(g.logs, l), l
		g.stops = append(g.stops, func() {
			g.cut(id)
			fail(nil)
			running.Wait()
		})
	}
	check(t, g.logs[0].Bootstrap([]string{"0", "1", "2"}))
	return g
}

func (g *trio) dial(_ context.Context, id string, _ time.Duration) (net.Conn, error) {
	near, far := net.Pipe()
	g.mu.Lock()
	g.pipes = append(g.pipes, near)
	l, down := g.byID[id], g.down[id]
	g.mu.Unlock()
	if down {
		return nil, errors.New("connection refused")
	}
	return near, l.Serve(far)
}

func (g *trio) cut(id string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.down[id] = true
	for _, pipe := range g.pipes {
		_ = pipe.Close()
	}
}

// awaitLeader returns its index. The clock is synctest's, so the limit is no claim about this machine.
func (g *trio) awaitLeader(t *testing.T, limit time.Duration) int {
	for start := time.Now(); time.Since(start) < limit; time.Sleep(10 * time.Millisecond) {
		if i := slices.IndexFunc(g.logs, (*Log).Leading); i >= 0 {
			t.Logf("a leader after %v", time.Since(start))
			return i
		}
	}
	t.Fatalf("no leader within %v", limit)
	return 0
}

func TestElectionsKeepPaceWithTheDisks(t *testing.T) {
	const fast, slow, slowest = time.Millisecond, 80 * time.Millisecond, 500 * time.Millisecond
	for syncs, limit := range map[[3]time.Duration]time.Duration{
		{fast, fast, fast}:          5 * time.Second,
		{slow, slow, slow}:          20 * time.Second,
		{slowest, slowest, slowest}: 90 * time.Second,
		{fast, slowest, slowest}:    90 * time.Second,
		{slowest, fast, slowest}:    90 * time.Second,
	} {
		t.Run(fmt.Sprint(syncs), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := startTrio(t, syncs)
				defer func() {
					for _, stop := range g.stops {
						stop()
					}
					time.Sleep(time.Minute) // for the writes that are under way
				}()
				first := g.awaitLeader(t, limit)
				_, err := g.logs[first].Propose(planner.Change{Bootstrap: &planner.Bootstrap{Cluster: "c", DownAfter: time.Second}})
				check(t, err)
				g.stops[first]()
				second := g.logs[g.awaitLeader(t, limit)]
				term := second.Term()
				time.Sleep(10 * time.Second)
				if !second.Leading() || second.Term() != term || second.Map() == nil {
					t.Errorf("the second leader has not lasted, or lacks the map")
				}
				if got := second.raft.ReloadableConfig().ElectionTimeout; slices.Max(syncs[:]) == fast && got != heartbeatTimeout {
					t.Errorf("with fast disks the election time-out is %v", got)
				}
			})
		})
	}
}
