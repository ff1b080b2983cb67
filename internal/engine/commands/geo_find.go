package commands

import (
	"github.com/slotkv/slotkv/internal/engine/geo"
	"github.com/slotkv/slotkv/internal/engine/zset"
)

// A geoMatch is a member in the area.
type geoMatch struct {
	zset.Item
	distance float64 // in the query's unit
}

// A geoSearch finds the members in an area. It keeps its room from one command to the next.
type geoSearch struct {
	sieve          geo.Sieve
	matches, spare []geoMatch
	ranks          []ranked
}

// find returns the matches in the order of the reply. They are valid until forget.
func (s *geoSearch) find(q *geoQuery, set zset.Set) []geoMatch {
	s.sieve = q.area.Sieve()
	for cell := range q.area.Cells() {
		if !s.sieve.Touches(cell) {
			continue
		}
		low, high := cell.Scores()
		if !s.searchCell(q, set, cell, ranksBelow(set, low), ranksBelow(set, high)) {
			break
		}
	}
	if q.order != 0 {
		s.keepBest(q)
	}
	return s.matches
}

func ranksBelow(set zset.Set, score float64) int { return set.Below(zset.ScoreBound(score, false)) }

// searchCell adds the matches among a cell's ranks, lowest first, and reports whether more are wanted.
// It splits a crowded cell, so as not to walk through the parts that are outside the area.
func (s *geoSearch) searchCell(q *geoQuery, set zset.Set, cell geo.Cell, from, to int) bool {
	const crowded = 64 // members, which take about as long as finding the quarters' ranks
	if to-from < crowded || set.Packed() || !cell.Divisible() {
		return s.searchRanks(q, set, from, to)
	}
	known := true // that from is where the next quarter starts
	for i, quarter := range cell.Quarters() {
		if !s.sieve.Touches(quarter) {
			known = false
			continue
		}
		low, high := quarter.Scores()
		if !known {
			from = ranksBelow(set, low)
		}
		end := to
		if i < 3 {
			end = ranksBelow(set, high)
		}
		if !s.searchCell(q, set, quarter, from, end) {
			return false
		}
		from, known = end, true
	}
	return true
}

func (s *geoSearch) searchRanks(q *geoQuery, set zset.Set, from, to int) bool {
	for item := range set.Range(from, to, false) {
		p := geo.PointOf(item.Score)
		if !s.sieve.Passes(p) {
			continue
		}
		distance, inside := q.area.Contains(p)
		if !inside {
			continue
		}
		s.matches = append(s.matches, geoMatch{item, distance / q.unit})
		found := int64(len(s.matches))
		if q.anyWillDo && found == q.count {
			return false
		}
		if q.count > 0 && found/2 >= q.count {
			s.keepBest(q)
			if q.order > 0 { // what is farther than these can no longer be among the nearest
				s.sieve.Within(s.matches[q.count-1].distance * q.unit)
			}
		}
	}
	return true
}

// keepBest sorts the matches, and drops those beyond the count. Equals stay in the order in which they were found.
func (s *geoSearch) keepBest(q *geoQuery) {
	s.ranks = s.ranks[:0]
	for i, m := range s.matches {
		s.ranks = append(s.ranks, ranked{rankOfFloat(float64(q.order) * m.distance), i})
	}
	kept := len(s.ranks)
	if q.count > 0 {
		kept = int(min(int64(kept), q.count))
	}
	sortWindow(s.ranks, 0, kept, byIndex)
	s.spare = s.spare[:0]
	for _, r := range s.ranks[:kept] {
		s.spare = append(s.spare, s.matches[r.index])
	}
	s.matches, s.spare = s.spare, s.matches
}

func (s *geoSearch) forget() {
	const mostKept = 4096
	s.matches = emptied(s.matches, mostKept)
	s.spare = emptied(s.spare, mostKept)
	s.ranks = emptied(s.ranks, mostKept)
}
