package list

import "github.com/slotkv/slotkv/internal/engine/arena"

func (c chain) accepts(ref arena.Ref, size int) bool {
	if ref == 0 {
		return false
	}
	b := blockAt(c.heap, ref)
	return c.limit.allows(b.count+1, b.size()+size)
}

// insertBetween returns the place for an item of the given size between two neighbours.
func (c chain) insertBetween(left, right arena.Ref, size int) []byte {
	switch {
	case c.accepts(left, size):
		return c.splice(left, blockAt(c.heap, left).size(), 0, size, 1)
	case c.accepts(right, size):
		return c.splice(right, 0, 0, size, 1)
	}
	side := Tail
	if left == 0 {
		side = Head
	}
	room := c.growth(size)
	if c.blocks >= longList && (left == 0 || right == 0) {
		room = max(0, c.limit.bytes-size)
	}
	_, place := c.add([2]arena.Ref{c.tighten(left), c.tighten(right)}, 1, size, room, side)
	return place
}

// insert returns the place for an item of the given size before item i of a block.
func (c chain) insert(ref arena.Ref, i, size int) []byte {
	b, items := blockAt(c.heap, ref), runAt(c.heap, ref)
	at := items.offset(i, b.count)
	switch {
	case c.accepts(ref, size):
		return c.splice(ref, at, 0, size, 1)
	case i == 0:
		return c.insertBetween(b.links[Head], ref, size)
	case i == b.count:
		return c.insertBetween(ref, b.links[Tail], size)
	}
	right, moved := c.add([2]arena.Ref{ref, b.links[Tail]}, b.count-i, len(items)-at, 0, Tail)
	copy(moved, items[at:])
	c.splice(ref, at, len(moved), 0, i-b.count)
	return c.insertBetween(ref, right, size)
}

// set replaces the item at an index.
func (c chain) set(index int, item []byte) {
	ref, i := c.seek(c.heap, index)
	b, size := *blockAt(c.heap, ref), sizeOf(item)
	at, had := runAt(c.heap, ref).locate(i, b.count)
	switch {
	case b.count == 1 && size != had:
		c.remove(ref)
		put(c.insertBetween(b.links[Head], b.links[Tail], size), item)
	case size <= had || c.limit.allows(b.count, b.size()-had+size):
		put(c.splice(ref, at, had, size, 0), item)
	default:
		c.splice(ref, at, had, 0, -1)
		put(c.insert(ref, i, size), item)
	}
}

// drop removes n items at one end, and must leave some.
func (c chain) drop(end End, n int) {
	for n > 0 {
		ref := c.ends[end]
		count := blockAt(c.heap, ref).count
		if n < count {
			at, size := runAt(c.heap, ref).span(end, n, count)
			c.splice(ref, at, size, 0, -n)
			return
		}
		c.remove(ref)
		n -= count
	}
}

// removeEqual removes up to most occurrences of an item, those nearest to one end, and returns their number.
func (c chain) removeEqual(item []byte, from End, most int) (removed int) {
	for ref := c.ends[from]; ref != 0 && removed < most; {
		b := *blockAt(c.heap, ref)
		spare, n := runAt(c.heap, ref).choose(item, from, most-removed)
		if n == b.count {
			c.remove(ref)
		} else if n > 0 {
			size := run(c.heap.Edit(ref, b.start, b.size())).squeeze(item, spare, n)
			c.splice(ref, size, b.size()-size, 0, -n)
			c.mend(ref, from)
		}
		ref, removed = b.links[from.other()], removed+n
	}
	return removed
}

// seek returns the block that holds an item, and the item's number in it. It walks from the nearer end.
func (h *header) seek(heap arena.Heap, index int) (arena.Ref, int) {
	from := Head
	if 2*index >= h.count {
		from, index = Tail, h.count-1-index
	}
	for ref := h.ends[from]; ; {
		switch b := blockAt(heap, ref); {
		case index >= b.count:
			ref, index = b.links[from.other()], index-b.count
		case from == Head:
			return ref, index
		default:
			return ref, b.count - 1 - index
		}
	}
}
