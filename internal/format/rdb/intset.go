package rdb

import (
	"encoding/binary"
	"math"
)

// An Intset is the members of a set of integers as a file has them: signed, little-endian, and all of one width.
//
//	intset = width:uint32 count:uint32 member*
type Intset struct {
	Width, Len int // the width is 2, 4 or 8
	Members    []byte
}

const intsetHead = 8

func parseIntset(packed []byte) (s Intset, sound bool) {
	if len(packed) < intsetHead {
		return Intset{}, false
	}
	width, count := uint64(binary.LittleEndian.Uint32(packed)), uint64(binary.LittleEndian.Uint32(packed[4:]))
	if width != 2 && width != 4 && width != 8 || width*count != uint64(len(packed)-intsetHead) {
		return Intset{}, false
	}
	return Intset{int(width), int(count), packed[intsetHead:]}, true
}

// intset is the layout of an Intset.
func intset(c *cursor, visit func([]byte)) {
	s, sound := parseIntset(c.rest)
	c.require(sound)
	for i := range s.Len {
		visit(c.decimal(s.At(i)))
	}
}

// At returns a member.
func (s *Intset) At(i int) int64 {
	switch s.Width {
	case 2:
		return int64(int16(binary.LittleEndian.Uint16(s.Members[2*i:])))
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(s.Members[4*i:])))
	}
	return int64(binary.LittleEndian.Uint64(s.Members[8*i:]))
}

// Ascends reports whether each member is above the one before, as in every set that a server writes.
func (s *Intset) Ascends() bool {
	// A member at the top of a word keeps its sign and its order, whatever its width.
	b, width, spare := s.Members, s.Width, uint(64-8*s.Width)&63
	i, previous := 0, int64(math.MinInt64)
	for at := 0; at+8 <= len(b); at += width {
		n := int64(binary.LittleEndian.Uint64(b[at:at+8]) << spare)
		if n <= previous && i > 0 {
			return false
		}
		previous = n
		i++
	}
	for i = max(i, 1); i < s.Len; i++ {
		if s.At(i) <= s.At(i-1) {
			return false
		}
	}
	return true
}
