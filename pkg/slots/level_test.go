package slots

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// evenLoad gives each slot a load of 1, and some more.
func evenLoad(extra map[Slot]float64) []float64 {
	load := slices.Repeat([]float64{1}, Count)
	for slot, more := range extra {
		load[slot] += more
	}
	return load
}

// level plans, checks that the steps lead to what the plan says, and that planning again finds nothing to do.
func level(t *testing.T, goal Leveling, owned []Set) (plan Level, moved int) {
	t.Helper()
	goal.Tolerance = 0.1
	plan = goal.Plan(owned)
	after := slices.Clone(owned)
	for _, step := range plan.Steps {
		if step.Slots.Without(owned[step.From].Without(goal.Pinned)).Len() > 0 {
			t.Fatalf("shard %d may not give %s", step.From, step.Slots)
		}
		after[step.From], after[step.To] = after[step.From].Without(step.Slots), after[step.To].Union(step.Slots)
		moved += step.Slots.Len()
	}
	again := goal.Plan(after)
	for shard := range owned {
		if math.Abs(again.Before[shard]-plan.After[shard]) > 1e-6*(1+plan.After[shard]) {
			t.Errorf("shard %d ends with %v, and the plan says %v", shard, again.Before[shard], plan.After[shard])
		}
	}
	if plan.Even && len(again.Steps) > 0 {
		t.Errorf("a second plan has %d steps", len(again.Steps))
	}
	return plan, moved
}

func wantLoads(t *testing.T, plan Level, want ...float64) {
	t.Helper()
	if !slices.EqualFunc(plan.After, want, func(got, want float64) bool { return math.Abs(got-want) <= 0.03*want }) {
		t.Errorf("the shards end with %v, not %v", plan.After, want)
	}
}

func TestAnEvenOrIdleLoadStays(t *testing.T) {
	for _, load := range [][]float64{evenLoad(nil), evenLoad(map[Slot]float64{7: 300}), make([]float64, Count)} {
		if plan, moved := level(t, Leveling{Load: load}, Divide(3)); moved > 0 || !plan.Even || len(plan.Dominant) > 0 {
			t.Errorf("%d slots move: %v, %v", moved, plan.Even, plan.Dominant)
		}
	}
}

func TestADominantSlotIsLeftAloneOnItsShard(t *testing.T) {
	plan, _ := level(t, Leveling{Load: evenLoad(map[Slot]float64{7: Count})}, Divide(3))
	wantLoads(t, plan, Count, Count/2, Count/2)
	if !slices.Equal(plan.Dominant, []Slot{7}) || !plan.Even || len(plan.Steps) != 2 || len(plan.Steps[0].Slots.Ranges()) > 3 {
		t.Errorf("got %v", plan)
	}
}

func TestTwoDominantSlotsAreParted(t *testing.T) {
	plan, _ := level(t, Leveling{Load: evenLoad(map[Slot]float64{7: Count, 8: Count})}, Divide(4))
	slices.Sort(plan.After)
	wantLoads(t, plan, Count/2, Count/2, Count, Count)
}

func TestHotSlotsMoveInPlaceOfManyColdOnes(t *testing.T) {
	hot := map[Slot]float64{}
	for slot := range Slot(20) {
		hot[100*slot] = 500
	}
	plan, moved := level(t, Leveling{Load: evenLoad(hot)}, Divide(2))
	wantLoads(t, plan, Count/2+5000, Count/2+5000)
	if moved > 10 {
		t.Errorf("%d slots move", moved)
	}
}

func TestLevelingHeedsWeightsPinsAndRoom(t *testing.T) {
	plan, _ := level(t, Leveling{Load: evenLoad(nil), Weights: []float64{3, 1, 0}}, Divide(3))
	wantLoads(t, plan, Count*3/4, Count/4, 0)

	if _, moved := level(t, Leveling{Load: make([]float64, Count), Weights: []float64{1, 0}}, Divide(2)); moved != Count/2 {
		t.Errorf("a shard of weight 0 gives %d idle slots", moved)
	}

	plan, _ = level(t, Leveling{Load: evenLoad(map[Slot]float64{7: 4000, 8: 4000}), Pinned: Span(7, 8)}, Divide(2))
	wantLoads(t, plan, Count/2+4000, Count/2+4000)

	goal := Leveling{Load: evenLoad(nil), Size: evenLoad(nil), Room: []float64{0, 100, Count}}
	plan, _ = level(t, goal, []Set{Full(), {}, {}})
	if plan.After[1] != 100 || plan.After[2] < Count/3 || plan.Even || !plan.Cramped {
		t.Errorf("got %v: even %t, cramped %t", plan.After, plan.Even, plan.Cramped)
	}
}

func TestSkewedLoadsAreLevelledInFewSteps(t *testing.T) {
	for seed, shards := range []int{2, 3, 5, 10, 30, 100, 500} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		load := make([]float64, Count)
		for rank, slot := range random.Perm(Count) {
			load[slot] = 1 / float64(rank+1)
		}
		plan, moved := level(t, Leveling{Load: load}, Divide(shards))
		t.Logf("%d shards: %d slots in %d steps, even %t", shards, moved, len(plan.Steps), plan.Even)
		if !plan.Even && shards < 500 || len(plan.Steps) > 4*shards || slices.Max(plan.After) > slices.Max(plan.Before) {
			t.Errorf("%d shards end with %v in %d steps", shards, plan.After, len(plan.Steps))
		}
	}
}
