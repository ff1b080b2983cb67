package zset

import (
	"math/bits"
	"math/rand/v2"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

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

func (s skipSet) node(r arena.Ref) *node { return arena.As[node](s.heap.Read(r, 0, nodeSize)) }

func (s skipSet) editNode(r arena.Ref) *node { return arena.As[node](s.heap.Edit(r, 0, nodeSize)) }

func (s skipSet) link(r arena.Ref, level int) *link {
	return arena.As[link](s.heap.Read(r, linkOffset(level), linkSize))
}

func (s skipSet) editLink(r arena.Ref, level int) *link {
	return arena.As[link](s.heap.Edit(r, linkOffset(level), linkSize))
}

func (s skipSet) newNode(height int, prev arena.Ref) arena.Ref {
	r := s.heap.Alloc(linkOffset(height))
	n := s.editNode(r)
	n.prev, n.count, n.height = prev, 0, int32(height)
	return r
}

// seek finds the place after the items that are below a bound. If the bound is just after an item,
// that item is in the cell before the place.
func (s skipSet) seek(p *path, b *Bound) {
	at := step{node: s.head}
	for level := s.height - 1; level >= 0; level-- {
		for l := s.link(at.node, level); l.next != 0; l = s.link(at.node, level) {
			if b.settles(l.fence) {
				if l.fence > b.Score {
					break
				}
			} else if !s.below(&s.node(l.next).cells[0], b) {
				break
			}
			at = step{l.next, at.rank + l.span}
		}
		p.steps[level] = at
	}
	for offset := 0; offset < nodeCells*cellSize; offset += cacheLine {
		s.heap.Prefetch(at.node, offset)
	}
	n := s.node(at.node)
	low, high := 0, int(n.count)
	for low < high {
		if middle := (low + high) / 2; s.below(&n.cells[middle], b) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	p.cell = low
}

func (s skipSet) below(c *cell, b *Bound) bool {
	item := Item{Score: c.score()}
	if b.settles(item.Score) {
		return item.Score < b.Score
	}
	if b.byMember {
		item.Member = s.member(c.item())
	}
	return b.above(item)
}

// seekItem finds an item that is in the list.
func (s skipSet) seekItem(p *path, item Item) {
	bound := boundAfter(item)
	s.seek(p, &bound)
	p.cell--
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

// enlist gives an item its cell.
func (s skipSet) enlist(item Item, ref arena.Ref) {
	var p path
	bound := boundAfter(item)
	s.seek(&p, &bound)
	if s.node(p.steps[0].node).count == nodeCells {
		s.split(&p)
		s.seek(&p, &bound)
	}
	s.editNode(p.steps[0].node).insert(p.cell, newCell(item.Score, ref))
	s.widen(&p, 1)
}

// unlist removes n cells of one node, from a place on. It invalidates the path.
func (s skipSet) unlist(p *path, n int) {
	at := p.steps[0]
	left := s.editNode(at.node)
	left.remove(p.cell, p.cell+n)
	s.widen(p, -n)
	switch {
	case left.count >= minCells:
	case s.link(at.node, 0).next != 0:
		s.refill(p)
	case left.count == 0 && at.node != s.head:
		s.seekRank(p, at.rank-1)
		s.refill(p)
	}
}

func (s skipSet) widen(p *path, n int) {
	for level, at := range p.steps[:s.height] {
		s.editLink(at.node, level).span += n
	}
}

// split moves some cells of the path's full node to a new node after it. It invalidates the path.
func (s skipSet) split(p *path) {
	height := min(1+bits.TrailingZeros32(rand.Uint32()), s.height+1, maxHeight)
	if height > s.height {
		s.raise(p)
	}
	at := p.steps[0]
	after := s.link(at.node, 0).next
	keep := nodeCells / 2
	switch { // so that items which come in order, as times do, leave full nodes behind
	case p.cell == nodeCells && after == 0:
		keep = nodeCells - 1
	case p.rank() == 0:
		keep = 1
	}
	ref := s.newNode(height, at.node)
	left, right := s.editNode(at.node), s.editNode(ref)
	right.append(left.cells[keep:])
	left.remove(keep, nodeCells)
	for level, before := range p.steps[:height] {
		l, span := s.editLink(before.node, level), at.rank+keep-before.rank
		*s.editLink(ref, level) = link{l.next, l.span - span, l.fence}
		*l = link{ref, span, right.cells[0].score()}
	}
	s.follow(after, ref)
}

// raise adds a level to the list, for which the head moves to a larger block.
func (s skipSet) raise(p *path) {
	old, size := s.head, linkOffset(s.height)
	s.head = s.heap.Alloc(size + linkSize)
	copy(s.heap.Edit(s.head, 0, size), s.heap.Read(old, 0, size))
	s.heap.Free(old)
	*s.editLink(s.head, s.height) = link{}
	s.follow(s.link(s.head, 0).next, s.head)
	s.height++
	s.editNode(s.head).height++
	for level := range s.height {
		if p.steps[level].node == old || level == s.height-1 {
			p.steps[level] = step{node: s.head}
		}
	}
}

// follow makes a node, if there is one, the successor of prev.
func (s skipSet) follow(r, prev arena.Ref) {
	if r != 0 {
		s.editNode(r).prev = prev
	}
}

// refill gives the path's node all cells of the next one if they fit, and otherwise evens the two out.
func (s skipSet) refill(p *path) {
	at := p.steps[0].node
	next := s.link(at, 0).next
	left, right := s.editNode(at), s.node(next)
	if left.count+right.count > nodeCells {
		moved := int(right.count-left.count) / 2
		left.append(right.cells[:moved])
		s.editNode(next).remove(0, moved)
		for level, before := range p.steps[:right.height] {
			l := s.editLink(before.node, level)
			l.span, l.fence = l.span+moved, right.cells[0].score()
			s.editLink(next, level).span -= moved
		}
		return
	}
	left.append(right.used())
	for level, before := range p.steps[:right.height] {
		l, beyond := s.editLink(before.node, level), s.link(next, level)
		*l = link{beyond.next, l.span + beyond.span, beyond.fence}
	}
	s.follow(s.link(next, 0).next, at)
	s.heap.Free(next)
	for s.height > 1 && s.link(s.head, s.height-1).next == 0 {
		s.height--
		s.editNode(s.head).height--
	}
}
