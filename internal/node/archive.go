package node

import (
	"encoding/json"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/replicas"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// Archive implements commands.Cluster.
func (n *node) Archive(c *clients.Client, request topology.ArchiveRequest) error {
	cl := n.cluster
	if cl == nil || !n.leading || cl.machine.Map().Cluster != request.Cluster || cl.machine.Shard().ID != request.Shard {
		return engine.Errorf("ERR this node is not the primary of shard %d", request.Shard)
	}
	n.access.AdmitPeer(c)
	if !n.replicas.AttachArchive(c, request) {
		return engine.Error("ERR too many archivers follow this node")
	}
	return nil
}

// beginClaims is for a node that has just become a primary. Its first claim waits for a write, since a log that grew
// by promotions alone would make a shard that nobody has written to report losses.
func (n *node) beginClaims() {
	n.cluster.claim = nil
	n.renewClaim()
	if n.engine.UsedSlots(slots.Full()) == (slots.Set{}) && n.engine.Usage().Libraries == 0 {
		n.replicas.BeginEmpty(n.clients.Now)
	}
}

// renewClaim tells the log which slots it speaks for, if the map has changed that.
func (n *node) renewClaim() {
	cl := n.cluster
	before, claim := cl.claim, cl.machine.Map().ClaimOf(cl.machine.Shard())
	if before != nil && before.Same(&claim) {
		return
	}
	cl.claim = &claim
	note, _ := json.Marshal(&claim) // It has no field that can fail.
	n.engine.Log.Annotate(note)
	if before != nil && !n.admission.frozen {
		n.engine.Log.MarkNow()
	}
}

// commitArchives must follow the shipping of the log. With last, the node is about to stop leading.
func (n *node) commitArchives(gate replication.Gate, last bool) {
	if !n.replicas.Archiving() {
		return
	}
	if machine := n.cluster.machine; gate.Leased || machine.CanServe() {
		n.replicas.CommitArchives(n.clients.Now, replicas.Standing{
			Safe: gate.Safe, End: n.engine.Log.Taken(), Claim: n.cluster.claim, MapVersion: machine.Map().Version, Last: last,
		})
	}
}
