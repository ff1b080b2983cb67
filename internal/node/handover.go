package node

import (
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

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

// yieldWhenCaughtUp yields once the replicas have the whole log, and this turn's gate releases every reply.
// Those that wait for a broken disk are never released.
func (n *node) yieldWhenCaughtUp() {
	if !n.handingOver() {
		return
	}
	cl, end, gate := n.cluster, n.engine.Log.End(), n.gate()
	if cl.yield.TryYield(cl.gate.Quorum, cl.shard, end, gate.Leased && (gate.Safe == end || n.admission.diskFault)) {
		cl.nextCheck = time.Time{}
	}
}

// abandonUnlogged closes the clients whose replies wait for a disk that stays broken, if nobody has taken over.
func (n *node) abandonUnlogged() {
	if cl := n.cluster; !n.leading || !n.admission.diskFault {
		cl.loggedAt = n.clients.Now
	} else if n.clients.Now.Sub(cl.loggedAt) > cl.patience() {
		n.clients.CloseUnreleased()
	}
}

// closeClients makes the clients of an unsharded cluster ask the sentinels for the primary again.
// Each first gets the replies that have been released.
func (n *node) closeClients() {
	for _, c := range n.clients.Clients() {
		if !c.Trusted && !n.cluster.departure.awaitedBy(c) {
			c.Finish()
		}
	}
}
