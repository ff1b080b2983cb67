package zset

import (
	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/table"
)

const (
	nodesPerStep = 2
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
		rank = p.steps[0].rank + s.node(p.steps[0].node).len()
		s.relocateNode(&p)
		s.relocateItems(&p)
	}
	if rank >= s.members.Len() {
		return 0
	}
	return inList | uint64(rank)
}

// relocateItems invalidates the path, since the new references may need wider cells, and so one more node.
func (s skipSet) relocateItems(p *path) {
	var room [maxCells]arena.Ref
	n, moved := s.node(p.steps[0].node), false
	items := n.appendItems(room[:0], 0, n.len())
	for i, old := range items {
		if s.heap.Leaving(old) {
			items[i] = s.heap.Relocate(old)
			s.table().Replace(old, items[i], table.Hash(s.member(items[i])), false)
			moved = true
		}
	}
	if moved {
		s.rewrite(p, items, len(items))
	}
}

// relocateNode leaves the path at the node's first cell, if it moves the node.
func (s skipSet) relocateNode(p *path) {
	at := p.steps[0]
	if !s.heap.Leaving(at.node) {
		return
	}
	moved := s.heap.Relocate(at.node)
	if at.node == s.head {
		s.head = moved
	} else {
		s.seekRank(p, at.rank-1) // which steps to no later node
		for level, before := range p.steps[:s.node(moved).height] {
			s.editLink(before.node, level).next = moved
		}
	}
	s.seekRank(p, at.rank)
}
