package filter

import (
	"bytes"
	"slices"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

// The two types, and the one form of each.
const (
	Bloom  keyspace.Type = 6
	Cuckoo keyspace.Type = 7

	BloomChain  = keyspace.Form(Bloom) * keyspace.FormsPerType
	CuckooChain = keyspace.Form(Cuckoo) * keyspace.FormsPerType
)

// BloomType and CuckooType declare the filters, under RedisBloom's names.
var (
	BloomType  = &keyspace.ValueType{Type: Bloom, Name: "MBbloom--", Encodings: keyspace.Encodings{BloomChain: chainEncoding}}
	CuckooType = &keyspace.ValueType{Type: Cuckoo, Name: "MBbloomCF", Encodings: keyspace.Encodings{CuckooChain: chainEncoding}}
)

var chainEncoding = keyspace.Encoding{
	Name: "raw", Save: save, Digest: digest, Release: release, Clone: clone, Bytes: memory, Relocate: relocate,
	Weight:     func(payload []byte) int { return infoOf(payload).Layers },
	SparseSize: func(e *keyspace.Entry) int { return Describe(e).Size },
}

func digest(h *keyspace.Hasher, e *keyspace.Entry) {
	info := Describe(e)
	h.String(info.header())
	for i := info.Layers - 1; i >= 0 && h.Spend(); i-- {
		l := layerOf(e.Payload(), i)
		h.String(e.Heap().Read(l.ref, 0, l.size))
	}
}

func release(heap arena.Heap, payload []byte, pace func()) {
	for i := range infoOf(payload).Layers {
		heap.Free(layerOf(payload, i).ref)
		pace()
	}
}

func relocate(heap arena.Heap, payload []byte, _ uint64) uint64 {
	for i := range infoOf(payload).Layers {
		l := layerOf(payload, i)
		l.ref = heap.Relocate(l.ref)
	}
	return 0
}

func isZero(data []byte) bool { return bytes.Count(data, []byte{0}) == len(data) }

// clone skips zeros, so that the copy too takes memory only where it was written.
func clone(heap arena.Heap, payload []byte) {
	for i := range infoOf(payload).Layers {
		l := layerOf(payload, i)
		original, offset := heap.Read(l.ref, 0, l.size), 0
		l.ref = heap.AllocZeroed(l.size)
		for chunk := range slices.Chunk(original, chunkSize) {
			if !isZero(chunk) {
				copy(heap.Edit(l.ref, offset, len(chunk)), chunk)
			}
			offset += len(chunk)
		}
	}
}

func memory(heap arena.Heap, payload []byte, _ int) (size int) {
	for i := range infoOf(payload).Layers {
		size += heap.Size(layerOf(payload, i).ref)
	}
	return size
}
