package stream

import (
	"math"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

// The type, and its one form.
const (
	Type keyspace.Type = 5

	blockForm = keyspace.Form(Type) * keyspace.FormsPerType
)

// ValueType declares streams.
var ValueType = &keyspace.ValueType{Type: Type, Name: "stream", Encodings: keyspace.Encodings{
	blockForm: {Name: "stream", Save: save, Digest: digest, Weight: weight, Release: release, Clone: clone, Bytes: memory, Relocate: relocate},
}}

func weight(payload []byte) int {
	h := arena.As[header](payload)
	if h.groups.count > 0 { // of whose size the header knows nothing
		return math.MaxInt
	}
	return h.blocks.count
}

func release(heap arena.Heap, payload []byte, pace func()) {
	h := *arena.As[header](payload)
	h.blocks.release(heap, func(b branch) {
		heap.Free(b.value)
		pace()
	}, pace)
	h.groups.walk(heap.View(), func(ref arena.Ref, r record[group]) bool {
		heap.Free(ref)
		r.value.release(heap, pace)
		return true
	})
}

func (g group) release(heap arena.Heap, pace func()) {
	g.pending.release(heap, nil, pace)
	g.consumers.walk(heap.View(), func(ref arena.Ref, r record[consumer]) bool {
		heap.Free(ref)
		r.value.pending.release(heap, nil, pace)
		pace()
		return true
	})
	pace()
}

func clone(heap arena.Heap, payload []byte) {
	h := arena.As[header](payload)
	h.sweep = sweep{}
	h.blocks.clone(heap, func(ref *arena.Ref) {
		*ref = heap.Clone(*ref)
		h.tail = *ref
	})
	cloneRecords(heap, &h.groups.root, func(_, _ arena.Ref, g *group) {
		clones := map[arena.Ref]arena.Ref{}
		cloneRecords(heap, &g.consumers.root, func(old, clone arena.Ref, c *consumer) {
			clones[old] = clone
			c.pending.clone(heap, func(*struct{}) {})
		})
		g.pending.clone(heap, func(d *delivery) { d.consumer = clones[d.consumer] })
	})
}

func memory(heap arena.Heap, payload []byte, samples int) int {
	h := arena.As[header](payload)
	if samples <= 0 {
		samples = math.MaxInt
	}
	size, seen := 0, 0
	for from := (ID{}); seen < min(samples, h.blocks.count); seen++ {
		b := h.blocks.ceiling(heap, from)
		size += heap.Size(b.value)
		from, _ = b.id.Next()
	}
	size += size/max(seen, 1)*(h.blocks.count-seen) + h.blocks.bytes(heap)
	return size + h.groups.bytes(heap, samples, func(g group) int {
		return g.pending.bytes(heap) + g.consumers.bytes(heap, samples, func(c consumer) int { return c.pending.bytes(heap) })
	})
}
