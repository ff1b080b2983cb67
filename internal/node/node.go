// Package node joins the engine, the connections, the files and the cluster into a data node.
// All of its state belongs to the one goroutine that runs the loop.
package node

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/commands"
	"github.com/slotkv/slotkv/internal/loop"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/internal/node/persistence"
	"github.com/slotkv/slotkv/internal/node/replicas"
	"github.com/slotkv/slotkv/internal/platform/datadir"
	"github.com/slotkv/slotkv/internal/platform/goheap"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
	"github.com/slotkv/slotkv/internal/platform/release"
	"github.com/slotkv/slotkv/pkg/replication"
)

// redisVersion is the level of the commands, which clients go by.
const redisVersion = "7.2.4"

type node struct {
	loop.Env
	ctx     context.Context // ends with the loop
	level   *slog.LevelVar
	poller  *netpoll.Poller
	hub     *replicas.Hub
	runID   string
	started time.Time

	leading bool           // it is a primary
	link    *replicas.Link // to its primary, if it has one
	cluster *cluster       // nil if it stands alone

	door      door
	listeners listeners
	entrance  *entrance
	waiters   []*waiter
	timers    timers
	rate      rate
	access    access
	seen      observations

	stopped bool
	failure error
}

// Run serves until ctx ends or a client asks for a shutdown. It keeps level as the configuration says.
func Run(ctx context.Context, cfg config.Config, log *slog.Logger, level *slog.LevelVar) error {
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + cfg.IOThreads) // each keeps a processor while it is busy, even as it waits
	if cfg.IOThreads > 1 {
		runtime.LockOSThread() // so that the loop's CPU time can be told from the relays'
		defer runtime.UnlockOSThread()
	}
	return RunOn(ctx, datadir.Disk{}, cfg, log, level)
}

// RunOn is Run with the data on another disk than the system's.
func RunOn(ctx context.Context, disk datadir.Disk, cfg config.Config, log *slog.Logger, level *slog.LevelVar) error {
	lock, err := disk.Lock(cfg.Dir)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if len(cfg.Join) == 0 {
		if err := peers.CheckStandalone(cfg.Dir); err != nil {
			return err
		}
	}
	listeners, err := openListeners(&cfg)
	if err != nil {
		return err
	}
	defer listeners.close()
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	n, err := newNode(life, &cfg, log, level)
	if err != nil {
		return err
	}
	n.Disk, n.listeners = disk, listeners
	if len(cfg.Join) > 0 {
		n.failure = n.join(listeners.host())
	}
	var stopHTTP func()
	if n.failure == nil {
		stopHTTP, n.failure = n.serveHTTP()
	}
	if n.failure == nil {
		defer stopHTTP()
		n.failure = n.startAccepting()
	}
	if n.failure == nil {
		go n.load()
		go goheap.Tend(life)
		defer context.AfterFunc(ctx, func() {
			n.Mailbox.Post(func() { n.depart(nil, func() { n.shutDown(n.savesOnStop(), func() {}) }) })
		})()
		for !n.stopped {
			n.turn()
		}
	}
	listeners.close()
	end()
	return errors.Join(n.failure, n.close())
}

func newNode(ctx context.Context, cfg *config.Config, log *slog.Logger, level *slog.LevelVar) (n *node, err error) {
	n = &node{Env: loop.Env{Config: cfg, Log: log}, level: level, runID: replication.NewID(), started: time.Now(), entrance: newEntrance(cfg)}
	n.ctx = ctx
	if err := n.loadTrust(); err != nil {
		return nil, err
	}
	options := engine.Options{Databases: cfg.Databases, MaxDatabases: config.MaxDatabases, Sharded: len(cfg.Join) > 0, Host: n}
	n.Engine, err = commands.New(options)
	if err != nil {
		return nil, err
	}
	n.poller, err = netpoll.NewPoller()
	if err != nil {
		return nil, err
	}
	n.Mailbox, err = netpoll.NewMailbox(n.poller)
	if err != nil {
		return nil, err
	}
	n.Front = clients.New(n.Engine, n.poller, cfg, log)
	n.Front.ReadGate = n.gate
	if err := n.Front.StartRelays(cfg.IOThreads-1, n.Mailbox.Wake); err != nil {
		return nil, err
	}
	n.hub = replicas.NewHub(&n.Env)
	n.Engine.Log.OnPileUp = n.pileUp
	n.Engine.Extend(slices.Concat(n.connectionCommands(), n.clientCommands(), n.serverCommands(), n.replicationCommands(),
		n.forPeers(n.peerCommands()), n.waitCommands(), n.clusterCommands(), n.aclCommands(), n.toolCommands()))
	if err := n.loadUsers(); err != nil {
		return nil, err
	}
	n.configure()
	return n, nil
}

// configure passes on the options that others keep a copy of.
func (n *node) configure() {
	cfg := n.Config
	n.level.Set(cfg.LogLevel)
	n.Engine.SetNotifications(cfg.NotifyKeyspaceEvents)
	n.Engine.Limits = engine.Limits{
		HashPackedEntries: cfg.HashPackedEntries, HashPackedValue: cfg.HashPackedValue, SetIntsetEntries: cfg.SetIntsetEntries,
		SetPackedEntries: cfg.SetPackedEntries, SetPackedValue: cfg.SetPackedValue, ZSetPackedEntries: cfg.ZSetPackedEntries,
		ZSetPackedValue: cfg.ZSetPackedValue, ListPackedSize: cfg.ListPackedSize, FilterMaxSize: cfg.FilterMaxSize,
		HLLSparseBytes: cfg.HLLSparseBytes, StreamBlockBytes: cfg.StreamBlockBytes, StreamBlockEntries: cfg.StreamBlockEntries,
	}
	n.Engine.LimitTracking(cfg.TrackedKeys)
	n.observe()
	n.watchScripts()
	n.configureAccess()
	n.configureMemory()
	if err := n.listeners.tune(cfg.TCPKeepAlive); err != nil {
		n.Log.Warn("cannot apply tcp-keepalive", "error", err)
	}
	n.hub.Store.Configure()
	if n.hub.Backlog.Size() > 0 {
		n.hub.KeepBacklog()
	}
}

func (n *node) load() {
	if err := n.hub.Store.Load(n.loadHooks()); err != nil {
		n.fail(err)
		return
	}
	n.Mailbox.Post(func() {
		n.Log.Info("ready", "port", n.Config.PeerPort(), "version", release.Version)
		if n.cluster == nil {
			n.replicaOf(n.Config.ReplicaOf)
		}
	})
}

func (n *node) loadHooks() persistence.Hooks {
	return persistence.Hooks{
		Before: func() error {
			n.settle()
			n.Front.CloseUnreleased()
			n.hub.DropReplicas()
			n.hub.History, n.door.open = replication.History{}, false
			return nil
		},
		After: func(at replication.Stamp) {
			n.hub.Restart(at)
			n.Mailbox.Post(n.followMap)
		},
	}
}

// fail stops the node with an error. Any goroutine may call it.
func (n *node) fail(err error) {
	n.Mailbox.Post(func() { n.stopped, n.failure = true, cmp.Or(n.failure, err) })
}

// savesOnStop reports whether a shutdown writes the dump. A cluster member with an AOF does not keep
// its shard waiting for that.
func (n *node) savesOnStop() bool {
	files := n.hub.Store
	return files.Incomplete || len(n.Config.Save) > 0 && (n.cluster == nil || !files.Logs())
}

// shutDown stops the node, after a save if that is wanted. If the save fails, it calls failed and goes on.
func (n *node) shutDown(save bool, failed func()) {
	n.Log.Info("shutting down")
	if !save || n.hub.Store.Loading {
		n.stopped = true
		return
	}
	n.door.closing = true
	n.refresh()
	n.hub.Store.Save(func(err error) {
		n.stopped = n.stopped || err == nil
		if !n.stopped {
			n.Log.Error("not shutting down, since the data could not be saved")
			n.door.closing = false
			n.refresh()
			failed()
		}
	})
}

func (n *node) close() error {
	n.settle()
	n.Front.Close()
	n.hub.Ship()
	n.Mailbox.Stop()
	err := n.hub.Store.Close()
	if n.cluster != nil {
		n.leaveReceipt()
	}
	n.hub.Cuts.Close()
	n.poller.Close()
	return errors.Join(err, n.Engine.Close())
}

// Wake implements engine.Host.
func (n *node) Wake(s *engine.Session) { n.Front.Wake(clients.Of(s)) }

// Published implements engine.Host.
func (n *node) Published(channel, message []byte) {
	both, split := slices.Concat(channel, message), len(channel)
	n.Front.AfterGate(len(both), func() { n.cluster.bus.Publish(both[:split], both[split:]) })
}
