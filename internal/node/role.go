package node

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/slotkv/slotkv/internal/duty"
	"github.com/slotkv/slotkv/internal/follow"
	"github.com/slotkv/slotkv/internal/history"
	"github.com/slotkv/slotkv/internal/member"
	"github.com/slotkv/slotkv/internal/move"
	"github.com/slotkv/slotkv/internal/peer"
	"github.com/slotkv/slotkv/internal/topology"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// linkPause is how long a replica in a cluster waits before it dials its primary again.
const linkPause = 25 * time.Millisecond

// cluster is what a member of a cluster keeps besides.
type cluster struct {
	self    topology.Member
	links   *member.Links
	bus     peer.Bus
	promise *replication.Promise

	mode    topology.Mode   // of newest
	newest  *topology.Map   // that has come
	current *topology.Map   // that the node has acted on; nil at first
	shard   *topology.Shard // this run's, in current; nil if it has none
	role    duty.Role
	endRole context.CancelFunc
	during  context.Context // the role
	greeted []greeting

	quorum  *replication.Quorum // while leading
	attempt topology.Attempt
	side    move.Side // of the attempt, or nil
	strays  slots.Set

	yield     duty.Yield
	loggedAt  time.Time  // when it was last not a primary with a disk fault
	departure *departure // nil unless it has been told to stop

	reported  topology.Report
	nextCheck time.Time // of the report; zero if something may have changed
}

func (n *node) join(listening string) error {
	cfg := n.Config
	identity, err := member.LoadIdentity(cfg.Dir)
	if err != nil {
		return err
	}
	cl := &cluster{self: topology.Member{ID: identity.ID, Run: topology.RunID(n.runID)}, promise: replication.NewPromise(peer.Now())}
	cl.during, cl.endRole = context.WithCancel(n.ctx)
	n.cluster = cl
	cl.links = member.Join(n.ctx, member.Options{
		Dir: cfg.Dir, Identity: identity, Sentinels: cfg.Join, Log: n.Log,
		Host: cmp.Or(cfg.AnnounceHost, listening), Port: strconv.Itoa(n.announcedPort()),
		OnMap: func(m *topology.Map) {
			n.Mailbox.Post(func() {
				cl.newest, cl.mode = m, m.Mode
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
	shard, next := duty.RoleIn(m, cl.self)
	changed := next != cl.role
	if changed {
		n.leaveRole()
	}
	cl.current, cl.shard, cl.role = m, shard, next
	if changed {
		n.takeRole()
	}
	if n.leading {
		duty.Observe(cl.quorum, m, shard)
		n.dropFormerReplicas()
	}
	n.followMoves()
	n.Engine.Log.Safe, cl.nextCheck = n.gate().Safe, time.Time{}
	n.refresh()
	owned, _ := cl.slots()
	n.Engine.SpoilWatches(before.Without(owned))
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
	cl.quorum = nil
}

func (n *node) takeRole() {
	cl := n.cluster
	m, r := cl.current, cl.role
	cl.during, cl.endRole = context.WithCancel(n.ctx)
	switch {
	case r.Primary == cl.self:
		n.Log.Info("now the primary", "shard", cl.shard.ID, "epoch", r.Epoch, "offset", n.Engine.Log.End())
		n.leading, cl.quorum = true, replication.NewQuorum(cl.self, m.Lease(), n.Config.BusyDownAfter)
		n.hub.KeepBacklog()
		n.hub.Lead(r.Epoch)
	case r.Addr != "":
		n.Log.Info("now a replica", "shard", cl.shard.ID, "epoch", r.Epoch, "primary", r.Addr)
		primary := peer.TargetOf(m, cl.self, r.Primary.ID, r.Epoch)
		n.follow(primary, linkPause)
		ctx, term, link := cl.during, cl.promise.Withdraw(), n.link
		go peer.Retry(ctx, linkPause, n.Log.With("primary", r.Addr), "no heartbeats from the primary", func() error {
			began := time.Now()
			err := peer.Answer(ctx, primary, m.DownAfter, cl.promise, term)
			if time.Since(began) >= m.DownAfter { // the log's connection may be dead too, with no way to notice
				n.Mailbox.Post(link.Disconnect)
			}
			return err
		})
	}
}

func (n *node) follow(primary peer.Target, pause time.Duration) {
	n.link = follow.Start(n.ctx, &n.Env, n.hub, follow.Options{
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
	switch source := cl.current.Shard(active.From); source {
	case nil:
	case cl.shard:
		cl.side = move.NewSource(&n.Env, n.hub, cl.attempt, n.refresh)
	default:
		cl.side = move.NewTarget(n.ctx, &n.Env, n.hub, cl.attempt, peer.TargetOf(cl.current, cl.self, source.Primary.ID, 0), n.durable)
	}
}

// durable reports whether this primary and all that it counts have the log up to an offset, on disk if they persist.
func (n *node) durable(offset history.Offset) bool {
	if committed, _ := n.cluster.quorum.Gate(offset); committed < offset || n.hub.Store.Progress.Synced < offset {
		return false
	}
	for _, r := range n.hub.Replicas {
		if r.Persists && r.Synced < offset && n.cluster.quorum.Counts(r.Member) {
			return false
		}
	}
	return true
}

// dropStrays removes the keys of slots that the shard does not own and is not importing. It waits for
// a second sighting, by when the replicas too have stopped serving reads of them.
func (n *node) dropStrays() {
	cl := n.cluster
	var strays slots.Set
	if n.leading && !n.door.diskFault && !n.handingOver() {
		for slot := range slots.Full().Without(cl.shard.Slots).Without(cl.attempt.Slots).All() {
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
