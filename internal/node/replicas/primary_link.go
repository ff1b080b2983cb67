package replicas

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/internal/node/persistence"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
	"github.com/slotkv/slotkv/pkg/replication"
)

const ackEvery = time.Second // if there is nothing new to acknowledge

// A LinkState is how far a PrimaryLink has got, in the words of ROLE.
type LinkState string

// The states.
const (
	Connecting LinkState = "connect"
	Syncing    LinkState = "sync"
	Connected  LinkState = "connected"
)

// LinkOptions say whom a PrimaryLink follows, and what it works with.
type LinkOptions struct {
	Engine  *engine.Engine
	Clients *clients.Server
	Shipper *persistence.Shipper
	Store   *persistence.Store
	Config  *config.Config
	Mailbox *netpoll.Mailbox
	Logger  *slog.Logger

	Primary peers.Target
	Pause   time.Duration         // between tries
	Port    int                   // that this node announces
	Hooks   persistence.LoadHooks // around a full resync
	Fatal   func(error)           // called, off the loop, if the node has lost its data and cannot load it again
}

// A PrimaryLink keeps a replica's data the same as its primary's. A goroutine connects and takes in a snapshot if
// need be; the loop applies the log. Only the loop may use a PrimaryLink.
type PrimaryLink struct {
	LinkOptions
	State     LinkState
	DownSince time.Time
	Failure   error     // why the last try has failed; nil while it is connected
	RetryAt   time.Time // of the next try, if it is backing off

	backoff backoff // the goroutine's

	cancel context.CancelFunc
	client *clients.Client // while connected

	ack        replication.Ack // the last that was sent
	ackedAt    time.Time
	syncWanted bool
	saveWanted bool
}

// Follow begins to follow a primary. The engine's log must be off.
func Follow(ctx context.Context, options LinkOptions) *PrimaryLink {
	ctx, cancel := context.WithCancel(ctx)
	l := &PrimaryLink{LinkOptions: options, State: Connecting, DownSince: time.Now(), cancel: cancel}
	timeout, dir := l.Config.ReplTimeout, l.Config.Dir
	go peers.Retry(ctx, options.Pause, l.Logger.With("primary", options.Primary.Addr), "cannot follow the primary", func() error {
		return l.failed(ctx, l.connect(ctx, dir, timeout))
	})
	return l
}

// failed notes how a connection has ended. Outside a cluster it waits, if the next one would cost the primary
// another full resync.
func (l *PrimaryLink) failed(ctx context.Context, err error) error {
	var pause time.Duration
	if wasted, ok := errors.AsType[wastedSync](err); ok && l.Primary.Hello == nil && ctx.Err() == nil {
		pause = l.backoff.next(wasted.followed)
	}
	retryAt := time.Now().Add(pause)
	l.Mailbox.Post(func() { l.State, l.Failure, l.RetryAt = Connecting, err, retryAt })
	if pause == 0 {
		return err
	}
	l.Logger.Warn("cannot follow the primary; waiting before the next full resync", "primary", l.Primary.Addr, "wait", pause, "error", err)
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
	return nil // It has been logged.
}

// Stop ends the link. The node must not be loading.
func (l *PrimaryLink) Stop() {
	l.cancel()
	l.Disconnect()
}

// Client returns the connection to the primary, or nil.
func (l *PrimaryLink) Client() *clients.Client { return l.client }

// connect returns when the connection has ended.
func (l *PrimaryLink) connect(ctx context.Context, dir string, timeout time.Duration) error {
	conn, err := peers.Dial(ctx, l.Primary, timeout)
	if err != nil {
		return err
	}
	defer conn.Close()
	next, full, err := l.negotiate(conn)
	if err != nil {
		return err
	}
	if full {
		if err := l.resync(ctx, conn, dir, next); err != nil {
			return wastedSync{error: err}
		}
	}
	ended := make(chan error, 1)
	raw, unread := conn.Release()
	err = l.Clients.TakeOver(ctx, raw, unread, func(client *clients.Client) {
		l.Logger.Info("following the primary", "primary", l.Primary.Addr, "resumed", !full)
		l.Shipper.Adopt(next.History)
		l.stream(client, ended)
	})
	if err == nil {
		select {
		case err = <-ended:
		case <-ctx.Done():
		}
	}
	return err
}

// negotiate returns the primary's history and, if a snapshot follows, its position.
func (l *PrimaryLink) negotiate(conn *peers.Conn) (next replication.Stamp, full bool, err error) {
	var own replication.Stamp
	err = l.Mailbox.Call(func() error {
		own = l.Shipper.Ship()
		return nil
	})
	if err != nil {
		return next, false, err
	}
	standalone := l.Primary.Hello == nil // so the primary may be Redis or Valkey
	return conn.PSYNC(replication.Handshake{Node: true, Port: l.Port, AnyType: standalone}, own)
}

func (l *PrimaryLink) resync(ctx context.Context, conn *peers.Conn, dir string, at replication.Stamp) error {
	defer conn.KeepAlive()()
	l.Mailbox.Post(func() { l.State = Syncing })
	snapshot, err := conn.Snapshot()
	if err != nil {
		return err
	}
	hooks := l.Hooks
	hooks.Before = func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return l.Hooks.Before()
	}
	if err = l.Store.Replace(dir, snapshot, at, hooks); errors.Is(err, persistence.ErrEmptied) {
		if err := l.Store.Reload(l.Hooks); err != nil {
			l.Fatal(err)
		}
	}
	return err
}

func (l *PrimaryLink) stream(client *clients.Client, ended chan<- error) {
	var failure error
	since := time.Now()
	l.client = client
	l.State = Connected
	l.Failure = nil
	l.ackedAt = time.Time{}
	client.SetLink(clients.Primary)
	replayer := l.Engine.NewReplayer(engine.FromPrimary, nil)
	client.Consume = func(input []byte) int {
		if l.Shipper.Congested() {
			client.Hold()
			return 0
		}
		used, err := replayer.Apply(input)
		if err != nil { // part of a batch may have been applied, so the data has no position any more
			l.Logger.Error("the primary's log cannot be applied; asking for a full resync", "error", err)
			failure = wastedSync{err, time.Since(since)}
			l.Shipper.Adopt(replication.History{})
			client.Close()
		}
		return used
	}
	client.OnClose = func() {
		l.client, l.State, l.DownSince = nil, Connecting, time.Now()
		ended <- failure
	}
}

// The values of the REPLCONF GETACK that a primary puts into its log.
const (
	GetAckApplied   = "*"      // acknowledge at once
	GetAckSynced    = "synced" // and sync the AOF, if there is one
	GetAckPersisted = "filed"  // and sync the AOF or, without one, write a snapshot
)

// GetAck acts on a REPLCONF GETACK: the next Acknowledge sends, even if nothing is new.
func (l *PrimaryLink) GetAck(value []byte) {
	l.ackedAt = time.Time{}
	l.syncWanted = l.syncWanted || engine.Is(value, GetAckSynced)
	l.saveWanted = l.saveWanted || engine.Is(value, GetAckPersisted)
}

// Acknowledge tells the primary what has been applied and passed on. It must be called in each turn.
func (l *PrimaryLink) Acknowledge() {
	if l.client == nil {
		return
	}
	now, files := l.Clients.Now, l.Store
	if l.Primary.Hello == nil && now.Sub(l.client.Active) > l.Config.ReplTimeout { // in a cluster, the lease tells
		l.Logger.Warn("the primary has been silent for repl-timeout")
		l.client.Close()
		return
	}
	if l.syncWanted {
		l.syncWanted = false
		files.RequestSync()
	}
	if l.saveWanted {
		l.saveWanted = false
		files.Persist()
	}
	var saved replication.Offset // which only a member of a cluster knows how to read
	if l.Primary.Hello != nil {
		saved = files.Saved()
	}
	ack := replication.NewAck(l.Engine.Log.End(), files.Progress.Synced, saved, files.Logs(), l.Config.AppendFsync == config.FsyncAlways)
	if ack == l.ack && now.Sub(l.ackedAt) < min(ackEvery, l.Config.ReplTimeout/3) {
		return
	}
	l.ack = ack
	l.ackedAt = now
	out := &l.client.Session.Reply
	out.Buf = ack.Append(out.Buf)
	l.client.Touch()
}

// Disconnect ends the present connection, if there is one. Another is made.
func (l *PrimaryLink) Disconnect() {
	if l.client != nil {
		l.client.Close()
	}
}
