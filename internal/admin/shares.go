package admin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// maxWeight is the most that a shard can weigh; more is refused.
const maxWeight = 1e6

// A portion is what a shard will own once the running moves are done, and the part of the whole that it is due.
type portion struct {
	shard topology.ShardID
	owned slots.Set
	due   float64
}

// sharesOf divides the whole by weight. A shard weighs 1 unless it is named, or is being removed.
func sharesOf(m *topology.Map, weights map[topology.ShardID]float64) ([]portion, error) {
	for _, id := range slices.Sorted(maps.Keys(weights)) {
		if m.Shard(id) == nil {
			return nil, fmt.Errorf("--weight names shard %d, and there is none", id)
		}
		if weight := weights[id]; math.IsNaN(weight) || weight < 0 || weight > maxWeight {
			return nil, fmt.Errorf("a weight must be between 0 and %d, not %v", int(maxWeight), weight)
		}
	}
	var total float64
	portions := make([]portion, len(m.Shards))
	for i, shard := range m.Shards {
		weight, named := weights[shard.ID]
		if shard.Retiring {
			weight = 0
		} else if !named {
			weight = 1
		}
		portions[i], total = portion{shard.ID, destined(m, &shard), weight}, total+weight
	}
	if total == 0 {
		return nil, errors.New("at least one shard must weigh more than 0")
	}
	for i := range portions {
		portions[i].due /= total
	}
	return portions, nil
}

func oneEach(slots.Slot) float64 { return 1 }

// surpluses returns by how much each portion's slots cost more than it is due.
func surpluses(portions []portion, cost func(slots.Slot) float64) (surplus []float64, total float64) {
	surplus = make([]float64, len(portions))
	for i := range portions {
		for slot := range portions[i].owned.All() {
			surplus[i] += cost(slot)
		}
		total += surplus[i]
	}
	for i := range portions {
		surplus[i] -= portions[i].due * total
	}
	return surplus, total
}

// share plans moves that bring the portions near what they are due. A shard gives its slots from the top,
// to one taker for as long as that has room, so that ranges stay whole. It keeps a slot that costs so
// much that moving it would make things no better, unless it is due nothing.
func share(portions []portion, cost func(slots.Slot) float64, mayGive func(topology.ShardID) bool) (plan []topology.Move) {
	surplus, _ := surpluses(portions, cost)
	var takers []int
	for i, p := range portions {
		if p.due > 0 && (surplus[i] <= 0 || !mayGive(p.shard)) {
			takers = append(takers, i)
		}
	}
	for giver, p := range portions {
		if slices.Contains(takers, giver) || !mayGive(p.shard) || len(takers) == 0 {
			continue
		}
		given, taker := make([]slots.Set, len(portions)), -1
		for _, slot := range slices.Backward(slices.Collect(p.owned.All())) {
			price := cost(slot)
			if taker < 0 || surplus[taker]+price > 0 {
				taker = slices.MinFunc(takers, func(a, b int) int { return cmp.Compare(surplus[a], surplus[b]) })
			}
			if p.due == 0 || surplus[giver] >= price/2 && price < surplus[giver]-surplus[taker] {
				given[taker].Add(slot)
				surplus[giver], surplus[taker] = surplus[giver]-price, surplus[taker]+price
			}
		}
		for _, taker := range takers {
			if given[taker].Len() > 0 {
				plan = append(plan, topology.Move{From: p.shard, To: portions[taker].shard, Slots: given[taker]})
			}
		}
	}
	return plan
}
