package rdb

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// The packed types that an Encoder writes. Such a value is one string, which LZF can shrink as a whole.
const (
	PackedHash  = hashListpack  // a listpack of each field and its value
	PackedLists = listListpacks // Length, then each ListNode
	IntSet      = setIntset     // Ints
)

// The first bytes of a listpack's elements. Below ListpackText6 the byte is the integer.
const (
	ListpackText6   = 0x80
	ListpackInt13   = 0xC0
	ListpackText12  = 0xE0
	ListpackText32  = 0xF0
	ListpackIntWide = 0xF1 // and the next three, for each of ListpackWidths
	listpackEnd     = 0xFF

	listpackHead = 6
)

// ListpackWidths are the sizes of the integers that follow their first byte.
var ListpackWidths = [4]int{2, 3, 4, 8}

// Unportable is the first length of an element after which servers disagree on how to spell its size: see
// Dialect.PadsSize. The next is over a mebibyte.
const Unportable = 1<<14 - 1 - 5

// The kinds of a list's node.
const plainNode, packedNode = 1, 2

// ListNode starts a node of PackedLists. A listpack must follow, or if it is not packed a string of one large element.
func (e *Encoder) ListNode(packed bool) {
	if packed {
		e.Length(packedNode)
	} else {
		e.Length(plainNode)
	}
}

// BeginListpack starts a string that is a listpack. Buf must not be emptied until EndListpack gets the place returned.
func (e *Encoder) BeginListpack() (at int) {
	at = len(e.Buf)
	e.Buf = append(e.Buf, make([]byte, 2+listpackHead)...) // with room for the usual length
	return at
}

// Element adds to a listpack.
func (e *Encoder) Element(text []byte) { e.Buf = AppendElement(e.Buf, text) }

// EndListpack ends a listpack of so many elements.
func (e *Encoder) EndListpack(at, elements int) {
	e.Buf = append(e.Buf, listpackEnd)
	size := len(e.Buf) - at - 2
	binary.LittleEndian.PutUint32(e.Buf[at+2:], uint32(size))
	binary.LittleEndian.PutUint16(e.Buf[at+6:], uint16(min(elements, math.MaxUint16)))
	if size < 1<<14 {
		binary.BigEndian.PutUint16(e.Buf[at:], length14<<8|uint16(size))
	} else {
		e.Buf = slices.Insert(e.Buf, at, length32, 0, 0)
		binary.BigEndian.PutUint32(e.Buf[at+1:], uint32(size))
	}
	e.note(at, size)
}

// AppendElement appends an element of a listpack. One that spells an integer is stored as that.
func AppendElement(dst, text []byte) []byte {
	if len(text) > 0 && text[0] <= '9' {
		if n, ok := resp.ParseInt(text); ok {
			return AppendNumber(dst, n)
		}
	}
	start := len(dst)
	switch size := len(text); {
	case size < 1<<6:
		return append(append(append(dst, ListpackText6|byte(size)), text...), byte(1+size))
	case size < 1<<12:
		dst = append(dst, ListpackText12|byte(size>>8), byte(size))
	default:
		dst = binary.LittleEndian.AppendUint32(append(dst, ListpackText32), uint32(size))
	}
	dst = append(dst, text...)
	size := len(dst) - start
	for i, more := (bits.Len(uint(size))-1)/7, byte(0); i >= 0; i, more = i-1, 0x80 {
		dst = append(dst, byte(size>>(7*i))&0x7F|more)
	}
	return dst
}

// AppendNumber is AppendElement for an integer.
func AppendNumber(dst []byte, n int64) []byte {
	switch {
	case n >= 0 && n < ListpackText6:
		return append(dst, byte(n), 1)
	case n >= -1<<12 && n < 1<<12:
		return append(dst, ListpackInt13|byte(n>>8)&0x1F, byte(n), 2)
	}
	kind := min(max(bits.Len64(uint64(n^n>>63))/8, 1)-1, 3)
	dst = append(dst, ListpackIntWide+byte(kind))
	for i := range ListpackWidths[kind] {
		dst = append(dst, byte(n>>(8*i)))
	}
	return append(dst, byte(1+ListpackWidths[kind]))
}

// Ints writes a string that is an intset. The members must ascend, and there must be some.
func (e *Encoder) Ints(members []int64) {
	low, high := members[0], members[len(members)-1]
	width := 2
	for bits.Len64(uint64(low^low>>63|(high^high>>63))) >= 8*width {
		width *= 2
	}
	size := 8 + width*len(members)
	e.StringHeader(size)
	start := len(e.Buf)
	e.Buf = slices.Grow(e.Buf, size+8)[:start+size]
	out := e.Buf[start : start+size+8]
	binary.LittleEndian.PutUint32(out, uint32(width))
	binary.LittleEndian.PutUint32(out[4:], uint32(len(members)))
	for i, n := range members { // Each writes over the excess of the one before.
		binary.LittleEndian.PutUint64(out[8+i*width:], uint64(n))
	}
}
