package list

import (
	"encoding/binary"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/rdb"
)

const largestBlock = smallestBlock << (sizeSteps - 1)

func savePacked(s *keyspace.Saver) {
	s.Begin(rdb.PackedLists)
	s.Out.Length(1)
	items, count := unpack(s.Payload())
	items.save(&s.Out, count)
}

func (r run) save(out *rdb.Encoder, count int) {
	out.ListNode(true)
	at := out.BeginListpack()
	for len(r) > 0 {
		var item []byte
		item, r = r.first()
		out.Element(item)
	}
	out.EndListpack(at, count)
}

func saveLinked(s *keyspace.Saver) {
	h := *arena.As[header](s.Payload())
	s.Begin(rdb.PackedLists)
	s.Out.Length(h.blocks)
	for ref := h.ends[Head]; ref != 0; s.Pace() {
		b := arena.Load[block](s.View, ref, 0)
		if b.size() > largestBlock { // so it is one item, of any size
			size, width := binary.Uvarint(s.View.Read(ref, b.start, binary.MaxVarintLen64))
			s.Out.ListNode(false)
			s.BlockString(ref, b.start+width, int(size))
		} else {
			run(s.View.Read(ref, b.start, b.size())).save(&s.Out, b.count)
		}
		ref = b.links[Tail]
	}
}
