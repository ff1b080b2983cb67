package dict

import (
	"encoding/binary"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/internal/format/rdb"
)

// The two types, and their forms.
const (
	Set  keyspace.Type = 2
	Hash keyspace.Type = 4

	PackedSet  = keyspace.Form(Set) * keyspace.FormsPerType
	IntSet     = PackedSet + 1
	TableSet   = PackedSet + 2
	PackedHash = keyspace.Form(Hash) * keyspace.FormsPerType
	TableHash  = PackedHash + 1
	TimedHash  = PackedHash + 2
)

// HashType declares hashes.
var HashType = &keyspace.ValueType{Type: Hash, Name: "hash", Encodings: keyspace.Encodings{
	PackedHash: {Name: "listpack", Save: savePackedHash, Digest: digest},
	TableHash:  tableEncoding(rdb.Hash),
	TimedHash:  timedEncoding(),
}}

// SetType declares sets.
var SetType = &keyspace.ValueType{Type: Set, Name: "set", Encodings: keyspace.Encodings{
	IntSet:    {Name: "intset", Save: saveInts, Digest: digest},
	PackedSet: {Name: "listpack", Save: savePackedSet, Digest: digest},
	TableSet:  tableEncoding(rdb.Set),
}}

func digest(h *keyspace.Hasher, e *keyspace.Entry) { h.Pairs(Of(e).Len(), Of(e).each) }

func headerOf(payload []byte) table.Header { return *arena.As[table.Header](payload) }

func tableEncoding(t rdb.Type) keyspace.Encoding {
	return keyspace.Encoding{
		Name:     "hashtable",
		HasTable: true,
		Save:     func(s *keyspace.Saver) { saveTable(s, t) },
		Digest:   digest,
		Weight:   func(payload []byte) int { return arena.As[table.Header](payload).Len() },
		Release:  releaseTable,
		Clone:    cloneTable,
		Bytes:    tableBytes,
		Relocate: relocateTable,
	}
}

func saveTable(s *keyspace.Saver, t rdb.Type) {
	header := headerOf(s.Payload())
	s.Begin(t)
	s.Out.Length(header.Len())
	for item := range header.Items(s.View) {
		head, next := saveString(s, item, s.View.Head(item), 0)
		if t == rdb.Hash {
			saveString(s, item, head, next)
		}
		s.Pace()
	}
}

// saveString writes the string at an offset of an item, of which head is the start, and returns the
// offset after it. A string that ends beyond head is written with pauses, which invalidate head; so it
// returns what is left of that too.
func saveString(s *keyspace.Saver, item arena.Ref, head []byte, at int) (valid []byte, next int) {
	size, n := binary.Uvarint(head[min(at, len(head)):])
	if end := at + n + int(size); n > 0 && end <= len(head) {
		s.Out.String(head[at+n : end])
		return head, end
	}
	size, n = readLength(s.View, item, at)
	s.BlockString(item, at+n, int(size))
	return nil, at + n + int(size)
}

// readLength reads a uvarint a byte at a time, so as not to pass the end of the block.
func readLength(view arena.View, item arena.Ref, at int) (size uint64, n int) {
	var length [binary.MaxVarintLen64]byte
	for read := 0; n == 0; read++ {
		length[read] = view.Read(item, at+read, 1)[0]
		size, n = binary.Uvarint(length[:read+1])
	}
	return size, n
}

func releaseTable(heap arena.Heap, payload []byte, pace func()) {
	headerOf(payload).Release(heap, func(item arena.Ref) {
		heap.Free(item)
		pace()
	})
}

func cloneTable(heap arena.Heap, payload []byte) {
	from, t := headerOf(payload), itemsAt(heap, payload, false)
	*t.Header = table.Header{}
	var walk table.Walk
	var hashes [table.FetchSize]uint64
	source := table.Table{Header: &from, Heap: heap}
	for batch := walk.Next(source); len(batch) > 0; batch = walk.Next(source) {
		for i, item := range batch {
			hashes[i] = table.Hash(t.Key(item))
		}
		t.Reserve(from.Len())
		t.Warm(hashes[:len(batch)])
		for i, item := range batch {
			t.Insert(heap.Clone(item), hashes[i], false)
		}
	}
}

func relocateTable(heap arena.Heap, payload []byte, cursor uint64) uint64 {
	return uint64(itemsAt(heap, payload, false).RelocateSome(table.Cursor(cursor), true))
}

func tableBytes(heap arena.Heap, payload []byte, samples int) int {
	header, size, seen := headerOf(payload), 0, 0
	for item := range header.Items(heap.View()) {
		size += heap.Size(item)
		seen++
		if seen == samples {
			size = int(float64(size) / float64(seen) * float64(header.Len()))
			break
		}
	}
	return header.Overhead() + size
}
