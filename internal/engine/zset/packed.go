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
	// Room for usualItems is kept on the stack, which is enough within the default limits.
	usualItems = 128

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
	return Item{member, r.score(at)}, r.afterScore(at)
}

func (r run) afterScore(at int) int { return at + 1 + int(r[at]) }

// score decodes the score at an offset.
func (r run) score(at int) float64 {
	size, end := int(r[at]), r.afterScore(at)
	var word uint64 // with the score's bytes at the top
	if end >= floatSize {
		word = binary.LittleEndian.Uint64(r[end-floatSize:])
	} else {
		for _, b := range r[:end] {
			word = word>>8 | uint64(b)<<56
		}
	}
	if size == floatSize {
		return math.Float64frombits(word)
	}
	zigzag := word >> uint(64-8*size)
	return float64(int64(zigzag>>1) ^ -int64(zigzag&1))
}

// skip returns the offset that lies n items after another.
func (r run) skip(at, n int) int {
	for range n {
		_, at = packed.Next(r, at)
		at = r.afterScore(at)
	}
	return at
}

func (r run) find(p *Place) {
	name := p.Member
	for at, rank := countSize, 0; at < len(r); rank++ {
		member, score := packed.Next(r, at)
		// Members tend to differ at the end, and one byte is cheaper to compare than a call.
		if len(member) == len(name) && (len(name) == 0 || r[score-1] == name[len(name)-1]) && bytes.Equal(member, name) {
			p.Score = r.score(score)
			p.Exists = true
			p.offset = at
			p.rank = rank
			return
		}
		at = r.afterScore(score)
	}
}

// seek returns the offset of the first item from an offset on that is not below a bound, and how many it has passed.
func (r run) seek(at int, b *Bound) (passed, offset int) {
	for ; at < len(r); passed++ {
		member, score := packed.Next(r, at)
		if value := r.score(score); !b.settles(value) {
			if !b.aboveMember(member) {
				break
			}
		} else if value > b.Score {
			break
		}
		at = r.afterScore(score)
	}
	return passed, at
}

func (r run) appendItems(items []Item) []Item {
	for at := countSize; at < len(r); {
		var item Item
		item, at = r.item(at)
		items = append(items, item)
	}
	return items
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
	offsets := make([]int32, 0, usualItems)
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
	_, at := run(e.Payload()).seek(countSize, &bound)
	putPacked(e.Splice(at, 0, packedSize(item)), item)
	countPacked(e, 1)
}

// rescorePacked replaces the item at a place, and moves only those that lie between it and its new place.
func rescorePacked(e *keyspace.Entry, p *Place, item Item) {
	r, bound, size := run(e.Payload()), boundAfter(item), packedSize(item)
	start, end := p.offset, r.skip(p.offset, 1)
	if item.Score <= p.Score {
		_, to := r[:start].seek(countSize, &bound)
		e.Splice(start, end-start, size)
		between := e.Edit(to, start-to+size)
		copy(between[size:], between)
		putPacked(between, item)
		return
	}
	_, to := r.seek(end, &bound)
	e.Splice(start, end-start, size)
	between := e.Edit(start, size+to-end)
	putPacked(between[copy(between, between[size:]):], item)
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
