package rdb

import (
	"encoding/binary"
	"math"
)

// maxBlock bounds a stream's listpack that is passed on whole. Below it all servers spell an element's size alike.
const maxBlock = 1<<14 - 1

// A Block is a stream's listpack that has been checked to the last byte: its entries ascend, none is deleted,
// and each can be reached from either end.
type Block struct {
	Body              []byte // from the count of fields to the last entry
	Start             int    // of the entries, in Body
	Entries, Elements int    // of Body
	Base, First, Last [2]uint64
}

// mayBeBlock reports whether a listpack claims to be fit for a Block.
func mayBeBlock(packed []byte) bool {
	w := walker{b: packed, at: listpackHead}
	return len(packed) < maxBlock && w.number() > 0 && w.number() == 0 && !w.damaged
}

func (b *Block) parse(rawID, packed []byte) bool {
	const sameFields = 2
	end := len(packed) - 1
	if len(rawID) != rawIDSize || !mayBeBlock(packed) || int(binary.LittleEndian.Uint32(packed)) != len(packed) || packed[end] != listpackEnd {
		return false
	}
	w := walker{b: packed[:end], at: listpackHead}
	live := w.number()
	w.number()
	bodyAt := w.at
	fields := w.count()
	w.skip(fields)
	sound := w.number() == 0
	base := streamID{binary.BigEndian.Uint64(rawID), binary.BigEndian.Uint64(rawID[8:])}
	*b = Block{Start: w.at - bodyAt, Elements: 2 + fields, Base: [2]uint64{base.ms, base.seq}}
	for top := base; sound && !w.damaged && w.at < end; b.Entries++ {
		flags := packed[w.at] // Deleting sets a bit in this very byte.
		w.number()
		id := streamID{base.ms + uint64(w.number()), base.seq + uint64(w.number())}
		texts, elements := fields, 3+fields
		if flags != sameFields {
			texts = 2 * w.count()
			elements = 4 + texts
		}
		w.skip(texts)
		ascends := id.ms > top.ms || id.ms == top.ms && id.seq > top.seq || id == top && b.Entries == 0
		sound = w.number() == int64(elements) && flags&^sameFields == 0 && ascends
		top = id
		b.Last = [2]uint64{id.ms, id.seq}
		if b.Entries == 0 {
			b.First = b.Last
		}
		b.Elements += elements + 1
	}
	announced := int(binary.LittleEndian.Uint16(packed[4:]))
	if !sound || w.damaged || int64(b.Entries) != live || announced != b.Elements+2 && announced != math.MaxUint16 {
		return false
	}
	b.Body = packed[bodyAt:end]
	return true
}

// A walker reads the elements of a listpack of under maxBlock bytes, and takes only what a server would write.
type walker struct {
	b       []byte
	at      int
	damaged bool
}

func (w *walker) fail() {
	w.at, w.damaged = len(w.b), true
}

// pass goes over an element of a size, and over the size that follows it.
func (w *walker) pass(size int) {
	end := w.at + size
	switch {
	case size < 0x80 && end < len(w.b) && int(w.b[end]) == size:
		w.at = end + 1
	case size >= 0x80 && end+1 < len(w.b) && int(w.b[end]) == size>>7 && w.b[end+1] == byte(size)|0x80:
		w.at = end + 2
	default:
		w.fail()
	}
}

func (w *walker) number() int64 {
	if w.at+1 >= len(w.b) {
		w.fail()
		return 0
	}
	b := w.b[w.at:]
	switch first := b[0]; {
	case first < ListpackText6 && b[1] == 1:
		w.at += 2
		return int64(first)
	case first >= ListpackInt13 && first < ListpackText12:
		w.pass(2)
		return signed(uint64(first)<<8|uint64(b[1]), 13)
	case first >= ListpackIntWide && int(first-ListpackIntWide) < len(ListpackWidths):
		width := ListpackWidths[first-ListpackIntWide]
		w.pass(1 + width)
		return signed(littleEndian(b[1:min(1+width, len(b))]), 8*width)
	}
	w.fail()
	return 0
}

// count reads a number of fields.
func (w *walker) count() int {
	n := w.number()
	if n < 1 || n > maxBlock {
		w.fail()
		return 0
	}
	return int(n)
}

func (w *walker) skip(elements int) {
	for ; elements > 0 && !w.damaged; elements-- {
		switch b := w.b[w.at:]; {
		case len(b) > 1 && b[0] >= ListpackText6 && b[0] < ListpackInt13:
			w.pass(1 + int(b[0]-ListpackText6))
		case len(b) > 1 && b[0] >= ListpackText12 && b[0] < ListpackText32:
			w.pass(2 + int(b[0]-ListpackText12)<<8 + int(b[1]))
		case len(b) > 4 && b[0] == ListpackText32:
			w.pass(5 + int(min(binary.LittleEndian.Uint32(b[1:]), maxBlock)))
		default:
			w.number()
		}
	}
}
