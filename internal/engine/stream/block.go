package stream

import (
	"unsafe"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/format/rdb"
)

// A block holds entries that follow each other. Its body is what Redis has in a stream's listpack after
// the two counts, so entries are only ever appended, and deleted by a flag:
//
//	body  = count field* 0 entry*
//	entry = flags Ms-base.Ms Seq-base.Seq (value* | count (field value)*) elements-before-this-one
//
// The fields at the start are those of the first entry. An entry that has the same leaves them out.
type block struct {
	base, last    ID    // of the first and the last entry, deleted or not
	serial        int64 // no other block of the stream has had it
	size          int   // of the body
	start         int   // in the body; all entries before it are deleted
	live, deleted int32
	elements      int32 // of the body, or at least manyElements
}

const (
	blockHeader = 72

	isDeleted  = 1
	sameFields = 2

	manyElements = 1<<16 - 1 // a listpack does not count further
	packFrame    = 7         // a listpack's size, count and end mark
)

var _ [blockHeader]byte = [unsafe.Sizeof(block{})]byte{}

func blockAt(heap arena.Heap, ref arena.Ref) *block { return arena.At[block](heap, ref, 0) }

func editBlock(heap arena.Heap, ref arena.Ref) *block { return arena.EditAt[block](heap, ref, 0) }

// packSize returns the size of the block as a listpack, which is what stream-node-max-bytes bounds.
func (b *block) packSize() int {
	return packFrame + numberSize(int64(b.live)) + numberSize(int64(b.deleted)) + b.size
}

// A reader takes a block's entries apart.
type reader struct {
	*block
	ref  arena.Ref
	body []byte
}

func readerAt(heap arena.Heap, ref arena.Ref) reader {
	b := blockAt(heap, ref)
	return reader{b, ref, heap.Read(ref, blockHeader, b.size)}
}

// An Entry is an entry of a stream, valid until the stream changes.
type Entry struct {
	ID    ID
	Pairs int // of a field and its value

	body             []byte
	flags            int64
	at, end          int
	fieldAt, valueAt int
}

// read fills e with the entry at an offset.
func (r *reader) read(e *Entry, at int) {
	var ms, seq, pairs int64
	e.body, e.at = r.body, at
	e.flags, at = numberAt(r.body, at)
	ms, at = numberAt(r.body, at)
	seq, at = numberAt(r.body, at)
	e.ID = ID{r.base.Ms + uint64(ms), r.base.Seq + uint64(seq)}
	if e.flags&sameFields != 0 {
		pairs, e.fieldAt = numberAt(r.body, 0)
		e.end = skip(r.body, at, int(pairs)+1)
	} else {
		pairs, at = numberAt(r.body, at)
		e.end = skip(r.body, at, 2*int(pairs)+1)
	}
	e.Pairs = int(pairs)
	e.valueAt = at
}

// before returns the offset of the entry that ends at an offset.
func (r *reader) before(end int) int {
	at := skipBack(r.body, end, 1)
	elements, _ := numberAt(r.body, at)
	return skipBack(r.body, at, int(elements))
}

// NextPair returns the next field and its value. It may be called Pairs times.
func (e *Entry) NextPair() (field, value Element) {
	if e.flags&sameFields != 0 {
		field, e.fieldAt = elementAt(e.body, e.fieldAt)
	} else {
		field, e.valueAt = elementAt(e.body, e.valueAt)
	}
	value, e.valueAt = elementAt(e.body, e.valueAt)
	return field, value
}

// hasFields reports whether the fields at the start of a body are those of some pairs.
func hasFields(body []byte, pairs [][]byte) bool {
	count, at := numberAt(body, 0)
	same := int(count) == len(pairs)/2
	for i := 0; same && i < len(pairs); i += 2 {
		var field Element
		field, at = elementAt(body, at)
		same = field.is(pairs[i])
	}
	return same
}

// add appends an entry. The block's body has room for it, and out is the empty start of that room.
func (b *block) add(out []byte, id ID, pairs [][]byte, shared bool) {
	if b.size == 0 {
		out = rdb.AppendNumber(out, int64(len(pairs)/2))
		for i := 0; i < len(pairs); i += 2 {
			out = rdb.AppendElement(out, pairs[i])
		}
		out = rdb.AppendNumber(out, 0)
		b.start, b.elements = len(out), int32(min(2+len(pairs)/2, manyElements))
	}
	flags, first, step, elements := 0, 0, 1, 4+len(pairs)
	if shared {
		flags, first, step, elements = sameFields, 1, 2, 3+len(pairs)/2
	}
	out = rdb.AppendNumber(out, int64(flags))
	out = rdb.AppendNumber(out, int64(id.Ms-b.base.Ms))
	out = rdb.AppendNumber(out, int64(id.Seq-b.base.Seq))
	if !shared {
		out = rdb.AppendNumber(out, int64(len(pairs)/2))
	}
	for i := first; i < len(pairs); i += step {
		out = rdb.AppendElement(out, pairs[i])
	}
	b.size += len(rdb.AppendNumber(out, int64(elements)))
	b.last, b.live, b.elements = id, b.live+1, int32(min(int(b.elements)+elements+1, manyElements))
}

// strike marks a live entry of a block as deleted.
func strike(heap arena.Heap, ref arena.Ref, e *Entry) {
	heap.Edit(ref, blockHeader+e.at, 1)[0] |= isDeleted
	b := editBlock(heap, ref)
	b.live--
	b.deleted++
	if b.start == e.at {
		b.start = e.end
	}
}
