package zset

import (
	"math"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/internal/format/rdb"
)

// The type, and its forms.
const (
	Type keyspace.Type = 3

	PackedForm = keyspace.Form(Type) * keyspace.FormsPerType
	SkipForm   = PackedForm + 1
)

// ValueType declares sorted sets.
var ValueType = &keyspace.ValueType{Type: Type, Name: "zset", Encodings: keyspace.Encodings{
	PackedForm: {Name: "listpack", Save: savePacked, Digest: digest},
	SkipForm: {
		Name:     "skiplist",
		Save:     saveSkip,
		Digest:   digest,
		HasTable: true,
		Weight:   func(payload []byte) int { return arena.As[header](payload).members.Len() },
		Release:  releaseSkip,
		Clone:    cloneSkip,
		Bytes:    skipBytes,
		Relocate: relocateSkip,
	},
}}

func digest(h *keyspace.Hasher, e *keyspace.Entry) {
	h.Numbers(int64(Of(e).Len()))
	for item := range Of(e).All() {
		if !h.Spend() {
			return
		}
		h.String(item.Member)
		h.Numbers(int64(math.Float64bits(unsigned(item.Score))))
	}
}

func savePacked(s *keyspace.Saver) {
	r := run(s.Payload())
	s.Begin(rdb.ZSet)
	s.Out.Length(r.len())
	r.ascend(0, r.len(), func(item Item) bool {
		s.Out.String(item.Member)
		s.Out.Float(item.Score)
		return true
	})
}

// saveSkip writes the items in order, so that a reader fills each node before it starts the next.
func saveSkip(s *keyspace.Saver) {
	const ahead = 32
	h := *arena.As[header](s.Payload())
	s.Begin(rdb.ZSet)
	s.Out.Length(h.members.Len())
	for ref := h.head; ref != 0; ref = arena.Load[link](s.View, ref, linkOffset(0)).next {
		n := arena.Load[node](s.View, ref, 0)
		for i := range min(n.len(), ahead) {
			s.View.Prefetch(n.item(i))
		}
		for i := range n.len() {
			if i+ahead < n.len() {
				s.View.Prefetch(n.item(i + ahead))
			}
			saveItem(s, n.item(i))
			s.Pace()
		}
	}
}

func saveItem(s *keyspace.Saver, item arena.Ref) {
	head := s.View.Head(item)
	score := *arena.As[float64](head) // now, since a long member is written with pauses
	if start, end := table.KeyBounds(head, floatSize); end <= len(head) {
		s.Out.String(head[start:end])
	} else {
		s.BlockString(item, start, end-start)
	}
	s.Out.Float(score)
}

// detach returns the set of a payload with a header of its own, which outlasts a change to the payload.
func detach(heap arena.Heap, payload []byte) skipSet {
	h := *arena.As[header](payload)
	return skipSet{&h, heap}
}

func releaseSkip(heap arena.Heap, payload []byte, pace func()) {
	s := detach(heap, payload)
	s.members.Release(heap, func(item arena.Ref) {
		heap.Free(item)
		pace()
	})
	for s.head != 0 {
		next := s.link(s.head, 0).next
		heap.Free(s.head)
		s.head = next
		pace()
	}
}

func cloneSkip(heap arena.Heap, payload []byte) {
	from := detach(heap, payload)
	to, total := newSkipSet(arena.As[header](payload), heap), from.members.Len()
	var batch [maxCells]Item
	for rank := 0; rank < total; rank += len(batch) {
		n := 0
		from.walk(rank, min(rank+len(batch), total), false, func(item Item) bool {
			batch[n] = item
			n++
			return true
		})
		to.addNew(batch[:n], total)
	}
}

// skipBytes samples whole nodes, and at least two if there are: the first may be nearly empty.
func skipBytes(heap arena.Heap, payload []byte, samples int) int {
	s, size, seen := detach(heap, payload), 0, 0
	for ref := s.head; ref != 0 && (samples <= 0 || seen <= max(samples, maxCells)); ref = s.link(ref, 0).next {
		size += heap.Size(ref)
		n := s.node(ref)
		for i := range n.len() {
			size += heap.Size(n.item(i))
			seen++
		}
	}
	return s.members.Overhead() + int(float64(size)*(float64(s.members.Len())/float64(seen)))
}
