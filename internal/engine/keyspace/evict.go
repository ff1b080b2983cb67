package keyspace

import (
	"slices"
	"sort"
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
const poolSize = 4 * runLength

// A pool lets each eviction profit from the samples of those before.
type pool struct {
	of         Choice
	candidates []candidate // the next to go is last; a key may be there twice
	owed       int         // samples, or if negative how many a run has taken in advance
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
	if by.Order == AtRandom {
		e, found := s.sampleKey(by.Volatile)
		if !found {
			return nil
		}
		return e.DB.remove(e.Slot, e.ref)
	}
	p := &s.pool
	if p.of != by {
		*p = pool{of: by, candidates: p.candidates[:0]}
	}
	for {
		p.owed += by.Samples
		if len(p.candidates) == 0 { // one run is too narrow a view to choose from
			p.owed = max(by.Samples, min(2*poolSize, s.population(by.Volatile)))
		}
		for p.owed > 0 {
			seen := s.sampleRun(by.Volatile, p.offer)
			if seen == 0 {
				p.owed = 0
				return nil
			}
			p.owed -= seen
		}
		if e, found := s.takeBest(); found {
			return e.DB.remove(e.Slot, e.ref)
		}
	}
}

// takeBest drops candidates until one is still what it was when it was sampled.
func (s *Space) takeBest() (e Entry, found bool) {
	for p := &s.pool; len(p.candidates) > 0 && !found; {
		best := p.candidates[len(p.candidates)-1]
		p.candidates = p.candidates[:len(p.candidates)-1]
		e, found = best.entry()
		found = found && s.Expirable.Has(e.Slot) && (!p.of.Volatile || e.Deadline() != NoDeadline) && e.rank(p.of.Order) <= best.rank
	}
	return e, found
}

// CanEvict reports whether Evict would find a key.
func (s *Space) CanEvict(by Choice) bool {
	_, found := s.sampleSlot(by.Volatile)
	return found
}

func (p *pool) offer(e Entry) {
	rank, full := e.rank(p.of.Order), len(p.candidates) == poolSize
	if full && rank >= p.candidates[0].rank {
		return
	}
	at := sort.Search(len(p.candidates), func(i int) bool { return p.candidates[i].rank <= rank })
	if c := (candidate{e.DB.spot(e.Slot, e.ref), rank}); full {
		copy(p.candidates, p.candidates[1:at])
		p.candidates[at-1] = c
	} else {
		p.candidates = slices.Insert(p.candidates, at, c)
	}
}
