package keyspace

import (
	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/pkg/slots"
)

// Deadlines are Unix milliseconds, or one of these.
const (
	NoDeadline   int64 = -1
	KeepDeadline int64 = -2 // only as an argument
)

// An Entry is a key's place in a database, whether or not the key exists. It lasts for one command.
// A change through one Entry invalidates every other Entry for the same key, and every slice of its payload.
type Entry struct {
	Key  []byte
	DB   *DB
	Slot slots.Slot
	hash uint64
	ref  arena.Ref
}

// Locate finds a key. A dead one is deleted or hidden.
func (db *DB) Locate(key []byte) (e Entry) {
	db.LocateAt(&e, key, slots.Of(key), table.Hash(key))
	return e
}

// LocateAt is Locate for a key whose slot and table.Hash are known.
func (db *DB) LocateAt(e *Entry, key []byte, slot slots.Slot, hash uint64) {
	e.Key = key
	e.DB = db
	e.Slot = slot
	e.hash = hash
	e.ref = db.Table(slot).Find(key, hash)
	if e.ref != 0 && e.block()[0]&hasDeadline != 0 && db.space.isDead(e.Deadline()) {
		if db.space.Expirable.Has(slot) {
			db.expire(slot, e.ref)
		}
		e.ref = 0
	}
}

func (s *Space) isDead(deadline int64) bool {
	return deadline != NoDeadline && s.Now > deadline && !s.Replaying
}

// Heap returns the heap for the blocks of the entry's value.
func (e *Entry) Heap() arena.Heap { return e.DB.space.Arena.Heap(e.Slot) }

func (e *Entry) block() []byte { return e.Heap().Peek(e.ref) }

// Exists reports whether the key has a value. The methods that read a value need one.
func (e *Entry) Exists() bool { return e.ref != 0 }

// Form returns the form of the value.
func (e *Entry) Form() Form { return Form(e.block()[0] >> formShift) }

// Type returns the type of the value.
func (e *Entry) Type() Type { return e.Form().Type() }

// TypeName returns what TYPE reports.
func (e *Entry) TypeName() string { return e.DB.space.types.names[e.Type()] }

// Encoding returns what is known about the value's form.
func (e *Entry) Encoding() *Encoding { return &e.DB.space.types.encodings[e.Form()] }

// Deadline returns the key's deadline, or NoDeadline.
func (e *Entry) Deadline() int64 {
	block := e.block()
	if block[0]&hasDeadline == 0 {
		return NoDeadline
	}
	return layoutOf(block).deadline(block)
}

// Payload returns the value's bytes, which must not be written.
func (e *Entry) Payload() []byte {
	block := e.block()
	l := layoutOf(block)
	if l.flags&isOutside != 0 {
		out := l.outside(block)
		return e.Heap().Read(out.ref, 0, out.size)
	}
	return block[l.start : l.start+l.size : l.start+l.size]
}

// Edit returns part of the payload for writing.
func (e *Entry) Edit(offset, size int) []byte {
	block := e.block()
	l := layoutOf(block)
	if l.flags&isOutside != 0 {
		return e.Heap().Edit(l.outside(block).ref, offset, size)
	}
	return e.Heap().Edit(e.ref, l.start+offset, size)
}

// Bytes returns the memory that the key and its value take. See Encoding.Bytes for samples.
func (e *Entry) Bytes(samples int) int {
	heap, block := e.Heap(), e.block()
	size := heap.Size(e.ref)
	if l := layoutOf(block); l.flags&isOutside != 0 {
		size += heap.Size(l.outside(block).ref)
	}
	if encoding := e.Encoding(); encoding.Bytes != nil {
		size += encoding.Bytes(heap, e.Payload(), samples)
	}
	return size
}

// Changeable reports whether a command that only reads may change the key on the side, as lazy expiry does.
// It may not on a replica, or while writes to the key's slot are paused.
func (e *Entry) Changeable() bool { return e.DB.space.Replaying || e.DB.space.Expirable.Has(e.Slot) }
