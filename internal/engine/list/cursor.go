package list

import "github.com/slotkv/slotkv/internal/engine/arena"

// A Cursor reads items one after another, until the list changes.
type Cursor struct {
	heap    arena.Heap
	rest    run       // of the current block
	next    arena.Ref // block
	towards End
}

// From returns a cursor that reads a list that exists from one end, after skipping fewer than Len items.
func (l List) From(end End, skip int) Cursor {
	c := Cursor{heap: l.entry.Heap(), towards: end.other()}
	index, count := skip, 0
	if end == Tail {
		index = l.Len() - 1 - skip
	}
	if l.isLinked() {
		var ref arena.Ref
		ref, index = l.header().seek(c.heap, index)
		c.enter(ref)
		count = blockAt(c.heap, ref).count
	} else {
		c.rest, count = unpack(l.entry.Payload())
	}
	if end == Head {
		c.rest = c.rest[c.rest.offset(index, count):]
	} else {
		c.rest = c.rest[:c.rest.offset(index+1, count)]
	}
	return c
}

func (c *Cursor) enter(ref arena.Ref) {
	c.rest, c.next = runAt(c.heap, ref), blockAt(c.heap, ref).links[c.towards]
}

// Next returns the next item. There must be one.
func (c *Cursor) Next() (item []byte) {
	if len(c.rest) == 0 {
		c.enter(c.next)
	}
	if c.towards == Tail {
		item, c.rest = c.rest.first()
	} else {
		item, c.rest = c.rest.last()
	}
	return item
}
