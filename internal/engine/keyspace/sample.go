package keyspace

import (
	"math/rand/v2"

	"github.com/slotkv/slotkv/pkg/slots"
)

// runLength keys are sampled at a time. Finding a random key takes several cache misses in a row, while
// those of its neighbours overlap.
const runLength = 16

func (db *DB) population(volatile bool) *tally {
	if volatile {
		return &db.deadlines
	}
	return &db.keys
}

func (db *DB) slotPopulation(slot slots.Slot, volatile bool) int {
	if volatile {
		return db.slotDeadlines(slot)
	}
	return db.SlotLen(slot)
}

func (s *Space) population(volatile bool) (total int) {
	for _, db := range s.DBs {
		total += db.population(volatile).total
	}
	return total
}

// sampleKey returns a key of an expirable slot. Each is as likely as another, whatever its database and slot.
func (s *Space) sampleKey(volatile bool) (e Entry, found bool) {
	e, found = s.sampleSlot(volatile)
	if !found {
		return e, false
	}
	if t := e.DB.Table(e.Slot); volatile {
		e.ref = t.RandomMarked(e.DB.slotDeadlines(e.Slot))
	} else {
		e.ref = t.Random()
	}
	return e, true
}

// sampleRun is sampleKey for many keys. Seen as a ring, the keys are entered at a random one and followed,
// into further slots if need be. It returns how many it visits on average, or 0 if there are none.
func (s *Space) sampleRun(volatile bool, visit func(Entry)) int {
	e, found := s.sampleSlot(volatile)
	if !found {
		return 0
	}
	length := min(runLength, s.population(volatile))
	for left, skip := length, rand.IntN(e.DB.slotPopulation(e.Slot, volatile)); ; skip = 0 {
		all := e.DB.slotPopulation(e.Slot, volatile)
		some := min(left, all-skip)
		s.scratch = e.DB.Table(e.Slot).Sample(some, all, volatile, s.scratch[:0])
		for _, e.ref = range s.scratch {
			visit(e)
		}
		left -= some
		if left == 0 {
			return length
		}
		e.DB, e.Slot = s.slotAfter(e.DB, e.Slot, volatile)
	}
}

// slotAfter returns the next expirable slot that has keys. There must be one, if only the same.
func (s *Space) slotAfter(db *DB, slot slots.Slot, volatile bool) (*DB, slots.Slot) {
	wanted := func(slot slots.Slot) bool { return db.slotPopulation(slot, volatile) > 0 && s.Expirable.Has(slot) }
	for at := SlotCursor(slot + 1); ; db, at = s.DBs[(db.Index+1)%len(s.DBs)], 0 {
		at = at.seek(db.population(volatile), wanted)
		if at != cursorEnd {
			return db, at.Slot()
		}
	}
}

// sampleSlot returns an entry that has only the database and slot of what sampleKey would return.
func (s *Space) sampleSlot(volatile bool) (e Entry, found bool) {
	const tries = 32
	total := s.population(volatile)
	if total == 0 {
		return e, false
	}
	for range tries {
		n, i := rand.IntN(total), 0
		for ; n >= s.DBs[i].population(volatile).total; i++ {
			n -= s.DBs[i].population(volatile).total
		}
		e.DB, e.Slot = s.DBs[i], s.DBs[i].slotOfNth(n, volatile)
		found = s.Expirable.Has(e.Slot)
		if found || s.Expirable == (slots.Set{}) {
			return e, found
		}
	}
	return s.sampleRareSlot(volatile)
}

// sampleRareSlot is for when few keys lie in expirable slots: it looks at each of those.
func (s *Space) sampleRareSlot(volatile bool) (e Entry, found bool) {
	seen := 0
	for _, db := range s.DBs {
		if db.population(volatile).total == 0 {
			continue
		}
		for slot := range s.Expirable.All() {
			if n := db.slotPopulation(slot, volatile); n > 0 {
				seen += n
				if rand.IntN(seen) < n {
					e.DB, e.Slot = db, slot
				}
			}
		}
	}
	return e, seen > 0
}
