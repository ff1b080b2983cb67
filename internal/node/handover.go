package node

import (
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/node/clients"
)

// stopLimit is how many times down-after a node that is told to stop waits to be relieved of its role.
const stopLimit = 4

// handover returns the record of the planned failover in the node's shard, which is zero if there is none.
func (cl *cluster) handover() topology.Handover {
	if cl.shard == nil {
		return topology.Handover{}
	}
	return cl.shard.Handover
}

// handingOver reports whether the node is a primary that must add nothing to its log.
func (n *node) handingOver() bool {
	return n.cluster != nil && n.leading && n.cluster.handover().ID != 0
}

// tendHandover yields once the replicas have the whole log, and this turn's gate releases every reply.
// Those that wait for a broken disk are never released.
func (n *node) tendHandover() {
	if !n.handingOver() {
		return
	}
	cl, end, gate := n.cluster, n.Engine.Log.End(), n.gate()
	if cl.yield.Tend(cl.gate.Quorum, cl.shard, end, gate.Leased && (gate.Safe == end || n.door.diskFault)) {
		cl.nextCheck = time.Time{}
	}
}

// abandonUnlogged closes the clients whose replies wait for a disk that stays broken, if nobody has taken over.
func (n *node) abandonUnlogged() {
	if cl := n.cluster; !n.leading || !n.door.diskFault {
		cl.loggedAt = n.Front.Now
	} else if n.Front.Now.Sub(cl.loggedAt) > cl.patience() {
		n.Front.CloseUnreleased()
	}
}

// closeClients makes the clients of an unsharded cluster ask the sentinels for the primary again.
// Each first gets the replies that have been released.
func (n *node) closeClients() {
	for _, c := range n.Front.Clients() {
		if !c.Trusted && !n.cluster.departure.awaitedBy(c) {
			c.Finish()
		}
	}
}

// stopping reports whether a member has been told to stop.
func (n *node) stopping() bool { return n.cluster.departure != nil || n.door.closing || n.stopped }

// A departure is the time between the request to stop and the stop.
type departure struct {
	asker      *clients.Client // nil for a signal
	then       func()
	deadline   time.Time
	lastNeeded time.Time // by its shard, or by a client that had to be redirected
}

func (d *departure) awaitedBy(c *clients.Client) bool { return d != nil && d.asker == c }

// depart calls then once the shard and the clients can do without this node, or it has waited long enough.
// A second request does not wait.
func (n *node) depart(asker *clients.Client, then func()) {
	cl := n.cluster
	if cl == nil || cl.departure != nil || !n.isNeeded() {
		then()
		return
	}
	n.Log.Info("leaving the in-sync set before stopping")
	now := n.Front.Now
	cl.departure = &departure{asker: asker, then: then, deadline: now.Add(stopLimit * cl.current.DownAfter), lastNeeded: now}
	cl.nextCheck = time.Time{}
}

// isNeeded reports whether the shard would stall if the node stopped now, and the sentinels can prevent that.
func (n *node) isNeeded() bool {
	cl := n.cluster
	return cl.shard != nil && cl.shard.IsInSync(cl.self) && len(cl.shard.InSync) > 1 && cl.links.Connected()
}

func (n *node) tendDeparture() {
	cl, now := n.cluster, n.Front.Now
	d := cl.departure
	if d == nil {
		return
	}
	if n.isNeeded() {
		d.lastNeeded = now
	}
	if now.Sub(d.lastNeeded) >= cl.current.DownAfter/2 || now.After(d.deadline) {
		n.Mailbox.Post(func() {
			if cl.departure == d {
				cl.departure = nil
				d.then()
			}
		})
	}
}
