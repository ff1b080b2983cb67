// Package keyspace maps keys to values in the arena: one table for each database and hash slot.
// It stores deadlines, frees in the background and makes cuts, and knows no data type.
package keyspace

import (
	"github.com/slotkv/slotkv/pkg/engine/internal/arena"
	"github.com/slotkv/slotkv/pkg/engine/internal/table"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A Space is all the data of an engine. Only one goroutine at a time may use it.
type Space struct {
	Arena *arena.Arena
	DBs   []*DB

	// Now is the time in Unix milliseconds. A key is dead once Now is past its deadline.
	Now int64
	// Replaying keeps dead keys in sight: a log says itself when they go.
	Replaying bool
	// Expirable are the slots whose dead keys may be deleted. Elsewhere they are only hidden.
	Expirable slots.Set
	// Hidden are the slots that counts, scans and random picks leave out.
	Hidden slots.Set
	// Counting, if on, makes entries count their uses instead of dating the last.
	Counting Counting

	// Untidy says that the last Tidy has left work that it has found.
	Untidy bool

	// Expired is called after a dead key has been deleted.
	Expired func(*Entry)
	// Created, if set, is called after a key has been added.
	Created func(db *DB, key []byte)

	kinds      *Kinds
	none       *tables // shared by the databases that were never written; it stays empty
	garbage    garbage
	compaction compaction
	pool       pool
	cutting    bool
	scratch    []arena.Ref
	deadKey    []byte
	dead       Entry
	visited    Entry // by Scan, which would otherwise allocate one for each bucket
}

// groupSize slots share a count, so that walks can skip empty stretches.
const groupSize = 128

// A tally counts keys by group of slots.
type tally struct {
	total  int
	groups [slots.Count / groupSize]int
}

func (t *tally) add(slot slots.Slot, n int) {
	t.total += n
	t.groups[slot/groupSize] += n
}

type tables struct {
	headers  [slots.Count]table.Header
	volatile [slots.Count]int // keys with a deadline, which are the tables' marked items
}

// A DB is one numbered database.
type DB struct {
	Index int
	space *Space
	contents
}

type contents struct {
	*tables
	keys, deadlines tally
	sweep           Cursor // of active expiry
	aging           Cursor
	tidied          slots.Slot
	averageTTL      int64
}

// New returns an empty Space.
func New(databases int, kinds *Kinds) (*Space, error) {
	a, err := arena.New()
	if err != nil {
		return nil, err
	}
	s := &Space{Arena: a, Expirable: slots.Full(), kinds: kinds, none: new(tables), Expired: func(*Entry) {}}
	s.Extend(databases)
	return s, nil
}

// Extend adds empty databases until there are at least so many.
func (s *Space) Extend(databases int) {
	for i := len(s.DBs); i < databases; i++ {
		s.DBs = append(s.DBs, &DB{Index: i, space: s, contents: contents{tables: s.none}})
	}
}

// Close gives all memory back. No cut may be running.
func (s *Space) Close() error {
	s.garbage.stop()
	return s.Arena.Close()
}

// Table returns a slot's table. Other packages only prefetch from it.
func (db *DB) Table(slot slots.Slot) table.Table {
	return table.Table{Header: &db.headers[slot%slots.Count], Heap: db.space.Arena.Heap(slot), Prefix: prefixSize}
}

func (db *DB) countDeadlines(slot slots.Slot, n int) {
	db.volatile[slot] += n
	db.deadlines.add(slot, n)
}

// Len returns the number of keys, and of keys with a deadline, outside the hidden slots.
// Dead keys count until they are deleted.
func (db *DB) Len() (keys, volatile int) {
	keys, volatile = db.keys.total, db.deadlines.total
	if keys > 0 {
		for slot := range db.space.Hidden.All() {
			keys -= db.headers[slot].Len()
			volatile -= db.volatile[slot]
		}
	}
	return keys, volatile
}

// Total returns the number of keys, those of hidden slots included.
func (db *DB) Total() int { return db.keys.total }

// Deadlines returns how many of those have a deadline.
func (db *DB) Deadlines() int { return db.deadlines.total }

// SlotLen returns the number of keys in a slot, even a hidden one.
func (db *DB) SlotLen(slot slots.Slot) int { return db.headers[slot].Len() }

// Swap exchanges the contents of two databases.
func (db *DB) Swap(other *DB) { db.contents, other.contents = other.contents, db.contents }

// Tidy looks through some slots for tables that are being resized, which nobody may write to again.
// It takes a short step towards finishing those.
func (s *Space) Tidy() {
	const slotsPerCall, stepsPerCall = 1024, 8
	if s.Untidy = false; s.cutting { // each step would cost the cut a copy
		return
	}
	steps := 0
	for _, db := range s.DBs {
		for i := 0; i < slotsPerCall && db.keys.total > 0; i++ {
			for t := db.Table(db.tidied); t.Rehashing(); t.Rehash() {
				if steps++; steps > stepsPerCall {
					s.Untidy = true
					return
				}
			}
			db.tidied = (db.tidied + 1) % slots.Count
		}
	}
}
