package stream

import (
	"unsafe"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

const (
	nodeSize   = 2048 // but for a root, which starts with room for one item and doubles
	nodeHeader = 8
)

// An item is what a tree holds for an ID.
type item[V any] struct {
	value V
	id    ID
}

// A branch is an item of an inner node. Its ID is above all those of the branch before, and not above
// any of its own. The ID of a node's first branch means nothing.
type branch = item[arena.Ref]

// A node is a block of items in the order of their IDs.
//
//	| count: 4 | capacity: 4 | item ... |
type node struct{ count, capacity int32 }

func nodeCapacity[V any]() int { return (nodeSize - nodeHeader) / arena.SizeOf[item[V]]() }

// itemsIn returns the items of the node that starts block. The slice has the node's capacity.
func itemsIn[V any](block []byte) []item[V] {
	n := arena.As[node](block)
	return unsafe.Slice(arena.As[item[V]](block[nodeHeader:]), n.capacity)[:n.count]
}

func itemsAt[V any](heap arena.Heap, ref arena.Ref) []item[V] { return itemsIn[V](heap.Peek(ref)) }

// resize gives a node so many items, and returns them for writing.
func resize[V any](heap arena.Heap, ref arena.Ref, count int) []item[V] {
	block := heap.Edit(ref, 0, heap.Size(ref))
	arena.As[node](block).count = int32(count)
	return itemsIn[V](block)
}

func editItems[V any](heap arena.Heap, ref arena.Ref) []item[V] {
	return itemsIn[V](heap.Edit(ref, 0, heap.Size(ref)))
}

func newNode[V any](heap arena.Heap, capacity int, items []item[V]) arena.Ref {
	ref := heap.Alloc(nodeHeader + capacity*arena.SizeOf[item[V]]())
	arena.EditAt[node](heap, ref, 0).capacity = int32(capacity)
	copy(resize[V](heap, ref, len(items)), items)
	return ref
}

// upTo returns how many items have at most the given ID. Most searches are for the newest.
func upTo[V any](items []item[V], id ID) int {
	low, high := 0, len(items)
	if high == 0 || !id.Less(items[high-1].id) {
		return high
	}
	for low < high {
		if middle := (low + high) / 2; id.Less(items[middle].id) {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}

// branchFor returns the branch where an ID belongs.
func branchFor(branches []branch, id ID) int { return upTo(branches[1:], id) }

// insertItem puts an item at an index. If the node is full it splits, and the result is the branch to its
// new right part. The last node of a level stays full when the item goes at its end, as most do.
func insertItem[V any](heap arena.Heap, ref arena.Ref, at int, it item[V], last bool) (right branch) {
	items := itemsAt[V](heap, ref)
	if len(items) < cap(items) {
		items = resize[V](heap, ref, len(items)+1)
		copy(items[at+1:], items[at:])
		items[at] = it
		return branch{}
	}
	kept := len(items) / 2
	if last && at == len(items) {
		kept = at
	}
	right.value = newNode(heap, nodeCapacity[V](), items[kept:])
	resize[V](heap, ref, kept)
	if at < kept {
		insertItem(heap, ref, at, it, false)
	} else {
		insertItem(heap, right.value, at-kept, it, false)
	}
	right.id = itemsAt[V](heap, right.value)[0].id
	return right
}

func removeItem[V any](heap arena.Heap, ref arena.Ref, at int) {
	items := editItems[V](heap, ref)
	copy(items[at:], items[at+1:])
	resize[V](heap, ref, len(items)-1)
}

// tidy frees the child at an index of an inner node if it is empty, and joins it with a neighbour if
// it is sparse and the two fit in one node.
func tidy[V any](heap arena.Heap, parent arena.Ref, at int, inner bool) {
	branches := itemsAt[arena.Ref](heap, parent)
	count := len(itemsAt[V](heap, branches[at].value))
	if count == 0 {
		heap.Free(branches[at].value)
		removeItem[arena.Ref](heap, parent, at)
		return
	}
	if count > nodeCapacity[V]()/4 {
		return
	}
	for right := max(at, 1); right <= at+1 && right < len(branches); right++ {
		into, from := branches[right-1].value, branches[right]
		had, moved := len(itemsAt[V](heap, into)), itemsAt[V](heap, from.value)
		if had+len(moved) > nodeCapacity[V]()*3/4 {
			continue
		}
		joined := resize[V](heap, into, had+len(moved))
		copy(joined[had:], moved)
		if inner {
			joined[had].id = from.id
		}
		heap.Free(from.value)
		removeItem[arena.Ref](heap, parent, right)
		return
	}
}
