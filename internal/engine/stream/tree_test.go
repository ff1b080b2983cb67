package stream

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// A wide value makes for small nodes, and so for a tall tree.
type wide [30]uint64

func TestTreeAgainstSlice(t *testing.T) {
	m := newMachine(t)
	defer m.space.Close()
	heap, random := m.space.Arena.Heap(0), rand.New(rand.NewPCG(1, 2))
	var tr tree[wide]
	var model []ID
	tallest := int32(0)
	for round := range 8 { // The tree grows and shrinks in turn: at random, and at one end.
		for i := 0; round%2 == 0 && i < 12_000 || round%2 == 1 && len(model) > 0; i++ {
			id := ID{random.Uint64N(1000), random.Uint64N(1000)}
			if round%4 > 1 {
				id = []ID{{uint64(i), 0}, {1000 - uint64(i)/100, 100 - uint64(i)%100}}[round/4]
			}
			at, found := slices.BinarySearchFunc(model, id, compareIDs)
			checkNeighbours(t, &tr, m, model, id)
			if round%2 == 1 {
				at = min(at, len(model)-1)
				tr.remove(heap, model[at])
				model = slices.Delete(model, at, at+1)
			} else if !found {
				tr.insert(heap, id, wide{id.Ms, id.Seq})
				model = slices.Insert(model, at, id)
			}
			tallest = max(tallest, tr.height)
			if tr.count != len(model) {
				t.Fatalf("round %d: %d items, want %d", round, tr.count, len(model))
			}
		}
	}
	if used := m.space.Arena.Used(); used != 0 || tallest < 2 {
		t.Fatalf("%d bytes are left of a tree of height %d", used, tallest)
	}
}

func checkNeighbours(t *testing.T, tr *tree[wide], m *machine, model []ID, id ID) {
	heap := m.space.Arena.Heap(0)
	is := func(got *item[wide], at int) bool {
		if at < 0 || at == len(model) {
			return got == nil
		}
		return got != nil && *got == item[wide]{wide{model[at].Ms, model[at].Seq}, model[at]}
	}
	above, found := slices.BinarySearchFunc(model, id, compareIDs)
	below := above - 1
	if found {
		below = above
	}
	if !is(tr.ceiling(heap, id), above) || !is(tr.floor(heap, id), below) || (tr.find(heap, id) != nil) != found {
		t.Fatalf("the neighbours of %v among %d items are wrong", id, len(model))
	}
}
