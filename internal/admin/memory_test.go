package admin

import (
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

func TestALumpIsNamedWhenThePlanLeavesTheMemoryUneven(t *testing.T) {
	const mb = 1_000_000
	for name, c := range map[string]struct {
		weights []float64
		bytes   map[slots.Slot]float64
		want    Lump
	}{
		"no keys":            {weights: []float64{1, 1}},
		"one small key":      {weights: []float64{1, 1}, bytes: map[slots.Slot]float64{1: 100}},
		"even after a move":  {weights: []float64{1, 1}, bytes: map[slots.Slot]float64{1: mb, 2: mb}},
		"more than a share":  {[]float64{1, 1}, map[slots.Slot]float64{1: 3 * mb, 9000: mb}, Lump{1, 3 * mb, 1, 3 * mb, 2 * mb}},
		"three for two":      {[]float64{1, 1}, map[slots.Slot]float64{1: 4 * mb, 9000: 3 * mb, 9001: 3 * mb}, Lump{9000, 3 * mb, 2, 6 * mb, 5 * mb}},
		"at a smaller share": {[]float64{3, 1}, map[slots.Slot]float64{1: 5 * mb, 9000: 3 * mb}, Lump{9000, 3 * mb, 2, 3 * mb, 2 * mb}},
		"no share":           {weights: []float64{0, 1}, bytes: map[slots.Slot]float64{1: mb}},
	} {
		halves := slots.Divide(2)
		m := &topology.Map{Shards: []topology.Shard{{ID: 1, Slots: halves[0]}, {ID: 2, Slots: halves[1]}}}
		goal := slots.Goal{Weights: c.weights, Tolerance: memoryTolerance, Cost: func(slot slots.Slot) float64 { return c.bytes[slot] + emptySlotCost }}
		var got Lump
		if lump := lumpAfter(m, planGoal(m, goal).Moves, goal); lump != nil {
			got = *lump
		}
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
