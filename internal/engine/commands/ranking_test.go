package commands

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAWindowIsThatOfAFullSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		items, kinds := make([]ranked, random.IntN(300)), 1+random.Uint64N(400)
		for i := range items {
			items[i] = ranked{random.Uint64N(kinds) - kinds/2, i} // the least ranks and the greatest
		}
		want := slices.Clone(items)
		slices.SortStableFunc(want, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
		to := random.IntN(len(items) + 1)
		from := random.IntN(to + 1)
		sortWindow(items, from, to, byIndex)
		if !slices.Equal(items[from:to], want[from:to]) {
			t.Fatalf("%d to %d of %d: %v, not %v", from, to, len(items), items[from:to], want[from:to])
		}
	}
}

func TestRanksKeepTheOrderOfFloats(t *testing.T) {
	floats := []float64{math.Inf(-1), -2, -1, -5e-324, math.Copysign(0, -1), 0, 5e-324, 1, 1.5, math.Inf(1)}
	for _, a := range floats {
		for _, b := range floats {
			if cmp.Compare(rankOfFloat(a), rankOfFloat(b)) != cmp.Compare(a, b) {
				t.Errorf("%v and %v have the ranks %#x and %#x", a, b, rankOfFloat(a), rankOfFloat(b))
			}
		}
	}
}
