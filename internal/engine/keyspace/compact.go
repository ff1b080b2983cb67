package keyspace

import (
	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// A compaction begins once it could give back more than both of these,
	leastSurplus = 2 << 20
	surplusShare = 20 // of the data
	// and is behind while that is more than this share. It then takes several steps at a time.
	hurriedShare, hurriedSteps = 10, 8

	blocksPerStep = 1024 // about 50 µs, if few of them move
	valueBlocks   = 256  // that one call of Encoding.Relocate counts for, at most
)

// A spot remembers a key across commands, without a copy of it.
type spot struct {
	db   *DB
	slot slots.Slot
	ref  arena.Ref
	hash uint64
}

func (db *DB) spot(slot slots.Slot, ref arena.Ref) spot {
	return spot{db, slot, ref, table.Hash(db.Table(slot).Key(ref))}
}

// entry returns a key that is in the spot's block now, if there is one. It may be another key.
func (p spot) entry() (Entry, bool) {
	return Entry{DB: p.db, Slot: p.slot, ref: p.ref}, p.db.Table(p.slot).Holds(p.ref, p.hash)
}

// A compaction is one walk over all keys, which moves their blocks out of sparse pages. It stands
// still during a snapshot. What commands move past it only keeps its page from being given back.
type compaction struct {
	running, choosing bool
	all               bool // every block is to move
	db                int  // past the last one come their lists of timed keys
	at                Cursor
	values            []unfinished

	stuck int64 // bytes of the pages that the last one could not empty
}

// unfinished is a value that takes more than one call of Encoding.Relocate.
type unfinished struct {
	spot
	cursor uint64
}

// Compacting reports whether a compaction is under way.
func (s *Space) Compacting() bool { return s.compaction.running }

// CompactionIsBehind reports whether one is under way, and has much to give back.
func (s *Space) CompactionIsBehind() bool {
	return s.compaction.running && !s.compaction.all && s.isVerySparse()
}

func (s *Space) isVerySparse() bool { return s.Arena.Surplus() > s.Arena.Used()/hurriedShare }

// Stuck returns the bytes of the pages that the last compaction chose and could not empty.
func (s *Space) Stuck() int64 { return s.compaction.stuck }

// CompactIfSparse begins a compaction if that is worth a walk over all keys. Reclaim carries it out.
func (s *Space) CompactIfSparse() {
	if c := &s.compaction; !c.running && (len(s.garbage.jobs) == 0 || s.isVerySparse()) {
		surplus := s.Arena.Surplus()
		c.stuck = min(c.stuck, surplus)
		if surplus-c.stuck > max(leastSurplus, s.Arena.Used()/surplusShare) {
			*c = compaction{running: true, choosing: true}
		}
	}
}

// Compact begins a compaction, unless one is under way. Under the invariants tag it moves every block.
func (s *Space) Compact() {
	if !s.compaction.running {
		s.compaction = compaction{running: true, choosing: true, all: arena.Invariants}
	}
}

// compact takes a step, or a few, and reports whether it wants more.
func (s *Space) compact() bool {
	c := &s.compaction
	if !c.running || s.snapshotting {
		return false
	}
	budget := blocksPerStep
	if s.CompactionIsBehind() {
		budget *= hurriedSteps
	}
	for budget > 0 && c.running {
		switch {
		case c.choosing:
			c.choosing = s.Arena.Drain(c.all)
			budget = 0
		case len(c.values) > 0:
			v := c.values[len(c.values)-1]
			c.values = c.values[:len(c.values)-1]
			if e, found := v.entry(); found {
				budget -= e.relocateValue(v.cursor)
			}
		case c.db < len(s.DBs):
			budget -= s.DBs[c.db].relocateChain()
		case c.db < 2*len(s.DBs):
			if timed := s.DBs[c.db-len(s.DBs)].timed; timed != nil {
				budget -= timed.relocateChain()
			} else {
				c.db++
				c.at = 0
			}
		default:
			*c = compaction{stuck: s.Arena.EndDrain()}
		}
	}
	return c.running
}

// relocateChain sees to the keys of the next chain, and returns about how many blocks it has looked at.
func (db *DB) relocateChain() (blocks int) {
	s, c := db.space, &db.space.compaction
	c.at = c.at.seek(&db.keys, func(slot slots.Slot) bool { return db.SlotLen(slot) > 0 })
	if c.at == cursorEnd {
		c.db++
		c.at = 0
		return 1
	}
	e := Entry{DB: db, Slot: c.at.Slot()}
	t := db.Table(e.Slot)
	s.scratch, _ = t.Scan(table.Cursor(c.at), s.scratch[:0]) // for its prefetches
	next := t.Relocate(table.Cursor(c.at), true)
	s.scratch, _ = t.Scan(table.Cursor(c.at), s.scratch[:0])
	c.at = c.at.then(next)
	for _, e.ref = range s.scratch {
		if block := e.block(); block[0]&isOutside != 0 {
			if l := layoutOf(block); t.Heap.Leaving(l.outside(block).ref) {
				out := arena.EditAt[outside](t.Heap, e.ref, l.start)
				out.ref = t.Heap.Relocate(out.ref)
				blocks += out.size / maxInline
			}
		}
		blocks += e.relocateValue(0)
	}
	return blocks + 1
}

func (e *Entry) relocateValue(cursor uint64) (blocks int) {
	encoding, c := e.Encoding(), &e.DB.space.compaction
	if encoding.Relocate == nil {
		return 1
	}
	payload := e.Edit(0, len(e.Payload()))
	cursor = encoding.Relocate(e.Heap(), payload, cursor)
	if cursor != 0 {
		c.values = append(c.values, unfinished{e.DB.spot(e.Slot, e.ref), cursor})
	}
	return 1 + min(encoding.Weight(payload), valueBlocks)
}
