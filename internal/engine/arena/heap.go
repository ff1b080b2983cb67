package arena

import (
	"fmt"
	"unsafe"

	"github.com/slotkv/slotkv/pkg/slots"
)

// A Heap is the arena as the data of one slot sees it. It is a small value, meant to be copied.
//
// The one rule: write only through what Edit or EditAt has just returned. That is what lets a snapshot
// keep its image without knowing any data structure. Slices and pointers stay valid until their
// block is freed, but the right to write through them ends with the command.
type Heap struct {
	a    *Arena
	slot slots.Slot
}

// Heap returns the heap for the data of a slot.
func (a *Arena) Heap(slot slots.Slot) Heap { return Heap{a, slot} }

// Alloc returns a block of at least size bytes, with undefined contents.
func (h Heap) Alloc(size int) Ref { return h.alloc(size, false) }

// AllocZeroed returns a block of at least size zeros. A large one takes memory only as it is written.
func (h Heap) AllocZeroed(size int) Ref { return h.alloc(size, true) }

func (h Heap) alloc(size int, zeroed bool) Ref {
	used := h.a.used
	r := h.a.alloc(size, zeroed)
	h.note(h.a.used - used)
	if f := h.a.frozen; f != nil && f.guarded.Has(h.slot) {
		f.noteNew(h.slot, r)
	}
	return r
}

// Free ends a block.
func (h Heap) Free(r Ref) {
	if f := h.a.frozen; f != nil && f.guarded.Has(h.slot) && f.postponeFree(h.slot, r) {
		h.note(-int64(h.a.size(r)))
		return
	}
	used := h.a.used
	h.a.free(r)
	h.note(h.a.used - used)
}

// Size returns the usable bytes of a block, which may be more than were asked for.
func (h Heap) Size(r Ref) int { return h.a.size(r) }

// Refit makes a block hold size bytes without moving it, if it can do so without waste.
func (h Heap) Refit(r Ref, size int) bool {
	has := h.a.size(r)
	switch {
	case size <= has:
		return size > has-max(8, has/4)
	case h.a.isLarge(r):
		gained, ok := h.a.large.grow(r, size)
		h.a.used += int64(gained)
		h.note(int64(gained))
		return ok
	}
	return false
}

// Read returns part of a block, which must not be written.
func (h Heap) Read(r Ref, offset, size int) []byte {
	if Invariants {
		h.checkBounds(r, offset, size)
	}
	return h.a.bytes(r, offset, size)
}

// Edit returns part of a block for writing. During a snapshot it costs a copy of a small block, or of the
// pages of a large one that the part touches, so ask for no more than will change.
func (h Heap) Edit(r Ref, offset, size int) []byte {
	if f := h.a.frozen; f != nil {
		f.keep(h.slot, r, offset, size)
	}
	return h.Read(r, offset, size)
}

// Peek returns the arena from the start of a block on, for reading a header that tells its own size.
func (h Heap) Peek(r Ref) []byte { return h.a.mem[r:] }

// Clone returns a block of h with the contents of a block of the same arena.
func (h Heap) Clone(r Ref) Ref {
	size := h.Size(r)
	clone := h.Alloc(size)
	copy(h.a.bytes(clone, 0, size), h.a.bytes(r, 0, size))
	return clone
}

// Adopt must be called before h takes over blocks, of so many bytes, that belonged to another slot.
func (h Heap) Adopt(from Heap, bytes int64) {
	from.note(-bytes)
	h.note(bytes)
	if f := h.a.frozen; f != nil && from.slot != h.slot && f.guarded.Has(from.slot) {
		f.guarded.Add(h.slot)
		f.pinned.Add(h.slot)
	}
}

// Prefetch asks the processor to load the cache line at an offset of a block.
func (h Heap) Prefetch(r Ref, offset int) { Prefetch(&h.a.mem[int(r)+offset]) }

// PrefetchAll asks the processor to load the cache lines at some offsets of the arena.
func (h Heap) PrefetchAll(offsets []Ref) { prefetchAll(unsafe.SliceData(h.a.mem), offsets) }

// PreferHugePages hints that a large block will be filled completely and read at random.
func (h Heap) PreferHugePages(r Ref) {
	if h.a.isLarge(r) && h.Size(r) >= hugePage {
		h.a.large.makeHuge(r)
	}
}

// Crowded reports whether a block of the given size would be a large one and take the data past the limit.
func (h Heap) Crowded(size int) bool {
	return size > maxSmall && h.a.Limit > 0 && h.a.Data()+int64(size) > h.a.Limit
}

// At returns the T at an offset of a block, which must not be written. T must hold no Go pointers.
func At[T any](h Heap, r Ref, offset int) *T {
	return As[T](h.Read(r, offset, SizeOf[T]()))
}

// EditAt returns the T at an offset of a block, for writing.
func EditAt[T any](h Heap, r Ref, offset int) *T {
	return As[T](h.Edit(r, offset, SizeOf[T]()))
}

// As treats the start of b, at any alignment, as a T, which must hold no Go pointers.
func As[T any](b []byte) *T {
	_ = b[SizeOf[T]()-1]
	return (*T)(unsafe.Pointer(unsafe.SliceData(b)))
}

// SizeOf returns the bytes that a T takes.
func SizeOf[T any]() int { return int(unsafe.Sizeof(*(*T)(nil))) }

// Prefetch asks the processor to load the cache line of *p.
func Prefetch[T any](p *T) { prefetch(unsafe.Pointer(p)) }

func (h Heap) checkBounds(r Ref, offset, size int) {
	if r == 0 || offset < 0 || offset+size > h.a.size(r) {
		panic(fmt.Sprintf("arena: bytes %d to %d are outside block %#x", offset, offset+size, r))
	}
}
