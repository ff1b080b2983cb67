package table

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

const (
	bucketSize = 64
	places     = 10 // 6 bytes each, and 4 for the link
)

// A bucket is one cache line. A place holds a 40-bit Ref, split in two, and a byte of the item's
// hash, so that a look-up reads on average 0.04 items that are not the one it wants.
//
//	| low: 10 x 4 | next: 4 | tags: 10 x 1 | high: 10 x 1 |
type bucket struct {
	low  [places]uint32 // bit 0, which a Ref never uses, is the item's mark
	next uint32         // the overflow bucket's Ref / 64; small blocks lie below 256 GiB
	tags [places]byte   // 0 for an empty place
	high [places]byte
}

var _ [bucketSize]byte = [unsafe.Sizeof(bucket{})]byte{} // One cache line, or it does not compile.

// A link locates a bucket: in an array, or in an overflow block of its own. Its zero value ends a chain.
type link struct {
	block  arena.Ref
	offset int
}

func (b *bucket) overflow() link { return link{block: arena.Ref(b.next) * bucketSize} }

func (b *bucket) item(i int) arena.Ref { return arena.Ref(b.high[i])<<32 | arena.Ref(b.low[i]&^1) }

func (b *bucket) marked(i int) bool { return b.low[i]&1 != 0 }

func (b *bucket) set(i int, item arena.Ref, marked bool) {
	b.low[i], b.high[i] = uint32(item), byte(item>>32)
	if marked {
		b.low[i] |= 1
	}
}

// A placeSet has bit i set for place i.
type placeSet uint

func (s placeSet) first() int     { return bits.TrailingZeros(uint(s)) }
func (s placeSet) rest() placeSet { return s & (s - 1) }
func (s placeSet) len() int       { return bits.OnesCount(uint(s)) }

// match returns the places that hold tag, comparing a word at a time.
func (b *bucket) match(tag byte) placeSet {
	pattern := 0x0101010101010101 * uint64(tag)
	return zeroBytes(binary.LittleEndian.Uint64(b.tags[:])^pattern) |
		zeroBytes(binary.LittleEndian.Uint64(b.tags[2:])^pattern)<<2
}

func (b *bucket) occupied() placeSet { return b.match(0) ^ (1<<places - 1) }

func zeroBytes(word uint64) placeSet {
	const low7 = 0x7f7f7f7f7f7f7f7f
	tops := ^((word&low7 + low7) | word | low7)
	return placeSet(tops * 0x0002040810204081 >> 56) // gathers the eight top bits
}

func tagOf(hash uint64) byte { return max(byte(hash>>56), 1) }
