package list

import (
	"encoding/binary"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/rdb"
)

// A list is saved as a listpack for each run, so that it is compressed in runs. A run that is large enough to
// hide an rdb.Unportable item cannot be, and then the list is saved item by item.

func savePacked(s *keyspace.Saver) {
	items, count := unpack(s.Payload())
	if len(items) >= rdb.Unportable {
		s.Begin(rdb.List)
		s.Out.Length(count)
		items.saveItems(&s.Out)
		return
	}
	s.Begin(rdb.PackedLists)
	s.Out.Length(1)
	items.saveNode(&s.Out, count)
}

func (r run) saveItems(out *rdb.Encoder) {
	for len(r) > 0 {
		var item []byte
		item, r = r.first()
		out.String(item)
	}
}

func (r run) saveNode(out *rdb.Encoder, count int) {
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
	inNodes := fitsNodes(s, h.ends[Head])
	if inNodes {
		s.Begin(rdb.PackedLists)
		s.Out.Length(h.blocks)
	} else {
		s.Begin(rdb.List)
		s.Out.Length(h.count)
	}
	for ref := h.ends[Head]; ref != 0; s.Pace() {
		b := arena.Load[block](s.View, ref, 0)
		switch {
		case b.count == 1 && b.size() >= rdb.Unportable: // the item may be of any size
			if inNodes {
				s.Out.ListNode(false)
			}
			size, width := binary.Uvarint(s.View.Read(ref, b.start, binary.MaxVarintLen64))
			s.BlockString(ref, b.start+width, int(size))
		case inNodes:
			run(s.View.Read(ref, b.start, b.size())).saveNode(&s.Out, b.count)
		default:
			run(s.View.Read(ref, b.start, b.size())).saveItems(&s.Out)
		}
		ref = b.links[Tail]
	}
}

func fitsNodes(s *keyspace.Saver, ref arena.Ref) bool {
	for ; ref != 0; s.Pace() {
		b := arena.Load[block](s.View, ref, 0)
		if b.count > 1 && b.size() >= rdb.Unportable {
			return false
		}
		ref = b.links[Tail]
	}
	return true
}
