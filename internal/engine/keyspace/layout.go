package keyspace

import (
	"encoding/binary"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/table"
)

// A key and its value are one block, which is an item of its slot's table:
//
//	| flags: 1 | use: 3 | key length: uvarint | key | deadline: 8, if any | payload length: uvarint | payload |
//
// A 16-byte key with a 32-byte value takes 54 bytes. A payload above maxInline has a block of its
// own, so that EXPIRE and RENAME never copy it, and an outside takes the place of the last two parts.
const (
	prefixSize   = 4
	deadlineSize = 8
	outsideSize  = 16
	maxInline    = 4000

	hasDeadline = 1 << 0
	isOutside   = 1 << 1
	formShift   = 2
)

type outside struct {
	ref  arena.Ref
	size int
}

// A layout says where the parts of an entry's block lie.
type layout struct {
	flags  byte
	keyEnd int
	start  int // of the inline payload, or of the outside
	size   int // likewise
}

func layoutOf(block []byte) (l layout) {
	l.flags = block[0]
	_, l.keyEnd = table.KeyBounds(block, prefixSize)
	l.start = l.keyEnd + int(l.flags&hasDeadline)*deadlineSize
	switch first := block[l.start]; {
	case l.flags&isOutside != 0:
		l.size = outsideSize
	case first < 0x80:
		l.start++
		l.size = int(first)
	default:
		l.start, l.size = l.start+2, int(first&0x7f)|int(block[l.start+1])<<7
	}
	return l
}

func (l layout) form() Form { return Form(l.flags >> formShift) }

func (l layout) deadline(block []byte) int64 {
	if l.flags&hasDeadline == 0 {
		return NoDeadline
	}
	return int64(binary.LittleEndian.Uint64(block[l.keyEnd:]))
}

func (l layout) outside(block []byte) outside { return *arena.As[outside](block[l.start:]) }

func lengthSize(inline int) int {
	if inline < 0x80 {
		return 1
	}
	return 2
}

// plan returns the layout of a block for a key and a payload of the given size.
func plan(key []byte, form Form, deadline int64, size int) layout {
	l := layout{flags: byte(form) << formShift, keyEnd: prefixSize + table.KeySize(key), size: size}
	l.start = l.keyEnd
	if deadline != NoDeadline {
		l.flags |= hasDeadline
		l.start += deadlineSize
	}
	if size > maxInline {
		l.flags |= isOutside
		l.size = outsideSize
	} else {
		l.start += lengthSize(size)
	}
	return l
}

// frame writes all of a block but its key and its payload.
func (l layout) frame(block []byte, deadline int64, u use) {
	binary.LittleEndian.PutUint32(block, uint32(l.flags)|uint32(u)<<8)
	if l.flags&hasDeadline != 0 {
		binary.LittleEndian.PutUint64(block[l.keyEnd:], uint64(deadline))
	}
	if l.flags&isOutside == 0 {
		binary.PutUvarint(block[l.start-lengthSize(l.size):], uint64(l.size))
	}
}
