package arena

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/slotkv/slotkv/pkg/slots"
)

const modelSlots = 3

var (
	anySlot = rapid.Map(rapid.IntRange(0, modelSlots-1), func(n int) slots.Slot { return slots.Slot(n) })
	anySize = rapid.OneOf(rapid.IntRange(1, 24), rapid.IntRange(1, maxSmall), rapid.IntRange(maxSmall-8, 3*maxSmall))
)

// A block is what the model knows of one: its owner, and the bytes that were asked for.
type block struct {
	ref  Ref
	slot slots.Slot
	data []byte
}

// A model does to plain slices what it does to an arena.
type model struct {
	a      *Arena
	noise  *rand.ChaCha8
	blocks []*block
	view   View
	image  map[slots.Slot][]block // of the slots that are frozen; nil without a freeze
}

func (m *model) pick(t *rapid.T) (*block, Heap) {
	if len(m.blocks) == 0 {
		m.alloc(t)
	}
	b := m.blocks[rapid.IntRange(0, len(m.blocks)-1).Draw(t, "block")]
	return b, m.a.Heap(b.slot)
}

func (m *model) write(b *block, offset, size int) {
	_, _ = m.noise.Read(b.data[offset : offset+size])
	copy(m.a.Heap(b.slot).Edit(b.ref, offset, size), b.data[offset:])
}

func anyPart(t *rapid.T, data []byte) (offset, size int) {
	offset = rapid.IntRange(0, len(data)).Draw(t, "offset")
	return offset, rapid.IntRange(0, len(data)-offset).Draw(t, "length")
}

func (m *model) alloc(t *rapid.T) {
	b := &block{slot: anySlot.Draw(t, "slot"), data: make([]byte, anySize.Draw(t, "size"))}
	if rapid.Bool().Draw(t, "zeroed") {
		b.ref = m.a.Heap(b.slot).AllocZeroed(len(b.data))
	} else {
		b.ref = m.a.Heap(b.slot).Alloc(len(b.data))
		m.write(b, 0, len(b.data))
	}
	m.blocks = append(m.blocks, b)
}

func (m *model) free(t *rapid.T) {
	b, h := m.pick(t)
	h.Free(b.ref)
	m.blocks = slices.DeleteFunc(m.blocks, func(other *block) bool { return other == b })
}

func (m *model) edit(t *rapid.T) {
	b, _ := m.pick(t)
	offset, size := anyPart(t, b.data)
	m.write(b, offset, size)
}

func (m *model) refit(t *rapid.T) {
	b, h := m.pick(t)
	had := len(b.data)
	size := rapid.IntRange(had/2+1, 2*had).Draw(t, "size")
	if h.Refit(b.ref, size) {
		b.data = append(b.data, make([]byte, had)...)[:size]
		m.write(b, min(had, size), max(size-had, 0))
	}
}

func (m *model) clone(t *rapid.T) {
	b, _ := m.pick(t)
	slot := anySlot.Draw(t, "slot")
	m.blocks = append(m.blocks, &block{m.a.Heap(slot).Clone(b.ref), slot, slices.Clone(b.data)})
}

func (m *model) adopt(t *rapid.T) {
	b, from := m.pick(t)
	b.slot = anySlot.Draw(t, "slot")
	m.a.Heap(b.slot).Adopt(from, 0)
}

func (m *model) change(t *rapid.T) {
	changes := []func(*rapid.T){m.edit, m.alloc, m.free, m.adopt, m.refit, m.clone}
	changes[rapid.IntRange(0, len(changes)-1).Draw(t, "change")](t)
}

func (m *model) freeze(t *rapid.T) {
	var set slots.Set
	m.image = map[slots.Slot][]block{}
	for _, slot := range rapid.SliceOfN(anySlot, 1, 2*modelSlots).Draw(t, "slots") {
		set.Add(slot)
		m.image[slot] = nil
	}
	for _, b := range m.blocks {
		if set.Has(b.slot) {
			m.image[b.slot] = append(m.image[b.slot], block{b.ref, b.slot, slices.Clone(b.data)})
		}
	}
	m.view = m.a.Freeze(set)
}

// snapshot takes the next step of a snapshot, with other changes in its pauses.
func (m *model) snapshot(t *rapid.T) {
	pauses := 0
	pace := func() {
		pauses++
		if pauses < 8 {
			m.change(t)
		}
	}
	switch {
	case m.image == nil:
		m.freeze(t)
	case len(m.image) == 0:
		m.image = nil
		m.a.ThawAll(pace)
	default:
		slot := rapid.SampledFrom(slices.Sorted(maps.Keys(m.image))).Draw(t, "slot")
		delete(m.image, slot)
		m.a.Thaw(slot, pace)
	}
}

// compact moves the blocks of sparse pages, or all, with other changes in between.
func (m *model) compact(t *rapid.T) {
	for all := rapid.Bool().Draw(t, "all"); m.a.Drain(all); {
	}
	m.change(t)
	for _, b := range m.blocks[:rapid.IntRange(0, len(m.blocks)).Draw(t, "reached")] {
		b.ref = m.a.Heap(b.slot).Relocate(b.ref)
	}
	m.a.EndDrain()
}

func (m *model) check(t *rapid.T) {
	var used int64
	for _, b := range m.blocks {
		h := m.a.Heap(b.slot)
		if !bytes.Equal(h.Read(b.ref, 0, len(b.data)), b.data) {
			t.Fatalf("block %#x differs from what was written", b.ref)
		}
		used += int64(h.Size(b.ref))
	}
	if m.a.Data() != used {
		t.Fatalf("Data is %d, but the blocks take %d", m.a.Data(), used)
	}
	if m.image != nil {
		used += m.a.Held() - noteCost*int64(len(m.a.frozen.copies))
	}
	if m.a.Used() != used {
		t.Fatalf("Used is %d, but blocks and copies take %d", m.a.Used(), used)
	}
	for slot := range slots.Slot(modelSlots) {
		for _, b := range m.image[slot] {
			offset, size := anyPart(t, b.data)
			head := min(len(b.data), largeUnit)
			if !bytes.HasPrefix(m.view.Block(b.ref), b.data) || !bytes.HasPrefix(m.view.Head(b.ref), b.data[:head]) ||
				!bytes.Equal(m.view.Read(b.ref, offset, size), b.data[offset:offset+size]) {
				t.Fatalf("the image of block %#x has changed", b.ref)
			}
		}
	}
}

func TestBlocksAndTheirImageMatchAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{a: newArena(t), noise: rand.NewChaCha8([32]byte{})}
		t.Repeat(map[string]func(*rapid.T){
			"":         m.check,
			"snapshot": m.snapshot,
			"compact":  m.compact,
			"trim":     func(*rapid.T) { m.a.Trim() },
			"change": func(t *rapid.T) {
				for range rapid.IntRange(1, 12).Draw(t, "changes") {
					m.change(t)
				}
			},
		})
		for _, b := range m.blocks {
			m.a.Heap(b.slot).Free(b.ref)
		}
		if m.image != nil {
			m.a.ThawAll(func() {})
		}
		if m.a.Used() != 0 || m.a.Held() != 0 || m.a.small.inUse() != pageSize {
			t.Fatalf("with nothing left, %d bytes are used and %d held", m.a.Used(), m.a.Held())
		}
	})
}
