package table

import "github.com/slotkv/slotkv/internal/engine/arena"

// chainsPerStep hold a few hundred items.
const chainsPerStep = 32

// Relocate does Heap.Relocate on the arrays, on the buckets of the chain that Scan would return and, if
// the table alone refers to them, on its items. It returns the next cursor, as Scan does.
func (t Table) Relocate(at Cursor, items bool) Cursor {
	if t.count == 0 {
		return 0
	}
	t.buckets, t.old = t.Heap.Relocate(t.buckets), t.Heap.Relocate(t.old)
	for l := t.chain(uint32(at)); l.block != 0; l = t.read(l).overflow() {
		b := t.read(l)
		for left := b.occupied(); items && left != 0; left = left.rest() {
			if i := left.first(); t.Heap.Leaving(b.item(i)) {
				t.edit(l).set(i, t.Heap.Relocate(b.item(i)), b.marked(i))
			}
		}
		if next := b.overflow().block; t.Heap.Leaving(next) {
			t.edit(l).next = uint32(t.Heap.Relocate(next) / bucketSize)
		}
	}
	return t.after(at)
}

// RelocateSome is Relocate for as many chains as suit one call of a keyspace.Encoding's Relocate.
func (t Table) RelocateSome(at Cursor, items bool) Cursor {
	for range chainsPerStep {
		at = t.Relocate(at, items)
		if at == 0 {
			break
		}
	}
	return at
}

// Holds reports whether an item that had the given hash is still in the table. It does not read the item.
func (t Table) Holds(item arena.Ref, hash uint64) bool {
	if t.count == 0 {
		return false
	}
	_, l, _ := t.search(item, hash)
	return l.block != 0
}
