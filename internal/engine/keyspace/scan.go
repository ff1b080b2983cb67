package keyspace

import (
	"math/bits"
	"math/rand/v2"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A Cursor is a slot and a position in its table. A scan starts at 0 and is over when it gets 0 back.
type Cursor uint64

const cursorEnd = Cursor(slots.Count) << 32

// SlotCursor returns the cursor at the start of a slot.
func SlotCursor(slot slots.Slot) Cursor { return Cursor(slot) << 32 }

// Slot returns the slot that the cursor is in.
func (c Cursor) Slot() slots.Slot { return slots.Slot(c >> 32) }

// seek advances a cursor to the first slot that is wanted, or to cursorEnd.
func (c Cursor) seek(counts *tally, wanted func(slots.Slot) bool) Cursor {
	for c < cursorEnd {
		switch slot := c.Slot(); {
		case counts.groups[slot/groupSize] == 0:
			c = SlotCursor((slot/groupSize + 1) * groupSize)
		case wanted(slot):
			return c
		default:
			c = SlotCursor(slot + 1)
		}
	}
	return cursorEnd
}

func (c Cursor) then(position table.Cursor) Cursor {
	if position == 0 {
		return SlotCursor(c.Slot() + 1)
	}
	return SlotCursor(c.Slot()) | Cursor(position)
}

// Scan visits the live keys of one bucket, and returns the next cursor and how many keys it looked at.
// A key that exists throughout a scan is visited at least once. The entries can only be read.
func (db *DB) Scan(at Cursor, visit func(*Entry)) (next Cursor, seen int) {
	return db.ScanMany(at, 1, 1, visit)
}

// ScanMany repeats Scan until it has looked at so many keys or buckets.
func (db *DB) ScanMany(at Cursor, keys, buckets int, visit func(*Entry)) (next Cursor, seen int) {
	const usualKeys = 4 // in a bucket
	for at = db.seekShown(at); at != cursorEnd && seen < keys && buckets > 0; {
		batch := min(scanBatch, buckets, (keys-seen)/usualKeys+1)
		at = db.scanBuckets(at, batch, keys-seen, visit)
		seen += len(db.space.scratch)
		buckets -= batch
	}
	return at % cursorEnd, seen
}

const scanBatch = 16

// scanBuckets asks for some buckets, then for their keys, and only then visits those, so that the cache
// misses overlap. It stops early once it has enough keys, and leaves them in the scratch.
func (db *DB) scanBuckets(at Cursor, buckets, enough int, visit func(*Entry)) Cursor {
	s := db.space
	starts, n := [scanBatch + 1]Cursor{at}, 0
	for ; n < buckets && at != cursorEnd; n++ {
		at = db.seekShown(at.then(db.Table(at.Slot()).PrefetchScan(table.Cursor(at))))
		starts[n+1] = at
	}
	var ends [scanBatch + 1]int // in the scratch
	s.scratch = s.scratch[:0]
	read := 0
	for ; read < n && len(s.scratch) < enough; read++ {
		s.scratch, _ = db.Table(starts[read].Slot()).Scan(table.Cursor(starts[read]), s.scratch)
		ends[read+1] = len(s.scratch)
	}
	e := &s.visited
	*e = Entry{DB: db}
	for i := range read {
		e.Slot = starts[i].Slot()
		t := db.Table(e.Slot)
		for _, e.ref = range s.scratch[ends[i]:ends[i+1]] {
			e.Key = t.Key(e.ref)
			if !s.isDead(e.Deadline()) {
				visit(e)
			}
		}
	}
	return starts[read]
}

// seekShown advances a cursor to the first slot that has keys and is not hidden, or to cursorEnd.
func (db *DB) seekShown(c Cursor) Cursor {
	if c >= cursorEnd {
		return cursorEnd
	}
	for slot := c.Slot(); slot < slots.Count; {
		used := &db.tables.used[slot/64]
		ahead := *used >> (slot % 64)
		if ahead == 0 {
			slot = (slot/64 + 1) * 64
			continue
		}
		slot += slots.Slot(bits.TrailingZeros64(ahead))
		if db.SlotLen(slot) == 0 {
			*used &^= 1 << (slot % 64)
		} else if !db.space.Hidden.Has(slot) {
			return max(c, SlotCursor(slot))
		}
		slot++
	}
	return cursorEnd
}

// ShownUntil returns the first slot from one on that scans leave out, or end if there is none before that.
func (db *DB) ShownUntil(slot, end slots.Slot) slots.Slot {
	for slot < end && !db.space.Hidden.Has(slot) {
		slot++
	}
	return slot
}

// RandomKey returns a live key, or nil if there is none.
func (db *DB) RandomKey() (key []byte) {
	const tries = 100
	for try := 0; try < tries && db.keys.total > 0; try++ {
		slot := db.slotOfNth(rand.IntN(db.keys.total), false)
		t := db.Table(slot)
		e := Entry{DB: db, Slot: slot, ref: t.Random()}
		if !db.space.Hidden.Has(slot) && !db.space.isDead(e.Deadline()) {
			return t.Key(e.ref)
		}
	}
	for at, first := Cursor(0), true; key == nil && (first || at != 0); first = false { // nearly all are dead or hidden
		at, _ = db.Scan(at, func(e *Entry) { key = e.Key })
	}
	return key
}

// slotOfNth returns the slot of the nth key, or of the nth that has a deadline.
func (db *DB) slotOfNth(n int, volatile bool) (slot slots.Slot) {
	for counts := db.population(volatile); n >= counts.groups[slot/groupSize]; slot += groupSize {
		n -= counts.groups[slot/groupSize]
	}
	for ; n >= db.slotPopulation(slot, volatile); slot++ {
		n -= db.slotPopulation(slot, volatile)
	}
	return slot
}

// Sweep looks at the next want or so keys that have a deadline, and deletes the dead ones.
// It gives up early where such keys are rare.
func (db *DB) Sweep(want int) (seen, dead int) {
	const bucketsPerKey = 20
	s := db.space
	wanted := func(slot slots.Slot) bool { return db.slotDeadlines(slot) > 0 && s.Expirable.Has(slot) }
	wrapped, ttlSum := false, 0.0
	for buckets := 0; seen < min(want, db.deadlines.total+dead) && buckets < want*bucketsPerKey; buckets++ {
		db.sweep = db.sweep.seek(&db.deadlines, wanted)
		if db.sweep == cursorEnd {
			db.sweep = 0
			if wrapped {
				break
			}
			wrapped = true
			continue
		}
		var position table.Cursor
		e := Entry{DB: db, Slot: db.sweep.Slot()}
		s.scratch, position = db.Table(e.Slot).ScanMarked(table.Cursor(db.sweep), s.scratch[:0])
		db.sweep = db.sweep.then(position)
		for _, e.ref = range s.scratch {
			seen++
			if s.isDead(e.Deadline()) {
				db.expire(e.Slot, e.ref)
				dead++
			} else {
				ttlSum += float64(e.Deadline() - s.Now)
			}
		}
	}
	if seen > dead {
		db.noteTTL(int64(min(ttlSum/float64(seen-dead), 1<<62)))
	}
	return seen, dead
}

// deadlinesPerSweep keys are given a deadline before their writers have to look for dead ones.
const deadlinesPerSweep = 512

func (db *DB) oweExpiry() {
	db.unpaid++
	if db.unpaid >= deadlinesPerSweep && db.Index >= 0 {
		db.space.indebted = db
	}
}

// Indebted reports whether ExpiryDebt has any to return.
func (s *Space) Indebted() bool { return s.indebted != nil }

// ExpiryDebt returns a database, and how many keys have been given a deadline there since it was last returned.
func (s *Space) ExpiryDebt() (db *DB, deadlines int) {
	db, deadlines = s.indebted, s.indebted.unpaid
	s.indebted, db.unpaid = nil, 0
	return db, deadlines
}

func (db *DB) noteTTL(sample int64) {
	const memory = 50 // samples
	if db.averageTTL == 0 {
		db.averageTTL = sample
	}
	db.averageTTL += (sample - db.averageTTL) / memory
}

// AverageTTL estimates the milliseconds that the keys with a deadline have left.
func (db *DB) AverageTTL() int64 {
	if db.deadlines.total == 0 {
		return 0
	}
	return db.averageTTL
}

func (db *DB) expire(slot slots.Slot, ref arena.Ref) {
	db.space.Expired(db.remove(slot, ref))
}

// remove deletes a key, and returns an entry for it that is valid until the next call.
func (db *DB) remove(slot slots.Slot, ref arena.Ref) *Entry {
	s := db.space
	s.deadKey = append(s.deadKey[:0], db.Table(slot).Key(ref)...)
	s.dead = Entry{Key: s.deadKey, DB: db, Slot: slot, hash: table.Hash(s.deadKey), ref: ref}
	s.dead.Delete()
	return &s.dead
}
