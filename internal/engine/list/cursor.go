package list

import (
	"bytes"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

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

// Find reads up to most items, which there must be, and stops after one that equals wanted.
// It returns how many came before that, or else most.
func (c *Cursor) Find(wanted []byte, most int) (before int) {
	for ; ; before++ {
		var passed int
		if c.towards == Tail {
			passed, c.rest = c.rest.passFirst(wanted, most-before)
		} else {
			passed, c.rest = c.rest.passLast(wanted, most-before)
		}
		before += passed
		if before == most || bytes.Equal(c.Next(), wanted) {
			return before
		}
	}
}
