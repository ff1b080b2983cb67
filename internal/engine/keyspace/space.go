package keyspace

import (
	"unsafe"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/internal/format/rdb"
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
	// Dialect is that of a snapshot, or of DUMP's payload, that holds what Redis and Valkey store differently.
	Dialect rdb.Dialect

	// Rehashing says that the last Rehash has left a resize unfinished.
	Rehashing bool

	// Expired is called after a dead key has been deleted.
	Expired func(*Entry)
	// Created, if set, is called after a key has been added.
	Created func(db *DB, key []byte)

	types        *typeTable
	none         *tables // shared by the databases that were never written; it stays empty
	blank        page    // likewise
	garbage      garbage
	indebted     *DB // has been given many deadlines since it was last swept for that
	compaction   compaction
	pool         pool
	survey       survey
	dumper       Saver // keeps its buffers from one Dump to the next
	snapshotting bool
	scratch      []arena.Ref
	deadKey      []byte
	dead         Entry
	reapedKey    []byte
	reaped       Entry
	visited      Entry // by Scan, which would otherwise allocate one for each bucket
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

// pageSize slots share a page. A database gets one with its first key in them, so that one with few keys is small.
const pageSize = 16

type page struct {
	headers  [pageSize]table.Header
	volatile [pageSize]int // keys with a deadline, which are the tables' marked items
}

// tables has a database's pages. Those that it has never written to are the Space's blank one.
type tables struct {
	pages [slots.Count / pageSize]*page
	// used has a bit for each slot that has keys, so that a scan of a small database need not look at all
	// the others. The bit of a slot that has lost its keys stays until a scan comes by.
	used [slots.Count / 64]uint64
}

// A DB is one numbered database.
type DB struct {
	Index int
	space *Space
	contents
}

type contents struct {
	tables          *tables
	keys, deadlines tally
	sweep           Cursor // of active expiry
	unpaid          int    // deadlines that were added since the last PayExpiry
	aging           Cursor
	rehashed        slots.Slot
	averageTTL      int64
	timed           *DB // lists the keys whose fields have deadlines; nil until there is one
}

// New returns an empty Space for values of the given types.
func New(databases int, types ...*ValueType) (*Space, error) {
	declared := new(typeTable)
	for _, t := range types {
		if err := declared.add(t); err != nil {
			return nil, err
		}
	}
	a, err := arena.New()
	if err != nil {
		return nil, err
	}
	s := &Space{Arena: a, Expirable: slots.Full(), Dialect: rdb.Valkey9, types: declared, none: new(tables), Expired: func(*Entry) {}}
	for i := range s.none.pages {
		s.none.pages[i] = &s.blank
	}
	s.Extend(databases)
	return s, nil
}

// Extend adds empty databases until there are at least so many.
func (s *Space) Extend(databases int) {
	for i := len(s.DBs); i < databases; i++ {
		s.DBs = append(s.DBs, &DB{Index: i, space: s, contents: contents{tables: s.none}})
	}
}

// Filled returns the databases that have keys.
func (s *Space) Filled() (filled []*DB) {
	for _, db := range s.DBs {
		if db.keys.total > 0 {
			filled = append(filled, db)
		}
	}
	return filled
}

// Close gives all memory back. No snapshot may be running.
func (s *Space) Close() error {
	s.garbage.stop()
	return s.Arena.Close()
}

// Table returns a slot's table. Other packages only prefetch from it.
func (db *DB) Table(slot slots.Slot) table.Table {
	return table.Table{Header: db.header(slot), Heap: db.space.Arena.Heap(slot), Prefix: prefixSize}
}

func (db *DB) page(slot slots.Slot) *page { return db.tables.pages[slot%slots.Count/pageSize] }

// header only computes an address. Written as &page.headers[i], it would read the page to check it for nil,
// and so wait for the very cache miss that a prefetch of the header is to overlap.
func (db *DB) header(slot slots.Slot) *table.Header {
	offset := unsafe.Offsetof(page{}.headers) + uintptr(slot%pageSize)*unsafe.Sizeof(table.Header{})
	return (*table.Header)(unsafe.Add(unsafe.Pointer(db.page(slot)), offset))
}

func (db *DB) slotDeadlines(slot slots.Slot) int { return db.page(slot).volatile[slot%pageSize] }

// own must come before a slot's first key.
func (db *DB) own(slot slots.Slot) {
	if db.page(slot) == &db.space.blank {
		if db.tables == db.space.none {
			db.tables = new(*db.space.none)
		}
		// Copying writes to it. Fresh memory that is read first costs a second page fault, which interrupts every thread.
		db.tables.pages[slot/pageSize] = new(db.space.blank)
	}
	db.tables.used[slot/64] |= 1 << (slot % 64)
}

func (db *DB) countDeadlines(slot slots.Slot, n int) {
	db.page(slot).volatile[slot%pageSize] += n
	db.deadlines.add(slot, n)
}

// Len returns the number of keys, and of keys with a deadline, outside the hidden slots.
// Dead keys count until they are deleted.
func (db *DB) Len() (keys, volatile int) {
	keys, volatile = db.keys.total, db.deadlines.total
	if keys > 0 {
		for slot := range db.space.Hidden.All() {
			keys -= db.SlotLen(slot)
			volatile -= db.slotDeadlines(slot)
		}
	}
	return keys, volatile
}

// Total returns the number of keys, those of hidden slots included.
func (db *DB) Total() int { return db.keys.total }

// Deadlines returns how many of those have a deadline.
func (db *DB) Deadlines() int { return db.deadlines.total }

// SlotLen returns the number of keys in a slot, even a hidden one.
func (db *DB) SlotLen(slot slots.Slot) int { return db.header(slot).Len() }

// Swap exchanges the contents of two databases.
func (db *DB) Swap(other *DB) {
	db.contents, other.contents = other.contents, db.contents
	db.space.surveyAgain()
}

// Rehash looks through some slots for tables that are being resized, which nobody may write to again.
// It takes a short step towards finishing those.
func (s *Space) Rehash() {
	const slotsPerCall, stepsPerCall = 1024, 8
	s.Rehashing = false
	if s.snapshotting { // each step would cost the snapshot a copy
		return
	}
	steps := 0
	for _, db := range s.DBs {
		for i := 0; i < slotsPerCall && db.keys.total > 0; i++ {
			for t := db.Table(db.rehashed); t.Rehashing(); t.Rehash() {
				steps++
				if steps > stepsPerCall {
					s.Rehashing = true
					return
				}
			}
			db.rehashed = (db.rehashed + 1) % slots.Count
		}
	}
}

// NewScratch returns a database that no client, snapshot or background job sees. It must be empty between commands.
func (s *Space) NewScratch() *DB {
	return &DB{Index: -1, space: s, contents: contents{tables: s.none}}
}

// Members returns the table of a key's value, if it has one, to prefetch from. It changes nothing, so
// the key may be dead.
func (db *DB) Members(key []byte, slot slots.Slot, hash uint64) (table.Table, bool) {
	e := Entry{DB: db, Slot: slot, ref: db.Table(slot).Find(key, hash)}
	if !e.Exists() || !e.Encoding().HasTable {
		return table.Table{}, false
	}
	return table.Table{Header: arena.As[table.Header](e.Payload()), Heap: e.Heap()}, true
}
