package stream

import (
	"encoding/binary"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/rdb"
)

// A saver writes a stream in the layout that package rdb describes.
type saver struct{ *keyspace.Saver }

func save(to *keyspace.Saver) {
	s, h := saver{to}, *arena.As[header](to.Payload())
	if h.groups.count == 0 {
		s.Begin(rdb.Stream)
	} else {
		s.Begin(rdb.StreamWithActivity)
	}
	s.Out.Length(h.blocks.count)
	h.blocks.walk(s.View, s.block, s.passed)
	s.Out.Length(h.Len)
	s.id(h.Last)
	s.id(h.First)
	s.id(h.MaxDeleted)
	s.Out.Number(uint64(h.Added))
	s.Out.Length(h.groups.count)
	h.groups.walk(s.View, s.group)
}

func (s saver) passed(arena.Ref) { s.Pace() }

func (s saver) id(id ID) {
	s.Out.Number(id.Ms)
	s.Out.Number(id.Seq)
}

func (s saver) rawID(id ID) {
	s.Out.Buf = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(s.Out.Buf, id.Ms), id.Seq)
}

func (s saver) time(ms int64) { s.Out.Buf = binary.LittleEndian.AppendUint64(s.Out.Buf, uint64(ms)) }

func (s saver) block(it branch) {
	b := arena.Load[block](s.View, it.value, 0)
	padded := s.paddedSizes(it.value, b.size)
	size := b.packSize() + len(padded)
	s.Out.StringHeader(arena.SizeOf[ID]())
	s.rawID(b.base)
	s.Out.StringHeader(size)
	s.Out.Buf = binary.LittleEndian.AppendUint32(s.Out.Buf, uint32(size))
	s.Out.Buf = binary.LittleEndian.AppendUint16(s.Out.Buf, uint16(min(b.elements+2, manyElements)))
	s.Out.Buf = rdb.AppendNumber(rdb.AppendNumber(s.Out.Buf, int64(b.live)), int64(b.deleted))
	from := 0
	for _, at := range padded {
		s.body(it.value, from, at)
		s.Out.Buf = append(s.Out.Buf, 0, 0xFF) // in place of 0x7F, which said that no byte came before it
		from = at + 1
	}
	s.body(it.value, from, b.size)
	s.Out.Buf = append(s.Out.Buf, 0xFF)
}

// body copies a stretch of a block's body.
func (s saver) body(ref arena.Ref, from, to int) {
	const piece = 16 << 10
	for at := from; at < to; at += piece {
		s.Out.Buf = append(s.Out.Buf, s.View.Read(ref, blockHeader+at, min(piece, to-at))...)
		s.Pace()
	}
}

// paddedSizes returns the offsets in a block's body of the sizes that the reader expects to be a byte longer.
// Other types avoid such elements, but a stream can only be saved in listpacks.
func (s saver) paddedSizes(ref arena.Ref, end int) (offsets []int) {
	if s.For != rdb.Redis8 || end < rdb.Unportable {
		return nil
	}
	for at := 0; at < end; s.Pace() {
		size := elementSize(s.View.Read(ref, blockHeader+at, min(longestHead, end-at)))
		if s.For.PadsSize(size) {
			offsets = append(offsets, at+size)
		}
		at += size + trailerSize(size)
	}
	return offsets
}

func (s saver) group(ref arena.Ref, r record[group]) bool {
	g := r.value
	s.BlockString(ref, arena.SizeOf[record[group]](), r.nameSize)
	s.id(g.Delivered)
	s.Out.Number(uint64(g.Read))
	s.Out.Length(g.pending.count)
	g.pending.walk(s.View, func(it item[delivery]) {
		s.rawID(it.id)
		s.time(it.value.time)
		s.Out.Number(uint64(it.value.count))
		s.Pace()
	}, s.passed)
	s.Out.Length(g.consumers.count)
	s.Pace()
	return g.consumers.walk(s.View, s.consumer)
}

func (s saver) consumer(ref arena.Ref, r record[consumer]) bool {
	c := r.value
	s.BlockString(ref, arena.SizeOf[record[consumer]](), r.nameSize)
	s.time(c.Seen)
	s.time(c.Active)
	s.Out.Length(c.pending.count)
	c.pending.walk(s.View, func(it item[struct{}]) { s.rawID(it.id) }, s.passed)
	s.Pace()
	return true
}
