package zset

import "github.com/slotkv/slotkv/internal/engine/arena"

// probes is how many items a search in a node loads at once.
const probes = 6

// A path is the way to one place in the list: for each level, the last node on it that does not lie
// after the place. Its nodes are therefore the ones whose links pass over that place.
type path struct {
	steps [maxHeight]step
	cell  int // the place in steps[0].node
}

type step struct {
	node arena.Ref
	rank int // of the node's first item
}

func (p *path) rank() int { return p.steps[0].rank + p.cell }

// seek finds the place after the items that are below a bound.
func (s skipSet) seek(p *path, b *Bound) { p.cell = s.search(s.seekNode(p, b), b) }

// seekItem finds an item that is in the list.
func (s skipSet) seekItem(p *path, place *Place) {
	bound := boundAfter(place.Item)
	p.cell = s.seekNode(p, &bound).index(place.ref)
}

// seekNode is seek but for the cell. It returns the node, which it has started to load.
func (s skipSet) seekNode(p *path, b *Bound) *node {
	at := step{node: s.head}
	for level := s.height - 1; level >= 0; level-- {
		for l := s.link(at.node, level); l.next != 0; l = s.link(at.node, level) {
			if b.settles(l.fence) {
				if l.fence > b.Score {
					break
				}
			} else if !s.below(s.node(l.next).item(0), b) {
				break
			}
			at = step{l.next, at.rank + l.span}
		}
		p.steps[level] = at
	}
	var lines [cellBytes / cacheLine]arena.Ref
	for i := range lines {
		lines[i] = at.node + arena.Ref(i*cacheLine)
	}
	s.heap.PrefetchAll(lines[:])
	return s.node(at.node)
}

// search returns how many of a node's items are below a bound. Each comparison is a cache miss, so it
// loads a few evenly spaced items together, and goes on between two of them.
func (s skipSet) search(n *node, b *Bound) int {
	var items [probes]arena.Ref
	low, high := 0, n.len()
	for low < high {
		stride, count := (high-low)/(probes+1)+1, 0
		for i := low + stride - 1; i < high && count < probes; i += stride {
			items[count] = n.item(i)
			count++
		}
		passed := s.countBelow(items[:count], b)
		low += passed * stride
		high = min(high, low+stride-1)
	}
	return low
}

// countBelow takes items that are in order. It compares all their scores, which overlaps the misses and leaves the
// processor nothing to guess, and then the members of those that tie.
func (s skipSet) countBelow(items []arena.Ref, b *Bound) int {
	low, above := 0, 0
	if b.byScore {
		for _, item := range items {
			score := s.score(item)
			if score < b.Score {
				low++
			}
			if score > b.Score {
				above++
			}
		}
	} else {
		s.heap.PrefetchAll(items)
	}
	for low < len(items)-above && b.aboveMember(s.member(items[low])) {
		low++
	}
	return low
}

func (s skipSet) below(item arena.Ref, b *Bound) bool {
	if score := s.score(item); b.settles(score) {
		return score < b.Score
	}
	return b.aboveMember(s.member(item))
}

func (s skipSet) seekRank(p *path, rank int) {
	at := step{node: s.head}
	for level := s.height - 1; level >= 0; level-- {
		for l := s.link(at.node, level); l.next != 0 && at.rank+l.span <= rank; l = s.link(at.node, level) {
			at = step{l.next, at.rank + l.span}
		}
		p.steps[level] = at
	}
	p.cell = rank - at.rank
}
