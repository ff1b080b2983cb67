package dict

import (
	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/table"
)

// A Draft is a set that has no key yet, so that it can be computed from the key it will replace.
// It must end with Store or Discard, within the command that began it.
type Draft struct {
	header table.Header
	heap   arena.Heap
}

// NewDraft returns an empty Draft in the heap of the entry that may get it.
func NewDraft(e *keyspace.Entry) Draft { return Draft{heap: e.Heap()} }

func (d *Draft) items() items { return items{Table: table.Table{Header: &d.header, Heap: d.heap}} }

// Len returns the number of members.
func (d *Draft) Len() int { return d.header.Len() }

// Contains reports whether a member is there.
func (d *Draft) Contains(member []byte) bool { return d.items().Find(member, table.Hash(member)) != 0 }

// Add adds a member and reports whether it is new.
func (d *Draft) Add(member []byte) bool {
	t, hash := d.items(), table.Hash(member)
	if t.Find(member, hash) != 0 {
		return false
	}
	t.add(member, nil, hash)
	return true
}

// Discard frees the Draft.
func (d *Draft) Discard() { d.header.Release(d.heap, d.heap.Free) }

// Store makes a Draft that is not empty the value of an entry, with no deadline, in the smallest form.
func (d *Draft) Store(e *keyspace.Entry, limits Limits) {
	to, form := Dict{e}, d.smallestForm(limits)
	if form == TableSet {
		to.setTable(form, d.header, keyspace.NoDeadline)
		return
	}
	to.reset(form, keyspace.NoDeadline)
	for member := range d.items().each {
		to.Put(member, nil, limits)
	}
	d.Discard()
}

func (d *Draft) smallestForm(limits Limits) keyspace.Form {
	asInts, asRun := d.Len() <= limits.names(IntSet), d.Len() <= limits.names(PackedSet)
	for member := range d.items().each {
		asInts, asRun = asInts && isInt(member), asRun && len(member) <= limits.Length
		if !asInts && !asRun {
			return TableSet
		}
	}
	if asInts {
		return IntSet
	}
	return PackedSet
}
