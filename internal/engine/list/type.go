package list

import (
	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

// The type, and its forms.
const (
	Type keyspace.Type = 1

	PackedForm = keyspace.Form(Type) * keyspace.FormsPerType
	LinkedForm = PackedForm + 1
)

// ValueType declares lists.
var ValueType = &keyspace.ValueType{Type: Type, Name: "list", Encodings: keyspace.Encodings{
	PackedForm: {Name: "listpack", Save: savePacked, Digest: digest},
	LinkedForm: {
		Name: "quicklist", Save: saveLinked, Digest: digest, Release: release, Clone: clone, Bytes: memory, Relocate: relocate,
		Weight: func(payload []byte) int { return arena.As[header](payload).blocks },
	},
}}

// digest takes items from both ends in turn, which is where lists change.
func digest(h *keyspace.Hasher, e *keyspace.Entry) {
	l := List{entry: e}
	count := l.Len()
	h.Numbers(int64(count))
	ends := [...]Cursor{l.From(Head, 0), l.From(Tail, 0)}
	for i := 0; i < count && h.Spend(); i++ {
		h.String(ends[i%2].Next())
	}
}

func release(heap arena.Heap, payload []byte, pace func()) {
	for ref := arena.As[header](payload).ends[Head]; ref != 0; pace() {
		next := blockAt(heap, ref).links[Tail]
		heap.Free(ref)
		ref = next
	}
}

func clone(heap arena.Heap, payload []byte) {
	c := chain{header: arena.As[header](payload), heap: heap}
	ref := c.ends[Head]
	for *c.header = (header{}); ref != 0; {
		b := blockAt(heap, ref)
		_, items := c.add([2]arena.Ref{c.ends[Tail], 0}, b.count, b.size(), 0, Tail)
		copy(items, runAt(heap, ref))
		ref = b.links[Tail]
	}
}

// relocate keeps its place in the header, since finding an index again would take a walk.
func relocate(heap arena.Heap, payload []byte, cursor uint64) uint64 {
	const blocksPerStep = 128
	c := chain{header: arena.As[header](payload), heap: heap}
	if cursor == 0 {
		c.bookmark = c.ends[Head]
	}
	for i := 0; i < blocksPerStep && c.bookmark != 0; i++ {
		links := blockAt(heap, c.bookmark).links
		if moved := heap.Relocate(c.bookmark); moved != c.bookmark {
			c.join(links[Head], moved)
			c.join(moved, links[Tail])
		}
		c.bookmark = links[Tail]
	}
	return min(uint64(c.bookmark), 1)
}

func memory(heap arena.Heap, payload []byte, samples int) int {
	h := arena.As[header](payload)
	if samples <= 0 || samples > h.blocks {
		samples = h.blocks
	}
	size, ref := 0, h.ends[Head]
	for range samples {
		b := blockAt(heap, ref)
		size, ref = size+b.capacity, b.links[Tail]
	}
	return size + size/samples*(h.blocks-samples)
}
