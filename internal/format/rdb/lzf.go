package rdb

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// LZF is a sequence of these:
//
//	000LLLLL                    L+1 bytes follow as they are
//	LLLDDDDD DDDDDDDD           repeat L+2 bytes from D+1 bytes back
//	111DDDDD LLLLLLLL DDDDDDDD  repeat L+9 bytes from D+1 bytes back
const (
	maxLiterals = 32
	longRepeat  = 9
	maxRepeat   = longRepeat + 255
	maxDistance = 1 << 13

	// maxExpansion is the most that a compressed byte can stand for.
	maxExpansion = maxRepeat / 3

	// A short copy moves a whole stride, which is cheaper than counting. So the output has spare room at its end.
	stride = 16
	spare  = maxLiterals + stride
)

func copyStride(dst, src []byte) {
	moved := [stride]byte(src)
	*(*[stride]byte)(dst) = moved
}

// expandLZF appends the size bytes that in stands for to dst, and reports whether it stands for just so many.
func expandLZF(dst, in []byte, size int) ([]byte, bool) {
	if size > len(in)*maxExpansion {
		return dst, false
	}
	dst = slices.Grow(dst, size+spare)
	out := dst[len(dst):][:size+spare]
	i, at := 0, 0
	for i+1 < len(in) {
		control := int(in[i])
		if control < maxLiterals {
			count := control + 1
			if i+1+count > len(in) || at+count > size {
				return dst, false
			}
			if count <= stride && i+stride < len(in) {
				copyStride(out[at:], in[i+1:])
			} else {
				copy(out[at:], in[i+1:][:count])
			}
			i += 1 + count
			at += count
			continue
		}
		count := control>>5 + 2
		if count == longRepeat && i+2 < len(in) {
			i++
			count += int(in[i])
		} else if count == longRepeat {
			return dst, false
		}
		distance := control&0x1F<<8 | int(in[i+1]) + 1
		if distance > at || at+count > size {
			return dst, false
		}
		if count <= stride && count <= distance {
			copyStride(out[at:], out[at-distance:])
		} else {
			repeat(out[at-distance:at+count], distance)
		}
		i += 2
		at += count
	}
	return dst[:len(dst)+at], i == len(in) && at == size
}

// repeat fills b with copies of its first bytes.
func repeat(b []byte, filled int) {
	for filled < len(b) {
		filled += copy(b[filled:], b[:filled])
	}
}

const (
	hashBits = 13
	// The search takes longer steps after each 2^patience bytes without a match, so noise costs little.
	patience = 6
)

// A compressor remembers, by a hash of four bytes, the low bits of the place where it last saw them. It compares
// before it trusts a place, so those of an earlier input do no harm and need no clearing.
type compressor struct{ seen [1 << hashBits]uint16 }

func hashOf(four uint32) uint32 { return four * 0x9E3779B1 >> (32 - hashBits) }

// compress appends the LZF of in to dst, if it takes at most limit bytes.
func (c *compressor) compress(dst, in []byte, limit int) ([]byte, bool) {
	dst = slices.Grow(dst, limit+spare)
	out := dst[len(dst):][:limit+spare]
	at, done := 0, 0 // in out and in
	for {
		i, distance := c.find(in, done)
		if distance == 0 {
			break
		}
		end := matchEnd(in, i+4, distance)
		for i > done && i > distance && in[i-1] == in[i-1-distance] {
			i--
		}
		if at+literalsSize(i-done)+3*((end-i)/maxRepeat+1) > limit {
			return dst, false
		}
		if count := i - done; count > 0 && count <= stride && done+stride <= len(in) {
			out[at] = byte(count - 1)
			copyStride(out[at+1:], in[done:])
			at += 1 + count
		} else if count > 0 {
			at = putLiterals(out, at, in[done:i])
		}
		for end-i >= 3 { // Less is left to the next literals.
			count := min(end-i, maxRepeat)
			at = putRepeat(out, at, count, distance-1)
			i += count
		}
		done = i
	}
	if at+literalsSize(len(in)-done) > limit {
		return dst, false
	}
	return dst[:len(dst)+putLiterals(out, at, in[done:])], true
}

// find returns the first place from start on whose four bytes it has seen, and how far back, or else zeros.
// It bends a place that is out of reach into one that is not, since a branch on that could not be predicted.
func (c *compressor) find(in []byte, start int) (at, distance int) {
	for i := max(start, 1); i+8 <= len(in); i += 1 + (i-start)>>patience {
		four := binary.LittleEndian.Uint32(in[i : i+4])
		seen := &c.seen[hashOf(four)]
		from := i - 1 - (i-1-int(*seen))&(maxDistance-1)
		from &^= from >> 63
		*seen = uint16(i)
		if binary.LittleEndian.Uint32(in[from:from+4]) == four {
			return i, i - from
		}
	}
	return 0, 0
}

// matchEnd returns how far the bytes from i on equal those a distance before.
func matchEnd(in []byte, i, distance int) int {
	for ; i+8 <= len(in); i += 8 {
		if differ := binary.LittleEndian.Uint64(in[i:]) ^ binary.LittleEndian.Uint64(in[i-distance:]); differ != 0 {
			return i + bits.TrailingZeros64(differ)/8
		}
	}
	for i < len(in) && in[i] == in[i-distance] {
		i++
	}
	return i
}

func literalsSize(count int) int { return count + (count+maxLiterals-1)/maxLiterals }

func putLiterals(out []byte, at int, literals []byte) int {
	for len(literals) > 0 {
		count := min(len(literals), maxLiterals)
		out[at] = byte(count - 1)
		at += 1 + copy(out[at+1:], literals[:count])
		literals = literals[count:]
	}
	return at
}

func putRepeat(out []byte, at, count, back int) int {
	if count < longRepeat {
		out[at] = byte((count-2)<<5 | back>>8)
		out[at+1] = byte(back)
		return at + 2
	}
	out[at] = byte(7<<5 | back>>8)
	out[at+1] = byte(count - longRepeat)
	out[at+2] = byte(back)
	return at + 3
}
