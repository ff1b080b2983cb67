package arena

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/slotkv/slotkv/pkg/slots"
)

func newArena(t interface {
	Fatal(...any)
	Cleanup(func())
}) *Arena {
	a, err := New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := a.Close(); err != nil {
			t.Fatal(err)
		}
	})
	return a
}

func fill(h Heap, r Ref, c byte) { copy(h.Edit(r, 0, h.Size(r)), bytes.Repeat([]byte{c}, h.Size(r))) }

func holdsOnly(b []byte, c byte) bool { return bytes.Count(b, []byte{c}) == len(b) }

func TestEverySizeFitsWithLittleWaste(t *testing.T) {
	h := newArena(t).Heap(0)
	for size := 1; size <= maxSmall+2*largeUnit; size++ {
		first, second := h.Alloc(size), h.Alloc(size)
		alignment := 8
		if size&(size-1) == 0 {
			alignment = min(max(size, 8), largeUnit)
		}
		for _, r := range []Ref{first, second} {
			if got := h.Size(r); got < size || got > size+max(7, size/3) || int(r)%alignment != 0 || r>>RefBits != 0 {
				t.Fatalf("%d bytes got block %#x of %d", size, r, got)
			}
			h.Free(r)
		}
	}
}

// Many blocks of few sizes fill pages, empty them and hand them to other size classes.
func TestPagesAreSharedAndReturned(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := newArena(t)
		h := a.Heap(0)
		var live []Ref
		freeEvery := func(stride int) {
			kept := live[:0]
			for i, r := range live {
				if !holdsOnly(h.Read(r, 0, h.Size(r)), byte(r>>8)) {
					t.Fatalf("block %#x was overwritten", r)
				}
				if i%stride == 0 {
					h.Free(r)
				} else {
					kept = append(kept, r)
				}
			}
			live = kept
		}
		for range 4 {
			size := rapid.SampledFrom([]int{200, 1000, 5000, maxSmall}).Draw(t, "size")
			for range rapid.IntRange(1, 400).Draw(t, "blocks") {
				r := h.Alloc(size)
				fill(h, r, byte(r>>8))
				live = append(live, r)
			}
			freeEvery(rapid.IntRange(1, 4).Draw(t, "stride"))
			a.Trim()
		}
		freeEvery(1)
		for a.Trim() {
		}
		if a.small.inUse() != pageSize || len(a.small.spare) > sparePages {
			t.Fatalf("%d bytes of pages are in use, and %d pages spare", a.small.inUse(), len(a.small.spare))
		}
	})
}

func TestLargeBlocksComeBackZeroedAndTheirAddressesMerge(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := newArena(t)
		h := a.Heap(0)
		var live []Ref
		for range 12 {
			r := h.AllocZeroed(rapid.IntRange(1, 24).Draw(t, "size") * (trimBytes/8 + 100))
			h.Refit(r, h.Size(r)+rapid.IntRange(0, trimBytes).Draw(t, "growth"))
			for offset := h.Size(r) - 1; offset > 0; offset -= 16 * largeUnit {
				if h.Read(r, offset, 1)[0] != 0 {
					t.Fatalf("byte %d of new block %#x is not zero", offset, r)
				}
				h.Edit(r, offset, 1)[0] = 1
			}
			if rapid.Bool().Draw(t, "keep") {
				live = append(live, r)
			} else {
				h.Free(r)
			}
			if rapid.Bool().Draw(t, "trim") {
				a.Trim()
			}
		}
		for _, r := range live {
			h.Free(r)
		}
		for a.large.trim(0) {
		}
		if a.Used() != 0 || a.large.spanned != 0 || len(a.large.vacant[topOrder]) != 1 {
			t.Fatalf("%d bytes are used and %d addresses spanned", a.Used(), a.large.spanned)
		}
	})
}

func TestASnapshotCopiesOnlyTheWrittenPagesAndReleasesThemBySlot(t *testing.T) {
	a := newArena(t)
	h, outside := a.Heap(1), a.Heap(2)
	big, other := h.AllocZeroed(1<<30), outside.Alloc(64)
	view := a.Freeze(slots.Span(0, 1))

	fill(outside, other, 1)
	for range 2 {
		*EditAt[uint64](h, big, 5*largeUnit-4) = 1<<64 - 1
	}
	if want := int64(2 * (largeUnit + noteCost)); a.Held() != want {
		t.Errorf("a write across two pages holds %d bytes, want %d", a.Held(), want)
	}
	if then, now := Load[uint64](view, big, 5*largeUnit-4), *At[uint64](h, big, 5*largeUnit-4); then != 0 || now != 1<<64-1 {
		t.Errorf("the image has %#x and the present %#x", then, now)
	}
	a.Thaw(1, func() {})
	if a.Held() != 0 {
		t.Errorf("%d bytes are held after the thaw", a.Held())
	}
}

func TestExhaustedWarnsBeforeAddressesRunOut(t *testing.T) {
	a := newArena(t)
	blocks := 0
	for ; !a.Exhausted(); blocks++ {
		a.Heap(0).AllocZeroed(1 << 30)
	}
	if blocks != 257 {
		t.Errorf("exhausted after %d blocks of 1 GiB", blocks)
	}
}

// Each round frees all but a few blocks, and goes on with ones too large for the gaps that this leaves.
func TestExhaustedWarnsWhenAddressesAreScattered(t *testing.T) {
	a := newArena(t)
	h := a.Heap(0)
	var live []Ref
	for size := 512 << 20; size <= 16<<30; size *= 2 {
		for !a.Exhausted() {
			live = append(live, h.AllocZeroed(size))
		}
		if a.Full() {
			t.Fatalf("blocks of %d bytes have left no room for a copy", size)
		}
		pinned := map[Ref]bool{}
		live = slices.DeleteFunc(live, func(r Ref) bool {
			spare := pinned[r/Ref(2*size)]
			pinned[r/Ref(2*size)] = true
			if spare {
				h.Free(r)
			}
			return spare
		})
		for a.Trim() {
		}
	}
}

func TestSmallBlocksTakeNothingFromTheGoHeap(t *testing.T) {
	h := newArena(t).Heap(0)
	if n := testing.AllocsPerRun(100, func() {
		r := h.Alloc(48)
		h.Edit(r, 0, 48)[0] = 1
		h.Free(r)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// Past hugePageFrom, regions are begun whole for some blocks and page by page for others.
func TestBothWaysOfFillingARegionKeepTheirPagesApart(t *testing.T) {
	a := newArena(t)
	h := a.Heap(0)
	for round := range 3 {
		var blocks []Ref
		for _, size := range []int{maxSmall, maxScattered, maxSmall, maxSmall / 2, maxScattered} {
			for range (hugePageFrom/2 + (round+1)*pageSize) / size {
				blocks = append(blocks, h.Alloc(size))
				fill(h, blocks[len(blocks)-1], byte(len(blocks)))
			}
		}
		if idle := a.Idle(); idle > hugePage+3*pageSize {
			t.Errorf("%d bytes are resident and unused", idle)
		}
		for i, r := range blocks {
			if !holdsOnly(h.Read(r, 0, h.Size(r)), byte(i+1)) {
				t.Fatalf("block %d has been overwritten", i)
			}
			h.Free(r)
		}
		for a.Trim() {
		}
		if left := a.small.inUse(); left != pageSize { // page 0
			t.Fatalf("an empty arena has %d bytes of pages in use", left)
		}
	}
}
