package zset

import (
	"math/bits"
	"math/rand/v2"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

// Fewer than fewCells are not worth a move between nodes, nor taken as a sign that items come in order.
const fewCells = 16

func (s skipSet) node(r arena.Ref) *node { return arena.As[node](s.heap.Read(r, 0, nodeSize)) }

func (s skipSet) editNode(r arena.Ref) *node { return arena.As[node](s.heap.Edit(r, 0, nodeSize)) }

func (s skipSet) link(r arena.Ref, level int) *link {
	return arena.As[link](s.heap.Read(r, linkOffset(level), linkSize))
}

func (s skipSet) editLink(r arena.Ref, level int) *link {
	return arena.As[link](s.heap.Edit(r, linkOffset(level), linkSize))
}

func (s skipSet) newNode(height int, items []arena.Ref) arena.Ref {
	r := s.heap.Alloc(blockSize(height))
	n := s.editNode(r)
	n.height = uint8(height)
	n.set(items)
	return r
}

// enlist gives cells to items, which must be in order. Those that have no other between them go in together.
func (s skipSet) enlist(items []arena.Ref) {
	var p path
	for len(items) > 0 {
		bound := boundAfter(s.item(items[0]))
		s.seek(&p, &bound)
		run := items[:s.adjacent(&p, items)]
		if !s.node(p.steps[0].node).takes(run) && !s.inOrder(&p, run) {
			s.makeRoom(&p)
			s.seek(&p, &bound)
			run = items[:s.adjacent(&p, items)]
		}
		if s.node(p.steps[0].node).takes(run) {
			s.editNode(p.steps[0].node).insert(p.cell, run)
			s.widen(&p, len(run))
		} else {
			s.split(&p, run)
		}
		items = items[len(run):]
	}
}

// adjacent returns how many items, up to a node's worth, belong at the place of the first.
func (s skipSet) adjacent(p *path, items []arena.Ref) int {
	most := min(len(items), maxCells)
	n, l := s.node(p.steps[0].node), s.link(p.steps[0].node, 0)
	var end Bound
	switch {
	case most == 1:
		return 1
	case p.cell < n.len():
		end = boundAfter(s.item(n.item(p.cell)))
	case l.next == 0:
		return most
	default:
		end = boundAfter(s.item(s.node(l.next).item(0)))
		if l.fence < end.Score {
			end = ScoreBound(l.fence, true)
		}
	}
	count := 1
	for count < most && s.below(items[count], &end) {
		count++
	}
	return count
}

// inOrder guesses whether more items will follow a run, or precede it at the start of the list. So it is
// with times, and with a set that is being loaded.
func (s skipSet) inOrder(p *path, run []arena.Ref) bool {
	at := p.steps[0].node
	return len(run) >= fewCells || p.rank() == 0 || p.cell == s.node(at).len() && s.link(at, 0).next == 0
}

// makeRoom moves cells of the path's node to a neighbour, if one has room. That keeps nodes about 85% full
// under random inserts, where splitting alone would leave 70%. It invalidates the path.
func (s skipSet) makeRoom(p *path) {
	at := p.steps[0]
	if !s.roomyPair(at.node) && at.node != s.head {
		s.seekRank(p, at.rank-1)
	}
	if s.roomyPair(p.steps[0].node) {
		s.rebalance(p)
	}
}

func (s skipSet) roomyPair(first arena.Ref) bool {
	next := s.link(first, 0).next
	if next == 0 {
		return false
	}
	left, right := s.node(first), s.node(next)
	return left.len()+right.len()+fewCells <= 2*min(left.capacity(), right.capacity())
}

// split inserts a run that the path's node does not take as it is. It invalidates the path.
func (s skipSet) split(p *path, run []arena.Ref) {
	var room [2 * maxCells]arena.Ref
	n := s.node(p.steps[0].node)
	all := n.appendItems(room[:0], 0, p.cell)
	all = append(all, run...)
	all = n.appendItems(all, p.cell, n.len())
	keep := len(all)
	switch {
	case fitting(all) == len(all):
	case !s.inOrder(p, run):
		keep /= 2
	case p.rank() == 0 && len(run) < fewCells:
		keep = len(run)
	}
	s.rewrite(p, all, keep)
}

// rewrite replaces the cells of the path's node by up to keep of some items, and puts the rest in new
// nodes after it. It invalidates the path.
func (s skipSet) rewrite(p *path, items []arena.Ref, keep int) {
	n := s.editNode(p.steps[0].node)
	keep = fitting(items[:keep])
	s.widen(p, keep-n.len())
	n.set(items[:keep])
	for items = items[keep:]; len(items) > 0; items = items[keep:] {
		keep = fitting(items)
		s.addNode(p, items[:keep])
	}
}

// addNode puts a node after that of a path, which then leads to it.
func (s skipSet) addNode(p *path, items []arena.Ref) {
	height := min(1+bits.TrailingZeros32(rand.Uint32()), s.height+1, maxHeight)
	if height > s.height {
		s.raise(p)
	}
	s.widen(p, len(items))
	added := step{s.newNode(height, items), p.steps[0].rank + s.node(p.steps[0].node).len()}
	for level, before := range p.steps[:height] {
		l, span := s.editLink(before.node, level), added.rank-before.rank
		*s.editLink(added.node, level) = link{l.next, l.span - span, l.fence}
		*l = link{added.node, span, s.score(items[0])}
		p.steps[level] = added
	}
}

// raise adds a level to the list, for which the head moves to a larger block.
func (s skipSet) raise(p *path) {
	old, size := s.head, linkOffset(s.height)
	s.head = s.heap.Alloc(blockSize(s.height + 1))
	copy(s.heap.Edit(s.head, 0, size), s.heap.Read(old, 0, size))
	s.heap.Free(old)
	*s.editLink(s.head, s.height) = link{}
	s.height++
	s.editNode(s.head).height++
	for level := range s.height {
		if p.steps[level].node == old || level == s.height-1 {
			p.steps[level] = step{node: s.head}
		}
	}
}

// unlist removes n cells of one node, from a place on. It invalidates the path.
func (s skipSet) unlist(p *path, n int) {
	at := p.steps[0]
	left := s.editNode(at.node)
	left.shift(p.cell+n, p.cell)
	s.widen(p, -n)
	switch {
	case left.count >= minCells:
	case s.link(at.node, 0).next != 0:
		s.rebalance(p)
	case left.count == 0 && at.node != s.head:
		s.seekRank(p, at.rank-1)
		s.rebalance(p)
	}
}

func (s skipSet) widen(p *path, n int) {
	for level, at := range p.steps[:s.height] {
		s.editLink(at.node, level).span += n
	}
}

// rebalance gives the path's node all cells of the next one if they fit, and otherwise evens the two out.
// Half of their cells must fit in either. It invalidates the path.
func (s skipSet) rebalance(p *path) {
	var room [2 * maxCells]arena.Ref
	next := s.link(p.steps[0].node, 0).next
	left, right := s.editNode(p.steps[0].node), s.node(next)
	all := right.appendItems(left.appendItems(room[:0], 0, left.len()), 0, right.len())
	if fitting(all) == len(all) {
		left.set(all)
		s.dropNode(p, next)
		return
	}
	half := len(all) / 2
	moved := half - left.len()
	left.set(all[:half])
	s.editNode(next).set(all[half:])
	for level, before := range p.steps[:right.height] {
		l := s.editLink(before.node, level)
		l.span += moved
		l.fence = s.score(all[half])
		s.editLink(next, level).span -= moved
	}
}

// dropNode frees the node after that of a path, which has taken its cells.
func (s skipSet) dropNode(p *path, r arena.Ref) {
	for level, before := range p.steps[:s.node(r).height] {
		l, beyond := s.editLink(before.node, level), s.link(r, level)
		*l = link{beyond.next, l.span + beyond.span, beyond.fence}
	}
	s.heap.Free(r)
	for s.height > 1 && s.link(s.head, s.height-1).next == 0 {
		s.height--
		s.editNode(s.head).height--
	}
}
