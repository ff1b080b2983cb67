// Package stream keeps streams in the arena: blocks of entries under a B+ tree, and consumer groups
// whose pending entries are B+ trees too.
//
//	header ─┬─ blocks: first ID → block
//	        └─ groups: name → group ─┬─ pending: ID → consumer, time, count
//	                                 └─ consumers: name → consumer ── pending: ID
package stream

import (
	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

// MaxEntrySize bounds the fields and values of an entry together, and a block that takes another entry.
const MaxEntrySize = 1 << 30

// Totals are what a stream knows without looking at its entries.
type Totals struct {
	Len        int
	First      ID // of the entries there are, or zero
	Last       ID // that was ever added; at least that of every entry
	MaxDeleted ID // by Delete; trimming does not count
	Added      int64
}

// A header is a stream's payload.
type header struct {
	Totals
	blocks   tree[arena.Ref]
	tail     arena.Ref // the last of the blocks
	serials  int64
	groups   directory[group]
	sweep    sweep
	trimming trimPass
}

// A Stream is the value of a key, for the length of one command. Its Totals must not be written.
type Stream struct {
	*header
	heap  arena.Heap
	entry keyspace.Entry
}

// Of returns the stream at a key. If there is none it makes an empty one.
func Of(e *keyspace.Entry) Stream {
	if !e.Exists() {
		clear(e.Create(blockForm, arena.SizeOf[header](), keyspace.NoDeadline))
	}
	return Stream{arena.As[header](e.Payload()), e.Heap(), *e}
}

// edit must come before the header is written.
func (s Stream) edit() { s.entry.Edit(0, arena.SizeOf[header]()) }

// Blocks returns the number of blocks of entries.
func (s Stream) Blocks() int { return s.blocks.count }

// IndexNodes estimates the nodes of the tree over the blocks.
func (s Stream) IndexNodes() int { return max(1, s.blocks.bytes(s.heap)/nodeSize) }

// SetHistory replaces what the stream remembers of past entries. No entry may be above last.
func (s Stream) SetHistory(last, maxDeleted ID, added int64) {
	s.edit()
	s.Last = last
	s.MaxDeleted = maxDeleted
	s.Added = added
	for s.tail != 0 && last.Less(blockAt(s.heap, s.tail).last) {
		s.dropLastDeleted()
	}
}

// dropLastDeleted cuts the last entry, which is deleted, off the last block, so that its ID can be used again.
func (s Stream) dropLastDeleted() {
	r := readerAt(s.heap, s.tail)
	if r.live == 0 {
		s.dropBlock(s.tail)
		return
	}
	var e Entry
	b := editBlock(s.heap, s.tail)
	b.size = r.before(b.size)
	b.deleted--
	b.elements = manyElements
	r.read(&e, r.before(b.size))
	s.serials++
	b.last, b.serial = e.ID, s.serials
}

// Limits say when a block is full. Zero means no limit.
type Limits struct{ Bytes, Entries int }

// TextSize returns the bytes of an entry's fields and values.
func TextSize(pairs [][]byte) (size int) {
	for _, text := range pairs {
		size += len(text)
	}
	return size
}

// Add appends an entry of at least one pair, whose ID is above Last.
func (s Stream) Add(id ID, pairs [][]byte, limits Limits) {
	s.edit()
	size := TextSize(pairs)
	room := size + (len(pairs)+6)*maxElementOverhead
	shared := true
	if s.tail == 0 || blockAt(s.heap, s.tail).isFull(size, limits) {
		s.addBlock(id, room)
	} else {
		shared = hasFields(s.heap.Peek(s.tail)[blockHeader:], pairs)
		if need := blockHeader + blockAt(s.heap, s.tail).size + room; need > s.heap.Size(s.tail) {
			s.resizeTail(need + need/2)
		}
	}
	b := editBlock(s.heap, s.tail)
	b.add(s.heap.Edit(s.tail, blockHeader+b.size, room)[:0], id, pairs, shared)
	if s.Len == 0 {
		s.First = id
	}
	s.Len, s.Last, s.Added = s.Len+1, id, OneMore(s.Added)
}

// OneMore counts on. A command may have set a counter to the greatest there is, where it stays.
func OneMore(count int64) int64 { return max(count, count+1) }

func (b *block) isFull(textSize int, limits Limits) bool {
	if limits.Bytes == 0 || limits.Bytes > MaxEntrySize {
		limits.Bytes = MaxEntrySize
	}
	return b.packSize()+textSize >= limits.Bytes || limits.Entries > 0 && int(b.live+b.deleted) >= limits.Entries
}

// addBlock gives back the spare room of the last block, and begins one that will likely grow as large.
func (s Stream) addBlock(base ID, room int) {
	const mostExpected = 8 << 10
	if s.tail != 0 {
		size := blockAt(s.heap, s.tail).size
		if used := blockHeader + size; s.heap.Size(s.tail) > used+used/8 {
			s.resizeTail(used)
		}
		if size+room <= mostExpected {
			room += size
		}
	}
	s.tail = s.heap.Alloc(blockHeader + room)
	s.serials++
	*editBlock(s.heap, s.tail) = block{base: base, serial: s.serials}
	s.blocks.insert(s.heap, base, s.tail)
}

func (s Stream) resizeTail(size int) {
	if s.heap.Refit(s.tail, size) {
		return
	}
	old, b := s.tail, blockAt(s.heap, s.tail)
	s.tail = s.heap.Alloc(size)
	copy(s.heap.Edit(s.tail, 0, blockHeader+b.size), s.heap.Peek(old))
	*s.blocks.edit(s.heap, b.base) = s.tail
	s.heap.Free(old)
}

func (s Stream) dropBlock(ref arena.Ref) {
	b := blockAt(s.heap, ref)
	s.Len -= int(b.live)
	s.blocks.remove(s.heap, b.base)
	s.heap.Free(ref)
	if ref != s.tail {
		return
	}
	s.tail = 0
	if s.blocks.count > 0 {
		s.tail = s.blocks.floor(s.heap, MaxID).value
	}
}

// Delete removes the entry with an ID, and reports whether there was one.
func (s Stream) Delete(id ID) bool {
	c := s.Range(id, id)
	if !c.Next() {
		return false
	}
	s.edit()
	if c.r.live == 1 {
		s.dropBlock(c.r.ref)
	} else {
		strike(s.heap, c.r.ref, &c.Entry)
		s.Len--
	}
	if s.MaxDeleted.Less(id) {
		s.MaxDeleted = id
	}
	if id == s.First {
		s.findFirst()
	}
	return true
}

func (s Stream) findFirst() {
	s.First = ID{}
	if c := s.Range(ID{}, MaxID); c.Next() {
		s.First = c.ID
	}
}

// A Trim says which of the oldest entries to remove: those that are both beyond Keep and up to Through.
type Trim struct {
	Keep    int
	Through ID
	// WholeBlocks leaves the entries of a block alone unless all of them go.
	WholeBlocks bool
	// Most ends the trim before a block that would take it past so many entries. Zero means no limit.
	Most int
	// InSteps has PlanTrim stop among many entries that stay. The next such trim goes on there.
	InSteps bool
}

// Trim removes entries from the start, and returns their number.
func (s Stream) Trim(t Trim) int {
	had := s.Len
	for s.Len > t.Keep {
		r := readerAt(s.heap, s.blocks.ceiling(s.heap, ID{}).value)
		if t.Most > 0 && had-s.Len+int(r.live) > t.Most {
			break
		}
		s.edit()
		if s.Len-int(r.live) >= t.Keep && !t.Through.Less(r.last) {
			s.dropBlock(r.ref)
			continue
		}
		var e Entry
		for at := r.start; !t.WholeBlocks && s.Len > t.Keep && at < r.size; at = e.end {
			r.read(&e, at)
			if t.Through.Less(e.ID) {
				break
			}
			editBlock(s.heap, r.ref).start = e.end
			if e.flags&isDeleted == 0 {
				strike(s.heap, r.ref, &e)
				s.Len--
			}
		}
		break
	}
	if s.Len < had {
		s.findFirst()
	}
	return had - s.Len
}
