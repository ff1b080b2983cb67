package list

import (
	"unsafe"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

// A block is part of a linked list. Its run floats, so that both of its ends can move without a copy:
//
//	| block | room | run | room |
//	             start  end   capacity
//
// No block is empty, and one that is over the limit holds a single item.
type block struct {
	links                [2]arena.Ref // the neighbours towards the Head and the Tail
	count                int
	start, end, capacity int
}

const (
	blockHeader = 48
	minGrowth   = 256 // room that a growing block gets at least, to spare it the first few copies
	longList    = 16  // blocks, beside which a new one at an end may have its full size at once
)

var _ [blockHeader]byte = [unsafe.Sizeof(block{})]byte{}

func (b *block) size() int { return b.end - b.start }

// A header is the payload of a linked list.
type header struct {
	ends          [2]arena.Ref
	count, blocks int
	bookmark      arena.Ref // the block that a compaction comes to next, if any
}

// A chain is a linked list that may be written.
type chain struct {
	*header
	heap  arena.Heap
	limit limit
}

func blockAt(heap arena.Heap, ref arena.Ref) *block { return arena.At[block](heap, ref, 0) }

func runAt(heap arena.Heap, ref arena.Ref) run {
	b := blockAt(heap, ref)
	return heap.Read(ref, b.start, b.size())
}

func (c chain) edit(ref arena.Ref) *block { return arena.EditAt[block](c.heap, ref, 0) }

// join makes two blocks neighbours. No block stands for an end of the list.
func (c chain) join(left, right arena.Ref) {
	if left == 0 {
		c.ends[Head] = right
	} else {
		c.edit(left).links[Tail] = right
	}
	if right == 0 {
		c.ends[Tail] = left
	} else {
		c.edit(right).links[Head] = left
	}
}

// add puts a new block between two neighbours, and returns its run for the caller to fill. The block
// gets at least the given room, at one side or, if it has no neighbours, shared between both.
func (c chain) add(links [2]arena.Ref, count, size, room int, side End) (arena.Ref, run) {
	ref := c.heap.Alloc(blockHeader + size + room)
	b := block{count: count, start: blockHeader, capacity: c.heap.Size(ref)}
	room = b.capacity - blockHeader - size
	if links == [2]arena.Ref{} {
		b.start += room / 2
	} else if side == Head {
		b.start += room
	}
	b.end = b.start + size
	*c.edit(ref) = b
	c.join(links[Head], ref)
	c.join(ref, links[Tail])
	c.count += count
	c.blocks++
	return ref, c.heap.Edit(ref, b.start, size)
}

// forget frees a block that is no longer linked.
func (c chain) forget(ref arena.Ref) {
	c.count -= blockAt(c.heap, ref).count
	c.blocks--
	if c.bookmark == ref {
		c.bookmark = blockAt(c.heap, ref).links[Tail]
	}
	c.heap.Free(ref)
}

func (c chain) remove(ref arena.Ref) {
	links := blockAt(c.heap, ref).links
	c.join(links[Head], links[Tail])
	c.forget(ref)
}

// growth returns the room to give a block whose run has the given size: enough to double, within the limit.
func (c chain) growth(size int) int { return max(0, min(max(size, minGrowth), c.limit.bytes-size)) }

// splice replaces remove bytes at an offset of a block's run by insert bytes, for the caller to fill,
// and adds items to the counts. It moves the shorter side of the run, or else the block.
func (c chain) splice(ref arena.Ref, at, remove, insert, items int) []byte {
	b, old := c.edit(ref), runAt(c.heap, ref)
	before, after, grow := old[:at], old[at+remove:], insert-remove
	b.count += items
	c.count += items
	side := Tail
	if len(before) < len(after) {
		side = Head
	}
	switch {
	case grow == 0:
		return c.heap.Edit(ref, b.start+at, insert)
	case side == Head && b.start-grow >= blockHeader:
		b.start -= grow
		moved := c.heap.Edit(ref, b.start, at+insert)
		return moved[copy(moved, before):]
	case side == Tail && b.end+grow <= b.capacity:
		b.end += grow
		moved := c.heap.Edit(ref, b.start+at, insert+len(after))
		copy(moved[insert:], after)
		return moved[:insert]
	}
	_, fresh := c.add(b.links, b.count, len(old)+grow, c.growth(len(old)+grow), side)
	copy(fresh, before)
	copy(fresh[at+insert:], after)
	c.forget(ref)
	return fresh[at : at+insert]
}

// tighten moves a block that is over a quarter room into a smaller one, and returns where it is.
func (c chain) tighten(ref arena.Ref) arena.Ref {
	if ref == 0 {
		return 0
	}
	b := blockAt(c.heap, ref)
	if blockHeader+b.size() >= b.capacity-b.capacity/4 {
		return ref
	}
	tight, items := c.add(b.links, b.count, b.size(), 0, Tail)
	copy(items, runAt(c.heap, ref))
	c.forget(ref)
	return tight
}

// mend keeps the middle of a list dense: it merges a block that has lost items with its neighbour at
// one side if both fit in one, and otherwise tightens it.
func (c chain) mend(ref arena.Ref, side End) {
	pair := [2]arena.Ref{ref, ref}
	pair[side] = blockAt(c.heap, ref).links[side]
	if pair[side] != 0 {
		left, right := blockAt(c.heap, pair[Head]), blockAt(c.heap, pair[Tail])
		if count, size := left.count+right.count, left.size()+right.size(); c.limit.allows(count, size) {
			_, items := c.add([2]arena.Ref{left.links[Head], right.links[Tail]}, count, size, 0, Tail)
			copy(items[copy(items, runAt(c.heap, pair[Head])):], runAt(c.heap, pair[Tail]))
			c.forget(pair[Head])
			c.forget(pair[Tail])
			return
		}
	}
	c.tighten(ref)
}
