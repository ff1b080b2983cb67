package stream

import (
	"bytes"
	"math/rand/v2"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

// A directory keeps values by name, in the order of the names. It is a treap of records, which keep
// their blocks as others come and go. The methods that change it need it from an Edit.
type directory[V any] struct {
	root  arena.Ref
	count int
}

// A record is a block of a directory. The name follows it.
type record[V any] struct {
	value    V
	children [2]arena.Ref // with lesser and with greater names
	priority uint32       // random, and not below that of a child
	nameSize int
}

func recordAt[V any](heap arena.Heap, ref arena.Ref) *record[V] {
	return arena.At[record[V]](heap, ref, 0)
}

func editRecord[V any](heap arena.Heap, ref arena.Ref) *record[V] {
	return arena.EditAt[record[V]](heap, ref, 0)
}

func nameAt[V any](heap arena.Heap, ref arena.Ref) []byte {
	return heap.Read(ref, arena.SizeOf[record[V]](), recordAt[V](heap, ref).nameSize)
}

// sideOf returns which child of a record leads to another name.
func sideOf[V any](heap arena.Heap, ref arena.Ref, name []byte) int {
	return max(0, bytes.Compare(name, nameAt[V](heap, ref)))
}

// find returns the record of a name, or 0.
func (d *directory[V]) find(heap arena.Heap, name []byte) arena.Ref {
	ref := d.root
	for ref != 0 {
		order := bytes.Compare(name, nameAt[V](heap, ref))
		if order == 0 {
			break
		}
		ref = recordAt[V](heap, ref).children[max(0, order)]
	}
	return ref
}

// add returns a new record for a name that the directory lacks.
func (d *directory[V]) add(heap arena.Heap, name []byte, value V) arena.Ref {
	ref := heap.Alloc(arena.SizeOf[record[V]]() + len(name))
	added := editRecord[V](heap, ref)
	*added = record[V]{value: value, priority: rand.Uint32(), nameSize: len(name)}
	copy(heap.Edit(ref, arena.SizeOf[record[V]](), len(name)), name)
	link := &d.root
	for *link != 0 && recordAt[V](heap, *link).priority >= added.priority {
		link = &editRecord[V](heap, *link).children[sideOf[V](heap, *link, name)]
	}
	// What hung there is split by the name into the new record's children.
	rest, ends := *link, [2]*arena.Ref{&added.children[0], &added.children[1]}
	for *link = ref; rest != 0; {
		side := sideOf[V](heap, rest, name)
		*ends[1-side] = rest
		ends[1-side] = &editRecord[V](heap, rest).children[side]
		rest = *ends[1-side]
	}
	*ends[0], *ends[1] = 0, 0
	d.count++
	return ref
}

// linkTo returns, for writing, the reference to one of the directory's records.
func (d *directory[V]) linkTo(heap arena.Heap, ref arena.Ref) *arena.Ref {
	link, name := &d.root, nameAt[V](heap, ref)
	for *link != ref {
		link = &editRecord[V](heap, *link).children[sideOf[V](heap, *link, name)]
	}
	return link
}

// remove frees a record.
func (d *directory[V]) remove(heap arena.Heap, ref arena.Ref) {
	link, parts := d.linkTo(heap, ref), recordAt[V](heap, ref).children
	for parts[0] != 0 && parts[1] != 0 {
		top := 0
		if recordAt[V](heap, parts[1]).priority > recordAt[V](heap, parts[0]).priority {
			top = 1
		}
		*link = parts[top]
		link = &editRecord[V](heap, parts[top]).children[1-top]
		parts[top] = *link
	}
	*link = parts[0] | parts[1]
	heap.Free(ref)
	d.count--
}

// walk visits copies of the records in order, until visit returns false. That may free the record or
// pause, if the view is frozen or nothing else refers to the directory.
func (d directory[V]) walk(view arena.View, visit func(arena.Ref, record[V]) bool) bool {
	if d.root == 0 {
		return true
	}
	r := arena.Load[record[V]](view, d.root, 0)
	return directory[V]{root: r.children[0]}.walk(view, visit) && visit(d.root, r) &&
		directory[V]{root: r.children[1]}.walk(view, visit)
}

// cloneRecords makes a link refer to copies of the records below it, and lets adjust change each value.
func cloneRecords[V any](heap arena.Heap, link *arena.Ref, adjust func(old, clone arena.Ref, value *V)) {
	old := *link
	if old == 0 {
		return
	}
	*link = heap.Clone(old)
	r := editRecord[V](heap, *link)
	adjust(old, *link, &r.value)
	cloneRecords(heap, &r.children[0], adjust)
	cloneRecords(heap, &r.children[1], adjust)
}

// bytes estimates the memory of the records and of what they refer to, from so many samples or with 0 from all.
func (d *directory[V]) bytes(heap arena.Heap, samples int, beyond func(V) int) int {
	size, seen := 0, 0
	d.walk(heap.View(), func(ref arena.Ref, r record[V]) bool {
		size, seen = size+heap.Size(ref)+beyond(r.value), seen+1
		return seen != samples
	})
	return size + size/max(seen, 1)*(d.count-seen)
}
