package node

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"slices"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	datacommands "github.com/slotkv/slotkv/internal/engine/commands"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/commands"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/internal/node/persistence"
	"github.com/slotkv/slotkv/internal/node/replicas"
	"github.com/slotkv/slotkv/internal/node/status"
	"github.com/slotkv/slotkv/internal/platform/datadir"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
	"github.com/slotkv/slotkv/internal/platform/release"
	"github.com/slotkv/slotkv/internal/platform/standby"
	"github.com/slotkv/slotkv/internal/platform/trust"
	"github.com/slotkv/slotkv/pkg/replication"
)

type node struct {
	ctx    context.Context // ends with the loop
	config *config.Config
	log    *slog.Logger
	level  *slog.LevelVar
	disk   datadir.Disk
	runID  string

	engine  *engine.Engine
	poller  *netpoll.Poller
	mailbox *netpoll.Mailbox

	listeners clients.Listeners
	acceptor  *clients.Acceptor
	clients   *clients.Server
	access    *clients.Access
	certs     *trust.Certs // nil without TLS
	login     peers.Login  // to the primary of replicaof

	shipper  *persistence.Shipper
	store    *persistence.Store
	replicas *replicas.Set
	waiters  *replicas.Waiters

	status            *status.Collector
	configureCommands func()

	leading bool                  // it is a primary
	link    *replicas.PrimaryLink // to its primary, if it has one
	cluster *cluster              // nil if it stands alone

	admission admission
	transfers transfers
	timers    timers
	standby   *standby.Standby // nil with I/O threads, when the loop is bound to its thread
	ended     chan struct{}    // closed by the goroutine that is the loop when it stops
	stopped   bool
	failure   error
}

// Run serves until ctx ends or a client asks for a shutdown. It keeps level as the configuration says.
func Run(ctx context.Context, cfg config.Config, log *slog.Logger, level *slog.LevelVar) error {
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + cfg.IOThreads) // each keeps a processor while it is busy, even as it waits
	if cfg.IOThreads > 1 {
		runtime.LockOSThread() // so that the loop's CPU time can be told from the I/O threads'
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
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	n := &node{ctx: life, config: &cfg, log: log, level: level, disk: disk, runID: replication.NewID()}
	n.listeners, err = clients.Listen(&cfg)
	if err != nil {
		return err
	}
	defer n.listeners.Close()
	if err := n.assemble(); err != nil {
		return err
	}
	stopHTTP, err := n.open()
	defer stopHTTP()
	if err == nil {
		err = n.loop(ctx)
	}
	n.listeners.Close()
	end()
	return errors.Join(err, n.close())
}

// assemble makes the node's parts, and hands each what it needs of the others.
func (n *node) assemble() (err error) {
	cfg := n.config
	if err := n.loadCredentials(); err != nil {
		return err
	}
	n.engine, err = datacommands.New(engine.Options{Databases: cfg.Databases, MaxDatabases: config.MaxDatabases, Sharded: len(cfg.Join) > 0, Host: n})
	if err != nil {
		return err
	}
	n.engine.Log.OnPileUp = n.pileUp
	n.poller, err = netpoll.NewPoller()
	if err != nil {
		return err
	}
	n.mailbox, err = netpoll.NewMailbox(n.poller)
	if err != nil {
		return err
	}

	n.clients = clients.New(n.engine, n.poller, n.mailbox, cfg, n.log)
	n.clients.ReadGate = n.gate
	if err := n.clients.StartIOThreads(cfg.IOThreads - 1); err != nil {
		return err
	}
	n.access = clients.NewAccess(n.clients)
	n.acceptor = clients.NewAcceptor(n.ctx, n.access, n.listeners, n.certs)

	n.shipper = persistence.NewShipper(n.engine, cfg, n.log)
	n.store = persistence.NewStore(persistence.StoreOptions{
		Engine: n.engine, Config: cfg, Shipper: n.shipper, Mailbox: n.mailbox, Disk: n.disk, Logger: n.log,
	})
	n.replicas = replicas.NewSet(n.shipper, cfg, n.mailbox, n.log)
	n.waiters = replicas.NewWaiters(&n.engine.Log, n.replicas, n.store)

	n.status = status.NewCollector(status.Sources{
		Engine: n.engine, Config: cfg, Clients: n.clients, Access: n.access, Shipper: n.shipper, Store: n.store,
		Replicas: n.replicas, Role: n.describeRole, RunID: n.runID,
	})
	n.configureCommands = commands.Install(commands.Options{
		Engine: n.engine, Config: cfg, Clients: n.clients, Access: n.access, Status: n.status,
		Control: n, Files: n.store, Replication: n, Cluster: n, Migrator: n,
	})
	if err := commands.Rename(n.engine, cfg); err != nil {
		return err
	}
	if err := n.access.LoadUsers(); err != nil {
		return err
	}
	n.configure()
	return nil
}

// open joins the cluster, if there is one, and starts to take connections. stopHTTP is never nil.
func (n *node) open() (stopHTTP func(), err error) {
	if len(n.config.Join) > 0 {
		if err := n.join(n.listeners.Host()); err != nil {
			return func() {}, err
		}
	}
	stopHTTP, err = n.status.StartHTTP(n.ctx, n.mailbox, n.log)
	if err != nil {
		return func() {}, err
	}
	return stopHTTP, n.acceptor.Start()
}

func (n *node) load() {
	if err := n.store.Load(n.loadHooks()); err != nil {
		n.fail(err)
		return
	}
	n.mailbox.Post(func() {
		n.log.Info("ready", "port", n.config.PeerPort(), "version", release.Version)
		if n.cluster == nil {
			n.ReplicaOf(n.config.ReplicaOf)
		}
	})
}

func (n *node) loadHooks() persistence.LoadHooks {
	return persistence.LoadHooks{
		Before: func() error {
			n.ship()
			n.giveUp(n.gate())
			n.replicas.DropAll()
			n.shipper.History = replication.History{}
			n.admission.open = false
			return nil
		},
		After: func(at replication.Stamp) {
			n.shipper.Restart(at)
			n.replicas.Backlog.Reset(at.Offset)
			n.mailbox.Post(n.updateAdmission)
		},
	}
}

// fail stops the node with an error. Any goroutine may call it.
func (n *node) fail(err error) {
	n.mailbox.Post(func() { n.stopped, n.failure = true, cmp.Or(n.failure, err) })
}

func (n *node) close() error {
	n.ship()
	n.commitArchives(n.gate(), true)
	n.clients.Flush(n.gate())
	n.clients.Close()
	n.shipper.Ship()
	n.mailbox.Stop()
	err := n.store.Close()
	if n.cluster != nil {
		n.leave()
	}
	n.shipper.Snapshots.Close()
	n.poller.Close()
	return errors.Join(err, n.engine.Close())
}

// Wake implements engine.Host.
func (n *node) Wake(s *engine.Session) { n.clients.Wake(clients.Of(s)) }

// Published implements engine.Host.
func (n *node) Published(channel, message []byte) { n.forward(n.cluster.bus.Publish, channel, message) }

// ShardPublished implements engine.ShardHost.
func (n *node) ShardPublished(channel, message []byte) {
	n.forward(n.cluster.bus.ShardPublish, channel, message)
}

func (n *node) forward(send func(channel, message []byte), channel, message []byte) {
	both, split := slices.Concat(channel, message), len(channel)
	n.clients.AfterGate(len(both), func() { send(both[:split], both[split:]) })
}

// Overhead tells the engine what memory the node takes besides the data.
func (n *node) Overhead() engine.Overhead { return n.status.Overhead() }
