package table

import (
	"iter"
	"math"
	"slices"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

// A Cursor is a position at which a scan goes on. A scan starts at 0 and is over when it gets 0 back.
type Cursor uint32

// saltBits leaves a cursor of ScanValue 46 bits. That is at most 14 digits, which Lua prints exactly.
const saltBits = 13

// Position returns where a scan meets the key with a hash. It stays the same for as long as the table is not empty.
func (h *Header) Position(hash uint64) Cursor { return Cursor(h.position(hash)) }

// Scan appends the items of one chain to items and returns the next cursor. Every item that is in
// the table throughout a scan is returned, whatever resizes happen; some may be returned twice.
func (t Table) Scan(at Cursor, items []arena.Ref) ([]arena.Ref, Cursor) {
	return t.scan(at, items, false)
}

// PrefetchScan asks the processor for the bucket that Scan will read first, and returns the cursor that Scan
// will. The table must have items.
func (t Table) PrefetchScan(at Cursor) Cursor {
	l := t.chain(uint32(at))
	t.Heap.Prefetch(l.block, l.offset)
	return t.after(at)
}

// ScanOnce is Scan for a table that may have been resized since the last call, but has the same items.
// It returns none of them twice.
func (t Table) ScanOnce(at Cursor, items []arena.Ref) ([]arena.Ref, Cursor) {
	had := len(items)
	items, next := t.Scan(at, items)
	ahead := slices.DeleteFunc(items[had:], func(item arena.Ref) bool { return t.position(Hash(t.Key(item))) < uint32(at) })
	return items[:had+len(ahead)], next
}

// ScanMarked is Scan for the marked items alone. It reads no item.
func (t Table) ScanMarked(at Cursor, items []arena.Ref) ([]arena.Ref, Cursor) {
	return t.scan(at, items, true)
}

// ScanValue visits about count items of a key's value, and returns the next cursor.
//
// The value may be replaced between two calls by a table that has the same items in another order. So
// the cursor names the order, and the scan starts over if that has changed. The second time it visits
// all items at once, or it might never end.
func (t Table) ScanValue(cursor uint64, count int64, visit func(arena.Ref)) uint64 {
	const saltShift, startedOver = 32, 1 << (32 + saltBits)
	if cursor != 0 && uint16(cursor%startedOver>>saltShift) != t.salt {
		if cursor&startedOver != 0 {
			count = math.MaxInt64
		}
		cursor = startedOver
	}
	var buf [32]arena.Ref
	for at := Cursor(cursor); ; {
		var chain []arena.Ref
		chain, at = t.Scan(at, buf[:0])
		for _, item := range chain {
			visit(item)
		}
		if at == 0 {
			return 0
		}
		count -= int64(max(len(chain), 1))
		if count <= 0 {
			return cursor&startedOver | uint64(t.salt)<<saltShift | uint64(at)
		}
	}
}

func (t Table) scan(at Cursor, items []arena.Ref, onlyMarked bool) ([]arena.Ref, Cursor) {
	if t.count == 0 {
		return items, 0
	}
	for l := t.chain(uint32(at)); l.block != 0; l = t.read(l).overflow() {
		b := t.read(l)
		for left := b.occupied(); left != 0; left = left.rest() {
			if i := left.first(); !onlyMarked || b.marked(i) {
				t.Heap.Prefetch(b.item(i), 0)
				items = append(items, b.item(i))
			}
		}
	}
	return items, t.after(at)
}

// after returns the cursor at the start of the next chain.
func (t Table) after(at Cursor) Cursor {
	position := uint32(at)
	switch {
	case t.old == 0:
		return Cursor(lastPosition(position, t.bits) + 1)
	case position >= t.frontier:
		return Cursor(lastPosition(position, t.oldBits) + 1)
	}
	return Cursor(min(lastPosition(position, t.bits), t.frontier-1) + 1)
}

func lastPosition(position uint32, bits uint8) uint32 { return position | ^uint32(0)>>bits }

// walk yields a copy of each bucket in use, and where it lies.
func (h Header) walk(view arena.View, yield func(link, bucket) bool) {
	chains := func(array arena.Ref, from, to int) bool {
		for offset := from; offset < to; offset += bucketSize {
			for l := (link{array, offset}); l.block != 0; {
				b := *arena.As[bucket](view.Read(l.block, l.offset, bucketSize))
				prefetchItems(view, &b)
				if !yield(l, b) {
					return false
				}
				l = b.overflow()
			}
		}
		return true
	}
	switch {
	case h.count == 0:
	case h.old == 0:
		chains(h.buckets, 0, bucketSize<<h.bits)
	case chains(h.buckets, 0, linkIn(h.buckets, h.bits, h.frontier).offset+bucketSize):
		chains(h.old, linkIn(h.old, h.oldBits, h.frontier).offset, bucketSize<<h.oldBits)
	}
}

// Items yields each item once. With a frozen view the loop's body may pause and the table change
// meanwhile; with a view of the present it must not change.
func (h Header) Items(view arena.View) iter.Seq[arena.Ref] {
	return func(yield func(arena.Ref) bool) {
		h.walk(view, func(_ link, b bucket) bool {
			for left := b.occupied(); left != 0; left = left.rest() {
				if !yield(b.item(left.first())) {
					return false
				}
			}
			return true
		})
	}
}

// ItemsAndMarks is Items, and says of each whether it is marked.
func (h Header) ItemsAndMarks(view arena.View) iter.Seq2[arena.Ref, bool] {
	return func(yield func(arena.Ref, bool) bool) {
		h.walk(view, func(_ link, b bucket) bool {
			for left := b.occupied(); left != 0; left = left.rest() {
				if !yield(b.item(left.first()), b.marked(left.first())) {
					return false
				}
			}
			return true
		})
	}
}

// Release frees a table that nothing refers to any more, handing each item to release, which may pause.
func (h Header) Release(heap arena.Heap, release func(item arena.Ref)) {
	h.walk(heap.View(), func(l link, b bucket) bool {
		if l.block != h.buckets && l.block != h.old {
			heap.Free(l.block)
		}
		for left := b.occupied(); left != 0; left = left.rest() {
			release(b.item(left.first()))
		}
		return true
	})
	for _, array := range [...]arena.Ref{h.buckets, h.old} {
		if array != 0 {
			heap.Free(array)
		}
	}
}

// Overhead returns the bytes of the bucket arrays.
func (h Header) Overhead() int {
	switch {
	case h.count == 0:
		return 0
	case h.old == 0:
		return bucketSize << h.bits
	}
	return bucketSize<<h.bits + bucketSize<<h.oldBits
}
