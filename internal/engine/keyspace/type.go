package keyspace

import (
	"fmt"
	"strings"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/format/rdb"
)

// A Type is the number of a value type. No file has it, but the digests that nodes compare do, so it must not change.
type Type uint8

// A Form is the number of an encoding: its type times FormsPerType, plus up to three. A value is a form and
// a payload, which is a run of bytes. In the flat forms that is all of it; in the others the payload is a
// small header that refers to blocks.
type Form uint8

// An entry has six bits for its form.
const (
	FormsPerType = 4
	maxTypes     = 16
)

// Type returns the type of which f is a form.
func (f Form) Type() Type { return Type(f / FormsPerType) }

// A ValueType declares a type of value. The keyspace knows nothing else about it.
type ValueType struct {
	Type Type
	// Name is what TYPE reports, and what SCAN's option TYPE takes.
	Name      string
	Encodings Encodings
}

// Encodings has the Encoding of each of a type's forms.
type Encodings map[Form]Encoding

// An Encoding tells the keyspace how to handle the values of one form.
type Encoding struct {
	// Name is what OBJECT ENCODING reports.
	Name string
	// Save writes a value to a snapshot, or for DUMP. Loading needs no function: a file is read as commands.
	Save func(*Saver)
	// Digest sums up a value, in the same way for all forms of its type.
	Digest func(*Hasher, *Entry)
	// SparseSize is for a value whose zeros take room neither in memory nor in a file. It returns the size
	// with them, which RESTORE holds to filter-max-size.
	SparseSize func(*Entry) int

	// The rest is nil for a flat form.

	// HasTable says that the payload starts with the table.Header of the value's members.
	HasTable bool
	// Weight estimates the blocks that Release would free. A heavy value is freed in the background.
	Weight func(payload []byte) int
	// Release frees the blocks of a value that nothing refers to any more. It calls pace after each few.
	Release func(heap arena.Heap, payload []byte, pace func())
	// Clone copies the blocks that payload refers to into heap, and makes payload refer to the copies.
	Clone func(heap arena.Heap, payload []byte)
	// Bytes returns the memory in a value's blocks. With samples above 0 it may estimate from that many items.
	Bytes func(heap arena.Heap, payload []byte, samples int) int
	// Relocate does Heap.Relocate on a few hundred of a value's blocks, mends what refers to them, in the
	// payload too, and returns the cursor to go on from, or 0 at the end. The first call gets 0. Commands
	// run between calls, so a cursor must be a position and never a Ref: it may even be another value's.
	// A block that is missed only keeps its page from being given back.
	Relocate func(heap arena.Heap, payload []byte, cursor uint64) (next uint64)
	// Reap is for a form whose fields can have deadlines. It removes up to a few hundred dead ones, and the key if none
	// is left. It passes each name to dead first, and reports whether there may be more.
	Reap func(e *Entry, dead func(name []byte)) (more bool)
}

// A string is a payload and nothing else. Bitmaps and HyperLogLogs are strings too.
const (
	String Type = 0

	PlainString = Form(String) * FormsPerType
)

// StringType declares strings.
var StringType = &ValueType{Type: String, Name: "string", Encodings: Encodings{
	PlainString: {Name: "raw", Save: saveString, Digest: func(h *Hasher, e *Entry) { h.String(e.Payload()) }},
}}

func saveString(s *Saver) {
	s.Begin(rdb.String)
	s.PayloadString()
}

// A typeTable has the declared types, by number.
type typeTable struct {
	names     [maxTypes]string
	encodings [maxTypes * FormsPerType]Encoding
}

func (table *typeTable) add(t *ValueType) error {
	if t.Type >= maxTypes || table.names[t.Type] != "" {
		return fmt.Errorf("the type %s needs a number below %d that no other has, not %d", t.Name, maxTypes, t.Type)
	}
	table.names[t.Type] = t.Name
	for form, encoding := range t.Encodings {
		if form.Type() != t.Type {
			return fmt.Errorf("the form %d is not one of the type %s", form, t.Name)
		}
		table.encodings[form] = encoding
	}
	return nil
}

// A TypeSet has a bit for each Type.
type TypeSet uint16

// Has reports whether a type is in the set.
func (s TypeSet) Has(t Type) bool { return s>>t&1 != 0 }

// TypesNamed returns the types that have a name, in any case.
func (db *DB) TypesNamed(name string) (named TypeSet) {
	for t, known := range &db.space.types.names {
		if name != "" && strings.EqualFold(name, known) {
			named |= 1 << t
		}
	}
	return named
}
