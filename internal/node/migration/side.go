package migration

import (
	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/node/replicas"
	"github.com/slotkv/slotkv/pkg/slots"
)

// markers are the option and the value of the REPLCONF that stands for each marker in the log of a move.
var markers = map[shard.Marker][2]string{
	shard.Persist:           {"file", "*"},
	shard.Drained:           {"drained", replicas.GetAckSynced},
	shard.DrainedAndPersist: {"drained", replicas.GetAckPersisted},
}

// A Side is either end of an attempt.
type Side interface {
	// Step must be called in each turn, before the machine's. It reports whether it wants another at once.
	Step() bool
	// Perform carries out one of the machine's actions for this side.
	Perform(shard.Action)
	// Congested reports whether writes must wait for the target.
	Congested() bool
	// Progress returns a number that rises as long as the side gets anywhere.
	Progress() int64
	// HangUp closes the connection, and stops the work.
	HangUp()
}

// side is what both ends keep.
type side struct {
	migration *shard.Migration
	engine    *engine.Engine
	digest    *keyspace.Digest // while it is being made
}

func (s *side) startDigest() { s.digest = s.engine.Digest(s.migration.Slots) }

// stepDigest does a slice of summing up the slots, and reports whether more is left.
func (s *side) stepDigest() bool {
	if s.digest != nil && !s.digest.Step() {
		s.migration.Digested(s.digest.Sum())
		s.digest = nil
	}
	return s.digest != nil
}

func (s *side) hasKeys() bool { return s.engine.UsedSlots(s.migration.Slots) != slots.Set{} }
