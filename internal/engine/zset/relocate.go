package zset

import (
	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/table"
)

const (
	nodesPerStep = 4
	// inList is set in a cursor that is a rank. One without it is the table's, which comes first.
	inList = 1 << 62
)

func relocateSkip(heap arena.Heap, payload []byte, cursor uint64) uint64 {
	s, rank := skipSet{arena.As[header](payload), heap}, int(cursor%inList)
	if cursor&inList == 0 {
		if at := s.table().RelocateSome(table.Cursor(cursor), false); at != 0 {
			return uint64(at)
		}
		rank = 0
	}
	for i := 0; i < nodesPerStep && rank < s.members.Len(); i++ {
		var p path
		s.seekRank(&p, rank)
		at := p.steps[0]
		rank = at.rank + int(s.node(at.node).count)
		s.relocateItems(at.node)
		s.relocateNode(at)
	}
	if rank >= s.members.Len() {
		return 0
	}
	return inList | uint64(rank)
}

func (s skipSet) relocateItems(r arena.Ref) {
	for i, c := range s.node(r).used() {
		if old := c.item(); s.heap.Leaving(old) {
			moved := s.heap.Relocate(old)
			s.table().Replace(old, moved, table.Hash(s.member(moved)), false)
			s.editNode(r).cells[i] = newCell(c.score(), moved)
		}
	}
}

func (s skipSet) relocateNode(at step) {
	if !s.heap.Leaving(at.node) {
		return
	}
	moved := s.heap.Relocate(at.node)
	if at.node == s.head {
		s.head = moved
	} else {
		var p path
		s.seekRank(&p, at.rank-1) // which steps to no later node
		for level, before := range p.steps[:s.node(moved).height] {
			s.editLink(before.node, level).next = moved
		}
	}
	s.follow(s.link(moved, 0).next, moved)
}
