package dict

import (
	"encoding/binary"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/packed"
	"github.com/slotkv/slotkv/internal/engine/table"
)

const (
	deadlineSize  = 8
	leavesPerReap = 16
)

// A timedHeader is the payload of a TimedHash: a hash in which some field has a deadline. Such a field is a marked item
// with the deadline after its value. The others are as in a TableHash, so changing between the two forms touches no item.
type timedHeader struct {
	table.Header
	deadlines int
	agenda    agenda
}

type timed struct {
	items
	*timedHeader
}

func timedAt(heap arena.Heap, payload []byte) timed {
	return timed{itemsAt(heap, payload, true), arena.As[timedHeader](payload)}
}

func (d Dict) timed() timed { return timedAt(d.e.Heap(), d.e.Payload()) }

func (d Dict) editTimed() timed { return timedAt(d.e.Heap(), d.e.Edit(0, arena.SizeOf[timedHeader]())) }

func (t timed) len() int { return t.items.Len() }

// valueEnd returns where an item's deadline lies, if it has one.
func (t timed) valueEnd(item arena.Ref) int {
	block := t.Heap.Peek(item)
	_, end := packed.Next(block, 0)
	_, end = packed.Next(block, end)
	return end
}

func (t timed) deadline(item arena.Ref, marked bool) int64 {
	if !marked {
		return keyspace.NoDeadline
	}
	return int64(binary.LittleEndian.Uint64(t.Heap.Peek(item)[t.valueEnd(item):]))
}

// A place is where a name is, or would be, in a timed table.
type place struct {
	name     []byte
	hash     uint64
	item     arena.Ref
	deadline int64
}

func (t timed) find(name []byte) place {
	hash := table.Hash(name)
	item, marked := t.FindMarked(name, hash)
	return place{name, hash, item, t.deadline(item, marked)}
}

func sizeOfDeadline(deadline int64) int {
	if deadline == keyspace.NoDeadline {
		return 0
	}
	return deadlineSize
}

// write gives a field a value and a deadline. With keepsValue, the value is the item's own.
func (t timed) write(p place, value []byte, keepsValue bool, deadline int64) {
	at, marked := table.KeySize(p.name), deadline != keyspace.NoDeadline
	end := at + packed.Size(value)
	item := p.item
	if size := end + sizeOfDeadline(deadline); item == 0 || !t.Heap.Refit(item, size) {
		item = t.Heap.Alloc(size)
		packed.Put(table.PutKey(t.Heap.Read(item, 0, end), p.name), value) // no snapshot needs what a new block held
	} else if !keepsValue {
		packed.Put(t.Heap.Edit(item, at, end-at), value)
	}
	if marked {
		binary.LittleEndian.PutUint64(t.Heap.Edit(item, end, deadlineSize), uint64(deadline))
	}
	switch {
	case p.item == 0:
		t.Insert(item, p.hash, marked)
		t.agenda.fit(t.Heap, t.len())
	case item != p.item:
		t.Replace(p.item, item, p.hash, marked)
		t.Heap.Free(p.item)
	case marked != (p.deadline != keyspace.NoDeadline):
		t.Replace(item, item, p.hash, marked)
	}
	t.deadlines += (sizeOfDeadline(deadline) - sizeOfDeadline(p.deadline)) / deadlineSize
	if marked && (p.deadline == keyspace.NoDeadline || deadline < p.deadline) {
		t.schedule(p.hash, deadline)
	}
}

func (t timed) schedule(hash uint64, deadline int64) {
	t.agenda.note(t.Heap, t.agenda.leafOf(t.items.Position(hash)), deadline)
}

// IsTimed reports whether the Dict is a hash in which some field has a deadline.
func (d Dict) IsTimed() bool { return d.e.Exists() && d.e.Form() == TimedHash }

// MayHaveDead is false if no field's deadline has passed.
func (d Dict) MayHaveDead() bool { return d.IsTimed() && d.isDue() }

func (d Dict) isDue() bool { return d.e.IsDead(d.timed().agenda.root) }

// Field returns the value and the deadline of a hash's field, unless it is dead.
func (d Dict) Field(name []byte) (value []byte, deadline int64, found bool) {
	if !d.IsTimed() {
		value, found = d.Get(name)
		return value, keyspace.NoDeadline, found
	}
	t := d.timed()
	p := t.find(name)
	if p.item == 0 || d.e.IsDead(p.deadline) {
		return nil, keyspace.NoDeadline, false
	}
	_, value = t.pair(p.item)
	return value, p.deadline, true
}

// IsDead reports whether a field is there, and has passed its deadline.
func (d Dict) IsDead(name []byte) bool {
	return d.MayHaveDead() && d.e.IsDead(d.timed().find(name).deadline)
}

// Alive is Len without the dead fields.
func (d Dict) Alive() (n int) {
	if !d.MayHaveDead() {
		return d.Len()
	}
	for range d.aliveItems {
		n++
	}
	return n
}

func (d Dict) aliveItems(yield func(arena.Ref) bool) {
	t := d.timed()
	for item, marked := range t.items.ItemsAndMarks(t.Heap.View()) {
		if !d.e.IsDead(t.deadline(item, marked)) && !yield(item) {
			return
		}
	}
}

func (d Dict) eachAlive(yield func(name, value []byte) bool) {
	t := d.items()
	d.aliveItems(func(item arena.Ref) bool { return yield(t.pair(item)) })
}

// PutUntil is Put for a hash's field, with a deadline or one of keyspace's two constants.
func (d Dict) PutUntil(name, value []byte, deadline int64, limits Limits) (added bool) {
	if deadline < 0 && !d.IsTimed() {
		return d.Put(name, value, limits)
	}
	d.toTimed()
	return d.putTimed(name, value, deadline)
}

func (d Dict) putTimed(name, value []byte, deadline int64) bool {
	t := d.editTimed()
	p := t.find(name)
	if deadline == keyspace.KeepDeadline {
		deadline = p.deadline
	}
	t.write(p, value, false, deadline)
	d.settle(t, p, deadline)
	return p.item == 0
}

// SetDeadline gives a field that is there a deadline, or with NoDeadline takes away the one that it has.
func (d Dict) SetDeadline(name []byte, deadline int64) {
	d.toTimed()
	t := d.editTimed()
	p := t.find(name)
	_, value := t.pair(p.item)
	t.write(p, value, true, deadline)
	d.settle(t, p, deadline)
}

func (d Dict) removeTimed(name []byte) bool {
	p := d.timed().find(name)
	if p.item == 0 {
		return false
	}
	t := d.editTimed()
	t.drop(p.item, p.hash)
	t.deadlines -= sizeOfDeadline(p.deadline) / deadlineSize
	t.agenda.fit(t.Heap, t.len())
	d.settle(t, p, keyspace.NoDeadline)
	return true
}

// settle follows a change of the field that was at p.
func (d Dict) settle(t timed, p place, deadline int64) {
	switch {
	case t.deadlines == 0:
		d.toUntimed(t)
	case p.deadline == keyspace.NoDeadline && deadline != keyspace.NoDeadline:
		d.e.OweExpiry()
	}
}

func (d Dict) toTimed() {
	if d.e.Form() == TimedHash {
		return
	}
	if !d.isTable() {
		d.toTable()
	}
	payload := make([]byte, arena.SizeOf[timedHeader]())
	t := timedAt(d.e.Heap(), payload)
	*t.timedHeader = timedHeader{Header: headerOf(d.e.Payload()), agenda: agenda{root: never}}
	t.agenda.fit(t.Heap, t.len())
	d.e.Recast(TimedHash, payload)
}

func (d Dict) toUntimed(t timed) {
	t.agenda.release(t.Heap)
	d.e.Recast(TableHash, d.e.Payload()[:arena.SizeOf[table.Header]()])
}

// reap is keyspace.Encoding.Reap.
func reap(e *keyspace.Entry, dead func(name []byte)) (more bool) {
	d := Dict{e}
	if !d.isDue() {
		return false
	}
	t := d.editTimed()
	for i := 0; i < leavesPerReap && t.deadlines > 0 && e.IsDead(t.agenda.root); i++ {
		t.reapLeaf(t.agenda.firstDue(t.Heap, e.IsDead), e.IsDead, dead)
	}
	switch {
	case t.len() == 0:
		e.Delete()
	case t.deadlines == 0:
		d.toUntimed(t)
	default:
		more = e.IsDead(t.agenda.root)
		if !more { // While many die, each halving would only be the last but one.
			t.agenda.fit(t.Heap, t.len())
		}
	}
	return more
}

func (t timed) reapLeaf(leaf int, passed func(int64) bool, dead func(name []byte)) {
	var room [2 * mostPerLeaf]arena.Ref
	marked, at := t.ScanMarked(t.agenda.start(leaf), room[:0])
	for at != 0 && t.agenda.leafOf(at) == leaf {
		marked, at = t.ScanMarked(at, marked)
	}
	earliest := int64(never)
	for _, item := range marked {
		if deadline := t.deadline(item, true); passed(deadline) {
			name := t.Key(item)
			dead(name)
			t.drop(item, table.Hash(name))
			t.deadlines--
		} else {
			earliest = min(earliest, deadline)
		}
	}
	t.agenda.correct(t.Heap, leaf, earliest)
}
