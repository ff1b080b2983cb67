// Package list stores lists in the arena. A short one is a PackedForm, whose payload is
//
//	| count: 2 | run |
//
// A longer one is a LinkedForm: a doubly linked list of blocks, each with a run.
package list

import (
	"encoding/binary"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

// An End is one of the two ends of a list.
type End uint8

// The ends.
const (
	Head End = iota
	Tail
)

func (e End) other() End { return e ^ 1 }

const (
	countSize = 2 // an item takes two bytes or more, so the largest run has under 2^15

	smallestBlock = 4 << 10
	sizeSteps     = 5       // the largest block has 64 KiB
	countedBlock  = 8 << 10 // bounds a block whose limit is a number of items
)

// A limit bounds a run.
type limit struct{ items, bytes int }

func limitOf(packedSize int) limit {
	if packedSize >= 0 {
		return limit{max(1, packedSize), countedBlock - blockHeader}
	}
	size := smallestBlock << (min(-packedSize, sizeSteps) - 1)
	return limit{size, size - blockHeader}
}

func (l limit) allows(items, bytes int) bool { return items <= l.items && bytes <= l.bytes }

// A List is the list of a key, which need not exist. A list that loses its last item deletes its key.
// The items that it returns are valid until it changes, so they must not be given back to it.
type List struct {
	entry *keyspace.Entry
	limit limit
}

// Of returns the list of an entry. A packedSize of -1 to -5 bounds a run to 4 to 64 KiB, and one
// above zero to so many items.
func Of(e *keyspace.Entry, packedSize int) List { return List{e, limitOf(packedSize)} }

func (l List) isLinked() bool { return l.entry.Form() == LinkedForm }

func (l List) header() *header { return arena.As[header](l.entry.Payload()) }

func (l List) chain() chain {
	return chain{arena.As[header](l.entry.Edit(0, arena.SizeOf[header]())), l.entry.Heap(), l.limit}
}

func unpack(payload []byte) (items run, count int) {
	return payload[countSize:], int(binary.LittleEndian.Uint16(payload))
}

// splice is chain.splice for a packed list, whose count it sets.
func (l List) splice(at, remove, insert, count int) []byte {
	place := l.entry.Splice(countSize+at, remove, insert)
	binary.LittleEndian.PutUint16(l.entry.Edit(0, countSize), uint16(count))
	return place
}

// pack makes the list a packed one, and returns its run for the caller to fill.
func (l List) pack(count, size int) run {
	payload := l.entry.Create(PackedForm, countSize+size, keyspace.KeepDeadline)
	binary.LittleEndian.PutUint16(payload, uint16(count))
	return payload[countSize:]
}

// Replace gives the key an empty list, to which the caller must add an item, in place of its value
// and its deadline.
func (l List) Replace() { clear(l.entry.Create(PackedForm, countSize, keyspace.NoDeadline)) }

// link turns a packed list into a linked one.
func (l List) link() {
	var h header
	if items, count := unpack(l.entry.Payload()); count > 0 {
		_, place := chain{&h, l.entry.Heap(), l.limit}.add(h.ends, count, len(items), 0, Tail)
		copy(place, items)
	}
	*arena.As[header](l.entry.Create(LinkedForm, arena.SizeOf[header](), keyspace.KeepDeadline)) = h
}

// settle packs a linked list that has shrunk to half the limit, so that one at the limit does not
// change its form with every command.
func (l List) settle(c chain) {
	if c.blocks > 1 {
		return
	}
	ref := c.ends[Head]
	if b := blockAt(c.heap, ref); l.limit.allows(2*b.count, 2*b.size()) {
		*c.header = header{} // the block must outlive the old value
		copy(l.pack(b.count, b.size()), runAt(c.heap, ref))
		c.heap.Free(ref)
	}
}

// Len returns the number of items.
func (l List) Len() int {
	switch {
	case !l.entry.Exists():
		return 0
	case l.isLinked():
		return l.header().count
	}
	_, count := unpack(l.entry.Payload())
	return count
}

// Push adds an item at one end.
func (l List) Push(end End, item []byte) {
	if !l.entry.Exists() {
		l.pack(0, 0)
	}
	if !l.isLinked() && l.insertPacked(int(end)*l.Len(), item) {
		return
	}
	if c := l.chain(); end == Head {
		put(c.insertBetween(0, c.ends[Head], sizeOf(item)), item)
	} else {
		put(c.insertBetween(c.ends[Tail], 0, sizeOf(item)), item)
	}
}

// PushAll pushes one item after another. A packed list that has room for all grows only once.
func (l List) PushAll(end End, items [][]byte) {
	if len(items) > 1 && l.pushPacked(end, items) {
		return
	}
	for _, item := range items {
		l.Push(end, item)
	}
}

func (l List) pushPacked(end End, items [][]byte) bool {
	if !l.entry.Exists() {
		l.pack(0, 0)
	}
	if l.isLinked() {
		return false
	}
	had, count := unpack(l.entry.Payload())
	size := 0
	for _, item := range items {
		size += sizeOf(item)
	}
	if !l.limit.allows(count+len(items), len(had)+size) {
		return false
	}
	place := l.splice(int(end)*len(had), 0, size, count+len(items))
	for i, item := range items {
		if end == Head {
			item = items[len(items)-1-i]
		}
		put(place[:sizeOf(item)], item)
		place = place[sizeOf(item):]
	}
	return true
}

// insertPacked inserts an item if it fits, and otherwise links the list.
func (l List) insertPacked(index int, item []byte) bool {
	items, count := unpack(l.entry.Payload())
	if !l.limit.allows(count+1, len(items)+sizeOf(item)) {
		l.link()
		return false
	}
	put(l.splice(items.offset(index, count), 0, sizeOf(item), count+1), item)
	return true
}

// Insert adds an item so that it has the given index, which is at most Len.
func (l List) Insert(index int, item []byte) {
	if index == l.Len() {
		l.Push(Tail, item)
	} else if l.isLinked() || !l.insertPacked(index, item) {
		c := l.chain()
		ref, i := c.seek(c.heap, index)
		put(c.insert(ref, i, sizeOf(item)), item)
	}
}

// Set replaces the item at an index.
func (l List) Set(index int, item []byte) {
	size := sizeOf(item)
	if !l.isLinked() {
		items, count := unpack(l.entry.Payload())
		if at, had := items.locate(index, count); l.limit.allows(count, len(items)-had+size) {
			put(l.splice(at, had, size, count), item)
			return
		}
		l.link()
	}
	c := l.chain()
	c.set(index, item)
	l.settle(c)
}

// Drop removes n items at one end, or all if there are no more.
func (l List) Drop(end End, n int) {
	switch {
	case n == 0:
	case n >= l.Len():
		l.entry.Delete()
	case l.isLinked():
		c := l.chain()
		c.drop(end, n)
		l.settle(c)
	default:
		items, count := unpack(l.entry.Payload())
		at, size := items.span(end, n, count)
		l.splice(at, size, 0, count-n)
	}
}

// Remove removes up to most occurrences of an item, those nearest to one end, and returns their number.
func (l List) Remove(item []byte, from End, most int) int {
	if l.isLinked() {
		c := l.chain()
		n := c.removeEqual(item, from, most)
		if c.count == 0 {
			l.entry.Delete()
		} else if n > 0 {
			l.settle(c)
		}
		return n
	}
	items, count := unpack(l.entry.Payload())
	spare, n := items.choose(item, from, most)
	if n == count {
		l.entry.Delete()
	} else if n > 0 {
		size := run(l.entry.Edit(countSize, len(items))).squeeze(item, spare, n)
		l.splice(size, len(items)-size, 0, count-n)
	}
	return n
}
