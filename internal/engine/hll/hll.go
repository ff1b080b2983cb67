// Package hll reads and writes HyperLogLogs. One is a string in Redis's format, byte for byte:
//
//	| "HYLL" | encoding: 1 | unused: 3 | cached count: 8 | registers |
//
// The count is little-endian, and its top bit says that it is stale. There are 2^14 registers. Each holds
// the highest rank among the elements that hash to it, in one of two encodings: see dense and sparse.
package hll

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

const (
	indexBits     = 14
	registerCount = 1 << indexBits
	rankBits      = 64 - indexBits // of a hash; a rank is 1 to rankBits+1

	magic      = "HYLL"
	encodingAt = 4
	countAt    = 8
	headerSize = 16
	staleAt    = headerSize - 1
	staleBit   = 0x80

	denseEncoding  = 0
	sparseEncoding = 1
)

// Is reports whether a string has the header of a HyperLogLog. The functions that take a value need that.
// A sparse one may still be corrupt, which they report by returning false.
func Is(value []byte) bool {
	return len(value) >= headerSize && bytes.HasPrefix(value, []byte(magic)) &&
		(value[encodingAt] == sparseEncoding || IsDense(value) && len(value) == headerSize+denseSize)
}

// IsDense reports whether a value has the dense encoding.
func IsDense(value []byte) bool { return value[encodingAt] == denseEncoding }

// Cached returns the count in a value's header, unless it is stale.
func Cached(value []byte) (count int64, fresh bool) {
	return int64(binary.LittleEndian.Uint64(value[countAt:])), value[staleAt]&staleBit == 0
}

// place returns an element's register, and its rank: one more than the zeros that end the rest of its hash.
func place(element []byte) (index int, rank uint8) {
	hash := murmur64A(element)
	return int(hash % registerCount), uint8(bits.TrailingZeros64(hash>>indexBits|1<<rankBits) + 1)
}

// murmur64A is Austin Appleby's MurmurHash64A, with the seed that the format fixes.
func murmur64A(data []byte) uint64 {
	const seed, multiplier, shift = 0xadc83b19, 0xc6a4a7935bd1e995, 47
	hash := seed ^ uint64(len(data))*multiplier
	for ; len(data) >= 8; data = data[8:] {
		word := binary.LittleEndian.Uint64(data) * multiplier
		hash = (hash ^ (word^word>>shift)*multiplier) * multiplier
	}
	if len(data) > 0 {
		var rest [8]byte
		copy(rest[:], data)
		hash = (hash ^ binary.LittleEndian.Uint64(rest[:])) * multiplier
	}
	hash = (hash ^ hash>>shift) * multiplier
	return hash ^ hash>>shift
}
