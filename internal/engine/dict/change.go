package dict

import (
	"math"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/packed"
	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// Past either of these a Dict becomes a table whatever its Limits, since a snapshot writes a flat one in one step.
const (
	maxFlatNames = math.MaxUint16
	maxFlatBytes = 1 << 20
)

// Limits say how far a Dict stays flat.
type Limits struct {
	Names  int // in a run
	Length int // of a name or a value in a run
	Ints   int // in a set of integers
}

// names returns how many names a flat form may hold.
func (l Limits) names(form keyspace.Form) int {
	if form == IntSet {
		return min(l.Ints, maxFlatNames)
	}
	return min(l.Names, maxFlatNames)
}

// fit reports whether a pair is short enough to go into a run.
func (l Limits) fit(r run, name, value []byte) bool {
	return max(len(name), len(value)) <= l.Length && len(r.bytes)+len(name)+len(value) <= maxFlatBytes
}

// OpenHash readies an entry for n calls of Put. If the key is missing it creates an empty hash.
func OpenHash(e *keyspace.Entry, n int, limits Limits) Dict {
	return Dict{e}.open(PackedHash, n, limits)
}

// OpenSet is OpenHash for a set, to which first will be added first.
func OpenSet(e *keyspace.Entry, first []byte, n int, limits Limits) Dict {
	form := PackedSet
	if !e.Exists() && n <= limits.Ints && isInt(first) {
		form = IntSet
	}
	return Dict{e}.open(form, n, limits)
}

func isInt(name []byte) bool {
	_, ok := resp.ParseInt(name)
	return ok
}

func (d Dict) open(form keyspace.Form, n int, limits Limits) Dict {
	if !d.e.Exists() {
		d.reset(form, keyspace.NoDeadline)
	}
	if !d.isTable() && n > limits.names(d.e.Form()) {
		d.toTable()
	}
	return d
}

// reset makes the value empty, in a flat form.
func (d Dict) reset(form keyspace.Form, deadline int64) {
	if form == IntSet {
		d.e.Set(form, []byte{1}, deadline)
	} else {
		d.e.Set(form, make([]byte, runHeader), deadline)
	}
}

func (d Dict) toTable() {
	var header table.Header
	t := items{table.Table{Header: &header, Heap: d.e.Heap()}, d.hasValues()}
	t.Reserve(d.Len())
	for name, value := range d.All() {
		t.add(name, value, table.Hash(name))
	}
	d.setTable(tableForm(t.values), header, keyspace.KeepDeadline)
}

func tableForm(values bool) keyspace.Form {
	if values {
		return TableHash
	}
	return TableSet
}

func (d Dict) setTable(form keyspace.Form, header table.Header, deadline int64) {
	*arena.As[table.Header](d.e.Create(form, arena.SizeOf[table.Header](), deadline)) = header
}

// Put gives a name a value, which for a set must be empty, and reports whether the name is new.
// A field loses its deadline. The key must exist, and neither argument may be borrowed from its value.
func (d Dict) Put(name, value []byte, limits Limits) (added bool) {
	switch {
	case d.e.Form() == TimedHash:
		return d.putTimed(name, value, keyspace.NoDeadline)
	case d.isTable():
		return d.putInTable(name, value)
	case d.isInts():
		return d.putInInts(name, limits)
	}
	return d.putInRun(name, value, limits)
}

// PutAll is Put for the members of a set, or for the names and values of a hash in turn. It creates a missing
// key, and returns how many names are new.
func (d Dict) PutAll(t keyspace.Type, words [][]byte, limits Limits) (added int) {
	const fewToBuild, fewToResume = 1, table.FetchSize
	n, step := len(words), 1
	if t == Hash {
		n, step = n/2, 2
	}
	var b *Builder
	switch {
	case n > fewToBuild && !d.e.Exists():
		b = Build(d.e, t, n, limits)
	case n > fewToResume && d.e.Form() == tableForm(t == Hash):
		b = Resume(d.e, 0)
	case t == Hash:
		OpenHash(d.e, n, limits)
	default:
		OpenSet(d.e, words[0], n, limits)
	}
	for i := 0; i < len(words); i += step {
		var value []byte
		if t == Hash {
			value = words[i+1]
		}
		if b != nil {
			b.Add(words[i], value)
		} else if d.Put(words[i], value, limits) {
			added++
		}
	}
	if b != nil {
		return b.Store(d.e)
	}
	return added
}

func (d Dict) putInTable(name, value []byte) bool {
	t, hash := d.items(), table.Hash(name)
	item := t.Find(name, hash)
	if item == 0 {
		d.editItems().add(name, value, hash)
	} else if t.values {
		t.overwrite(item, name, value, hash)
	}
	return item == 0
}

func (d Dict) putInRun(name, value []byte, limits Limits) bool {
	r := d.run()
	s, found := r.find(name)
	fits := limits.fit(r, name, value)
	switch {
	case found && !r.values:
	case found && fits:
		packed.Put(d.e.Splice(s.value, s.end-s.value, packed.Size(value)), value)
	case fits && r.len() < limits.names(d.e.Form()):
		d.appendToRun(name, value)
	default:
		d.toTable()
		d.putInTable(name, value)
	}
	return !found
}

func (d Dict) putInInts(name []byte, limits Limits) bool {
	s := d.ints()
	if n, ok := resp.ParseInt(name); ok {
		i, found := s.search(n)
		if found {
			return false
		}
		if s.len() < limits.names(IntSet) {
			d.insertInt(i, n)
			return true
		}
	} else if s.len() < limits.names(PackedSet) && s.longestText() <= limits.Length {
		d.intsToRun()
		return d.putInRun(name, nil, limits)
	}
	d.toTable()
	return d.putInTable(name, nil)
}

// Remove takes a name out and reports whether it was there. The caller deletes a Dict that is left empty.
func (d Dict) Remove(name []byte) (found bool) {
	switch {
	case !d.e.Exists():
	case d.e.Form() == TimedHash:
		return d.removeTimed(name)
	case d.isTable():
		hash := table.Hash(name)
		if item := d.items().Find(name, hash); item != 0 {
			d.editItems().drop(item, hash)
			return true
		}
	case d.isInts():
		if n, ok := resp.ParseInt(name); ok {
			var i int
			i, found = d.ints().search(n)
			if found {
				d.removeInt(i)
			}
		}
	default:
		var s span
		s, found = d.run().find(name)
		if found {
			d.removeFromRun(s)
		}
	}
	return found
}
