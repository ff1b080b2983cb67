package keyspace

import (
	"encoding/binary"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/internal/platform/bulk"
)

// Set gives the key a new value and frees the old one, which payload must not be part of.
func (e *Entry) Set(form Form, payload []byte, deadline int64) {
	bulk.Copy(e.Create(form, len(payload), deadline), payload)
}

// Create is Set for a payload that the caller must then fill.
func (e *Entry) Create(form Form, size int, deadline int64) []byte {
	heap := e.Heap()
	var had layout
	if e.ref != 0 {
		block := e.block()
		had = layoutOf(block)
		if deadline == KeepDeadline {
			deadline = had.deadline(block)
		}
		e.releaseValue(had)
		if had.size == size && had.flags&^hasDeadline == byte(form)<<formShift && had.deadline(block) == deadline {
			payload := heap.Edit(e.ref, had.start, size) // nothing else changes, as for most counters
			e.setUse(e.nextUse())
			return payload
		}
	} else if deadline == KeepDeadline {
		deadline = NoDeadline
	}
	l := plan(e.Key, form, deadline, size)
	var block []byte
	if e.ref != 0 && (had.flags^l.flags)&hasDeadline == 0 && (had.start+had.size == l.start+l.size || heap.Refit(e.ref, l.start+l.size)) {
		block = heap.Edit(e.ref, 0, l.start+l.size)
		l.frame(block, deadline, e.nextUse())
	} else {
		var ref arena.Ref
		ref, block = e.build(l, deadline)
		e.install(ref)
	}
	return e.room(l, block, size)
}

// build returns a new block that lacks only its payload.
func (e *Entry) build(l layout, deadline int64) (arena.Ref, []byte) {
	ref := e.Heap().Alloc(l.start + l.size)
	block := e.Heap().Read(ref, 0, l.start+l.size) // no snapshot needs what a new block held
	table.PutKey(block[prefixSize:], e.Key)
	l.frame(block, deadline, e.nextUse())
	return ref, block
}

// room returns the place for a block's payload, allocating it if it lies outside.
func (e *Entry) room(l layout, block []byte, size int) []byte {
	if l.flags&isOutside == 0 {
		return block[l.start:]
	}
	ref := e.Heap().Alloc(size)
	*arena.As[outside](block[l.start:]) = outside{ref, size}
	return e.Heap().Read(ref, 0, size)
}

// install puts a block in the table, and frees the one whose place it takes, but not its value.
func (e *Entry) install(ref arena.Ref) {
	db, old := e.DB, e.ref
	db.own(e.Slot)
	e.ref = ref
	t := db.Table(e.Slot)
	volatile := int(t.Heap.Peek(ref)[0] & hasDeadline)
	if old == 0 {
		t.Insert(ref, e.hash, volatile != 0)
		db.keys.add(e.Slot, 1)
		if db.space.Created != nil && db.Index >= 0 {
			db.space.Created(db, t.Key(ref))
		}
	} else {
		t.Replace(old, ref, e.hash, volatile != 0)
		volatile -= int(t.Heap.Peek(old)[0] & hasDeadline)
		t.Heap.Free(old)
	}
	if volatile != 0 {
		db.countDeadlines(e.Slot, volatile)
		db.oweExpiry()
	}
}

// Delete removes the key and frees its value.
func (e *Entry) Delete() {
	e.releaseValue(layoutOf(e.block()))
	e.unlink()
}

func (e *Entry) unlink() {
	if e.block()[0]&hasDeadline != 0 {
		e.DB.countDeadlines(e.Slot, -1)
	}
	e.DB.Table(e.Slot).Remove(e.ref, e.hash)
	e.DB.keys.add(e.Slot, -1)
	e.Heap().Free(e.ref)
	e.ref = 0
}

// SetDeadline changes the deadline of a key that exists.
func (e *Entry) SetDeadline(deadline int64) {
	l := layoutOf(e.block())
	switch has := l.flags&hasDeadline != 0; {
	case has != (deadline != NoDeadline):
		e.install(e.rebuild(e, deadline))
	case has:
		binary.LittleEndian.PutUint64(e.Heap().Edit(e.ref, l.keyEnd, deadlineSize), uint64(deadline))
	}
}

// rebuild returns a block with e's key that refers to the same value as from's.
func (e *Entry) rebuild(from *Entry, deadline int64) arena.Ref {
	had := layoutOf(from.block())
	l := plan(e.Key, had.form(), deadline, len(from.Payload()))
	ref, block := e.build(l, deadline)
	l.frame(block, deadline, from.nextUse())
	copy(block[l.start:], from.block()[had.start:had.start+had.size])
	return ref
}

// Take gives the key the value and deadline of another key, which is removed. Nothing big is copied.
func (e *Entry) Take(from *Entry) {
	e.adopt(from)
	if e.ref != 0 {
		e.Delete()
	}
	e.install(e.rebuild(from, from.Deadline()))
	from.unlist()
	from.unlink()
	e.list()
}

// Copy gives the key a copy of the value and deadline of another key.
func (e *Entry) Copy(from *Entry) {
	if e.ref != 0 {
		e.Delete()
	}
	payload := e.Create(from.Form(), len(from.Payload()), from.Deadline())
	bulk.Copy(payload, from.Payload())
	if clone := from.Encoding().Clone; clone != nil {
		clone(e.Heap(), payload)
	}
	e.list()
}

// Splice replaces remove bytes at an offset of the payload by insert bytes, which it returns for the
// caller to fill. Growth at the end takes amortised constant time.
func (e *Entry) Splice(offset, remove, insert int) []byte {
	if remove == insert {
		return e.Edit(offset, insert)
	}
	heap, old := e.Heap(), e.Payload()
	had, size := layoutOf(e.block()), len(old)-remove+insert
	deadline := had.deadline(e.block())
	l := plan(e.Key, had.form(), deadline, size)

	var tail []byte // from offset on, if the payload can stay where it is
	switch {
	case l.flags != had.flags || l.start != had.start:
	case l.flags&isOutside != 0:
		if out := had.outside(e.block()); heap.Refit(out.ref, size) {
			arena.EditAt[outside](heap, e.ref, l.start).size = size
			tail = heap.Edit(out.ref, offset, size-offset)
		}
	case heap.Refit(e.ref, l.start+size):
		block := heap.Edit(e.ref, 0, l.start+size)
		l.frame(block, deadline, e.nextUse())
		tail = block[l.start+offset:]
	}
	if tail != nil {
		copy(tail[insert:], old[offset+remove:])
		return tail[:insert]
	}

	ref, block := e.build(l, deadline)
	payload := e.room(l, block, size)
	bulk.Copy(payload, old[:offset])
	bulk.Copy(payload[offset+insert:], old[offset+remove:])
	if had.flags&isOutside != 0 {
		heap.Free(had.outside(e.block()).ref)
	}
	e.install(ref)
	return payload[offset : offset+insert]
}
