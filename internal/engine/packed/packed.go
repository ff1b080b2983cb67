// Package packed lays short strings end to end, each after its length as a uvarint. Small collections
// and the blocks of big lists are made of such runs.
package packed

import (
	"encoding/binary"
	"math/bits"
)

// Size returns the bytes that an item takes.
func Size(item []byte) int { return (bits.Len(uint(len(item))|1)+6)/7 + len(item) }

// Put writes an item to dst and returns what follows it.
func Put(dst, item []byte) []byte {
	n := binary.PutUvarint(dst, uint64(len(item)))
	return dst[n+copy(dst[n:], item):]
}

// Next returns the item at an offset of a run, and the offset after it. It decodes the length itself, which
// keeps it small enough to be inlined.
func Next(run []byte, at int) (item []byte, next int) {
	size := int(run[at])
	for shift := uint(7); run[at] >= 0x80; shift += 7 {
		at++
		size += (int(run[at]) - 1) << shift // less the bit that announced this byte
	}
	next = at + 1 + size
	return run[at+1 : next : next], next
}
