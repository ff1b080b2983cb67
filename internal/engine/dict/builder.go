package dict

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/packed"
	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// A Builder makes a hash or a set of many names at once. A flat value is put together on Go's heap and
// copied once, and a table is sized once. The value has no key until Store, so it can be computed from the
// one that it will replace. A Builder must end with Store, within the command that began it.
type Builder struct {
	form     keyspace.Form // so far
	limits   Limits
	expected int
	resumed  bool
	had      int  // names before it was resumed
	repeated bool // a name has come to the table twice

	ints  []int64 // as they have come, until sortInts
	run   run
	names table.Names // of the run

	heap   arena.Heap
	header table.Header
	// Items wait here for the table, so that the cache misses for their buckets overlap.
	waiting int
	items   [table.FetchSize]arena.Ref
	hashes  [table.FetchSize]uint64
}

// builders keeps the buffers, which are no larger than a flat value.
var builders = sync.Pool{New: func() any { return new(Builder) }}

func newBuilder(e *keyspace.Entry, values bool, expected int) *Builder {
	b := builders.Get().(*Builder)
	b.heap = e.Heap()
	b.expected = expected
	b.header = table.Header{}
	b.ints = b.ints[:0]
	b.run.values = values
	b.resumed = false
	b.repeated = false
	b.had = 0
	return b
}

// Build begins a Hash or a Set for an entry. The expected number of names may be wrong. If it is too high for a
// flat form, the value will be a table.
func Build(e *keyspace.Entry, t keyspace.Type, expected int, limits Limits) *Builder {
	b := newBuilder(e, t == Hash, expected)
	b.limits = limits
	b.form = IntSet
	if t == Hash || expected > limits.names(IntSet) {
		b.leaveInts()
	}
	return b
}

// Resume begins to add to a hash or set that exists and has no deadlines of fields. The value becomes a table, which
// is expected to reach the given size, and must not be used until Store.
func Resume(e *keyspace.Entry, expected int) *Builder {
	d := Dict{e}
	if !d.isTable() {
		d.toTable()
	}
	b := newBuilder(e, d.hasValues(), expected)
	b.form = e.Form()
	b.header = headerOf(e.Payload())
	b.resumed = true
	b.had = b.header.Len()
	return b
}

// Add copies a pair. For a set the value must be empty. Of a name that comes twice, the later value counts.
func (b *Builder) Add(name, value []byte) {
	if b.form == IntSet {
		if n, ok := resp.ParseInt(name); ok {
			b.addInt(n)
			return
		}
		b.sortInts()
		b.leaveInts()
	}
	if b.form == PackedHash || b.form == PackedSet {
		if b.addToRun(name, value) {
			return
		}
		b.leaveRun()
	}
	b.addToTable(name, value)
}

// AddInts is Add for members of a set that are integers. It is fastest if they ascend.
func (b *Builder) AddInts(members []int64) {
	if b.form == IntSet && len(b.ints)+len(members) <= b.limits.names(IntSet) {
		b.ints = append(b.ints, members...)
		return
	}
	var buf [maxIntText]byte
	for _, n := range members {
		if b.form == IntSet {
			b.addInt(n)
		} else {
			b.Add(appendInt(buf[:0], n), nil)
		}
	}
}

// AddBatch is Add for members of a set. A table makes room for all of them first.
func (b *Builder) AddBatch(members Batch) {
	if b.form == TableSet {
		b.expected = max(b.expected, b.header.Len()+members.Len())
	}
	for _, name := range members.Names {
		b.Add(name, nil)
	}
	b.AddInts(members.Ints)
}

func (b *Builder) addInt(n int64) {
	b.ints = append(b.ints, n)
	if len(b.ints) > 2*b.limits.names(IntSet) {
		b.settleInts()
	}
}

func (b *Builder) sortInts() {
	for i := 1; i < len(b.ints); i++ {
		if b.ints[i] <= b.ints[i-1] {
			slices.Sort(b.ints)
			b.ints = slices.Compact(b.ints)
			return
		}
	}
}

// settleInts leaves the form of integers if there are too many different ones.
func (b *Builder) settleInts() {
	b.sortInts()
	if len(b.ints) > b.limits.names(IntSet) {
		b.leaveInts()
	}
}

func (b *Builder) leaveInts() {
	most := b.limits.names(PackedSet)
	switch {
	case len(b.ints) >= most || len(b.ints) == 0 && b.expected > most:
		b.form = tableForm(b.run.values)
		b.expected = max(b.expected, len(b.ints))
	case b.run.values:
		b.beginRun(PackedHash)
	default:
		b.beginRun(PackedSet)
	}
	b.AddInts(b.ints)
}

func (b *Builder) beginRun(form keyspace.Form) {
	const usual = 128
	b.form = form
	b.run.bytes = append(b.run.bytes[:0], make([]byte, runHeader)...)
	if b.expected > 0 {
		b.names.Reset(b.expected)
	} else {
		b.names.Reset(usual)
	}
}

// addToRun reports false if there is no room.
func (b *Builder) addToRun(name, value []byte) bool {
	if !b.limits.fit(b.run, name, value) {
		return false
	}
	number, added := b.names.Add(name)
	switch {
	case number >= b.limits.names(b.form):
		return false
	case added:
		b.run = b.run.withPair(name, value)
	case b.run.values:
		s, room := b.run.nth(number), make([]byte, packed.Size(value))
		packed.Put(room, value)
		b.run.bytes = slices.Replace(b.run.bytes, s.value, s.end, room...)
	}
	return true
}

func (b *Builder) leaveRun() {
	b.form = tableForm(b.run.values)
	b.expected = max(b.expected, 2*b.names.Len())
	for name, value := range b.run.each {
		b.addToTable(name, value)
	}
}

func (b *Builder) table() items {
	return items{table.Table{Header: &b.header, Heap: b.heap}, b.run.values}
}

func (b *Builder) addToTable(name, value []byte) {
	b.items[b.waiting] = b.table().newItem(name, value)
	b.hashes[b.waiting] = table.Hash(name)
	b.waiting++
	if b.waiting == len(b.items) {
		b.flush()
	}
}

func (b *Builder) flush() {
	if b.waiting == 0 {
		return
	}
	t := b.table()
	t.Reserve(b.expected)
	t.Warm(b.hashes[:b.waiting])
	for i, item := range b.items[:b.waiting] {
		hash := b.hashes[i]
		switch old := t.Find(t.Key(item), hash); {
		case old == 0:
			t.Insert(item, hash, false)
			continue
		case t.values:
			t.Replace(old, item, hash, false)
			t.Heap.Free(old)
		default: // the member stays where it is, so that a snapshot need not keep it twice
			t.Heap.Free(item)
		}
		b.repeated = true
	}
	b.waiting = 0
}

// Store ends the Builder, and returns how many different names it has added. If there are none it leaves the entry
// as it is. Otherwise, after Build, it replaces the entry's value and deadline.
func (b *Builder) Store(e *keyspace.Entry) (added int) {
	d := Dict{e}
	if b.form == IntSet {
		b.settleInts()
	}
	switch b.form {
	case IntSet:
		added = len(b.ints)
		if added > 0 {
			d.setInts(b.ints, max(widthOf(b.ints[0]), widthOf(b.ints[added-1])), keyspace.NoDeadline)
		}
	case PackedHash, PackedSet:
		added = b.names.Len()
		binary.LittleEndian.PutUint16(b.run.bytes, uint16(added))
		if added > 0 {
			e.Set(b.form, b.run.bytes, keyspace.NoDeadline)
		}
	default:
		added = b.storeTable(d)
	}
	b.heap = arena.Heap{}
	builders.Put(b)
	return added
}

func (b *Builder) storeTable(d Dict) (added int) {
	b.flush()
	if b.repeated && !b.resumed {
		b.table().Trim()
	}
	if b.resumed {
		*d.editItems().Header = b.header
	} else if b.header.Len() > 0 {
		d.setTable(b.form, b.header, keyspace.NoDeadline)
	}
	return b.header.Len() - b.had
}
