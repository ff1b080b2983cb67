package dict

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

const (
	intsHeader = 1
	maxIntText = len("-9223372036854775808")
)

// ints is the payload of an IntSet. The members ascend, and each takes as many bytes as the widest
// that the set has held, from 1 to 8, little-endian and signed.
//
//	| width: 1 | member: width | member: width | ...
type ints []byte

func (s ints) width() int       { return int(s[0]) }
func (s ints) len() int         { return (len(s) - intsHeader) / s.width() }
func (s ints) offset(i int) int { return intsHeader + i*s.width() }

func widthOf(n int64) int { return bits.Len64(uint64(n^n>>63))/8 + 1 }

func (s ints) at(i int) int64 {
	// The member goes to the top of a word, from where a shift extends its sign.
	var word uint64
	if end := s.offset(i + 1); end >= 8 {
		word = binary.LittleEndian.Uint64(s[end-8:])
	} else {
		for _, b := range s[:end] {
			word = word>>8 | uint64(b)<<56
		}
	}
	return int64(word) >> (64 - 8*s.width())
}

// putInt fills dst with n.
func putInt(dst []byte, n int64) {
	for i := range dst {
		dst[i] = byte(n >> (8 * i))
	}
}

// search returns the index at which n is, or belongs.
func (s ints) search(n int64) (i int, found bool) {
	low, high := 0, s.len()
	for low < high {
		middle := (low + high) / 2
		switch member := s.at(middle); {
		case member < n:
			low = middle + 1
		case member == n:
			return middle, true
		default:
			high = middle
		}
	}
	return low, false
}

func (s ints) each(yield func(name, value []byte) bool) {
	buf := make([]byte, 0, maxIntText)
	for i := range s.len() {
		if !yield(appendInt(buf, s.at(i)), nil) {
			return
		}
	}
}

// longestText returns the length of the longest member's name.
func (s ints) longestText() int {
	if s.len() == 0 {
		return 0
	}
	var buf [maxIntText]byte
	return max(len(appendInt(buf[:0], s.at(0))), len(appendInt(buf[:0], s.at(s.len()-1))))
}

func (d Dict) insertInt(i int, n int64) {
	if width := widthOf(n); width > d.ints().width() {
		d.widen(width)
	}
	s := d.ints()
	putInt(d.e.Splice(s.offset(i), 0, s.width()), n)
}

func (d Dict) removeInt(i int) {
	s := d.ints()
	d.e.Splice(s.offset(i), s.width(), 0)
}

func (d Dict) widen(width int) { d.setInts(d.AppendInts(nil), width, keyspace.KeepDeadline) }

// createInts makes the value an IntSet, and returns the room for its members.
func (d Dict) createInts(count, width int, deadline int64) []byte {
	s := d.e.Create(IntSet, intsHeader+count*width, deadline)
	s[0] = byte(width)
	return s[intsHeader:]
}

func (d Dict) setInts(members []int64, width int, deadline int64) {
	s := d.createInts(len(members), width, deadline)
	for _, n := range members {
		if len(s) >= 8 { // the next members overwrite what is too much
			binary.LittleEndian.PutUint64(s, uint64(n))
		} else {
			putInt(s[:width], n)
		}
		s = s[width:]
	}
}

// IsInts reports whether the Dict is a set in the form of sorted integers.
func (d Dict) IsInts() bool { return d.e.Exists() && d.isInts() }

// AppendInts appends the members of a set that IsInts, in ascending order.
func (d Dict) AppendInts(dst []int64) []int64 { return AppendInts(dst, d.e.Payload()) }

// AppendInts appends the members in the payload of an IntSet, in ascending order.
func AppendInts(dst []int64, payload []byte) []int64 {
	s := ints(payload)
	n, width := s.len(), s.width()
	dst = slices.Grow(dst, n)
	out, spare := dst[len(dst):len(dst)+n], uint(64-8*width)&63
	i := 0
	for at := intsHeader; at+8 <= len(s); at += width {
		out[i] = int64(binary.LittleEndian.Uint64(s[at:])<<spare) >> spare
		i++
	}
	for ; i < n; i++ {
		out[i] = s.at(i)
	}
	return dst[:len(dst)+n]
}

func (d Dict) intsToRun() {
	var buf [maxIntText]byte
	old := slices.Clone(d.ints())
	d.reset(PackedSet, keyspace.KeepDeadline)
	for i := range old.len() {
		d.appendToRun(appendInt(buf[:0], old.at(i)), nil)
	}
}
