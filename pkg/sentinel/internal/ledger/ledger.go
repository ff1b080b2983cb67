// Package ledger keeps the cluster map under Raft, and a sentinel's state on disk.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
)

const (
	heartbeatTimeout = 250 * time.Millisecond // an election takes about twice this, and longer on a slow disk
	commitTimeout    = 100 * time.Millisecond // within twice this a follower learns of a commit
	snapshotEntries  = 1024                   // between snapshots, and kept behind one
	snapshotsKept    = 2
)

// Options connect a Ledger to its sentinel.
type Options struct {
	Dial   func(ctx context.Context, id string, timeout time.Duration) (net.Conn, error)
	OnNews func()      // the map has changed, or this sentinel has begun to lead
	Fail   func(error) // the ledger cannot go on
	Log    *slog.Logger
}

// A Ledger is one sentinel's part in the Raft group.
type Ledger struct {
	store     *Store
	machine   *machine
	streams   *streams
	raft      *raft.Raft
	pace      pace
	opened    chan struct{} // closed once raft is set
	readyTerm atomic.Uint64 // the last in which this sentinel led and had applied all earlier entries
}

// Open starts Raft. Run must follow.
func Open(ctx context.Context, store *Store, options Options) (*Ledger, error) {
	id := store.Identity().ID
	l := &Ledger{
		store: store, machine: &machine{onNews: options.OnNews, fail: options.Fail}, opened: make(chan struct{}),
		streams: &streams{ctx: ctx, id: id, dial: options.Dial, accepted: make(chan net.Conn)},
	}
	config := raft.DefaultConfig()
	config.LocalID, config.ShutdownOnRemove, config.NoLegacyTelemetry = raft.ServerID(id), false, true
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = heartbeatTimeout, heartbeatTimeout, heartbeatTimeout
	config.CommitTimeout, config.SnapshotThreshold, config.TrailingLogs = commitTimeout, snapshotEntries, snapshotEntries
	config.Logger = hclog.New(&hclog.LoggerOptions{
		Name: "raft", DisableTime: true, Output: slog.NewLogLogger(options.Log.Handler(), slog.LevelDebug).Writer(),
	})
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(store.dir, snapshotsKept, config.Logger)
	if err != nil {
		return nil, err
	}
	network := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: l.streams, Logger: config.Logger, MaxPool: pooledConns, MaxRPCsInFlight: 1, Timeout: callTimeout,
	})
	db := timedStore{store.db, &l.pace}
	err = store.guard(func() (err error) {
		l.raft, err = raft.NewRaft(config, l.machine, checkedLog{db, options.Fail}, db, snapshots, transport{network, l})
		return err
	})
	if err != nil {
		_ = network.Close()
		return nil, errors.Join(l.machine.halted, err)
	}
	l.pace.start(l.raft)
	close(l.opened)
	return l, nil
}

// A checkedLog stops a sentinel that cannot store entries. It would look well, and be of no use.
type checkedLog struct {
	raft.LogStore
	fail func(error)
}

func (c checkedLog) StoreLogs(entries []*raft.Log) error {
	err := c.LogStore.StoreLogs(entries)
	if err != nil {
		c.fail(fmt.Errorf("writing %s: %w", storeFile, err))
	}
	return err
}

// Run returns when the context given to Open has ended and Raft has stopped.
func (l *Ledger) Run() {
	l.bootstrap() // A crash may have come in the middle of Found.
	for {
		select {
		case <-l.raft.LeaderCh():
			if term := l.raft.CurrentTerm(); l.raft.State() == raft.Leader && l.await(l.raft.Barrier(0)) == nil {
				l.readyTerm.Store(term)
				l.machine.onNews()
			}
		case <-l.streams.ctx.Done():
			_ = l.raft.Shutdown().Error() // It never fails.
			return
		}
	}
}

// await does not trust Raft to answer a future during its shutdown.
func (l *Ledger) await(future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-l.streams.ctx.Done():
		return raft.ErrRaftShutdown
	}
}

// Serve hands Raft a stream, which it closes when it has done.
func (l *Ledger) Serve(conn net.Conn) error {
	select {
	case l.streams.accepted <- conn:
		return nil
	case <-l.streams.ctx.Done():
		return raft.ErrRaftShutdown
	}
}

// Map returns the newest map that this sentinel has, or nil.
func (l *Ledger) Map() *topology.Map { return l.machine.current.Load() }

// Events returns the latest changes to the map, oldest first. The caller must not alter or append to them.
func (l *Ledger) Events() []topology.Event { return l.machine.history() }

// Leader returns the id of the sentinel that this one takes for the leader, or "".
func (l *Ledger) Leader() string {
	_, id := l.raft.LeaderWithID()
	return string(id)
}

// Leading reports whether this sentinel leads and has all that earlier leaders committed.
func (l *Ledger) Leading() bool {
	return l.raft.State() == raft.Leader && l.readyTerm.Load() == l.raft.CurrentTerm()
}

// Propose commits changes and returns the outcome of each. After an error they may still take effect.
func (l *Ledger) Propose(changes ...planner.Change) ([]Outcome, error) {
	entry, err := planner.Encode(l.Map().InUse(), changes)
	if err != nil {
		return nil, err
	}
	future := l.raft.Apply(entry, callTimeout)
	if err := l.await(future); err != nil {
		return nil, err
	}
	outcomes, applied := future.Response().([]Outcome)
	if !applied {
		return nil, raft.ErrRaftShutdown
	}
	return outcomes, nil
}

// Term returns a number that differs from one spell as leader to the next.
func (l *Ledger) Term() uint64 { return l.readyTerm.Load() }
