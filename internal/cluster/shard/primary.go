package shard

import (
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// Link reports whether a replica may have the log now. One that cannot resume would discard its data, so
// it must first leave the in-sync set; a refusal starts that.
func Link(quorum *replication.Quorum[topology.Member], replica topology.Member, resumes bool) bool {
	if !resumes && quorum.Counts(replica) {
		quorum.Unlinked(replica)
		return false
	}
	quorum.Linked(replica)
	return true
}

// A Yield is the id of the last handover for which a primary has stopped serving.
type Yield uint64

// Covers reports whether the shard's successor may be serving already.
func (y Yield) Covers(shard *topology.Shard) bool {
	return shard.Handover.ID != 0 && shard.Handover.ID == uint64(y)
}

// Admits reports whether a handover lets the primary run a command.
func (y Yield) Admits(shard *topology.Shard, writes bool) bool {
	return shard.Handover.ID == 0 || !writes && !y.Covers(shard)
}

// TryYield yields once the replicas have the whole log, which ends at end, and no reply is left waiting.
// It reports whether that has just happened.
func (y *Yield) TryYield(quorum *replication.Quorum[topology.Member], shard *topology.Shard, end replication.Offset, replied bool) bool {
	if committed, _ := quorum.Gate(end); shard.Handover.ID == 0 || y.Covers(shard) || committed < end || !replied {
		return false
	}
	*y = Yield(shard.Handover.ID)
	return true
}

// SlotsToDelete returns the slots whose keys a primary is to delete. Only the map's record of a flip or an abort
// makes one so: a slot that the map merely gives to another shard may have its only copy here.
func SlotsToDelete(m *topology.Map, shard *topology.Shard) slots.Set {
	shed := shard.Shed.Without(shard.Slots)
	if move := m.ActiveMove(shard.ID); move != nil {
		shed = shed.Without(move.Attempt.Slots)
	}
	return shed
}
