package node

import (
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/replicas"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	errLoading     engine.Error = "LOADING slotkv is loading the dataset in memory"
	errReadOnly    engine.Error = "READONLY You can't write against a read only replica."
	errNoReplicas  engine.Error = "NOREPLICAS Not enough good replicas to write."
	errClusterDown engine.Error = "CLUSTERDOWN The cluster is down"
	errPrimaryDown engine.Error = "MASTERDOWN No primary is known to be serving"
	errUnserved    engine.Error = "CLUSTERDOWN Hash slot not served"

	// goodReplicaLag is how recently a standalone primary's replica must have acknowledged to count for
	// min-replicas-to-write.
	goodReplicaLag = 10 * time.Second
)

// A door is what decides which commands may run. refresh derives it from the node's state.
type door struct {
	open    bool      // any command may run in the slots being served
	serving slots.Set // the slots that this node is the primary of, and has not paused

	leased       bool
	leaseChanged time.Time
	diskFault    bool
	unsavable    bool // snapshots fail, and nothing else keeps the data
	tooFew       bool // replicas
	closing      bool
	congested    bool // writes wait until the disk or a peer has caught up

	pausedUntil time.Time // by CLIENT PAUSE; zero if not
	pausesReads bool
}

// refresh must follow each change to what Admit looks at.
func (n *node) refresh() {
	d := &n.door
	if n.Front.Now.After(d.pausedUntil) {
		d.pausedUntil, d.pausesReads = time.Time{}, false
	} else {
		n.timers.tick = n.Front.Now.Add(min(n.timers.tick.Sub(n.Front.Now), d.pausedUntil.Sub(n.Front.Now)))
	}
	d.diskFault = n.hub.Store.Progress.Err != nil
	d.unsavable = n.hub.Store.SaveErr != nil && n.Config.StopWritesUnsaved && len(n.Config.Save) > 0 && !n.hub.Store.Logs()
	d.tooFew = n.goodReplicas() < n.Config.MinReplicasToWrite

	owned, paused := slots.Full(), slots.Set{}
	if n.cluster != nil {
		owned, paused = n.cluster.slots()
	}
	d.serving = owned.Without(paused)
	if !n.leading {
		d.serving = slots.Set{}
	}
	// A write must be able to delete a dead key that is in its way, so none is admitted where keys do not expire.
	expirable, frozen := d.serving, d.diskFault || d.closing || !d.pausedUntil.IsZero() || n.handingOver()
	if frozen {
		expirable = slots.Set{}
	}
	n.Engine.SetSlots(expirable, slots.Full().Without(owned))
	d.open = n.leading && d.leased && !frozen && !d.tooFew && !d.unsavable && !d.congested
	n.Front.Retry()
}

// pileUp is for a turn whose commands have logged so much that the rest must wait for the next.
func (n *node) pileUp() { n.door.congested, n.door.open = true, false }

// checkCongestion must follow the shipping of the log.
func (n *node) checkCongestion() {
	cl := n.cluster
	congested := n.hub.Congested() || cl != nil && cl.side != nil && cl.side.Congested()
	if congested != n.door.congested {
		n.door.congested = congested
		n.refresh()
	}
	if congested && !n.hub.Store.Congested() { // Only the AOF wakes the loop when it has got on.
		n.timers.within(time.Millisecond)
	}
}

func (n *node) goodReplicas() (good int) {
	if n.cluster != nil && n.leading {
		_, good = n.cluster.gate.Counted()
		return good
	}
	for _, r := range n.hub.Replicas {
		if r.Online && n.Front.Now.Sub(r.AckedAt) <= goodReplicaLag {
			good++
		}
	}
	return good
}

// Admit implements engine.Host.
func (n *node) Admit(s *engine.Session, d engine.Demand) error {
	if n.door.open && !d.Flushes && (!d.Keyed || n.door.serving.Has(d.Slot)) {
		return nil
	}
	c, writes := clients.Of(s), d.Flags&engine.Write != 0
	data := writes || d.Flags&engine.ReadOnly != 0
	if n.cluster != nil && (data || d.Keyed || (n.leading || !n.sharded()) && d.Flags&engine.Publishes != 0) {
		if err := n.route(c, d); err != nil {
			return err
		}
	}
	door := &n.door
	switch {
	case n.hub.Store.Loading && (data || d.Flags&engine.Loading == 0):
		return errLoading
	case n.cluster == nil && !n.leading && n.link == nil && data: // it has loaded, and is about to take its role
		return engine.ErrHold
	case writes && !n.leading:
		return errReadOnly
	case writes && door.diskFault:
		return engine.Errorf("MISCONF Errors writing to the AOF file: %v", n.hub.Store.Progress.Err)
	case writes && door.unsavable && n.hub.Store.SaveErr != nil:
		return engine.Errorf("MISCONF Writes are refused until a snapshot succeeds (stop-writes-on-bgsave-error): %v", n.hub.Store.SaveErr)
	case writes && door.tooFew:
		return errNoReplicas
	case door.congested && d.Flags&(engine.Write|engine.Publishes) != 0,
		door.closing && (data || d.Flags&engine.Publishes != 0),
		!door.pausedUntil.IsZero() && c.Peer == nil && (door.pausesReads || writes || d.Flags&engine.Publishes != 0):
		return engine.ErrHold
	}
	return nil
}

// route returns nil if this member of a cluster is the place for a command that has keys or touches data.
func (n *node) route(c *clients.Client, d engine.Demand) error {
	cl := n.cluster
	if cl.current == nil {
		if n.hub.Store.Loading {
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
		cl.departure.lastNeeded = n.Front.Now
	}
	return engine.Errorf("MOVED %d %s", d.Slot, addrFor(c, cl.current.Node(owner.Primary.ID)))
}

func (n *node) routeUnsharded(c *clients.Client, d engine.Demand) error {
	cl := n.cluster
	switch shard := cl.current.Owner(0); {
	case n.leading:
		return n.admitAsPrimary(c, d)
	case d.Flags&(engine.Write|engine.ReadOnly) == 0 && cl.handover().To != cl.self:
		return nil
	case n.hub.Store.Loading:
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
	if cl := n.cluster; !n.door.leased || !cl.yield.Admits(cl.shard, d.Flags&(engine.Write|engine.Publishes) != 0) {
		return cl.hold(c)
	}
	return nil
}

// awaitsPrimary reports whether a shard has no primary to send clients to: none, or an earlier run of this node.
func (cl *cluster) awaitsPrimary(shard *topology.Shard) bool {
	return shard.Fenced() || shard.Primary.ID == cl.self.ID && !cl.tenure.Superseded
}

// holdsShard reports whether a replica has its shard's data, if perhaps not the latest.
func (n *node) holdsShard() bool {
	return n.cluster.shard.IsInSync(n.cluster.self) || n.link != nil && n.link.State == replicas.Connected
}

// addrFor returns the address at which a client can reach a node.
func addrFor(c *clients.Client, node *topology.Node) string {
	switch {
	case node == nil:
		return ":0"
	case c.Outside && node.Outside != "":
		return node.Outside
	}
	return node.Addr
}

// patience is how long a command waits for its shard to be able to serve. It outlasts a handover that stalls.
func (cl *cluster) patience() time.Duration {
	if cl.handover().ID != 0 {
		return (2 + topology.HandoverLimit) * cl.current.DownAfter
	}
	return 2 * cl.current.DownAfter
}

func (cl *cluster) hold(c *clients.Client) error {
	if c.HeldFor() > cl.patience() {
		return choose(cl.current.Sharded(), errClusterDown, errPrimaryDown)
	}
	return engine.ErrHold
}
