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

func (n *node) resign(a shard.Resign) {
	n.commitArchives(a.Last, true)
	n.giveUp(a.Last)
	n.engine.Invalidate(slots.Full())
	n.log.Info("no longer the primary")
	if !a.CloseClients {
		return
	}
	for _, c := range n.clients.Clients() {
		if !c.Trusted && !n.cluster.departure.awaitedBy(c) {
			c.Finish() // after the replies that have been released
		}
	}
}

func (n *node) detach() {
	cl := n.cluster
	cl.endRole()
	cl.during, cl.endRole = context.WithCancel(n.ctx)
	n.stopReplicating()
	n.replicas.DropAll()
}

func (n *node) lead(begun replication.History) {
	n.log.Info("now the primary", "shard", n.cluster.machine.Shard().ID, "epoch", begun.Epoch, "offset", begun.Fork)
	n.replicas.KeepBacklog()
	n.shipper.Begin(begun)
	n.leading = true
	n.beginClaims()
}

func (n *node) followPrimary(a shard.Follow) {
	machine, ctx := n.cluster.machine, n.cluster.during
	m, promise := machine.Map(), machine.Promise()
	n.log.Info("now a replica", "shard", machine.Shard().ID, "epoch", a.Epoch, "primary", a.Addr)
	primary := peers.TargetOf(m, machine.Self(), a.Primary.ID, a.Epoch)
	n.follow(primary, linkPause)
	go peers.Retry(ctx, linkPause, n.log.With("primary", a.Addr), "no heartbeats from the primary", func() error {
		defer n.mailbox.Wake()
		return peers.AnswerHeartbeats(ctx, primary, m.DownAfter, promise, a.Term)
	})
}

func (n *node) remapped(a shard.Remapped) {
	cl := n.cluster
	if a.Superseded {
		n.log.Error("another process has taken this node's place, with a copy of its folder; this one serves no more")
	}
	if n.leading {
		n.renewClaim()
	}
	n.engine.Log.Safe = n.gate().Safe
	n.engine.DirtyWatches(a.Lost)
	n.engine.Invalidate(a.Lost)
	n.engine.Recheck()
	cl.bus.Follow(n.ctx, cl.machine.Map(), cl.machine.Self(), n.log)
	n.answerGreetings()
}

// describeRole is the node's own share of its status.
func (n *node) describeRole() status.Role {
	cl := n.cluster
	r := status.Role{
		Sharded: n.sharded(), Member: cl != nil, Leading: n.leading, Primary: n.leading || cl == nil && n.config.ReplicaOf == "",
		Link: n.link, PausedUntil: n.admission.pausedUntil, PausesReads: n.admission.pausesReads, Unready: n.unready(),
	}
	if cl != nil {
		r.InSyncReplicas = cl.machine.InSyncReplicas()
		r.Users = cl.settings.Users()
	}
	if cl != nil && cl.migration != nil {
		r.Moved = cl.migration.Progress()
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
	case cl != nil && !cl.machine.Registered():
		return errors.New("the sentinels have not registered it")
	case cl != nil && n.leading && !cl.machine.CanServe():
		return errors.New("its lease has lapsed")
	case n.leading, cl != nil && cl.machine.Shard() == nil:
		return nil
	case !n.following():
		return errors.New("it is not following a primary")
	case cl != nil && !cl.machine.Shard().IsInSync(cl.machine.Self()):
		return errors.New("it is not in sync")
	}
	return nil
}
