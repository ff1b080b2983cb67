package zset

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/packed"
)

const (
	countSize = 2
	floatSize = 8

	// Past either of these a set leaves the packed form, however high its Limits are.
	maxPackedItems = math.MaxUint16
	maxPackedBytes = 1 << 20
)

// A run is the payload of the packed form: the items in order, each as two packed strings.
//
//	| count: 2 | member | score | member | score | ...
//
// A score of 8 bytes is a double. A shorter one is a whole number, zigzag-coded, low byte first.
type run []byte

func (r run) len() int { return int(binary.LittleEndian.Uint16(r)) }

// item returns the item at an offset, and the offset after it.
func (r run) item(at int) (Item, int) {
	member, at := packed.Next(r, at)
	score, next := packed.Next(r, at)
	return Item{member, decodeScore(score)}, next
}

// skip returns the offset that lies n items after another.
func (r run) skip(at, n int) int {
	for range 2 * n {
		_, at = packed.Next(r, at)
	}
	return at
}

func (r run) find(p *Place) {
	for at := countSize; at < len(r); p.rank++ {
		member, next := packed.Next(r, at)
		if bytes.Equal(member, p.Member) {
			item, _ := r.item(at)
			p.Score = item.Score
			p.Exists = true
			p.offset = at
			return
		}
		_, at = packed.Next(r, next)
	}
}

// seek returns the rank and the offset of the first item that is not below a bound.
func (r run) seek(b *Bound) (rank, at int) {
	for at = countSize; at < len(r); rank++ {
		item, next := r.item(at)
		if !b.above(item) {
			break
		}
		at = next
	}
	return rank, at
}

func (r run) ascend(from, to int, yield func(Item) bool) {
	for at := r.skip(countSize, from); from < to; from++ {
		var item Item
		item, at = r.item(at)
		if !yield(item) {
			return
		}
	}
}

func (r run) descend(from, to int, yield func(Item) bool) {
	offsets := make([]int32, 0, 128) // on the stack, for a set within the default limits
	for at := r.skip(countSize, from); from < to; from, at = from+1, r.skip(at, 1) {
		offsets = append(offsets, int32(at))
	}
	for _, at := range slices.Backward(offsets) {
		if item, _ := r.item(int(at)); !yield(item) {
			return
		}
	}
}

func encodeScore(room *[floatSize]byte, score float64) []byte {
	if math.Abs(score) > 1<<53 || score != math.Trunc(score) {
		binary.LittleEndian.PutUint64(room[:], math.Float64bits(score))
		return room[:]
	}
	n := int64(score)
	zigzag := uint64(n<<1 ^ n>>63)
	binary.LittleEndian.PutUint64(room[:], zigzag)
	return room[:(bits.Len64(zigzag)+7)/8]
}

func decodeScore(code []byte) float64 {
	if len(code) == floatSize {
		return math.Float64frombits(binary.LittleEndian.Uint64(code))
	}
	var zigzag uint64
	for i, b := range code {
		zigzag |= uint64(b) << (8 * i)
	}
	return float64(int64(zigzag>>1) ^ -int64(zigzag&1))
}

func packedSize(item Item) int {
	var room [floatSize]byte
	return packed.Size(item.Member) + packed.Size(encodeScore(&room, item.Score))
}

// putPacked writes an item to dst and returns what follows it.
func putPacked(dst []byte, item Item) []byte {
	var room [floatSize]byte
	return packed.Put(packed.Put(dst, item.Member), encodeScore(&room, item.Score))
}

// createPacked gives a key items that are in order, and that take size bytes with their count.
func createPacked(e *keyspace.Entry, size int, items []Item) {
	payload := e.Create(PackedForm, size, keyspace.NoDeadline)
	binary.LittleEndian.PutUint16(payload, uint16(len(items)))
	rest := payload[countSize:]
	for _, item := range items {
		rest = putPacked(rest, item)
	}
}

func insertPacked(e *keyspace.Entry, item Item) {
	bound := boundAfter(item)
	_, at := run(e.Payload()).seek(&bound)
	putPacked(e.Splice(at, 0, packedSize(item)), item)
	countPacked(e, 1)
}

// removePacked removes n items from an offset on.
func removePacked(e *keyspace.Entry, at, n int) {
	e.Splice(at, run(e.Payload()).skip(at, n)-at, 0)
	countPacked(e, -n)
}

func countPacked(e *keyspace.Entry, change int) {
	count := e.Edit(0, countSize)
	binary.LittleEndian.PutUint16(count, uint16(run(count).len()+change))
}
