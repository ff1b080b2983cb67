package table

import (
	"bytes"
	"math/bits"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

// Reserve makes room for n items in all, so that the table need not double on the way there. The number may
// come from a file, so it is believed only up to a multiple of what the table holds; call it again as that grows.
func (t Table) Reserve(n int) {
	const believedAtOnce, believedMultiple = 8192, 16
	if n <= growLoad || t.old != 0 || t.buckets != 0 && t.count+FetchSize <= growLoad<<t.bits {
		return
	}
	n = min(n, max(believedAtOnce, believedMultiple*t.count))
	target := uint8(min(bits.Len(uint((n-1)/growLoad)), maxBits))
	switch {
	case t.Heap.Crowded(bucketSize << target):
	case t.buckets == 0:
		t.begin(target)
	case target > t.bits && t.count > 0:
		t.resize(target)
	}
}

// Trim gives back at once the room that was reserved for items which did not come.
func (t Table) Trim() {
	if t.sparse() {
		t.finishResize()
		t.startShrinking()
		t.finishResize()
	}
}

func (t Table) finishResize() {
	for t.old != 0 {
		t.moveChain()
	}
}

// Warm starts to load the buckets for up to FetchSize hashes.
func (t Table) Warm(hashes []uint64) {
	if t.buckets == 0 {
		return
	}
	var lines [FetchSize]arena.Ref
	for i, hash := range hashes {
		l := t.chain(t.position(hash))
		lines[i] = l.block + arena.Ref(l.offset)
	}
	t.Heap.PrefetchAll(lines[:len(hashes)])
}

// FindAll is Find for up to FetchSize keys. It takes each step for all of them before the next, so that the cache
// misses overlap, and so that the processor need not guess which of them are there.
func (t Table) FindAll(keys [][]byte, found *[FetchSize]arena.Ref) {
	clear(found[:len(keys)])
	if t.count == 0 {
		return
	}
	var hashes [FetchSize]uint64
	var buckets, items [FetchSize]arena.Ref
	var pending, likely [FetchSize]uint8 // the keys that those are for
	for i, key := range keys {
		hashes[i] = Hash(key)
		l := t.chain(t.position(hashes[i]))
		buckets[i], pending[i] = l.block+arena.Ref(l.offset), uint8(i)
	}
	matched := 0
	for left := len(keys); left > 0; {
		t.Heap.PrefetchAll(buckets[:left])
		further := 0
		for at, i := range pending[:left] {
			b := arena.As[bucket](t.Heap.Peek(buckets[at]))
			match := b.match(tagOf(hashes[i]))
			hit := int(match+1<<places-1) >> places
			items[matched], likely[matched] = b.item((match | 1<<(places-1)).first()), i
			buckets[further], pending[further] = b.overflow().block, i
			matched += hit
			further += int((uint64(b.next)+1<<32-1)>>32) &^ hit
		}
		left = further
	}
	t.Heap.PrefetchAll(items[:matched])
	for at, i := range likely[:matched] {
		if bytes.Equal(t.Key(items[at]), keys[i]) {
			found[i] = items[at]
		} else {
			found[i] = t.Find(keys[i], hashes[i])
		}
	}
}

// A Walk goes through a table that does not change meanwhile, faster than Items. Its zero value is at the start.
type Walk struct {
	at    Cursor
	next  link // the rest of a chain that the last batch had no room for
	begun bool
	room  [FetchSize]arena.Ref
}

// Next returns the next few items, which it has started to load, or none at the end.
func (w *Walk) Next(t Table) []arena.Ref {
	n := 0
	for t.count > 0 && n+places <= len(w.room) {
		if w.next.block == 0 {
			if w.begun && w.at == 0 {
				break
			}
			w.next, w.at, w.begun = t.chain(uint32(w.at)), t.after(w.at), true
		}
		b := t.read(w.next)
		for i, tag := range &b.tags { // with no branch that depends on the bucket
			w.room[n] = b.item(i)
			n += (int(tag) + 0xff) >> 8
		}
		w.next = b.overflow()
	}
	t.Heap.PrefetchAll(w.room[:n])
	return w.room[:n]
}
