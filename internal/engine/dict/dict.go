// Package dict holds hashes and sets. Both map names to values; in a set the values are empty and take
// no room. A small dict is flat: a run, or sorted integers. It becomes a table when it outgrows its
// Limits, and then stays one. A hash is also a table once a field has had a deadline (timed.go).
package dict

import (
	"iter"
	"math"
	"strconv"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// A Dict is the hash or set at a key. A key that does not exist reads as empty.
// The names and values that it returns are borrowed until the next change.
type Dict struct{ e *keyspace.Entry }

// Of returns the Dict at an entry, which must be a hash, a set or missing.
func Of(e *keyspace.Entry) Dict { return Dict{e} }

func (d Dict) isTable() bool {
	form := d.e.Form()
	return form == TableHash || form == TableSet || form == TimedHash
}

func (d Dict) isInts() bool    { return d.e.Form() == IntSet }
func (d Dict) hasValues() bool { return d.e.Type() == Hash }

func (d Dict) ints() ints   { return d.e.Payload() }
func (d Dict) run() run     { return run{d.e.Payload(), d.hasValues()} }
func (d Dict) items() items { return itemsAt(d.e.Heap(), d.e.Payload(), d.hasValues()) }

// Len returns the number of names. Dead fields count until they are removed.
func (d Dict) Len() int {
	switch {
	case !d.e.Exists():
		return 0
	case d.isTable():
		return d.items().Len()
	case d.isInts():
		return d.ints().len()
	}
	return d.run().len()
}

// Get returns the value of a name. Like All and Scan, it does not see a dead field.
func (d Dict) Get(name []byte) (value []byte, found bool) {
	switch {
	case !d.e.Exists():
	case d.MayHaveDead():
		value, _, found = d.Field(name)
	case d.isTable():
		t := d.items()
		if item := t.Find(name, table.Hash(name)); item != 0 {
			_, value = t.pair(item)
			return value, true
		}
	case d.isInts():
		if n, ok := resp.ParseInt(name); ok {
			_, found = d.ints().search(n)
		}
	default:
		var s span
		r := d.run()
		s, found = r.find(name)
		if found {
			value = r.value(s)
		}
	}
	return value, found
}

// A Spot is where a value lies in a run, until the Dict changes. Its zero value is nowhere.
type Spot struct{ start, end int }

// Locate is Get for a value that is about to change.
func (d Dict) Locate(name []byte) (value []byte, spot Spot, found bool) {
	if !d.e.Exists() || d.e.Form() != PackedHash {
		value, found = d.Get(name)
		return value, Spot{}, found
	}
	r := d.run()
	s, found := r.find(name)
	if !found {
		return nil, Spot{}, false
	}
	value = r.value(s)
	return value, Spot{s.end - len(value), s.end}, true
}

// Overwrite is Put without a second search. It reports false, and does nothing, unless the value is as long as the old one.
func (d Dict) Overwrite(spot Spot, name, value []byte, limits Limits) bool {
	if spot.end == 0 || spot.end-spot.start != len(value) || !limits.fit(d.run(), name, value) {
		return false
	}
	copy(d.e.Edit(spot.start, len(value)), value)
	return true
}

// GetAll is Get for each of some names, until visit returns false.
func (d Dict) GetAll(names [][]byte, visit func(value []byte, found bool) bool) {
	const indexFrom = 3 // names, from which one pass over a run beats a search for each
	if len(names) >= indexFrom && d.e.Exists() && !d.isTable() && !d.isInts() {
		if r := d.run(); r.len() <= maxIndexed && len(r.bytes) <= math.MaxUint16 {
			r.getAll(names, visit)
			return
		}
	}
	for _, name := range names {
		if !visit(d.Get(name)) {
			return
		}
	}
}

// Contains reports whether a name is there.
func (d Dict) Contains(name []byte) bool {
	_, found := d.Get(name)
	return found
}

// All yields each name and its value. A name is valid only until the next one, and the Dict must not
// change meanwhile. A run keeps the order of arrival, and integers ascend.
func (d Dict) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) { d.each(yield) } // unlike d.each, this is inlined
}

func (d Dict) each(yield func(name, value []byte) bool) {
	switch {
	case !d.e.Exists():
	case d.MayHaveDead():
		d.eachAlive(yield)
	case d.isTable():
		d.items().each(yield)
	case d.isInts():
		d.ints().each(yield)
	default:
		d.run().each(yield)
	}
}

// Scan visits about count names from a cursor on, or all of a flat Dict, and returns the next cursor.
// A scan starts at 0 and is over when it gets 0 back. It visits every name that was there throughout.
func (d Dict) Scan(cursor uint64, count int64, visit func(name, value []byte)) uint64 {
	if d.e.Exists() && d.isTable() {
		t, allAlive := d.items(), !d.MayHaveDead()
		return t.ScanValue(cursor, count, func(item arena.Ref) {
			if allAlive || d.Contains(t.Key(item)) {
				visit(t.pair(item))
			}
		})
	}
	for name, value := range d.All() {
		visit(name, value)
	}
	return 0
}

func appendInt(dst []byte, n int64) []byte { return strconv.AppendInt(dst, n, 10) }
