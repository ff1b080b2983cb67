package zset

import (
	"slices"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/table"
)

// A header is the payload of the big form. Each item is a block, to which a table refers by member and
// a skip list in order. The list's first node is its head, and reaches every level.
//
//	level 1   head ------------- span 4 --------------> node
//	level 0   head -- span 2 --> node ---- span 2 ----> node
//	          [a b]              [c d]                  [e f g]
//
//	item      | score: 8 | member length: uvarint | member |
type header struct {
	members table.Header
	head    arena.Ref
	height  int
}

// A skipSet joins a header to its memory. To be changed, it needs a header that came from an Edit.
type skipSet struct {
	*header
	heap arena.Heap
}

// newSkipSet makes h an empty set.
func newSkipSet(h *header, heap arena.Heap) skipSet {
	s := skipSet{h, heap}
	*h = header{head: s.newNode(1, 0), height: 1}
	*s.editLink(s.head, 0) = link{}
	return s
}

func (s skipSet) table() table.Table {
	return table.Table{Header: &s.members, Heap: s.heap, Prefix: floatSize}
}

func (s skipSet) member(item arena.Ref) []byte { return s.table().Key(item) }

func (s skipSet) item(ref arena.Ref) Item {
	return Item{s.member(ref), *arena.At[float64](s.heap, ref, 0)}
}

func (s skipSet) find(p *Place) {
	p.hash = table.Hash(p.Member)
	p.ref = s.table().Find(p.Member, p.hash)
	if p.ref != 0 {
		p.Score, p.Exists = *arena.At[float64](s.heap, p.ref, 0), true
	}
}

// add takes an item whose member is not in the set.
func (s skipSet) add(item Item) bool {
	s.insert(item, table.Hash(item.Member))
	return true
}

func (s skipSet) insert(item Item, hash uint64) {
	size := floatSize + table.KeySize(item.Member)
	ref := s.heap.Alloc(size)
	block := s.heap.Edit(ref, 0, size)
	*arena.As[float64](block) = item.Score
	table.PutKey(block[floatSize:], item.Member)
	s.table().Insert(ref, hash, false)
	s.enlist(item, ref)
}

func (s skipSet) rescore(place *Place, score float64) {
	var p path
	s.seekItem(&p, place.Item)
	*arena.EditAt[float64](s.heap, place.ref, 0) = score
	if cells := s.node(p.steps[0].node).used(); p.cell > 0 && p.cell+1 < len(cells) &&
		cells[p.cell-1].score() < score && score < cells[p.cell+1].score() {
		s.editNode(p.steps[0].node).cells[p.cell] = newCell(score, place.ref)
		return
	}
	s.unlist(&p, 1)
	s.enlist(Item{place.Member, score}, place.ref)
}

func (s skipSet) remove(place *Place) {
	var p path
	s.seekItem(&p, place.Item)
	s.unlist(&p, 1)
	s.table().Remove(place.ref, place.hash)
	s.heap.Free(place.ref)
}

func (s skipSet) removeRange(from, to int) {
	var p path
	for from < to {
		s.seekRank(&p, from)
		cells := s.window(p.steps[0].node, p.cell, p.cell+to-from)
		for i := range cells {
			ref := cells[i].item()
			s.table().Remove(ref, table.Hash(s.member(ref)))
			s.heap.Free(ref)
		}
		s.unlist(&p, len(cells))
		to -= len(cells)
	}
}

// window returns those cells of a node that lie between two places, and starts to load their items.
func (s skipSet) window(r arena.Ref, from, to int) []cell {
	cells := s.node(r).used()
	cells = cells[max(from, 0):min(to, len(cells))]
	for i := range cells {
		s.heap.Prefetch(cells[i].item(), floatSize)
	}
	return cells
}

func (s skipSet) ascend(from, to int, yield func(Item) bool) {
	var p path
	s.seekRank(&p, from)
	for at := p.steps[0]; at.node != 0 && at.rank < to; {
		for _, c := range s.window(at.node, from-at.rank, to-at.rank) {
			if !yield(Item{s.member(c.item()), c.score()}) {
				return
			}
		}
		l := s.link(at.node, 0)
		at = step{l.next, at.rank + l.span}
	}
}

func (s skipSet) descend(from, to int, yield func(Item) bool) {
	var p path
	s.seekRank(&p, to-1)
	for at := p.steps[0]; ; {
		for _, c := range slices.Backward(s.window(at.node, from-at.rank, to-at.rank)) {
			if !yield(Item{s.member(c.item()), c.score()}) {
				return
			}
		}
		if at.rank <= from {
			return
		}
		prev := s.node(at.node).prev
		at = step{prev, at.rank - int(s.node(prev).count)}
	}
}
