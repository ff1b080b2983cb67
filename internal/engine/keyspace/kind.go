package keyspace

import "github.com/slotkv/slotkv/internal/engine/arena"

// A Type is what TYPE reports. Its number is not stored outside memory.
type Type uint8

// The types of value.
const (
	String Type = iota
	List
	Set
	ZSet
	Hash
	Stream
	Bloom
	Cuckoo
	typeCount
)

// String returns the type's name on the wire.
func (t Type) String() string {
	return [typeCount]string{"string", "list", "set", "zset", "hash", "stream", "MBbloom--", "MBbloomCF"}[t]
}

// A Form is a type and one of up to four ways to lay it out.
type Form uint8

// The forms of each type. A value is a form and a payload, which is a run of bytes. In the flat forms
// that is all of it; in the others the payload is a small header that refers to blocks.
const (
	PlainString = Form(String << 2)
	PackedList  = Form(List << 2)
	LinkedList  = PackedList + 1
	PackedSet   = Form(Set << 2)
	IntSet      = PackedSet + 1
	TableSet    = PackedSet + 2
	PackedZSet  = Form(ZSet << 2)
	SkipZSet    = PackedZSet + 1
	PackedHash  = Form(Hash << 2)
	TableHash   = PackedHash + 1
	BlockStream = Form(Stream << 2)
	BloomChain  = Form(Bloom << 2)
	CuckooChain = Form(Cuckoo << 2)
)

// Type returns the type of which f is a form.
func (f Form) Type() Type { return Type(f >> 2) }

// A Kind tells the keyspace how to handle the values of one form.
type Kind struct {
	// Encoding is what OBJECT ENCODING reports.
	Encoding string
	// Save writes a value to a snapshot.
	Save func(*Saver)
	// Digest sums up a value, in the same way for all forms of its type.
	Digest func(*Hasher, *Entry)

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
}

// Kinds has the Kind of each Form.
type Kinds [typeCount << 2]Kind
