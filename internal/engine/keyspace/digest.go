package keyspace

import (
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/pkg/slots"
)

// The work of a digest is counted in units: a key, an item of a value, or bytesPerUnit of a string.
const (
	bytesPerUnit   = 256
	unitsPerDigest = 128 << 10
	unitsPerStep   = 4 << 10
	unitsPerKey    = 1 << 10
)

// A Digest sums up some slots, so that two copies of them can be compared. The sum depends on what
// clients can read, and not on encodings, the order of tables or the clock: dead keys count until they
// are deleted. The slots must not change until the last step. Others may, and memory may be moved.
//
// Every slot gives its number of keys. The slots are taken in order, and one whose keys do not outnumber
// the units that are left is walked, each key with an equal share of those. A key gives its name, type,
// deadline and length, and as much of its contents as its share pays for.
type Digest struct {
	space *Space
	dbs   []*DB // that have keys
	todo  []slots.Slot
	db    int // the next to look at in todo[0]
	sum   uint64
	left  int // units

	share  int // of each key of the table being walked, or 0 between tables
	cursor table.Cursor
	entry  Entry
	hasher Hasher
}

// Digest begins a digest. It holds nothing, so it may be dropped at any step.
func (s *Space) Digest(set slots.Set) *Digest {
	d := &Digest{space: s, dbs: s.Filled(), left: unitsPerDigest}
	if len(d.dbs) == 0 {
		return d
	}
	for slot := range set.All() {
		d.todo = append(d.todo, slot)
	}
	return d
}

// Step does a bounded amount of work, and reports whether more remains.
func (d *Digest) Step() (more bool) {
	for stop := d.left - unitsPerStep; len(d.todo) > 0 && d.left > stop; {
		db, slot := d.dbs[d.db], d.todo[0]
		if d.share == 0 {
			d.count(db, slot)
		}
		if d.share > 0 {
			d.walk(db, slot, stop)
		}
		if d.share == 0 {
			d.advance()
		}
	}
	return len(d.todo) > 0
}

// Sum returns the result, after the last step.
func (d *Digest) Sum() uint64 { return d.sum }

func (d *Digest) advance() {
	d.db++
	if d.db == len(d.dbs) {
		d.db, d.todo = 0, d.todo[1:]
	}
}

// count adds the size of a table, and decides whether to walk it.
func (d *Digest) count(db *DB, slot slots.Slot) {
	keys := db.SlotLen(slot)
	if keys == 0 {
		return
	}
	var h Hasher
	h.Numbers(int64(db.Index), int64(slot), int64(keys))
	d.sum += h.sum
	d.share = min(d.left/keys, unitsPerKey)
}

// walk adds keys until the table ends or only stop units are left.
func (d *Digest) walk(db *DB, slot slots.Slot, stop int) {
	s, t, e := d.space, db.Table(slot), &d.entry
	*e = Entry{DB: db, Slot: slot}
	for scan := t.ScanOnce; d.share > 0 && d.left > stop; scan = t.Scan {
		s.scratch, d.cursor = scan(d.cursor, s.scratch[:0])
		for _, e.ref = range s.scratch {
			e.Key = t.Key(e.ref)
			d.add(e)
		}
		if d.cursor == 0 {
			d.share = 0
		}
	}
}

func (d *Digest) add(e *Entry) {
	h := &d.hasher
	*h = Hasher{left: d.share - 1}
	deadline := e.Deadline()
	if deadline != NoDeadline {
		deadline = max(deadline, 1) // as a snapshot is loaded
	}
	h.Numbers(int64(e.DB.Index), int64(e.Type()), deadline)
	h.String(e.Key)
	e.Encoding().Digest(h, e)
	d.sum += h.sum // in any order
	d.left -= d.share - h.left
}

// A Hasher is what Encoding.Digest gets. It sums up a value in order, with a limited number of units.
type Hasher struct {
	sum  uint64
	left int
}

// Numbers adds some numbers, which cost nothing.
func (h *Hasher) Numbers(numbers ...int64) {
	const odd = 0x9E3779B97F4A7C15
	for _, n := range numbers {
		h.sum = (bits.RotateLeft64(h.sum, 29) + uint64(n) + 1) * odd
		h.sum ^= h.sum >> 32
	}
}

// String adds a string, of which the first unit is free. One that is too long gives its length and both ends.
func (h *Hasher) String(text []byte) {
	size := min(len(text), (1+h.left)*bytesPerUnit)
	h.left -= max(size-1, 0) / bytesPerUnit
	if size == len(text) {
		h.Numbers(int64(xxh3.Hash(text)))
		return
	}
	h.Numbers(int64(len(text)), int64(xxh3.Hash(text[:size/2])), int64(xxh3.Hash(text[len(text)-size/2:])))
}

// Spend pays for the next item, and reports whether it could.
func (h *Hasher) Spend() bool {
	if h.left == 0 {
		return false
	}
	h.left--
	return true
}

// Pairs adds count pairs that come in no fixed order. No part of them is the same in every copy, so if
// it cannot pay for all it adds only their number.
func (h *Hasher) Pairs(count int, all func(yield func(name, value []byte) bool)) {
	h.Numbers(int64(count))
	if count == 0 || count > h.left {
		return
	}
	share, sum := h.left/count, uint64(0)
	for name, value := range all {
		pair := Hasher{left: share - 1}
		pair.String(name)
		pair.String(value)
		sum += pair.sum
		h.left -= share - pair.left
	}
	h.Numbers(int64(sum))
}
