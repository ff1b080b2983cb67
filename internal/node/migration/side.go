package migration

import (
	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/node/persistence"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// Drained is the option of the REPLCONF that ends the log of a move.
	Drained = "drained"
	// Persist is the option of the REPLCONF that asks the target to put on disk what it has of the slots.
	Persist = "file"
)

// A Side is either end of an attempt.
type Side interface {
	// Step must be called in each turn, after the log has been shipped. It reports whether it wants another at once.
	Step() bool
	// Fail asks for an abort, unless the side has begun to hold.
	Fail(reason string)
	// Congested reports whether writes must wait for the target.
	Congested() bool
	// State returns what to report.
	State() topology.MigrationProgress
	// Holds reports whether commands for the attempt's slots, and flushes, must wait for its end.
	Holds() bool
	// End says that the attempt has left the map.
	End()
}

// attempt is what both sides keep.
type attempt struct {
	shard.Migration
	slots   slots.Set
	engine  *engine.Engine
	store   *persistence.Store
	flushes int64
	cache   bool             // the cluster is one, so keys may be evicted and files may be lost
	digest  *keyspace.Digest // once the side holds
	summed  bool
}

func newAttempt(e *engine.Engine, store *persistence.Store, a topology.Attempt, mode topology.Mode) attempt {
	return attempt{Migration: shard.Migration{ID: a.ID}, slots: a.Slots, engine: e, store: store, flushes: e.Usage().Flushes, cache: mode.Cache}
}

// viable reports whether the attempt can still succeed.
func (a *attempt) viable() bool {
	if a.engine.Usage().Flushes != a.flushes {
		a.Fail("the data was flushed")
	}
	return a.Copying() || a.Holds()
}

// stepDigest does a slice of summing up the slots once they stand still, and reports whether more is left.
func (a *attempt) stepDigest() bool {
	if !a.Holds() || a.summed {
		return false
	}
	if a.digest == nil {
		a.digest = a.engine.Digest(a.slots)
	}
	a.summed = !a.digest.Step()
	if a.summed {
		a.Digested(a.digest.Sum())
	}
	return !a.summed
}

func (a *attempt) hasKeys() bool {
	for slot := range a.slots.All() {
		if a.engine.SlotSize(slot) > 0 {
			return true
		}
	}
	return false
}
