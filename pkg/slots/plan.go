package slots

import (
	"cmp"
	"math"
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

// A Goal says how slots should be shared. The zero Goal gives every shard as many as any other.
type Goal struct {
	// Weights are the sizes of the shards' shares, relative to each other. None may be negative, and one must
	// be above 0. Nil makes them equal.
	Weights []float64
	// Cost is what a slot counts for, such as its bytes. Nil counts 1 for each.
	Cost func(Slot) float64
	// Tolerance leaves everything in place if no shard is further than this fraction from its share.
	// And a slot moves only for a gain of more than this fraction of its cost.
	Tolerance float64
	// MayGive limits the shards that slots are taken from. Nil allows all.
	MayGive func(shard int) bool
}

// Plan returns the steps that bring shards, which own the given disjoint sets, to the goal or near it.
// A shard only gives or only receives, so the steps can run in any order. The same input always gives the
// same plan. Equal shares of equal slots are reached exactly, by Rebalance. Any other goal is a packing
// problem, which is solved greedily.
func (g Goal) Plan(owned []Set) []Step {
	shares := g.shares(len(owned))
	excess, total := g.excess(owned, shares)
	if g.Tolerance > 0 && g.tolerates(excess, shares, total) {
		return nil
	}
	equal := !slices.ContainsFunc(shares, func(share float64) bool { return share != shares[0] })
	if equal && g.Cost == nil && g.MayGive == nil {
		return Rebalance(owned)
	}
	return g.approximate(owned, shares, excess)
}

// shares returns the fraction of the whole that each shard should have.
func (g Goal) shares(shards int) []float64 {
	shares := slices.Repeat([]float64{1}, shards)
	copy(shares, g.Weights)
	var total float64
	for _, weight := range shares {
		total += weight
	}
	for i := range shares {
		shares[i] /= total
	}
	return shares
}

func (g Goal) cost(slot Slot) float64 {
	if g.Cost == nil {
		return 1
	}
	return g.Cost(slot)
}

func (g Goal) mayGive(shard int) bool { return g.MayGive == nil || g.MayGive(shard) }

// excess returns by how much each shard's slots cost more than its share, and what all slots cost.
func (g Goal) excess(owned []Set, shares []float64) (excess []float64, total float64) {
	excess = make([]float64, len(owned))
	for i := range owned {
		for slot := range owned[i].All() {
			excess[i] += g.cost(slot)
		}
		total += excess[i]
	}
	for i := range owned {
		excess[i] -= shares[i] * total
	}
	return excess, total
}

func (g Goal) tolerates(excess, shares []float64, total float64) bool {
	for i := range excess {
		if math.Abs(excess[i]) > g.Tolerance*shares[i]*total {
			return false
		}
	}
	return true
}

// approximate has each shard give its slots from the top, to one taker for as long as that has room, so that
// ranges stay whole. A shard keeps a slot that costs so much that moving it would make things no better,
// unless its share is 0.
func (g Goal) approximate(owned []Set, shares, excess []float64) (plan []Step) {
	var takers []int
	for i := range owned {
		if shares[i] > 0 && (excess[i] <= 0 || !g.mayGive(i)) {
			takers = append(takers, i)
		}
	}
	if len(takers) == 0 {
		return nil
	}
	for giver := range owned {
		if slices.Contains(takers, giver) || !g.mayGive(giver) {
			continue
		}
		given := make([]Set, len(owned))
		taker := -1
		for _, slot := range slices.Backward(slices.Collect(owned[giver].All())) {
			cost := g.cost(slot)
			if taker < 0 || excess[taker]+cost > 0 {
				taker = slices.MinFunc(takers, func(a, b int) int { return cmp.Compare(excess[a], excess[b]) })
			}
			improves := excess[giver] >= cost/2 && (1+g.Tolerance)*cost < excess[giver]-excess[taker]
			if improves || shares[giver] == 0 {
				given[taker].Add(slot)
				excess[giver] -= cost
				excess[taker] += cost
			}
		}
		for _, taker := range takers {
			if given[taker].Len() > 0 {
				plan = append(plan, Step{From: giver, To: taker, Slots: given[taker]})
			}
		}
	}
	return plan
}

// Rebalance is the plan of the zero Goal: the shards' sizes end up differing by at most one, and no plan
// moves fewer slots.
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
			owned[from] = owned[from].Without(moved)
			owned[to] = owned[to].Union(moved)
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
	surplus := make([]int, len(owned))
	bySize := make([]int, len(owned))
	total := 0
	for i := range owned {
		surplus[i] = owned[i].Len()
		bySize[i] = i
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
