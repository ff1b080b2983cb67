package hll

import (
	"encoding/binary"
	"slices"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/limits"
	"github.com/slotkv/slotkv/internal/engine/vector"
)

// An Editor changes the value of one key at a time. A dense value is changed in place. A sparse one may turn
// out to be corrupt half way, so it is changed in a draft, and the key is untouched until Commit.
type Editor struct {
	// Changed is set once the key is to be created or a register has risen.
	Changed bool
	// Unusual is set if the default limit would have led to other bytes.
	Unusual bool

	entry keyspace.Entry
	limit int
	draft []byte // empty if there is none
}

// Begin starts on a key that is missing or whose value Is one.
func (ed *Editor) Begin(e *keyspace.Entry, sparseLimit int) bool {
	*ed = Editor{entry: *e, limit: sparseLimit, draft: ed.draft[:0], Changed: !e.Exists()}
	switch {
	case !e.Exists():
		header := [headerSize]byte{encodingAt: sparseEncoding}
		copy(header[:], magic)
		ed.draft = appendRun(append(ed.draft, header[:]...), 0, registerCount)
	case len(e.Payload()) > headerSize+maxSparseSize:
		return false
	case !IsDense(e.Payload()):
		ed.draft = append(ed.draft, e.Payload()...)
	}
	return true
}

// Add adds an element.
func (ed *Editor) Add(element []byte) bool { return ed.raise(place(element)) }

// Merge adds the elements of a union that has the value's own among them.
func (ed *Editor) Merge(union *Registers) bool {
	if ed.isSparse() && !ed.mergeSparse(union) {
		return false
	}
	switch {
	case len(ed.draft) == 0:
		vector.Pack(ed.entry.Edit(headerSize, denseSize), union[:])
	case IsDense(ed.draft):
		vector.Pack(ed.draft[headerSize:], union[:])
	}
	return true
}

// mergeSparse raises one register after another, since the bytes depend on that, until the draft turns dense.
func (ed *Editor) mergeSparse(union *Registers) bool {
	var differing Registers
	if !differing.Merge(ed.draft) {
		return false
	}
	vector.Xor.Apply(differing[:], differing[:], union[:])
	for index := 0; ed.isSparse(); index++ {
		index += vector.Skip(differing[index:], 0)
		if index == registerCount {
			break
		}
		if !ed.raiseSparse(index, union[index]) {
			return false
		}
	}
	return true
}

func (ed *Editor) isSparse() bool { return len(ed.draft) > 0 && !IsDense(ed.draft) }

func (ed *Editor) raise(index int, rank uint8) bool {
	switch {
	case len(ed.draft) == 0:
		if dense(ed.entry.Payload()[headerSize:]).get(index) < rank {
			dense(ed.entry.Edit(headerSize+groupOf(index), groupSize)).set(index%groupLen, rank)
			ed.Changed = true
		}
	case IsDense(ed.draft):
		if d := dense(ed.draft[headerSize:]); d.get(index) < rank {
			d.set(index, rank)
			ed.Changed = true
		}
	default:
		return ed.raiseSparse(index, rank)
	}
	return true
}

func (ed *Editor) raiseSparse(index int, rank uint8) bool {
	p, found := sparse(ed.draft[headerSize:]).find(index)
	if !found || p.rank >= rank {
		return found
	}
	if rank > maxSparseRank {
		return ed.MakeDense() && ed.raise(index, rank)
	}
	runs := p.split(make(sparse, 0, 5), rank)
	if size := len(ed.draft) - p.size + len(runs); size > len(ed.draft) {
		ed.Unusual = ed.Unusual || (size > ed.limit) != (size > limits.DefaultHLLSparseBytes)
		if size > ed.limit {
			return ed.MakeDense() && ed.raise(index, rank)
		}
	}
	draft := slices.Replace(ed.draft, headerSize+p.at, min(headerSize+p.at+p.size, len(ed.draft)), runs...)
	ed.draft = sparse(draft).join(headerSize + p.previous)
	ed.Changed = true
	return true
}

// MakeDense gives the value the dense encoding.
func (ed *Editor) MakeDense() bool {
	if !ed.isSparse() {
		return true
	}
	var r Registers
	if !r.Merge(ed.draft) {
		return false
	}
	ed.draft = append(ed.draft[:headerSize], make([]byte, denseSize)...)
	ed.draft[encodingAt] = denseEncoding
	vector.Pack(ed.draft[headerSize:], r[:])
	return true
}

// Commit stores the changes, marks the cached count as stale, and returns the entry, which invalidates that of Begin.
func (ed *Editor) Commit() *keyspace.Entry {
	if len(ed.draft) > 0 {
		ed.entry.Set(keyspace.PlainString, ed.draft, keyspace.KeepDeadline)
	}
	ed.entry.Edit(staleAt, 1)[0] |= staleBit
	return &ed.entry
}

// Cache puts a count in the header of a key's value.
func Cache(e *keyspace.Entry, count int64) {
	binary.LittleEndian.PutUint64(e.Edit(countAt, headerSize-countAt), uint64(count))
}
