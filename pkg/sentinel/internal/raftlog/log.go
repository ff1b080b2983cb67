package raftlog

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

// Options connect a Log to its sentinel.
type Options struct {
	Dial   func(ctx context.Context, id string, timeout time.Duration) (net.Conn, error)
	OnNews func()      // the map has changed, or this sentinel has begun to lead
	Fail   func(error) // the log cannot be stored or applied
	Log    *slog.Logger
}

// A Log is one sentinel's member of the Raft group, with the map that its log has led to.
type Log struct {
	store         *Store
	fsm           *fsm
	streams       *streams
	raft          *raft.Raft
	electionTimer electionTimer
	opened        chan struct{} // closed once raft is set
	readyTerm     atomic.Uint64 // the last in which this sentinel led and had applied all earlier entries
}

// Open starts Raft. Run must follow.
func Open(ctx context.Context, store *Store, options Options) (*Log, error) {
	id := store.Identity().ID
	l := &Log{
		store: store, fsm: &fsm{onNews: options.OnNews, fail: options.Fail}, opened: make(chan struct{}),
		streams: &streams{ctx: ctx, id: id, dial: options.Dial, accepted: make(chan net.Conn)},
	}
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(id)
	config.ShutdownOnRemove = false
	config.NoLegacyTelemetry = true
	config.HeartbeatTimeout = heartbeatTimeout
	config.ElectionTimeout = heartbeatTimeout
	config.LeaderLeaseTimeout = heartbeatTimeout
	config.CommitTimeout = commitTimeout
	config.SnapshotThreshold = snapshotEntries
	config.TrailingLogs = snapshotEntries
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
	db := timedStore{store.db, &l.electionTimer}
	err = store.guard(func() (err error) {
		l.raft, err = raft.NewRaft(config, l.fsm, checkedLog{db, options.Fail}, db, snapshots, transport{network, l})
		return err
	})
	if err != nil {
		_ = network.Close()
		return nil, errors.Join(l.fsm.halted, err)
	}
	l.electionTimer.start(l.raft)
	close(l.opened)
	return l, nil
}

// A checkedLog stops a sentinel that cannot store entries, which would otherwise pass for healthy.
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
func (l *Log) Run() {
	l.storeFirstConfiguration() // A crash may have come in the middle of Bootstrap.
	for {
		select {
		case <-l.raft.LeaderCh():
			if term := l.raft.CurrentTerm(); l.raft.State() == raft.Leader && l.await(l.raft.Barrier(0)) == nil {
				l.readyTerm.Store(term)
				l.fsm.onNews()
			}
		case <-l.streams.ctx.Done():
			_ = l.raft.Shutdown().Error() // It never fails.
			return
		}
	}
}

// await waits for a future or for the shutdown, during which Raft may never answer it.
func (l *Log) await(future raft.Future) error {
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
func (l *Log) Serve(conn net.Conn) error {
	select {
	case l.streams.accepted <- conn:
		return nil
	case <-l.streams.ctx.Done():
		return raft.ErrRaftShutdown
	}
}

// Map returns the newest map that this sentinel has, or nil.
func (l *Log) Map() *topology.Map { return l.fsm.current.Load() }

// Events returns the latest changes to the map, oldest first. The caller must not alter or append to them.
func (l *Log) Events() []topology.Event { return l.fsm.history() }

// Leader returns the id of the sentinel that this one takes for the leader, or "".
func (l *Log) Leader() string {
	_, id := l.raft.LeaderWithID()
	return string(id)
}

// Leading reports whether this sentinel leads and has all that earlier leaders committed.
func (l *Log) Leading() bool {
	return l.raft.State() == raft.Leader && l.readyTerm.Load() == l.raft.CurrentTerm()
}

// HasMajority asks the others whether this sentinel still leads.
func (l *Log) HasMajority() bool { return l.await(l.raft.VerifyLeader()) == nil }

// Propose commits changes and returns the outcome of each. After an error they may still take effect.
func (l *Log) Propose(changes ...planner.Change) ([]Outcome, error) {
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

// Term returns a number that differs each time that this sentinel becomes the leader.
func (l *Log) Term() uint64 { return l.readyTerm.Load() }
