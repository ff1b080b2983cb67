package stream

import "github.com/slotkv/slotkv/internal/engine/arena"

// A tree is a B+ tree from IDs to values, which hold no Go pointers. No node is empty. The tree itself
// lies in the arena, and the methods that change it need it from an Edit. A pointer to an item is valid
// until the next such change.
type tree[V any] struct {
	root   arena.Ref
	count  int
	height int32 // levels of inner nodes
}

// leafFor returns the leaf where an ID belongs, in a tree that is not empty.
func (t *tree[V]) leafFor(heap arena.Heap, id ID) arena.Ref {
	ref := t.root
	for range t.height {
		branches := itemsAt[arena.Ref](heap, ref)
		ref = branches[branchFor(branches, id)].value
	}
	return ref
}

func (t *tree[V]) locate(heap arena.Heap, id ID) (leaf arena.Ref, at int, found bool) {
	if t.count == 0 {
		return 0, 0, false
	}
	leaf = t.leafFor(heap, id)
	items := itemsAt[V](heap, leaf)
	at = upTo(items, id) - 1
	return leaf, at, at >= 0 && items[at].id == id
}

// find returns the value of an ID, or nil.
func (t *tree[V]) find(heap arena.Heap, id ID) *V {
	if leaf, at, found := t.locate(heap, id); found {
		return &itemsAt[V](heap, leaf)[at].value
	}
	return nil
}

// edit is find for writing.
func (t *tree[V]) edit(heap arena.Heap, id ID) *V {
	if leaf, at, found := t.locate(heap, id); found {
		return &editItems[V](heap, leaf)[at].value
	}
	return nil
}

// floor returns the last item with at most the given ID, or nil.
func (t *tree[V]) floor(heap arena.Heap, id ID) *item[V] {
	return t.nearest(heap, t.root, t.height, id, -1)
}

// ceiling returns the first item with at least the given ID, or nil.
func (t *tree[V]) ceiling(heap arena.Heap, id ID) *item[V] {
	return t.nearest(heap, t.root, t.height, id, 1)
}

func (t *tree[V]) nearest(heap arena.Heap, ref arena.Ref, height int32, id ID, step int) *item[V] {
	if ref == 0 {
		return nil
	}
	if height == 0 {
		items := itemsAt[V](heap, ref)
		at := upTo(items, id) - 1
		if step > 0 && (at < 0 || items[at].id != id) {
			at++
		}
		if at < 0 || at == len(items) {
			return nil
		}
		return &items[at]
	}
	branches := itemsAt[arena.Ref](heap, ref)
	for at := branchFor(branches, id); at >= 0 && at < len(branches); at += step { // at most twice
		if found := t.nearest(heap, branches[at].value, height-1, id, step); found != nil {
			return found
		}
	}
	return nil
}

// insert adds an ID that the tree lacks.
func (t *tree[V]) insert(heap arena.Heap, id ID, value V) {
	switch {
	case t.count == 0:
		t.root = newNode[V](heap, 1, nil)
	case t.height == 0 && t.count < nodeCapacity[V]() && t.count == cap(itemsAt[V](heap, t.root)):
		old := t.root
		t.root = newNode(heap, min(2*t.count, nodeCapacity[V]()), itemsAt[V](heap, old))
		heap.Free(old)
	}
	t.count++
	if right := t.insertBelow(heap, t.root, t.height, item[V]{value, id}, true); right.value != 0 {
		t.root = newNode(heap, nodeCapacity[arena.Ref](), []branch{{value: t.root}, right})
		t.height++
	}
}

func (t *tree[V]) insertBelow(heap arena.Heap, ref arena.Ref, height int32, it item[V], last bool) branch {
	if height == 0 {
		return insertItem(heap, ref, upTo(itemsAt[V](heap, ref), it.id), it, last)
	}
	branches := itemsAt[arena.Ref](heap, ref)
	at := branchFor(branches, it.id)
	right := t.insertBelow(heap, branches[at].value, height-1, it, last && at == len(branches)-1)
	if right.value == 0 {
		return right
	}
	return insertItem(heap, ref, at+1, right, last)
}

// remove takes out an ID that the tree has.
func (t *tree[V]) remove(heap arena.Heap, id ID) {
	t.removeBelow(heap, t.root, t.height, id)
	for t.count--; t.height > 0 && len(itemsAt[arena.Ref](heap, t.root)) == 1; t.height-- {
		old := t.root
		t.root = itemsAt[arena.Ref](heap, old)[0].value
		heap.Free(old)
	}
	if t.count == 0 {
		heap.Free(t.root)
		*t = tree[V]{}
	}
}

func (t *tree[V]) removeBelow(heap arena.Heap, ref arena.Ref, height int32, id ID) {
	if height == 0 {
		removeItem[V](heap, ref, upTo(itemsAt[V](heap, ref), id)-1)
		return
	}
	branches := itemsAt[arena.Ref](heap, ref)
	at := branchFor(branches, id)
	t.removeBelow(heap, branches[at].value, height-1, id)
	if height == 1 {
		tidy[V](heap, ref, at, false)
	} else {
		tidy[arena.Ref](heap, ref, at, true)
	}
}

// walk visits the items in order, unless visit is nil, and each node once it is done with it. Both
// functions may pause, if the view is frozen or nothing else refers to the tree.
func (t tree[V]) walk(view arena.View, visit func(item[V]), done func(arena.Ref)) {
	if t.root == 0 {
		return
	}
	var block [nodeSize]byte
	if t.height > 0 || visit != nil {
		copy(block[:], view.Block(t.root))
	}
	if t.height > 0 {
		for _, b := range itemsIn[arena.Ref](block[:]) {
			tree[V]{root: b.value, height: t.height - 1}.walk(view, visit, done)
		}
	} else if visit != nil {
		for _, it := range itemsIn[V](block[:]) {
			visit(it)
		}
	}
	done(t.root)
}

// release frees the nodes, after passing each item to visit unless that is nil.
func (t tree[V]) release(heap arena.Heap, visit func(item[V]), pace func()) {
	t.walk(heap.View(), visit, func(ref arena.Ref) {
		heap.Free(ref)
		pace()
	})
}

// clone makes the tree refer to copies of its nodes, and lets adjust change each value.
func (t *tree[V]) clone(heap arena.Heap, adjust func(*V)) {
	if t.root == 0 {
		return
	}
	t.root = heap.Clone(t.root)
	if t.height == 0 {
		for items, i := editItems[V](heap, t.root), 0; i < len(items); i++ {
			adjust(&items[i].value)
		}
		return
	}
	for branches, i := editItems[arena.Ref](heap, t.root), 0; i < len(branches); i++ {
		child := tree[V]{root: branches[i].value, height: t.height - 1}
		child.clone(heap, adjust)
		branches[i].value = child.root
	}
}

// bytes estimates the memory of the nodes, as if they were full.
func (t *tree[V]) bytes(heap arena.Heap) int {
	if t.count == 0 {
		return 0
	}
	return heap.Size(t.root) + min(int(t.height), 1)*(t.count/nodeCapacity[V]()+1)*nodeSize
}
