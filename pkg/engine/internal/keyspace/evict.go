package keyspace

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/slotkv/slotkv/pkg/slots"
)

// An Order says which keys are evicted first.
type Order uint8

// The orders.
const (
	AtRandom Order = iota
	LeastRecent
	LeastFrequent // needs Space.Counting
	NearestDeadline
)

// A Choice says how a key is chosen for eviction.
type Choice struct {
	Order    Order
	Volatile bool // only among the keys that have a deadline
	Samples  int  // keys to look at for each that is evicted
}

// poolSize is how many of the best candidates are remembered from one eviction to the next.
const poolSize = 32

// A pool lets each eviction profit from the samples of those before.
type pool struct {
	of         Choice
	candidates []candidate // the next to go is last
}

type candidate struct {
	spot
	rank int64
}

// rank returns a number that is lower for a key that should go sooner, and that only a use or a change
// of the key can raise.
func (e *Entry) rank(order Order) int64 {
	switch s := e.DB.space; order {
	case LeastRecent:
		return s.lastUse(e.use())
	case LeastFrequent:
		return int64(s.count(e.use()))<<40 + s.Now/minute - int64(s.idleMinutes(e.use()))
	}
	return e.Deadline()
}

// Evict deletes a key of an expirable slot, and returns it, or nil if there is none to choose.
// The entry is valid until the next call.
func (s *Space) Evict(by Choice) *Entry {
	p := &s.pool
	if p.of != by {
		p.of, p.candidates = by, p.candidates[:0]
	}
	for {
		for range by.Samples {
			e, found := s.sample(by.Volatile)
			if !found {
				return nil
			}
			if by.Order == AtRandom {
				return e.DB.remove(e.Slot, e.ref)
			}
			p.offer(&e)
		}
		for len(p.candidates) > 0 {
			best := p.candidates[len(p.candidates)-1]
			p.candidates = p.candidates[:len(p.candidates)-1]
			e, found := best.entry()
			if found && s.Expirable.Has(e.Slot) && (!by.Volatile || e.Deadline() != NoDeadline) && e.rank(by.Order) <= best.rank {
				return e.DB.remove(e.Slot, e.ref)
			}
		}
	}
}

// CanEvict reports whether Evict would find a key.
func (s *Space) CanEvict(by Choice) bool {
	_, found := s.sample(by.Volatile)
	return found
}

func (p *pool) offer(e *Entry) {
	rank, full := e.rank(p.of.Order), len(p.candidates) == poolSize
	if full && rank >= p.candidates[0].rank || slices.ContainsFunc(p.candidates, func(c candidate) bool { return c.ref == e.ref }) {
		return
	}
	if full {
		p.candidates = slices.Delete(p.candidates, 0, 1)
	}
	at, _ := slices.BinarySearchFunc(p.candidates, rank, func(c candidate, rank int64) int { return cmp.Compare(rank, c.rank) })
	p.candidates = slices.Insert(p.candidates, at, candidate{e.DB.spot(e.Slot, e.ref), rank})
}

func (db *DB) population(volatile bool) *tally {
	if volatile {
		return &db.deadlines
	}
	return &db.keys
}

func (db *DB) slotPopulation(slot slots.Slot, volatile bool) int {
	if volatile {
		return db.volatile[slot]
	}
	return db.headers[slot].Len()
}

// sample returns a key of an expirable slot. Each is as likely as another, whatever its database and slot.
func (s *Space) sample(volatile bool) (e Entry, found bool) {
	const tries = 32
	total := 0
	for _, db := range s.DBs {
		total += db.population(volatile).total
	}
	if total == 0 {
		return e, false
	}
	for try := 0; try < tries && !found; try++ {
		n, i := rand.IntN(total), 0
		for ; n >= s.DBs[i].population(volatile).total; i++ {
			n -= s.DBs[i].population(volatile).total
		}
		e.DB, e.Slot = s.DBs[i], s.DBs[i].slotOfNth(n, volatile)
		if found = s.Expirable.Has(e.Slot); !found && s.Expirable == (slots.Set{}) {
			return e, false
		}
	}
	if !found && !s.sampleSlot(&e, volatile) {
		return e, false
	}
	if t := e.DB.table(e.Slot); volatile {
		e.ref = t.RandomMarked(e.DB.volatile[e.Slot])
	} else {
		e.ref = t.Random()
	}
	return e, true
}

// sampleSlot is for when few keys lie in expirable slots: it looks at each of those.
func (s *Space) sampleSlot(e *Entry, volatile bool) bool {
	seen := 0
	for _, db := range s.DBs {
		if db.population(volatile).total == 0 {
			continue
		}
		for slot := range s.Expirable.All() {
			if n := db.slotPopulation(slot, volatile); n > 0 {
				if seen += n; rand.IntN(seen) < n {
					e.DB, e.Slot = db, slot
				}
			}
		}
	}
	return seen > 0
}
