package stream

import "github.com/slotkv/slotkv/internal/engine/arena"

// A Cursor goes through the entries between two IDs. It is valid until the stream's entries change.
type Cursor struct {
	Entry // set by Next

	blocks    *tree[arena.Ref]
	heap      arena.Heap
	low, high ID
	backward  bool
	r         reader // of no block once the cursor has ended
	offset    int    // where the next entry starts or, going backward, ends
}

// A bookmark remembers where an entry lies, and spares a later seek the entries of its block before it.
// A block keeps its serial only while it has only grown.
type bookmark struct {
	serial int64
	at     int
	id     ID
}

// Range returns a cursor from low up to high.
func (s Stream) Range(low, high ID) Cursor { return s.rangeFrom(bookmark{}, low, high) }

func (s Stream) rangeFrom(mark bookmark, low, high ID) Cursor {
	c := Cursor{blocks: &s.blocks, heap: s.heap, low: low, high: high}
	if s.Len == 0 || s.Last.Less(low) {
		return c
	}
	if !low.Less(blockAt(s.heap, s.tail).base) {
		c.enter(&branch{value: s.tail})
	} else {
		c.enter(s.blocks.floor(s.heap, low))
		if c.r.block == nil {
			c.enter(s.blocks.ceiling(s.heap, low))
		}
	}
	switch {
	case c.r.last.Less(low):
		c.offset = c.r.size
	case c.r.last == low && c.offset < c.r.size: // as for a reader that keeps up
		c.offset = c.r.before(c.r.size)
	case mark.serial == c.r.serial && !low.Less(mark.id):
		c.offset = max(c.offset, mark.at)
	}
	return c
}

// Reverse returns a cursor from high down to low.
func (s Stream) Reverse(low, high ID) Cursor {
	c := Cursor{blocks: &s.blocks, heap: s.heap, low: low, high: high, backward: true}
	c.enter(s.blocks.floor(s.heap, high))
	return c
}

func (c *Cursor) enter(b *branch) {
	c.r = (reader{})
	if b == nil {
		return
	}
	c.r = readerAt(c.heap, b.value)
	c.offset = c.r.start
	if c.backward {
		c.offset = c.r.size
	}
}

// Next moves to the next entry, and reports whether there is one.
func (c *Cursor) Next() bool {
	for c.r.block != nil {
		if !c.step() {
			continue
		}
		switch below, above := c.ID.Less(c.low), c.high.Less(c.ID); {
		case below && c.backward, above && !c.backward:
			c.enter(nil)
		case !below && !above && c.flags&isDeleted == 0:
			return true
		}
	}
	return false
}

// step reads an entry, or reports false and enters the next block.
func (c *Cursor) step() bool {
	switch {
	case !c.backward && c.offset < c.r.size:
		c.r.read(&c.Entry, c.offset)
		c.offset = c.end
		return true
	case c.backward && c.offset > c.r.start:
		c.offset = c.r.before(c.offset)
		c.r.read(&c.Entry, c.offset)
		return true
	case c.backward:
		previous, _ := c.r.base.Previous()
		c.enter(c.blocks.floor(c.heap, previous))
	case c.r.last.Less(c.high):
		next, _ := c.r.last.Next()
		c.enter(c.blocks.ceiling(c.heap, next))
	default:
		c.enter(nil)
	}
	return false
}

func (c *Cursor) bookmark() bookmark { return bookmark{c.r.serial, c.at, c.ID} }

// Top returns the ID of the newest entry, or zero.
func (s Stream) Top() ID {
	if c := s.Reverse(ID{}, MaxID); c.Next() {
		return c.ID
	}
	return ID{}
}
