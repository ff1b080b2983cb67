// Package table is the hash table behind the keyspace and the big collections.
//
// It stores references to items, which are blocks that the caller owns and that hold their own key:
//
//	| prefix: fixed size, the caller's | key length: uvarint | key | the caller's ... |
//
// A key's hash gives it a 32-bit position, and an array of 2^n buckets divides the positions into
// equal ranges. A resize therefore keeps their order, and both the progress of a rehash and a SCAN
// cursor are simply positions.
package table

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/packed"
)

var seed = maphash.MakeSeed()

// Hash returns the hash of a key. It is secret and new in each process, so clients cannot craft collisions.
func Hash(key []byte) uint64 { return maphash.Bytes(seed, key) }

// A Header is a table's state. It holds no Go pointers, so it may lie in the arena. The zero value
// is an empty table, and a table that becomes empty holds no memory.
type Header struct {
	buckets  arena.Ref // during a rehash, the new array, which has the positions below frontier
	old      arena.Ref // during a rehash, the array that has the other positions
	count    int
	frontier uint32
	salt     uint16 // gives each table its own order, so that filling one from another's walk is not lopsided
	bits     uint8  // buckets has 1<<bits buckets
	oldBits  uint8
}

// Len returns the number of items.
func (h *Header) Len() int { return h.count }

// Rehashing reports whether a resize is under way.
func (h *Header) Rehashing() bool { return h.old != 0 }

func (h *Header) position(hash uint64) uint32 {
	return uint32(hash * (0x9E3779B97F4A7C15 * (2*uint64(h.salt) + 1)) >> 32)
}

// Order returns a number that differs, but by rare chance, between tables in which a Cursor means different things.
func (h *Header) Order() uint32 { return h.position(Hash([]byte("order"))) }

// chain returns the first bucket for a position.
func (h *Header) chain(position uint32) link {
	if h.old != 0 && position >= h.frontier {
		return linkIn(h.old, h.oldBits, position)
	}
	return linkIn(h.buckets, h.bits, position)
}

func linkIn(array arena.Ref, bits uint8, position uint32) link {
	return link{array, int(uint64(position)<<bits>>32) * bucketSize}
}

// A Table joins a Header to the memory that it describes. Methods that change the table write to
// the Header, which must have come from an Edit if it lies in the arena.
type Table struct {
	*Header
	Heap   arena.Heap
	Prefix int // bytes before the key's length in each item
}

// KeySize returns the bytes that a key takes in an item.
func KeySize(key []byte) int { return (bits.Len(uint(len(key))|1)+6)/7 + len(key) }

// PutKey writes a key and its length to dst and returns what follows them.
func PutKey(dst, key []byte) []byte {
	n := binary.PutUvarint(dst, uint64(len(key)))
	return dst[n+copy(dst[n:], key):]
}

// KeyBounds returns where the key lies in an item, given at least its first prefix+10 bytes or all of it.
func KeyBounds(item []byte, prefix int) (start, end int) {
	// binary.Uvarint would keep this from being inlined, and each command calls it several times.
	size := 0
	for shift := uint(0); ; shift += 7 {
		b := item[prefix]
		prefix++
		size |= int(b&0x7f) << (shift & 63)
		if b < 0x80 {
			return prefix, prefix + size
		}
	}
}

// Key returns an item's key.
func (t Table) Key(item arena.Ref) (key []byte) {
	key, _ = packed.Next(t.Heap.Peek(item), t.Prefix)
	return key
}

func (t Table) read(l link) *bucket {
	return arena.As[bucket](t.Heap.Read(l.block, l.offset, bucketSize))
}

func (t Table) edit(l link) *bucket {
	return arena.As[bucket](t.Heap.Edit(l.block, l.offset, bucketSize))
}

// Find returns the item with a key, or 0.
func (t Table) Find(key []byte, hash uint64) arena.Ref {
	if t.count == 0 {
		return 0
	}
	for l := t.chain(t.position(hash)); l.block != 0; {
		b := t.read(l)
		for found := b.match(tagOf(hash)); found != 0; found = found.rest() {
			if item := b.item(found.first()); bytes.Equal(t.Key(item), key) {
				return item
			}
		}
		l = b.overflow()
	}
	return 0
}

// FindMarked is Find, and also reports whether the item is marked.
func (t Table) FindMarked(key []byte, hash uint64) (item arena.Ref, marked bool) {
	item = t.Find(key, hash)
	if item == 0 {
		return 0, false
	}
	_, l, place := t.locate(item, hash)
	return item, t.read(l).marked(place)
}

// Insert adds an item whose key is not in the table. A marked item can be found by ScanMarked.
func (t Table) Insert(item arena.Ref, hash uint64, marked bool) {
	if t.buckets == 0 {
		t.begin(0)
	}
	t.place(t.chain(t.position(hash)), item, tagOf(hash), marked)
	t.count++
	if t.old != 0 || t.count > growLoad<<t.bits { // so that a table does not shrink while it is being filled
		t.changed()
	}
}

// begin gives an empty table its first array.
func (t Table) begin(bits uint8) {
	t.buckets = t.Heap.AllocZeroed(bucketSize << bits)
	t.bits = bits
	t.salt = uint16(rand.IntN(1 << saltBits))
}

func (t Table) place(l link, item arena.Ref, tag byte, marked bool) {
	for {
		b := t.read(l)
		if empty := b.match(0); empty != 0 {
			b = t.edit(l)
			b.tags[empty.first()] = tag
			b.set(empty.first(), item, marked)
			return
		}
		if b.next == 0 {
			t.edit(l).next = uint32(t.Heap.AllocZeroed(bucketSize) / bucketSize)
		}
		l = b.overflow()
	}
}

// locate returns the bucket and place of an item that is in the table, and the bucket before it.
func (t Table) locate(item arena.Ref, hash uint64) (before, l link, place int) {
	before, l, place = t.search(item, hash)
	if l.block == 0 {
		panic("table: the item is not in the table")
	}
	return before, l, place
}

func (t Table) search(item arena.Ref, hash uint64) (before, l link, place int) {
	for l = t.chain(t.position(hash)); l.block != 0; before, l = l, t.read(l).overflow() {
		b := t.read(l)
		for found := b.match(tagOf(hash)); found != 0; found = found.rest() {
			if b.item(found.first()) == item {
				return before, l, found.first()
			}
		}
	}
	return link{}, link{}, 0
}

// Replace puts an item in the place of one with the same key. It does not write to the Header.
func (t Table) Replace(old, item arena.Ref, hash uint64, marked bool) {
	_, l, place := t.locate(old, hash)
	t.edit(l).set(place, item, marked)
}

// Remove takes an item out of the table, without reading or freeing it.
func (t Table) Remove(item arena.Ref, hash uint64) {
	before, l, place := t.locate(item, hash)
	b := t.edit(l)
	b.tags[place] = 0
	if before.block != 0 && b.occupied() == 0 {
		t.edit(before).next = b.next
		t.Heap.Free(l.block)
	}
	t.count--
	if t.count > 0 {
		t.changed()
		return
	}
	t.Heap.Free(t.buckets)
	if t.old != 0 {
		t.Heap.Free(t.old)
	}
	*t.Header = Header{}
}
