package filter

import (
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

// A Bloom layer is an array of bits, sized so that half of them are set when it is full. If an item has
// k bits, the layer then errs once in 2^k. Each layer has one more than the one before, so all of them
// together err less than twice as often as the first.
const (
	maxBloomLayers = 1024 // only an expansion of 1 gets so far; then the filter is full
	maxHashes      = 1075 // what the smallest float64 asks for
)

// BloomShape returns the shape of a Bloom filter whose error rate, between 0 and 1, holds however it grows.
func BloomShape(errorRate float64, capacity, expansion int) Shape {
	_, exponent := math.Frexp(errorRate)
	hashes := 1 - exponent // the least k for which 2^-k <= errorRate
	if expansion > 0 {
		hashes++
	}
	return Shape{Form: BloomChain, Capacity: capacity, Expansion: expansion, Hashes: hashes}
}

// bloomSize returns the bytes of a layer. The spare item makes up for how unevenly a tiny layer fills.
func bloomSize(capacity, hashes int) int {
	const perHash, scale = 1478, 1024 // just over 1/ln 2 bits
	return ((capacity+1)*hashes*perHash/scale/64 + 1) * 8
}

func bloomHash(item []byte) xxh3.Uint128 { return xxh3.Hash128(item) }

// bit returns the place of an item's i-th bit. Without scrambling, two items with a near start and step
// would share most of their bits, which in a small layer happens more often than the error rate allows.
func (l *layer) bit(hash xxh3.Uint128, i int) (offset int, mask byte) {
	n, _ := bits.Mul64(scramble(hash.Lo+uint64(i)*(hash.Hi|1)), uint64(l.size)*8)
	return int(n / 8), 1 << (n % 8)
}

func bloomHas(e *keyspace.Entry, hash xxh3.Uint128) bool {
	heap, payload := e.Heap(), e.Payload()
	info := infoOf(payload)
layers:
	for n := info.Layers - 1; n >= 0; n-- { // the newest has the most items
		l := layerOf(payload, n)
		data := heap.Read(l.ref, 0, l.size)
		for i := range info.Hashes + n {
			if offset, mask := l.bit(hash, i); data[offset]&mask == 0 {
				continue layers
			}
		}
		return true
	}
	return false
}

func bloomAdd(e *keyspace.Entry, item []byte, limit int64) (bool, error) {
	hash := bloomHash(item)
	if bloomHas(e, hash) {
		return false, nil
	}
	if info := infoOf(e.Payload()); info.Items == info.TotalCapacity {
		if err := grow(e, limit); err != nil {
			return false, err
		}
	}
	heap, info := e.Heap(), editInfo(e)
	l := layerOf(e.Payload(), info.Layers-1)
	for i := range info.Hashes + info.Layers - 1 {
		offset, mask := l.bit(hash, i)
		heap.Edit(l.ref, offset, 1)[0] |= mask
	}
	info.Items++
	return true, nil
}
