package stream

import "github.com/slotkv/slotkv/internal/format/rdb"

func idOf(pair [2]uint64) ID { return ID{pair[0], pair[1]} }

// AddBlock appends a block of a file as it is, and reports whether it lay above Last.
func (s Stream) AddBlock(from *rdb.Block) bool {
	base, last := idOf(from.Base), idOf(from.Last)
	if !s.Last.Less(base) {
		return false
	}
	s.edit()
	s.tail = s.heap.Alloc(blockHeader + len(from.Body))
	s.serials++
	*editBlock(s.heap, s.tail) = block{
		base: base, last: last, serial: s.serials, size: len(from.Body), start: from.Start,
		live: int32(from.Entries), elements: int32(from.Elements),
	}
	copy(s.heap.Edit(s.tail, blockHeader, len(from.Body)), from.Body)
	s.blocks.insert(s.heap, base, s.tail)
	if s.Len == 0 {
		s.First = idOf(from.First)
	}
	s.Len += from.Entries
	s.Last = last
	s.Added = max(s.Added, s.Added+int64(from.Entries))
	return true
}
