package node

import (
	"context"
	"errors"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/internal/node/status"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// linkPause is how long a replica in a cluster waits before it dials its primary again.
const linkPause = 25 * time.Millisecond

// followMap acts on the newest map. A node that is loading keeps its role until it has finished.
func (n *node) followMap() {
	cl := n.cluster
	if cl == nil || cl.newest == nil || n.store.Loading {
		return
	}
	m := cl.newest
	before, _ := cl.slots()
	shard, next := shard.RoleIn(m, cl.self)
	changed := next != cl.role
	if changed {
		n.leaveRole()
	}
	if cl.registration.Observe(m, cl.self) {
		n.log.Error("another process has taken this node's place, with a copy of its folder; this one serves no more")
	}
	cl.current = m
	cl.shard = shard
	cl.role = next
	cl.receipts.Observe(shard, cl.self)
	if changed {
		n.takeRole()
	}
	if n.leading {
		cl.gate.Observe(m, shard)
		n.dropFormerReplicas()
	}
	n.followMoves()
	n.engine.Log.Safe, cl.nextCheck = n.gate().Safe, time.Time{}
	n.updateAdmission()
	owned, _ := cl.slots()
	n.engine.DirtyWatches(before.Without(owned))
	n.engine.Invalidate(before.Without(owned))
	n.engine.Recheck()
	cl.bus.Follow(n.ctx, m, cl.self, n.log)
	n.answerGreetings()
}

// dropFormerReplicas ends the streams of those that have restarted or left the shard.
func (n *node) dropFormerReplicas() {
	for _, r := range n.replicas.All {
		if r.Epoch != 0 && n.checkReplica(&r.Peer) != nil {
			r.Client.Close()
		}
	}
}

func (n *node) leaveRole() {
	cl := n.cluster
	cl.endRole()
	cl.promise.Withdraw()
	if n.leading {
		n.flush()
		n.clients.CloseUnreleased()
		n.engine.Invalidate(slots.Full())
		if !n.sharded() {
			n.closeClients()
		}
		n.log.Info("no longer the primary")
	}
	n.stopReplicating()
	n.replicas.DropAll()
}

func (n *node) takeRole() {
	cl := n.cluster
	m, r := cl.current, cl.role
	cl.during, cl.endRole = context.WithCancel(n.ctx)
	switch {
	case r.Primary == cl.self:
		n.log.Info("now the primary", "shard", cl.shard.ID, "epoch", r.Epoch, "offset", n.engine.Log.End())
		n.replicas.KeepBacklog()
		n.shipper.Lead(r.Epoch)
		n.leading = true
		cl.gate = shard.NewGate(replication.NewQuorum(cl.self, m.Lease(), n.config.BusyDownAfter), n.shipper.History)
	case r.Addr != "":
		n.log.Info("now a replica", "shard", cl.shard.ID, "epoch", r.Epoch, "primary", r.Addr)
		cl.gate = nil
		primary := peers.TargetOf(m, cl.self, r.Primary.ID, r.Epoch)
		n.follow(primary, linkPause)
		ctx, term, link := cl.during, cl.promise.Withdraw(), n.link
		go peers.Retry(ctx, linkPause, n.log.With("primary", r.Addr), "no heartbeats from the primary", func() error {
			began := time.Now()
			err := peers.AnswerHeartbeats(ctx, primary, m.DownAfter, cl.promise, term)
			if time.Since(began) >= m.DownAfter { // the log's connection may be dead too, with no way to notice
				n.mailbox.Post(link.Disconnect)
			}
			return err
		})
	}
}

// describeRole is the node's own share of its status.
func (n *node) describeRole() status.Role {
	cl := n.cluster
	r := status.Role{
		Sharded: n.sharded(), Member: cl != nil, Leading: n.leading, Primary: n.leading || cl == nil && n.config.ReplicaOf == "",
		Link: n.link, PausedUntil: n.admission.pausedUntil, PausesReads: n.admission.pausesReads, Unready: n.unready(),
	}
	if cl != nil && n.leading {
		r.InSyncReplicas = n.goodReplicas()
	}
	if cl != nil && cl.migration != nil {
		r.Moved = cl.migration.State().Bytes
	}
	return r
}

// unready returns why the node does not do what its role asks. A spare has nothing to do, so it is ready.
func (n *node) unready() error {
	switch cl := n.cluster; {
	case n.store.Loading:
		return errors.New("it is loading its data")
	case n.admission.closing:
		return errors.New("it is shutting down")
	case n.admission.diskFault:
		return errors.New("it cannot write the AOF")
	case cl != nil && (cl.current == nil || cl.current.Node(cl.self.ID) == nil || cl.current.Node(cl.self.ID).Member != cl.self):
		return errors.New("the sentinels have not registered it")
	case n.leading && !n.admission.leased:
		return errors.New("its lease has lapsed")
	case n.leading, cl != nil && cl.shard == nil:
		return nil
	case !n.following():
		return errors.New("it is not following a primary")
	case cl != nil && !cl.shard.IsInSync(cl.self):
		return errors.New("it is not in sync")
	}
	return nil
}
