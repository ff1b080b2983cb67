package node

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/node/migration"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/internal/node/replicas"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// linkPause is how long a replica in a cluster waits before it dials its primary again.
const linkPause = 25 * time.Millisecond

// cluster is what a member of a cluster keeps besides.
type cluster struct {
	self    topology.Member
	links   *peers.Links
	folder  *peers.Folder
	bus     peers.Bus
	promise *replication.Promise

	mode    topology.Mode   // of newest
	newest  *topology.Map   // that has come
	current *topology.Map   // that the node has acted on; nil at first
	shard   *topology.Shard // this run's, in current; nil if it has none
	role    shard.Role
	tenure  shard.Tenure
	endRole context.CancelFunc
	during  context.Context // the role
	greeted []greeting

	// gate is that of the node's last time as a primary. It is nil once the node follows another.
	gate     *shard.Gate
	receipts *shard.Receipts

	attempt topology.Attempt
	side    migration.Side // of the attempt, or nil
	strays  slots.Set

	yield     shard.Yield
	loggedAt  time.Time  // when it was last not a primary with a disk fault
	departure *departure // nil unless it has been told to stop

	reported  topology.Report
	nextCheck time.Time // of the report; zero if something may have changed
}

func (n *node) join(listening string) error {
	cfg := n.Config
	identity, err := peers.LoadIdentity(cfg.Dir)
	if err != nil {
		return err
	}
	folder, err := peers.OpenFolder(n.Disk, cfg.Dir, identity, n.Log)
	if err != nil {
		return err
	}
	cl := &cluster{self: topology.Member{ID: identity.ID, Run: topology.RunID(n.runID)}, promise: replication.NewPromise(peers.Now())}
	cl.during, cl.endRole = context.WithCancel(n.ctx)
	cl.folder, cl.tenure = folder, shard.NewTenure(folder.Receipts)
	n.cluster = cl
	n.openReceipts()
	cl.links = peers.Join(n.ctx, peers.Options{
		Dir: cfg.Dir, Identity: identity, Seen: folder.Seen, Sentinels: cfg.Join, Log: n.Log,
		Host: cmp.Or(cfg.AnnounceHost, listening), Port: strconv.Itoa(n.announcedPort()),
		OnMap: func(m *topology.Map) {
			n.Mailbox.Post(func() {
				cl.newest, cl.mode = m, m.Mode
				folder.KeepMap(m)
				n.Engine.SetSharded(m.Sharded())
				n.followMap()
			})
		},
	}, n.report())
	return nil
}

func (n *node) announcedPort() int { return cmp.Or(n.Config.AnnouncePort, n.Config.PeerPort()) }

// followMap acts on the newest map. A node that is loading keeps its role until it has finished.
func (n *node) followMap() {
	cl := n.cluster
	if cl == nil || cl.newest == nil || n.hub.Store.Loading {
		return
	}
	m := cl.newest
	before, _ := cl.slots()
	shard, next := shard.RoleIn(m, cl.self)
	changed := next != cl.role
	if changed {
		n.leaveRole()
	}
	if cl.tenure.Observe(m, cl.self) {
		n.Log.Error("another process has taken this node's place, with a copy of its folder; this one serves no more")
	}
	cl.current, cl.shard, cl.role = m, shard, next
	cl.receipts.Observe(shard, cl.self)
	if changed {
		n.takeRole()
	}
	if n.leading {
		cl.gate.Observe(m, shard)
		n.dropFormerReplicas()
	}
	n.followMoves()
	n.Engine.Log.Safe, cl.nextCheck = n.gate().Safe, time.Time{}
	n.refresh()
	owned, _ := cl.slots()
	n.Engine.DirtyWatches(before.Without(owned))
	n.Engine.Invalidate(before.Without(owned))
	n.Engine.Recheck()
	cl.bus.Follow(n.ctx, m, cl.self, n.Log)
	n.answerGreetings()
}

// dropFormerReplicas ends the feeds of those that have restarted or left the shard.
func (n *node) dropFormerReplicas() {
	for _, r := range n.hub.Replicas {
		if r.Epoch != 0 && n.checkReplica(&r.Peer) != nil {
			r.Client.Close()
		}
	}
}

// sharded reports whether the node behaves like one of Redis Cluster, as a member does until a map says otherwise.
func (n *node) sharded() bool { return n.cluster != nil && n.cluster.mode.Sharded() }

func (n *node) leaveRole() {
	cl := n.cluster
	cl.endRole()
	cl.promise.Withdraw()
	if n.leading {
		n.settle()
		n.Front.CloseUnreleased()
		n.Engine.Invalidate(slots.Full())
		if !n.sharded() {
			n.closeClients()
		}
		n.Log.Info("no longer the primary")
	}
	n.stopReplicating()
	n.hub.DropReplicas()
}

func (n *node) takeRole() {
	cl := n.cluster
	m, r := cl.current, cl.role
	cl.during, cl.endRole = context.WithCancel(n.ctx)
	switch {
	case r.Primary == cl.self:
		n.Log.Info("now the primary", "shard", cl.shard.ID, "epoch", r.Epoch, "offset", n.Engine.Log.End())
		n.hub.KeepBacklog()
		n.hub.Lead(r.Epoch)
		n.leading = true
		cl.gate = shard.NewGate(replication.NewQuorum(cl.self, m.Lease(), n.Config.BusyDownAfter), n.hub.History)
	case r.Addr != "":
		n.Log.Info("now a replica", "shard", cl.shard.ID, "epoch", r.Epoch, "primary", r.Addr)
		cl.gate = nil
		primary := peers.TargetOf(m, cl.self, r.Primary.ID, r.Epoch)
		n.follow(primary, linkPause)
		ctx, term, link := cl.during, cl.promise.Withdraw(), n.link
		go peers.Retry(ctx, linkPause, n.Log.With("primary", r.Addr), "no heartbeats from the primary", func() error {
			began := time.Now()
			err := peers.Answer(ctx, primary, m.DownAfter, cl.promise, term)
			if time.Since(began) >= m.DownAfter { // the log's connection may be dead too, with no way to notice
				n.Mailbox.Post(link.Disconnect)
			}
			return err
		})
	}
}

func (n *node) follow(primary peers.Target, pause time.Duration) {
	n.link = replicas.Start(n.ctx, &n.Env, n.hub, replicas.Options{
		Primary: primary, Pause: pause, Port: n.announcedPort(), Hooks: n.loadHooks(), Fatal: n.fail,
	})
}

// stopReplicating leaves the node neither a primary nor a replica.
func (n *node) stopReplicating() {
	if n.link != nil {
		n.link.Stop()
	}
	n.link, n.leading, n.Engine.Log.On = nil, false, false
}

// slots returns the slots of the node's shard, and those that a move has paused here.
func (cl *cluster) slots() (owned, paused slots.Set) {
	if cl.shard != nil {
		owned = cl.shard.Slots
	}
	if cl.side != nil && cl.side.Holds() {
		paused = cl.attempt.Slots
	}
	return owned, paused
}

func (n *node) followMoves() {
	cl := n.cluster
	var active topology.Move
	if n.leading && cl.current.ActiveMove(cl.shard.ID) != nil {
		active = *cl.current.ActiveMove(cl.shard.ID)
	}
	if active.Attempt.ID == cl.attempt.ID {
		return
	}
	if cl.side != nil {
		cl.side.End()
	}
	cl.attempt, cl.side = active.Attempt, nil
	switch source := cl.current.Shard(active.From); {
	case source == nil || n.stopping():
	case source == cl.shard:
		cl.side = migration.NewSource(&n.Env, n.hub, cl.attempt, cl.mode, n.refresh)
	default:
		cl.side = migration.NewTarget(n.ctx, &n.Env, n.hub, cl.attempt, cl.mode, peers.TargetOf(cl.current, cl.self, source.Primary.ID, 0), n.durable)
	}
}

// dropStrays removes the keys of slots that the shard has shed. It waits for a second sighting, by when
// the replicas too have stopped serving reads of them.
func (n *node) dropStrays() {
	cl := n.cluster
	var strays slots.Set
	if n.leading && !n.door.diskFault && !n.door.closing && !n.handingOver() {
		for slot := range shard.Strays(cl.current, cl.shard).All() {
			if n.Engine.SlotSize(slot) > 0 {
				strays.Add(slot)
			}
		}
	}
	if old := strays.Intersect(cl.strays); old != (slots.Set{}) {
		n.Engine.Drop(old)
	}
	cl.strays = strays
}
