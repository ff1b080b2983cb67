package arena

import "github.com/slotkv/slotkv/pkg/slots"

// noteCost estimates the Go heap that one entry of frozen.copies and its note take.
const noteCost = 48

// frozen keeps what the blocks of some slots held at one moment, while they go on changing.
type frozen struct {
	a       *Arena
	guarded slots.Set // writes in these slots keep a copy first, and frees wait
	pinned  slots.Set // guarded to the end, because they adopted blocks that another slot's image needs

	// copies maps a small block, or a page of a large one, to its old contents. A block that is
	// younger than the image needs none: f.newKey(block) maps to 0.
	copies map[Ref]Ref
	notes  [slots.Count]notes
	held   int64
}

// notes are what to undo once a slot's image has been read.
type notes struct {
	keys  []Ref // of copies
	frees []Ref
}

func (f *frozen) newKey(r Ref) Ref {
	if f.a.isLarge(r) {
		return r | 1
	}
	return r
}

// Freeze fixes the image of some slots, which the returned View reads until each is thawed.
// Only one image may exist at a time.
func (a *Arena) Freeze(set slots.Set) View {
	if a.frozen != nil {
		panic("arena: already frozen")
	}
	a.frozen = &frozen{a: a, guarded: set, copies: map[Ref]Ref{}}
	return View{a, a.frozen}
}

// Held returns the bytes that the image costs at present.
func (a *Arena) Held() int64 {
	if a.frozen == nil {
		return 0
	}
	return a.frozen.held
}

// Thaw gives up the image of one slot. It calls pace between blocks; pace may let others use the arena.
func (a *Arena) Thaw(slot slots.Slot, pace func()) {
	f := a.frozen
	if f.pinned.Has(slot) {
		return
	}
	f.guarded.Remove(slot)
	n := f.notes[slot]
	f.notes[slot] = notes{}
	for _, key := range n.keys {
		if old := f.copies[key]; old != 0 {
			f.release(old)
		}
		delete(f.copies, key)
		f.held -= noteCost
		pace()
	}
	for _, r := range n.frees {
		f.release(r)
		pace()
	}
}

// ThawAll gives up what is left of the image.
func (a *Arena) ThawAll(pace func()) {
	f := a.frozen
	left := f.guarded
	f.guarded, f.pinned = slots.Set{}, slots.Set{}
	for slot := range left.All() {
		a.Thaw(slot, pace)
	}
	a.frozen = nil
}

func (f *frozen) release(r Ref) {
	f.held -= int64(f.a.size(r))
	f.a.free(r)
}

func (f *frozen) note(slot slots.Slot, key, old Ref) {
	f.copies[key] = old
	f.notes[slot].keys = append(f.notes[slot].keys, key)
	f.held += noteCost
}

func (f *frozen) noteNew(slot slots.Slot, r Ref) {
	if _, noted := f.copies[f.newKey(r)]; !noted {
		f.note(slot, f.newKey(r), 0)
	}
}

func (f *frozen) isNew(r Ref) bool {
	old, noted := f.copies[f.newKey(r)]
	return noted && old == 0
}

func (f *frozen) postponeFree(slot slots.Slot, r Ref) bool {
	if f.isNew(r) {
		return false
	}
	f.notes[slot].frees = append(f.notes[slot].frees, r)
	f.held += int64(f.a.size(r))
	return true
}

func (f *frozen) keep(slot slots.Slot, r Ref, offset, size int) {
	switch {
	case !f.guarded.Has(slot):
	case !f.a.isLarge(r):
		f.keepOnce(slot, r, f.a.size(r))
	case !f.isNew(r):
		for at := offset &^ (largeUnit - 1); at < offset+size; at += largeUnit {
			f.keepOnce(slot, r+Ref(at), largeUnit)
		}
	}
}

func (f *frozen) keepOnce(slot slots.Slot, start Ref, size int) {
	if _, noted := f.copies[start]; noted {
		return
	}
	old := f.a.alloc(size, false)
	copy(f.a.bytes(old, 0, size), f.a.bytes(start, 0, size))
	f.held += int64(size)
	f.note(slot, start, old)
}

// A View reads blocks as they were when the arena was frozen or, from Heap.View, as they are.
type View struct {
	a *Arena
	f *frozen
}

// View returns a view of the present, so that one walk over a structure can serve a snapshot too.
func (h Heap) View() View { return View{a: h.a} }

// Read returns part of a block. The slice may be live memory: it is valid only until the arena is
// next written, so a walk that pauses must copy what it needs, or read again.
func (v View) Read(r Ref, offset, size int) []byte {
	if v.f == nil {
		return v.a.bytes(r, offset, size)
	}
	if !v.a.isLarge(r) {
		if old := v.f.copies[r]; old != 0 {
			r = old
		}
		return v.a.bytes(r, offset, size)
	}
	image, patched := v.a.bytes(r, offset, size), false
	for at := offset &^ (largeUnit - 1); at < offset+size; at += largeUnit {
		old := v.f.copies[r+Ref(at)]
		if old == 0 {
			continue
		}
		if !patched {
			image, patched = append([]byte(nil), image...), true
		}
		skip := max(0, offset-at)
		copy(image[at+skip-offset:], v.a.bytes(old, skip, largeUnit-skip))
	}
	return image
}

// Head returns the start of a block: all of a small one, and the first page of a large one.
func (v View) Head(r Ref) []byte {
	if v.a.isLarge(r) {
		return v.Read(r, 0, largeUnit)
	}
	return v.Read(r, 0, v.a.small.size(r))
}

// Prefetch asks the processor to load the start of a block.
func (v View) Prefetch(r Ref) { Prefetch(&v.a.mem[r]) }

// Load returns a copy of the T at an offset of a block.
func Load[T any](v View, r Ref, offset int) T { return *As[T](v.Read(r, offset, SizeOf[T]())) }

// Block returns all of a block. It copies a large one that has been written since the freeze.
func (v View) Block(r Ref) []byte { return v.Read(r, 0, v.a.size(r)) }
