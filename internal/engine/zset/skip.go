package zset

import (
	"encoding/binary"
	"math"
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
	*h = header{head: s.newNode(1, nil), height: 1}
	*s.editLink(s.head, 0) = link{}
	return s
}

func (s skipSet) table() table.Table {
	return table.Table{Header: &s.members, Heap: s.heap, Prefix: floatSize}
}

func (s skipSet) member(item arena.Ref) []byte { return s.table().Key(item) }

func (s skipSet) score(item arena.Ref) float64 {
	return math.Float64frombits(binary.NativeEndian.Uint64(s.heap.Peek(item)))
}

func (s skipSet) item(ref arena.Ref) Item { return Item{s.member(ref), s.score(ref)} }

func (s skipSet) find(p *Place) {
	p.hash = table.Hash(p.Member)
	p.ref = s.table().Find(p.Member, p.hash)
	if p.ref != 0 {
		p.Score, p.Exists = s.score(p.ref), true
	}
}

// newItem puts an item whose member is not in the set into the table, but not yet into the list.
func (s skipSet) newItem(item Item, hash uint64) arena.Ref {
	size := floatSize + table.KeySize(item.Member)
	ref := s.heap.Alloc(size)
	block := s.heap.Read(ref, 0, size) // no snapshot needs what a new block held
	*arena.As[float64](block) = unsigned(item.Score)
	table.PutKey(block[floatSize:], item.Member)
	s.table().Insert(ref, hash, false)
	return ref
}

func (s skipSet) insert(item Item, hash uint64) { s.enlist([]arena.Ref{s.newItem(item, hash)}) }

func (s skipSet) rescore(place *Place, score float64) {
	var p path
	s.seekItem(&p, place)
	moves := !s.staysPut(&p, place.Score, score)
	if moves {
		s.unlist(&p, 1)
	}
	*arena.EditAt[float64](s.heap, place.ref, 0) = score
	if moves {
		s.enlist([]arena.Ref{place.ref})
	}
}

// staysPut is true only if the item at a place passes no other with a new score. It spares itself a look at the
// neighbour if the score changes by more than is left to the next node.
func (s skipSet) staysPut(p *path, old, score float64) bool {
	n, l := s.node(p.steps[0].node), s.link(p.steps[0].node, 0)
	switch {
	case l.next != 0 && math.Abs(score-old) > l.fence-old:
		return false
	case score < old:
		return p.cell > 0 && s.score(n.item(p.cell-1)) < score
	case p.cell+1 < n.len():
		return score < s.score(n.item(p.cell+1))
	}
	return l.next == 0
}

func (s skipSet) remove(place *Place) {
	var p path
	s.seekItem(&p, place)
	s.unlist(&p, 1)
	s.table().Remove(place.ref, place.hash)
	s.heap.Free(place.ref)
}

func (s skipSet) removeRange(from, to int) {
	var p path
	var room [table.FetchSize]arena.Ref
	var hashes [table.FetchSize]uint64
	for from < to {
		s.seekRank(&p, from)
		items := s.window(&room, &p, to-from, false)
		for i, item := range items {
			hashes[i] = table.Hash(s.member(item))
		}
		s.table().Warm(hashes[:len(items)])
		s.unlist(&p, len(items))
		for i, item := range items {
			s.table().Remove(item, hashes[i])
			s.heap.Free(item)
		}
		to -= len(items)
	}
}

// window returns up to n items of one node from a place on, or back from it, and starts to load them.
func (s skipSet) window(room *[table.FetchSize]arena.Ref, p *path, n int, reverse bool) (items []arena.Ref) {
	at := s.node(p.steps[0].node)
	n = min(n, len(room))
	if reverse {
		items = at.appendItems(room[:0], max(p.cell+1-n, 0), p.cell+1)
		slices.Reverse(items)
	} else {
		items = at.appendItems(room[:0], p.cell, min(p.cell+n, at.len()))
	}
	s.heap.PrefetchAll(items)
	return items
}

func (s skipSet) walk(from, to int, reverse bool, yield func(Item) bool) {
	var p path
	var room [table.FetchSize]arena.Ref
	for left := to - from; left > 0; {
		if reverse {
			s.seekRank(&p, from+left-1)
		} else {
			s.seekRank(&p, to-left)
		}
		items := s.window(&room, &p, left, reverse)
		for _, item := range items {
			if !yield(s.item(item)) {
				return
			}
		}
		left -= len(items)
	}
}
