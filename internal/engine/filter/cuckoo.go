package filter

import (
	"bytes"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

// The bounds of a cuckoo filter's Shape.
const (
	MaxBucketSize = 255
	MaxKicks      = 1<<16 - 1

	maxCuckooLayers = 32 // each adds to the error rate; past this the filter is full
)

// CuckooShape returns the shape of a cuckoo filter. Buckets and expansion are rounded up to powers of two.
func CuckooShape(capacity, expansion, bucketSize, maxKicks int) Shape {
	buckets := powerOfTwo((min(capacity, maxCapacity) + bucketSize - 1) / bucketSize)
	return Shape{
		Form: CuckooChain, Capacity: buckets * bucketSize, Expansion: powerOfTwo(expansion),
		BucketSize: bucketSize, MaxKicks: maxKicks,
	}
}

// powerOfTwo rounds up, and leaves 0 as it is.
func powerOfTwo(n int) int { return 1 << bits.Len64(uint64(n-1)) }

// A nest is a cuckoo layer: a power of two of buckets, whose bytes are fingerprints, or 0 where vacant.
// An item may be in either of two buckets.
type nest struct {
	heap       arena.Heap
	ref        arena.Ref
	bucketSize int
	mask       uint64
}

func nestOf(e *keyspace.Entry, i int) nest {
	payload := e.Payload()
	l, bucketSize := layerOf(payload, i), infoOf(payload).BucketSize
	return nest{e.Heap(), l.ref, bucketSize, uint64(l.size/bucketSize - 1)}
}

// A mark is a fingerprint and one of its buckets, of whose number each layer takes the low bits.
type mark struct {
	fingerprint byte
	bucket      uint64
}

func markOf(item []byte) mark {
	hash := xxh3.Hash128(item)
	return mark{byte(hash.Hi%255 + 1), hash.Lo}
}

// other returns the mark's other bucket, which is never the same one.
func (m mark) other() mark {
	return mark{m.fingerprint, m.bucket ^ (scramble(uint64(m.fingerprint)) | 1)}
}

func (n nest) offset(m mark) int { return int(m.bucket&n.mask) * n.bucketSize }

func (n nest) bucket(m mark) []byte { return n.heap.Read(n.ref, n.offset(m), n.bucketSize) }

// replace changes one byte of either bucket of a mark, and reports whether there was such a byte.
func (n nest) replace(m mark, from, to byte) bool {
	for _, m := range [2]mark{m, m.other()} {
		if i := bytes.IndexByte(n.bucket(m), from); i >= 0 {
			n.heap.Edit(n.ref, n.offset(m)+i, 1)[0] = to
			return true
		}
	}
	return false
}

func (n nest) place(m mark) bool { return n.replace(m, 0, m.fingerprint) }

// swap puts a mark in its bucket, at a place that follows from choice, and returns the one that was there.
func (n nest) swap(m mark, choice uint64) mark {
	place := n.heap.Edit(n.ref, n.offset(m)+int(scramble(choice)%uint64(n.bucketSize)), 1)
	place[0], m.fingerprint = m.fingerprint, place[0]
	return m
}

// force makes room for a mark whose buckets are full, by kicking fingerprints to their other buckets. If
// that finds no vacancy it takes back every kick, since a refused item is not logged.
func (n nest) force(m mark, maxKicks int) bool {
	seed := m.bucket
	for kick := range uint64(maxKicks) {
		m = n.swap(m, seed+kick).other()
		if n.place(m) {
			return true
		}
	}
	for kick := uint64(maxKicks); kick > 0; kick-- {
		m = n.swap(m.other(), seed+kick-1)
	}
	return false
}

func cuckooAdd(e *keyspace.Entry, item []byte, limit int64) error {
	m, info, placed := markOf(item), Describe(e), false
	for i := info.Layers - 1; i >= 0 && !placed; i-- {
		placed = nestOf(e, i).place(m)
	}
	if !placed && !nestOf(e, info.Layers-1).force(m, info.MaxKicks) {
		if err := grow(e, limit); err != nil {
			return err
		}
		nestOf(e, info.Layers).place(m)
	}
	editInfo(e).Items = min(info.Items+1, maxCounter)
	return nil
}

// Count returns how many times a cuckoo filter may have an item.
func Count(e *keyspace.Entry, item []byte) int { return cuckooCount(e, item, math.MaxInt) }

func cuckooCount(e *keyspace.Entry, item []byte, enough int) (count int) {
	m := markOf(item)
	wanted := []byte{m.fingerprint}
	for i := infoOf(e.Payload()).Layers - 1; i >= 0 && count < enough; i-- {
		n := nestOf(e, i)
		count += bytes.Count(n.bucket(m), wanted) + bytes.Count(n.bucket(m.other()), wanted)
	}
	return count
}

// Delete removes an item once from a cuckoo filter, and reports whether it seemed to be there.
//
// The largest layer comes first. If the fingerprint found there is another item's, the two share their
// buckets in every smaller layer too, so the one that is left behind stands for the other item.
func Delete(e *keyspace.Entry, item []byte) bool {
	m := markOf(item)
	for i := infoOf(e.Payload()).Layers - 1; i >= 0; i-- {
		if nestOf(e, i).replace(m, m.fingerprint, 0) {
			info := editInfo(e)
			info.Items = max(0, info.Items-1)
			info.Deleted = min(info.Deleted+1, maxCounter)
			return true
		}
	}
	return false
}
