package stream

import "github.com/slotkv/slotkv/internal/engine/arena"

const (
	leavesPerStep = 4

	// mostMended is the most pending entries that a consumer may have and still be moved, as each names it.
	mostMended = 128
)

// A sweep says where a compaction goes on: at an ID in the tree of a consumer, or without one of a group,
// or without that in the tree of blocks. Whoever frees one of the two resets it.
type sweep struct {
	group, consumer arena.Ref
	from            ID
}

func relocate(heap arena.Heap, payload []byte, cursor uint64) uint64 {
	h := arena.As[header](payload)
	if cursor == 0 {
		h.sweep = sweep{}
	}
	for range leavesPerStep {
		if !h.relocateLeaf(heap) && !h.relocateConsumer(heap) && !h.relocateGroup(heap) {
			return 0
		}
	}
	return 1
}

// relocateLeaf takes the sweep through one leaf, and reports whether its tree has more.
func (h *header) relocateLeaf(heap arena.Heap) bool {
	switch w := &h.sweep; {
	case w.consumer != 0:
		return editRecord[consumer](heap, w.consumer).value.pending.relocate(heap, &w.from, nil)
	case w.group != 0:
		return editRecord[group](heap, w.group).value.pending.relocate(heap, &w.from, nil)
	default:
		return h.blocks.relocate(heap, &w.from, func(ref *arena.Ref) {
			isTail := *ref == h.tail
			*ref = heap.Relocate(*ref)
			if isTail {
				h.tail = *ref
			}
		})
	}
}

// relocateConsumer takes the sweep to its group's next consumer, and reports whether there is one.
func (h *header) relocateConsumer(heap arena.Heap) bool {
	w := &h.sweep
	if w.group == 0 {
		return false
	}
	g := &editRecord[group](heap, w.group).value
	w.consumer = g.consumers.after(heap, w.consumer)
	if w.consumer == 0 {
		return false
	}
	if owned := recordAt[consumer](heap, w.consumer).value.pending; heap.Leaving(w.consumer) && owned.count <= mostMended {
		w.consumer = g.consumers.relocate(heap, w.consumer)
		owned.walk(heap.View(), func(it item[struct{}]) { g.pending.edit(heap, it.id).consumer = w.consumer }, func(arena.Ref) {})
	}
	return true
}

func (h *header) relocateGroup(heap arena.Heap) bool {
	w := &h.sweep
	w.group = h.groups.after(heap, w.group)
	if w.group != 0 {
		w.group = h.groups.relocate(heap, w.group)
	}
	return w.group != 0
}

// relocate moves the nodes on the way to an ID, and passes the values of its leaf to adjust unless that
// is nil. It then sets the ID to the start of the next leaf, or to zero, and reports whether there is one.
func (t *tree[V]) relocate(heap arena.Heap, from *ID, adjust func(*V)) bool {
	link, next := &t.root, ID{}
	for range t.height {
		*link = heap.Relocate(*link)
		branches := editItems[arena.Ref](heap, *link)
		at := branchFor(branches, *from)
		link = &branches[at].value
		if at+1 < len(branches) {
			next = branches[at+1].id
		}
	}
	*link = heap.Relocate(*link)
	if *link != 0 && adjust != nil {
		for items, i := editItems[V](heap, *link), 0; i < len(items); i++ {
			adjust(&items[i].value)
		}
	}
	*from = next
	return next != ID{}
}

// after returns the record that follows one, or with 0 the first, or 0.
func (d *directory[V]) after(heap arena.Heap, previous arena.Ref) (next arena.Ref) {
	for ref := d.root; ref != 0; {
		side := 1
		if previous == 0 || sideOf[V](heap, previous, nameAt[V](heap, ref)) == 1 {
			next, side = ref, 0
		}
		ref = recordAt[V](heap, ref).children[side]
	}
	return next
}

func (d *directory[V]) relocate(heap arena.Heap, ref arena.Ref) arena.Ref {
	if !heap.Leaving(ref) {
		return ref
	}
	link := d.linkTo(heap, ref)
	*link = heap.Relocate(ref)
	return *link
}
