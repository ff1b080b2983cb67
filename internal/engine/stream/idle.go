package stream

import (
	"cmp"
	"math"
	"slices"
)

// looksPerSearch bounds the pending entries that one search looks at and does not return.
const looksPerSearch = 2048

// An idleSearch is how far a group has got in its pass over the pending entries, which are in the order of their IDs and
// not of their times. Each search goes on where the last has stopped. What a whole pass has learnt spares later ones.
type idleSearch struct {
	next     ID
	earliest int64 // no entry that exists was last delivered before this
	passed   int64 // the same, of those that this pass has passed
}

func (g Group) noteDelivery(time int64) {
	if s := &g.search; time < max(s.earliest, s.passed) {
		g.edit()
		s.earliest = min(s.earliest, time)
		s.passed = min(s.passed, time)
	}
}

// FindIdle returns up to most pending entries that exist and were last delivered by a time, the longest idle first. The
// caller must deliver them again. Among very many pending entries it looks at only the next few thousand. It also returns a
// time before which none of the others was delivered, if it has come to the end of them.
func (g Group) FindIdle(by, most int64) (idle []Pending, earliest int64, ended bool) {
	s := &g.search
	if s.earliest > by {
		return nil, s.earliest, true
	}
	g.edit()
	if s.next == (ID{}) {
		s.passed = math.MaxInt64
	}
	from, looks := s.next, int64(0)
	s.next = ID{}
	for p := range g.PendingFrom(from, Consumer{}) {
		if looks-min(int64(len(idle)), most) == looksPerSearch {
			s.next = p.ID
			break
		}
		looks++
		if p.Time > by {
			s.passed = min(s.passed, p.Time)
		} else if _, exists := g.Lookup(p.ID); exists {
			idle = append(idle, p)
		}
	}
	slices.SortStableFunc(idle, func(a, b Pending) int { return cmp.Compare(a.Time, b.Time) })
	if int64(len(idle)) > most {
		s.passed = min(s.passed, idle[most].Time)
		idle = idle[:most]
	}
	ended = s.next == ID{}
	if ended {
		s.earliest = s.passed
	}
	return idle, s.earliest, ended
}
