package slots

import (
	"cmp"
	"slices"
)

// Divide shares all slots among shards, as one range each, in order. Sizes differ by at most one.
// It returns nil if shards is not positive.
func Divide(shards int) []Set {
	if shards <= 0 {
		return nil
	}
	sets := make([]Set, shards)
	boundary := func(i int) int { return (i*Count + shards/2) / shards }
	for i := range sets {
		if first, end := boundary(i), boundary(i+1); first < end {
			sets[i] = Span(Slot(first), Slot(end-1))
		}
	}
	return sets
}

// A Step moves slots between two shards, which are named by their index.
type Step struct {
	From, To int
	Slots    Set
}

// Rebalance plans how shards that own the given disjoint sets get shares that differ by at most
// one. No plan moves fewer slots. A shard only gives or only receives, so the steps can run in
// any order. The same sets always give the same plan.
func Rebalance(owned []Set) (plan []Step) {
	owned = slices.Clone(owned)
	surplus := surpluses(owned)
	from := 0
	for to := range owned {
		for surplus[to] < 0 {
			for surplus[from] <= 0 {
				from++
			}
			n := min(surplus[from], -surplus[to])
			moved := pick(&owned[from], &owned[to], n)
			owned[from], owned[to] = owned[from].Without(moved), owned[to].Union(moved)
			surplus[from] -= n
			surplus[to] += n
			plan = append(plan, Step{From: from, To: to, Slots: moved})
		}
	}
	return plan
}

// surpluses returns how many slots each shard has beyond its share. The slots that do not divide
// evenly stay with the largest shards, where they need not move.
func surpluses(owned []Set) []int {
	surplus, bySize, total := make([]int, len(owned)), make([]int, len(owned)), 0
	for i := range owned {
		surplus[i], bySize[i] = owned[i].Len(), i
		total += surplus[i]
	}
	slices.SortStableFunc(bySize, func(a, b int) int { return cmp.Compare(surplus[b], surplus[a]) })
	for rank, i := range bySize {
		surplus[i] -= total / len(owned)
		if rank < total%len(owned) {
			surplus[i]--
		}
	}
	return surplus
}

// pick chooses n of the giver's slots so that both shards are left with few ranges: first those that
// extend a range of the receiver, then the shortest. It cuts at most one range, and from an end.
func pick(giver, receiver *Set, n int) (picked Set) {
	follows := func(r Range) bool { return r.First > 0 && receiver.Has(r.First-1) }
	precedes := func(r Range) bool { return r.Last < Count-1 && receiver.Has(r.Last+1) }
	cost := func(r Range) int {
		if follows(r) || precedes(r) {
			return int(r.Last - r.First)
		}
		return int(r.Last-r.First) + Count
	}
	ranges := giver.Ranges()
	slices.SortStableFunc(ranges, func(a, b Range) int { return cmp.Compare(cost(a), cost(b)) })
	for ; n > 0; ranges = ranges[1:] {
		r := ranges[0]
		size := min(n, int(r.Last-r.First)+1)
		if follows(r) {
			picked.addRange(r.First, r.First+Slot(size-1))
		} else {
			picked.addRange(r.Last-Slot(size-1), r.Last)
		}
		n -= size
	}
	return picked
}
