// Package footprint says what follows from the slots that a unit of the log has written to: which replies must wait
// for it, and what a move exports of it. A unit is what one command, transaction or script did.
//
// The engine and the simulator both use it, each with its own form of a record.
package footprint

import (
	"slices"

	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A Unit is the footprint of one unit.
type Unit struct {
	slots []slots.Slot
	// Keyless says that a record names no key, and so may concern any slot.
	Keyless bool
}

// Touch adds a slot.
func (u *Unit) Touch(slot slots.Slot) {
	if n := len(u.slots); n == 0 || u.slots[n-1] != slot {
		u.slots = append(u.slots, slot)
	}
}

// Reset makes it ready for the next unit.
func (u *Unit) Reset() { *u = Unit{slots: u.slots[:0]} }

// Concerns reports whether a move of some slots has to look at the unit's records.
func (u *Unit) Concerns(moving *slots.Set) bool {
	return u.Keyless || slices.ContainsFunc(u.slots, moving.Has)
}

// A Record is what a move needs to know of one record.
type Record struct {
	Slot    slots.Slot // of its keys
	Keyed   bool
	Empties bool // it is FLUSHALL or FLUSHDB
}

// A Fate is what a move does with a record.
type Fate uint8

// The fates.
const (
	Omit Fate = iota
	Copy
	Drop // the target is told to drop the moving slots
)

// Fate says what a move of some slots exports for the record, whatever else stands in its unit.
func (r Record) Fate(moving *slots.Set) Fate {
	switch {
	case r.Empties:
		return Drop
	case r.Keyed && moving.Has(r.Slot):
		return Copy
	}
	return Omit
}

// LastWrites knows how much of the log a reply about each slot depends on.
type LastWrites struct {
	of    [slots.Count]replication.Offset
	floor replication.Offset // every slot was last written here, or later
}

// Add takes in a unit that ends at end.
func (w *LastWrites) Add(u *Unit, end replication.Offset) {
	if u.Keyless {
		w.floor = end
	}
	for _, slot := range u.slots {
		w.of[slot] = end
	}
}

// Needs returns the offset that the commit gate must have reached before a reply may show a slot.
func (w *LastWrites) Needs(slot slots.Slot) replication.Offset { return max(w.floor, w.of[slot]) }

// Place returns where Add and Needs will look for a slot, so that it can be prefetched.
func (w *LastWrites) Place(slot slots.Slot) *replication.Offset { return &w.of[slot] }

// DependOnAll makes every slot depend on the log up to end. A new primary's replicas may lack any of that.
func (w *LastWrites) DependOnAll(end replication.Offset) { w.floor = end }

// Restart is for a log that goes on from another offset.
func (w *LastWrites) Restart(end replication.Offset) {
	clear(w.of[:])
	w.floor = end
}
