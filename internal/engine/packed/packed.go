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

// Next returns the item at an offset of a run, and the offset after it.
func Next(run []byte, at int) (item []byte, next int) {
	size, start := int(run[at]), at+1
	if size >= 0x80 {
		long, n := binary.Uvarint(run[at:])
		size, start = int(long), at+n
	}
	return run[start : start+size : start+size], start + size
}
