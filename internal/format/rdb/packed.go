package rdb

import (
	"math"
	"math/bits"
	"strconv"
)

// A cursor reads a packed value. Once that proves damaged it gives zeros and empty strings.
type cursor struct {
	rest    []byte
	damaged bool
	digits  [20]byte
}

func (c *cursor) require(sound bool) {
	if !sound {
		c.rest, c.damaged = nil, true
	}
}

func (c *cursor) take(n uint64) []byte {
	c.require(n <= uint64(len(c.rest)))
	if c.damaged {
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) uint(size int) uint64 { return littleEndian(c.take(uint64(size))) }

// decimal returns the digits of n, valid until the next call.
func (c *cursor) decimal(n int64) []byte { return strconv.AppendInt(c.digits[:0], n, 10) }

func (c *cursor) integer(size int) []byte { return c.decimal(signed(c.uint(size), 8*size)) }

// A layout passes each element of a packed value to visit.
type layout func(c *cursor, visit func([]byte))

// listpack is: size uint32, then entries.
func listpack(c *cursor, visit func([]byte)) {
	c.size()
	c.entries((*cursor).listpackEntry, visit)
}

// ziplist is: size uint32, the last entry's offset uint32, then entries.
func ziplist(c *cursor, visit func([]byte)) {
	c.size()
	c.take(4)
	c.entries((*cursor).ziplistEntry, visit)
}

func (d *decoder) zipmap() { d.walk(d.string(), zipmap) }

// zipmap is: count uint8 (254 if there are more), then each "size field size spare:uint8 value spare-bytes", then 0xFF.
func zipmap(c *cursor, visit func([]byte)) {
	const many = 254
	size := func() uint64 {
		first := c.uint(1)
		c.require(first <= many)
		if first == many {
			return c.uint(4)
		}
		return first
	}
	announced, count := c.uint(1), uint64(0)
	for ; len(c.rest) > 1; count++ {
		field := c.take(size())
		valueSize, spare := size(), c.uint(1)
		value := c.take(valueSize)
		c.take(spare)
		if !c.damaged {
			visit(field)
			visit(value)
		}
	}
	c.require(c.uint(1) == 0xFF && (announced == count || announced == many))
}

func (c *cursor) size() {
	size := uint64(len(c.rest))
	c.require(c.uint(4) == size)
}

// entries reads: count uint16 (all ones if there are more), each entry, 0xFF.
func (c *cursor) entries(entry func(*cursor) []byte, visit func([]byte)) {
	announced, count := c.uint(2), uint64(0)
	for ; len(c.rest) > 1; count++ {
		if element := entry(c); !c.damaged {
			visit(element)
		}
	}
	c.end(announced, count)
}

func (c *cursor) end(announced, count uint64) {
	c.require(c.uint(1) == listpackEnd && (announced == count || announced == math.MaxUint16))
}

// listpackEntry reads an element, then its size, which is there for walking backwards.
func (c *cursor) listpackEntry() []byte {
	before := len(c.rest)
	element := c.listpackElement()
	size := before - len(c.rest)
	if len(c.rest) > 0 && c.rest[0] == 0 {
		c.take(1) // Some servers spend one byte too many on a size of 2^14-1, 2^21-1 or 2^28-1.
	}
	c.take(uint64(bits.Len(uint(size))+6) / 7)
	return element
}

func (c *cursor) listpackElement() []byte {
	switch first := c.uint(1); {
	case first < 0x80:
		return c.decimal(int64(first))
	case first < 0xC0:
		return c.take(first & 0x3F)
	case first < 0xE0:
		return c.decimal(signed(first<<8|c.uint(1), 13))
	case first < 0xF0:
		return c.take(first&0x0F<<8 | c.uint(1))
	case first == 0xF0:
		return c.take(c.uint(4))
	case first <= 0xF3:
		return c.integer(int(first-0xF1) + 2)
	default:
		c.require(first == 0xF4)
		return c.integer(8)
	}
}

// ziplistEntry reads the size of the entry before, then an element.
func (c *cursor) ziplistEntry() []byte {
	if c.uint(1) == 0xFE {
		c.take(4)
	}
	switch first := c.uint(1); {
	case first < 0x40:
		return c.take(first)
	case first < 0x80:
		return c.take(first&0x3F<<8 | c.uint(1))
	case first == 0x80:
		return c.take(uint64(bits.ReverseBytes32(uint32(c.uint(4)))))
	case first == 0xC0:
		return c.integer(2)
	case first == 0xD0:
		return c.integer(4)
	case first == 0xE0:
		return c.integer(8)
	case first == 0xF0:
		return c.integer(3)
	case first == 0xFE:
		return c.integer(1)
	default:
		c.require(first > 0xF0 && first < 0xFE)
		return c.decimal(int64(first) - 0xF1)
	}
}
