package lualib

import (
	"math"
	"strings"

	"github.com/slotkv/slotkv/internal/engine/lua"
)

const (
	maxIntegerSize = 32
	wordSize       = 8
)

func structLibrary() lua.Members {
	return lua.Funcs(map[string]lua.Builtin{"pack": structPack, "unpack": structUnpack, "size": structSize})
}

// A layout reads a format of the struct library, a field at a time.
type layout struct {
	lua.Call
	rest      string
	bigEndian bool
	alignment int

	kind byte // of the current field
	size int  // 0 if the data decides it
}

func newLayout(c lua.Call) layout { return layout{Call: c, rest: c.String(1), alignment: 1} }

// next moves on to a field, and reports whether there is one.
func (l *layout) next() bool {
	for l.rest != "" {
		l.Spend(1)
		l.kind, l.rest = l.rest[0], l.rest[1:]
		switch l.kind {
		case ' ':
		case '<', '=', '>':
			l.bigEndian = l.kind == '>'
		case '!':
			l.alignment = l.number(wordSize)
			if l.alignment == 0 || l.alignment&(l.alignment-1) != 0 {
				l.Fail("alignment %d is not a power of 2", l.alignment)
			}
		default:
			l.size = l.fieldSize()
			return true
		}
	}
	return false
}

func (l *layout) fieldSize() int {
	switch l.kind {
	case 's':
		return 0
	case 'b', 'B', 'x':
		return 1
	case 'h', 'H':
		return 2
	case 'f':
		return 4
	case 'l', 'L', 'T', 'd':
		return wordSize
	case 'c':
		return l.number(1)
	case 'i', 'I':
		size := l.number(4)
		if size > maxIntegerSize {
			l.Fail("integral size %d is larger than limit of %d", size, maxIntegerSize)
		}
		return size
	}
	l.Require(false, 1, "invalid format option '"+string(l.kind)+"'")
	return 0
}

func (l *layout) number(otherwise int) (n int) {
	rest := strings.TrimLeft(l.rest, "0123456789")
	if len(rest) == len(l.rest) {
		return otherwise
	}
	for ; len(l.rest) > len(rest); l.rest = l.rest[1:] {
		n = 10*n + int(l.rest[0]-'0')
		if n > math.MaxInt32 {
			l.Fail("integral size overflow")
		}
	}
	return n
}

// padding returns the bytes that go before the field, if what precedes it ends at an offset.
func (l *layout) padding(at int) int {
	if l.size == 0 || l.kind == 'c' {
		return 0
	}
	unit := min(l.size, l.alignment)
	return (unit - at&(unit-1)) & (unit - 1)
}

// shift returns how far the i-th byte of the field lies from the low end of its number.
func (l *layout) shift(i int) int {
	if l.bigEndian {
		return 8 * (l.size - 1 - i)
	}
	return 8 * i
}

func structPack(c lua.Call) int {
	out := c.Buffer()
	for l, arg := newLayout(c), 2; l.next(); arg++ {
		out = append(out, make([]byte, l.padding(len(out)))...)
		c.Extend(len(out), 0)
		var bits uint64
		switch l.kind {
		case 'x':
			arg--
		case 'c', 's':
			out = l.packText(out, arg)
			continue
		case 'f':
			bits = uint64(math.Float32bits(float32(c.Number(arg))))
		case 'd':
			bits = math.Float64bits(c.Number(arg))
		default:
			bits = lua.Unsigned(c.Number(arg))
		}
		for i := range l.size {
			out = append(out, byte(bits>>l.shift(i)))
		}
	}
	return c.Return(c.Finish(out))
}

func (l *layout) packText(out []byte, arg int) []byte {
	text := l.String(arg)
	l.Require(len(text) >= l.size, arg+1, "string too short")
	if l.size > 0 {
		text = text[:l.size]
	}
	l.Extend(len(out), len(text))
	out = append(out, text...)
	if l.kind == 's' {
		return append(out, 0)
	}
	return out
}

func structUnpack(c lua.Call) int {
	l, data, at := newLayout(c), c.String(2), c.IntOr(3, 1)-1
	c.Require(at >= 0, 3, "offset must be 1 or greater")
	before := c.Count()
	for l.next() {
		c.Room(c.Count()-before, "stack overflow (too many results)")
		if l.kind == 'c' && l.size == 0 {
			l.takeSize(c.Count() - before)
		}
		at = min(at, len(data)+1)
		at += l.padding(at)
		c.Require(l.size >= 0 && l.size <= len(data)-at, 2, "data string too short")
		switch field := data[at:][:l.size]; l.kind {
		case 'x':
		case 'c':
			c.Push(c.NewString(field))
		case 's':
			text, _, found := strings.Cut(data[at:], "\x00")
			if !found {
				c.Fail("unfinished string in data")
			}
			c.Push(c.NewString(text))
			l.size = len(text) + 1
		default:
			c.Push(lua.Number(l.unpackNumber(field)))
		}
		at += l.size
	}
	c.Push(lua.Int(at + 1))
	return c.Count() - before
}

// takeSize makes the last of some results the size of the field.
func (l *layout) takeSize(results int) {
	if results > 0 {
		if size, ok := lua.ToNumber(l.Pop()); ok {
			l.size = int(lua.Truncate(size))
			return
		}
	}
	l.Fail("format 'c0' needs a previous size")
}

func (l *layout) unpackNumber(field string) float64 {
	var bits uint64
	for i := range len(field) {
		bits |= uint64(field[i]) << l.shift(i)
	}
	switch unused := 8 * max(wordSize-l.size, 0); {
	case l.kind == 'f':
		return float64(math.Float32frombits(uint32(bits)))
	case l.kind == 'd':
		return math.Float64frombits(bits)
	case l.kind >= 'a':
		return float64(int64(bits<<unused) >> unused)
	}
	return float64(bits)
}

func structSize(c lua.Call) int {
	size := 0
	for l := newLayout(c); l.next(); size += l.padding(size) + l.size {
		c.Require(l.kind != 's', 1, "option 's' has no fixed size")
		c.Require(l.kind != 'c' || l.size > 0, 1, "option 'c0' has no fixed size")
	}
	return c.Return(lua.Int(size))
}
