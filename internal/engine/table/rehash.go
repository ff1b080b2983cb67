package table

import (
	"math/bits"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

const (
	// A table doubles past 9 items a bucket. Three buckets in ten have overflowed by then, and an
	// item costs between 9 and 14 bytes over the cycle.
	growLoad = 9
	// Where a large array would cost keys under the memory limit, the chains grow to this instead. An
	// overflow bucket is no dearer than one of the array, so the doubling then frees what it takes.
	crowdedLoad = 3 * growLoad
	// It shrinks below 1.5 items a bucket, to between 3 and 6.
	shrinkLoadTwice, shrunkLoad = 3, 6
	// Each change moves this many old buckets, so a rehash ends long before the next is due.
	rehashStep = 2
	// From this size on, every item that moves is a cache miss. Such a table grows by one old bucket for
	// two changes, which ends the rehash before a quarter of the way to the next.
	slowBits = 16
	maxBits  = 32
)

// changed follows an insertion or a removal.
func (t Table) changed() {
	if t.old == 0 || t.oldBits < slowBits || t.bits < t.oldBits {
		t.Rehash()
	} else if t.count%2 == 0 {
		t.moveChain()
	}
}

// Rehash starts a resize if one is due, and takes a bounded step of the one under way. It is for an idle owner.
func (t Table) Rehash() {
	if t.old == 0 && !t.startGrowing() && !t.startShrinking() {
		return
	}
	for i := 0; i < rehashStep && t.old != 0; i++ {
		t.moveChain()
	}
}

func (t Table) startGrowing() bool {
	if t.count <= growLoad<<t.bits || t.bits == maxBits {
		return false
	}
	if t.count <= crowdedLoad<<t.bits && t.Heap.Crowded(bucketSize<<(t.bits+1)) {
		return false
	}
	t.resize(t.bits + 1)
	return true
}

func (t Table) sparse() bool { return t.bits > 0 && 2*t.count < shrinkLoadTwice<<t.bits }

func (t Table) startShrinking() bool {
	if !t.sparse() {
		return false
	}
	t.resize(uint8(bits.Len(uint((t.count - 1) / shrunkLoad))))
	return true
}

func (t Table) resize(target uint8) {
	t.old = t.buckets
	t.oldBits = t.bits
	t.frontier = 0
	t.buckets = t.Heap.AllocZeroed(bucketSize << target)
	t.bits = target
	t.Heap.PreferHugePages(t.buckets)
}

// moveChain copies the old chain at the frontier to the new array. The old bucket is left as it is:
// nothing reads it again, and a snapshot is spared a copy.
func (t Table) moveChain() {
	for l := linkIn(t.old, t.oldBits, t.frontier); l.block != 0; {
		b := t.read(l)
		prefetchItems(t.Heap.View(), b)
		for left := b.occupied(); left != 0; left = left.rest() {
			i := left.first()
			to := linkIn(t.buckets, t.bits, t.position(Hash(t.Key(b.item(i)))))
			t.place(to, b.item(i), b.tags[i], b.marked(i))
		}
		next := b.overflow()
		if l.block != t.old {
			t.Heap.Free(l.block)
		}
		l = next
	}
	t.frontier += uint32(uint64(1) << (maxBits - t.oldBits))
	if t.frontier == 0 {
		t.Heap.Free(t.old)
		t.old = 0
	}
}

func prefetchItems(view arena.View, b *bucket) {
	for left := b.occupied(); left != 0; left = left.rest() {
		view.Prefetch(b.item(left.first()))
	}
}
