package node

import (
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/pkg/slots"
)

// route returns nil if this member of a cluster is the place for a command that has keys or touches data.
func (n *node) route(c *clients.Client, d engine.Demand) error {
	cl := n.cluster
	if cl.current == nil {
		if n.store.Loading {
			return errLoading
		}
		return errClusterDown
	}
	if !cl.current.Sharded() {
		return n.routeUnsharded(c, d)
	}
	_, paused := cl.slots()
	if d.Keyed && paused.Has(d.Slot) || d.Flushes && paused != (slots.Set{}) {
		return cl.hold(c)
	}
	owner := cl.shard
	if d.Keyed {
		owner = cl.current.Owner(d.Slot)
		if owner == nil {
			return errUnserved
		}
	}
	reads := d.Flags&(engine.Write|engine.Publishes) == 0
	switch {
	case owner == nil: // a node without a role shows no keys
		return nil
	case owner != cl.shard:
	case n.leading:
		return n.admitAsPrimary(c, d)
	case cl.handover().To == cl.self:
		return cl.hold(c)
	case !d.Keyed && n.link != nil, reads && (c.ReadOnly && n.holdsShard() || d.Flags&engine.PubSub != 0):
		return nil
	}
	if cl.awaitsPrimary(owner) {
		return cl.hold(c)
	}
	if cl.departure != nil {
		cl.departure.lastNeeded = n.clients.Now
	}
	return engine.Errorf("MOVED %d %s", d.Slot, c.AddrOf(cl.current.Node(owner.Primary.ID)))
}

func (n *node) routeUnsharded(c *clients.Client, d engine.Demand) error {
	cl := n.cluster
	switch shard := cl.current.Owner(0); {
	case n.leading:
		return n.admitAsPrimary(c, d)
	case d.Flags&(engine.Write|engine.ReadOnly) == 0 && cl.handover().To != cl.self:
		return nil
	case n.store.Loading:
		return errLoading
	case shard == nil || cl.awaitsPrimary(shard) || shard.Handover.To == cl.self:
		return cl.hold(c)
	case d.Flags&engine.Write != 0:
		return errReadOnly
	case cl.shard == nil || !n.holdsShard():
		return errPrimaryDown
	}
	return nil
}

func (n *node) admitAsPrimary(c *clients.Client, d engine.Demand) error {
	if cl := n.cluster; !n.admission.leased || !cl.yield.Admits(cl.shard, d.Flags&(engine.Write|engine.Publishes) != 0) {
		return cl.hold(c)
	}
	return nil
}

// awaitsPrimary reports whether a shard has no primary to send clients to: none, or an earlier run of this node.
func (cl *cluster) awaitsPrimary(shard *topology.Shard) bool {
	return shard.Fenced() || shard.Primary.ID == cl.self.ID && !cl.registration.Superseded
}

// holdsShard reports whether a replica has its shard's data, if perhaps not the latest.
func (n *node) holdsShard() bool {
	return n.cluster.shard.IsInSync(n.cluster.self) || n.following()
}

// patience is how long a command waits for its shard to be able to serve. It outlasts a handover that stalls.
func (cl *cluster) patience() time.Duration {
	if cl.handover().ID != 0 {
		return (2 + topology.HandoverLimit) * cl.current.DownAfter
	}
	return 2 * cl.current.DownAfter
}

func (cl *cluster) hold(c *clients.Client) error {
	switch {
	case c.HeldFor() <= cl.patience():
		return engine.ErrHold
	case cl.current.Sharded():
		return errClusterDown
	}
	return errPrimaryDown
}
