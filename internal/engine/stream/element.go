package stream

import (
	"encoding/binary"
	"math/bits"

	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// An Element is a field or a value. One that spells an integer is stored as that.
//
// It is laid out as in Redis's listpack, so that a snapshot can copy blocks as they are: a head that holds a
// small integer or a string's length, the rest, and then the size of both for walking backwards.
type Element struct {
	Text   []byte // nil for an integer
	Number int64
}

const (
	longestHead        = 5
	maxElementOverhead = 10 // and the size of the longest integer
)

func numberSize(n int64) int {
	var room [maxElementOverhead]byte
	return len(rdb.AppendNumber(room[:0], n))
}

func trailerSize(size int) int { return (bits.Len(uint(size)) + 6) / 7 }

// elementSize returns the size, less its trailer, of the element that starts with head.
func elementSize(head []byte) int {
	switch first := head[0]; {
	case first < rdb.ListpackText6:
		return 1
	case first < rdb.ListpackInt13:
		return 1 + int(first-rdb.ListpackText6)
	case first < rdb.ListpackText12:
		return 2
	case first < rdb.ListpackText32:
		return 2 + int(first-rdb.ListpackText12)<<8 + int(head[1])
	case first == rdb.ListpackText32:
		return longestHead + int(binary.LittleEndian.Uint32(head[1:]))
	default:
		return 1 + rdb.ListpackWidths[first-rdb.ListpackIntWide]
	}
}

// elementAt returns the element at an offset, and the offset after it.
func elementAt(body []byte, at int) (e Element, next int) {
	head, size := 1, 0
	switch first := body[at]; {
	case first < rdb.ListpackText6:
		return Element{Number: int64(first)}, at + 2
	case first < rdb.ListpackInt13:
		size = int(first - rdb.ListpackText6)
	case first < rdb.ListpackText12:
		return Element{Number: (int64(first)<<8 | int64(body[at+1])) << 51 >> 51}, at + 3
	case first < rdb.ListpackText32:
		head, size = 2, int(first-rdb.ListpackText12)<<8|int(body[at+1])
	case first == rdb.ListpackText32:
		head, size = 5, int(binary.LittleEndian.Uint32(body[at+1:]))
	default:
		width := rdb.ListpackWidths[first-rdb.ListpackIntWide]
		for i, c := range body[at+1:][:width] {
			e.Number |= int64(c) << (8 * (8 - width + i))
		}
		return Element{Number: e.Number >> (8 * (8 - width))}, at + width + 2
	}
	return Element{Text: body[at+head:][:size]}, at + head + size + trailerSize(head+size)
}

func numberAt(body []byte, at int) (n int64, next int) {
	if first := body[at]; first < rdb.ListpackText6 {
		return int64(first), at + 2
	}
	e, next := elementAt(body, at)
	return e.Number, next
}

// skip returns the offset so many elements on.
func skip(body []byte, at, elements int) int {
	for range elements {
		if first := body[at]; first >= rdb.ListpackText6 && first < rdb.ListpackInt13 {
			at += int(first-rdb.ListpackText6) + 2
		} else {
			_, at = elementAt(body, at)
		}
	}
	return at
}

// skipBack returns the offset so many elements before.
func skipBack(body []byte, at, elements int) int {
	for range elements {
		size := 0
		for shift, more := 0, true; more; shift += 7 {
			at--
			size, more = size|int(body[at]&0x7F)<<shift, body[at] >= 0x80
		}
		at -= size
	}
	return at
}

func (e Element) is(text []byte) bool {
	if e.Text != nil {
		return string(e.Text) == string(text)
	}
	n, ok := resp.ParseInt(text)
	return ok && n == e.Number
}
