package commands

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// A ranked stands for an element in a sort. Most comparisons need only its rank.
type ranked struct {
	rank  uint64
	index int
}

// rankOfFloat keeps the order of floats that are not NaN.
func rankOfFloat(f float64) uint64 {
	if f < 0 {
		return ^math.Float64bits(f)
	}
	return math.Float64bits(f) | 1<<63
}

func byIndex(a, b ranked) int { return a.index - b.index }

// few items are sorted by comparing each with each.
const few = 12

// sortWindow makes items[from:to] what it would be if all were sorted by rank, and then by tie. It is a
// quicksort that skips the parts outside the window, and so takes linear time for a small one.
func sortWindow(items []ranked, from, to int, tie func(a, b ranked) int) {
	for from < to && to > 0 && from < len(items) {
		if len(items) <= few {
			sortFew(items, tie)
			return
		}
		pivot := choosePivot(items)
		split := moveToFront(items, pivot, 0)
		if split > 0 {
			sortWindow(items[:split], from, to, tie)
		} else { // none is below the pivot, so its equals come next
			split = moveToFront(items, pivot, 1)
			if from < split {
				slices.SortFunc(items[:split], tie)
			}
		}
		items, from, to = items[split:], from-split, to-split
	}
}

// choosePivot returns the median of three ranks. They are drawn at random, so that no input is slow.
func choosePivot(items []ranked) uint64 {
	var three [3]uint64
	draw := rand.Uint64()
	for i := range three {
		var at uint64
		at, draw = bits.Mul64(draw, uint64(len(items)))
		three[i] = items[at].rank
	}
	return max(min(three[0], three[1]), min(max(three[0], three[1]), three[2]))
}

// moveToFront gathers the items whose rank is below pivot+extra, for an extra of 0 or 1, and returns their
// number. It has no branch that depends on a rank, since none could be predicted.
func moveToFront(items []ranked, pivot, extra uint64) (n int) {
	for i, item := range items {
		items[i] = items[n]
		items[n] = item
		_, below := bits.Sub64(item.rank, pivot, extra)
		n += int(below)
	}
	return n
}

// sortFew finds each item's place by counting the lower ranks, which also takes no such branch.
func sortFew(items []ranked, tie func(a, b ranked) int) {
	var unsorted [few]ranked
	var taken [few]uint8 // by equals, from each place on
	copy(unsorted[:], items)
	for _, item := range unsorted[:len(items)] {
		var place uint64
		for i := range items {
			_, below := bits.Sub64(unsorted[i].rank, item.rank, 0)
			place += below
		}
		at := place + uint64(taken[place])
		taken[place]++
		for ; at > place && tie(item, items[at-1]) < 0; at-- {
			items[at] = items[at-1]
		}
		items[at] = item
	}
}

// emptied returns a slice to fill again: the same one, unless a big command has made it too big to keep.
func emptied[T any](s []T, mostKept int) []T {
	if cap(s) > mostKept {
		return nil
	}
	clear(s)
	return s[:0]
}
