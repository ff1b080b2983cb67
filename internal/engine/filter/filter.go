// Package filter stores Bloom and cuckoo filters in the arena. Either is a chain of layers, each a block
// that starts as zeros, and grows by adding one. The payload is
//
//	| Info | layer | layer | ... |        oldest first
//
// A filter's bits depend only on its Shape and on the items that it accepted, in their order. There is
// no randomness, and no floating point beyond exact steps, so every machine arrives at the same bits.
// The hashing and the sizes are thereby part of the stored format: see formatVersion.
package filter

import (
	"errors"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

const (
	// MaxSize bounds the bytes of a filter, whatever limit it is given.
	MaxSize = 16 << 30
	// MaxExpansion bounds Shape.Expansion.
	MaxExpansion = 1 << 15

	maxCapacity = 8 * MaxSize // no layer within MaxSize has more, and below it no size overflows
)

// Why a filter is not made, or does not take an item. It is then unchanged.
var (
	ErrFull     = errors.New("the filter is full and does not scale")
	ErrLayers   = errors.New("the filter has all the layers that it may have")
	ErrTooLarge = errors.New("the filter would be larger than its limit")
)

// A Shape is what a filter is made with.
type Shape struct {
	Form      keyspace.Form
	Capacity  int // of the first layer
	Expansion int // each layer has this many times the capacity of the one before; 0 means no more layers

	Hashes               int // Bloom: the bits that an item has in the first layer
	BucketSize, MaxKicks int // cuckoo
}

// Info describes a filter.
type Info struct {
	Shape
	Layers         int
	Items, Deleted int
	TotalCapacity  int
	Size           int // in bytes
}

type layer struct {
	ref            arena.Ref
	capacity, size int
}

func infoOf(payload []byte) *Info { return arena.As[Info](payload) }

func layerOffset(i int) int { return arena.SizeOf[Info]() + i*arena.SizeOf[layer]() }

func layerOf(payload []byte, i int) *layer { return arena.As[layer](payload[layerOffset(i):]) }

// extend accounts for one more layer, and returns it without its block.
func (info *Info) extend(last layer, limit int64) (layer, error) {
	next, maxLayers := layer{capacity: info.Capacity}, maxBloomLayers
	if info.Layers > 0 {
		next.capacity = last.capacity * info.Expansion
	}
	next.size = next.capacity
	if info.Form == BloomChain {
		next.size = bloomSize(min(next.capacity, maxCapacity), info.Hashes+info.Layers)
	} else {
		maxLayers = maxCuckooLayers
	}
	size := max(info.Size, layerOffset(0)) + arena.SizeOf[layer]() + min(next.size, MaxSize)
	switch {
	case next.capacity == 0:
		return next, ErrFull
	case info.Layers == maxLayers:
		return next, ErrLayers
	case int64(size) > min(limit, MaxSize):
		return next, ErrTooLarge
	}
	info.Layers++
	info.TotalCapacity += next.capacity
	info.Size = size
	return next, nil
}

// Create gives a key an empty filter of at most limit bytes.
func Create(e *keyspace.Entry, shape Shape, limit int64) error {
	info := Info{Shape: shape}
	first, err := info.extend(layer{}, limit)
	if err == nil {
		install(e, info, first)
	}
	return err
}

func install(e *keyspace.Entry, info Info, layers ...layer) {
	payload := e.Create(info.Form, layerOffset(len(layers)), keyspace.NoDeadline)
	*infoOf(payload) = info
	for i, l := range layers {
		l.ref = e.Heap().AllocZeroed(l.size)
		*layerOf(payload, i) = l
	}
}

// grow adds a layer, unless the filter would then have more than limit bytes.
func grow(e *keyspace.Entry, limit int64) error {
	info := Describe(e)
	next, err := info.extend(*layerOf(e.Payload(), info.Layers-1), limit)
	if err != nil {
		return err
	}
	next.ref = e.Heap().AllocZeroed(next.size)
	*arena.As[layer](e.Splice(len(e.Payload()), 0, arena.SizeOf[layer]())) = next
	*editInfo(e) = info
	return nil
}

// Describe returns what is known of the filter of a key that exists.
func Describe(e *keyspace.Entry) Info { return *infoOf(e.Payload()) }

func editInfo(e *keyspace.Entry) *Info { return infoOf(e.Edit(0, layerOffset(0))) }

// Has reports whether a filter may have an item. It never denies one that it has.
func Has(e *keyspace.Entry, item []byte) bool {
	if e.Form() == BloomChain {
		return bloomHas(e, bloomHash(item))
	}
	return cuckooCount(e, item, 1) > 0
}

// Add adds an item to a filter that may grow to limit bytes, and reports whether it did. With unique,
// and always in a Bloom filter, it does not add an item that Has would report.
func Add(e *keyspace.Entry, item []byte, unique bool, limit int64) (bool, error) {
	if e.Form() == BloomChain {
		return bloomAdd(e, item, limit)
	}
	if unique && Has(e, item) {
		return false, nil
	}
	err := cuckooAdd(e, item, limit)
	return err == nil, err
}

// scramble is the finaliser of SplitMix64. It makes unrelated numbers of related ones.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
