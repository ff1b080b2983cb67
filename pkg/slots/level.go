package slots

import (
	"cmp"
	"math"
	"slices"
)

const (
	// A slot is heavy from this fraction of the mean shard's load. Heavy slots are placed first, each by itself.
	heavyShare = 0.25
	// A slot is dominant from this fraction of its shard's share.
	dominantShare = 0.8
	// A light slot is hot from this multiple of the mean of its shard's loaded slots. Hot ones are given first, since
	// fewer moves then do. The others go in the order of their numbers, so that ranges stay whole.
	hotFactor = 4
	// rounding is the fraction of the whole load that counts as none.
	rounding = 1e-9
)

// A Leveling is the goal of evening out a load, which differs from a Goal in that a few slots may have most of it.
// Only slots that have load are moved, and only as many as it takes.
type Leveling struct {
	// Weights are as in a Goal. A shard of weight 0 gives away all that it may.
	Weights []float64
	// Load and Size have a number for each slot. Size may be nil if Room is.
	Load, Size []float64
	// Room is how much Size each shard can take in. Nil sets no limit.
	Room []float64
	// Pinned slots stay, and their load counts for their shards.
	Pinned Set
	// Tolerance is the fraction by which a shard may be off its target.
	Tolerance float64
}

// A Level is the outcome of a Leveling.
type Level struct {
	// Steps can run in any order, though a shard may both give and receive.
	Steps []Step
	// Before and After are each shard's load.
	Before, After []float64
	// Dominant are the slots that alone are most of their shard's share, or more than it, the heaviest first. In the latter
	// case the shard's target is to have no other load, and the rest is shared among the others.
	Dominant []Slot
	// Even is set if each shard ends within the tolerance of its target.
	Even bool
	// Cramped is set if a slot was not given to a shard for lack of room.
	Cramped bool
}

// A leveler holds a plan while it is made.
type leveler struct {
	Leveling
	Level
	shares []float64
	total  float64
	// divisible is what the total would be if no slot were more than the shards that lack such a slot get.
	divisible float64
	fixed     []float64 // each shard's load in pinned slots, and in the heavy ones that have been placed
	given     map[[2]int]*Set
}

// Plan returns the steps that level shards, which own the given disjoint sets. The same input always gives the same plan.
func (g Leveling) Plan(owned []Set) Level {
	l := &leveler{Leveling: g, shares: Goal{Weights: g.Weights}.shares(len(owned)), fixed: make([]float64, len(owned)), given: map[[2]int]*Set{}}
	l.Room = slices.Clone(g.Room)
	l.Before = make([]float64, len(owned))
	owner := make([]int, Count)
	var all []Slot
	for shard := range owned {
		for slot := range owned[shard].All() {
			all, owner[slot] = append(all, slot), shard
			l.Before[shard] += g.Load[slot]
			if g.Pinned.Has(slot) {
				l.fixed[shard] += g.Load[slot]
			}
		}
		l.total += l.Before[shard]
	}
	l.After = slices.Clone(l.Before)
	slices.SortStableFunc(all, func(a, b Slot) int { return cmp.Compare(g.Load[b], g.Load[a]) })
	l.findDivisible(all)

	light := make([][]Slot, len(owned))
	for _, slot := range all {
		switch {
		case g.Pinned.Has(slot):
		case g.Load[slot] > heavyShare*l.divisible/float64(len(owned)):
			owner[slot] = l.placeHeavy(slot, owner[slot])
		default:
			light[owner[slot]] = append(light[owner[slot]], slot)
		}
	}
	targets := l.targets()
	for _, overshoot := range []float64{g.Tolerance / 2, math.Inf(1)} { // The second round takes any move that helps.
		uneven, before := !l.reaches(targets), slices.Clone(l.After)
		for shard := range owned {
			if uneven && before[shard] > targets[shard] || l.shares[shard] == 0 {
				light[shard] = l.giveLight(shard, light[shard], targets, overshoot)
			}
		}
	}
	l.Even = l.reaches(targets)
	for _, slot := range all {
		if share := l.shares[owner[slot]]; g.Load[slot] > dominantShare*cmp.Or(share, slices.Max(l.shares))*l.total {
			l.Dominant = append(l.Dominant, slot)
		}
	}
	for route, set := range l.given {
		l.Steps = append(l.Steps, Step{From: route[0], To: route[1], Slots: *set})
	}
	slices.SortFunc(l.Steps, func(a, b Step) int { return cmp.Or(a.From-b.From, a.To-b.To) })
	return l.Level
}

// findDivisible takes the slots with the heaviest first, and gives each that needs it a whole shard, the largest first.
func (l *leveler) findDivisible(heaviest []Slot) {
	shares := slices.Sorted(slices.Values(l.shares))
	load, left := l.total, 1.0
	l.divisible = load
	for _, slot := range heaviest {
		last := len(shares) - 1
		if last == 0 || shares[last-1] == 0 || l.Load[slot] <= shares[last]*l.divisible {
			break
		}
		load, left, shares = load-l.Load[slot], left-shares[last], shares[:last]
		l.divisible = max(load/left, rounding*l.total)
	}
}

func (l *leveler) give(slot Slot, from, to int) {
	route := [2]int{from, to}
	if l.given[route] == nil {
		l.given[route] = new(Set)
	}
	l.given[route].Add(slot)
	l.After[from] -= l.Load[slot]
	l.After[to] += l.Load[slot]
	if l.Room != nil {
		l.Room[to] -= l.Size[slot] // and the giver gains none, since it may have to receive first
	}
}

func (l *leveler) fits(slot Slot, shard int) bool {
	return l.Room == nil || l.Size[slot] <= l.Room[shard]
}

// best returns the shard that ranks lowest of those that may take a slot from its owner, or -1.
func (l *leveler) best(slot Slot, owner int, rank func(shard int) float64) int {
	best, ideal := -1, -1
	for shard, share := range l.shares {
		if share == 0 || shard == owner {
			continue
		}
		if ideal < 0 || rank(shard) < rank(ideal) {
			ideal = shard
		}
		if l.fits(slot, shard) && (best < 0 || rank(shard) < rank(best)) {
			best = shard
		}
	}
	l.Cramped = l.Cramped || best != ideal
	return best
}

// placeHeavy leaves a slot with its owner, unless that cannot get down to its share by giving light slots and
// another shard would do clearly better. It returns where the slot goes.
func (l *leveler) placeHeavy(slot Slot, owner int) int {
	const tieBreak = 1e-6
	fullness := func(shard int) float64 { return (l.fixed[shard] + l.Load[slot]) / (l.shares[shard] * l.divisible) }
	to := owner
	if fullness(owner) > 1+l.Tolerance {
		other := l.best(slot, owner, func(shard int) float64 { return fullness(shard) + tieBreak*l.After[shard]/l.total })
		if other >= 0 && fullness(other)*(1+l.Tolerance) < fullness(owner) {
			to = other
			l.give(slot, owner, to)
		}
	}
	l.fixed[to] += l.Load[slot]
	return to
}

// targets returns what each shard should end with. One whose fixed load is above its share keeps just that,
// which lowers the shares of the others.
func (l *leveler) targets() []float64 {
	targets := slices.Clone(l.fixed)
	full := make([]bool, len(targets))
	for changed := true; changed; {
		changed = false
		load, shares := l.total, 0.0
		for shard := range targets {
			if full[shard] || l.shares[shard] == 0 {
				load -= l.fixed[shard]
			} else {
				shares += l.shares[shard]
			}
		}
		for shard, share := range l.shares {
			if full[shard] || share == 0 {
				continue
			}
			fair := load * share / shares
			targets[shard] = max(fair, l.fixed[shard])
			full[shard] = l.fixed[shard] > fair
			changed = changed || full[shard]
		}
	}
	return targets
}

func (l *leveler) reaches(targets []float64) bool {
	for shard, target := range targets {
		if math.Abs(l.After[shard]-target) > l.Tolerance*target+rounding*l.total {
			return false
		}
	}
	return true
}

// giveLight has a shard give slots while it is above its target, to one taker for as long as that is below its own,
// which it may overshoot by a fraction. It returns the slots that are left.
func (l *leveler) giveLight(giver int, light []Slot, targets []float64, overshoot float64) []Slot {
	excess := func(shard int) float64 { return l.After[shard] - targets[shard] }
	empties := l.shares[giver] == 0
	if !empties {
		light = slices.DeleteFunc(light, func(slot Slot) bool { return l.Load[slot] == 0 })
	}
	hot := hotFactor * (l.After[giver] - l.fixed[giver]) / float64(max(len(light), 1))
	heat := func(slot Slot) float64 { return max(l.Load[slot], hot) }
	slices.SortFunc(light, func(a, b Slot) int { return cmp.Or(cmp.Compare(heat(b), heat(a)), cmp.Compare(b, a)) })

	var kept []Slot
	taker, slack := -1, 0.0
	for _, slot := range light {
		load := l.Load[slot]
		wanted := excess(giver) > max(load/2, slack) && load-excess(giver) <= overshoot*targets[giver]
		if (wanted || empties) && (taker < 0 || excess(taker)+load > 0 || !l.fits(slot, taker)) {
			taker = l.best(slot, giver, excess)
		}
		helps := wanted && taker >= 0 && excess(taker) < 0 && load < excess(giver)-excess(taker) &&
			excess(taker)+load <= overshoot*targets[taker]
		if !helps && (!empties || taker < 0) {
			kept = append(kept, slot)
			continue
		}
		l.give(slot, giver, taker)
		if load > hot { // What is left after such slots is not worth many cold ones.
			slack = l.Tolerance / 10 * targets[giver]
		}
	}
	return kept
}
