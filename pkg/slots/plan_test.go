package slots

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestDivide(t *testing.T) {
	if got, want := fmt.Sprint(Divide(3)), "[0-5460 5461-10922 10923-16383]"; got != want {
		t.Errorf("three shards get %s, want %s", got, want)
	}
	if Divide(0) != nil || Rebalance(nil) != nil {
		t.Error("a plan for no shards")
	}
	for _, shards := range []int{1, 2, 7, 100, 1000, Count} {
		next := Slot(0)
		for i, set := range Divide(shards) {
			size := set.Len()
			if set != Span(next, next+Slot(size)-1) || size < Count/shards || size > Count/shards+1 {
				t.Fatalf("shard %d of %d gets %v", i, shards, set)
			}
			next += Slot(size)
		}
		if next != Count {
			t.Errorf("%d shards get %d slots", shards, next)
		}
	}
}

func TestANewShardGetsNeighbouringSlots(t *testing.T) {
	got := fmt.Sprint(Rebalance(append(Divide(3), Set{})))
	if want := "[{0 3 4096-5460} {1 3 5461-6826} {2 3 15019-16383}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRebalanceIsEvenAndMinimal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		owned := make([]Set, rapid.IntRange(1, 12).Draw(t, "shards"))
		for first := 0; first < Count; {
			end := min(first+rapid.IntRange(1, 6000).Draw(t, "size"), Count)
			owned[rapid.IntRange(0, len(owned)-1).Draw(t, "owner")].addRange(Slot(first), Slot(end-1))
			first = end
		}
		before, share := slices.Clone(owned), Count/len(owned)
		plan := Rebalance(owned)
		if !slices.Equal(owned, before) || !slices.Equal(plan, Rebalance(owned)) {
			t.Fatal("planning changed its input, or gave two plans")
		}

		// Shards below the share must be filled, and those above it plus one must be drained.
		missing, excess, moved := 0, 0, 0
		for _, set := range owned {
			missing += max(share-set.Len(), 0)
			excess += max(set.Len()-share-1, 0)
		}
		for _, step := range plan {
			if step.Slots.Len() == 0 || step.Slots.Intersect(before[step.From]).Intersect(owned[step.From]) != step.Slots {
				t.Fatalf("%v moves nothing, or slots of another shard", step)
			}
			owned[step.From], owned[step.To] = owned[step.From].Without(step.Slots), owned[step.To].Union(step.Slots)
			moved += step.Slots.Len()
		}
		if moved != max(missing, excess) {
			t.Fatalf("moved %d slots, where %d are enough", moved, max(missing, excess))
		}
		added := 0
		for i, set := range owned {
			if set.Len() != share && set.Len() != share+1 {
				t.Fatalf("shard %d ends with %d slots", i, set.Len())
			}
			added += len(set.Ranges()) - len(before[i].Ranges())
		}
		if added > len(plan) || len(Rebalance(owned)) > 0 {
			t.Fatalf("%d steps added %d ranges, and leave %v to do", len(plan), added, Rebalance(owned))
		}
	})
}

func TestGoals(t *testing.T) {
	firstIsHuge := func(slot Slot) float64 {
		if slot == 0 {
			return 1e6
		}
		return 1
	}
	threeLumps := func(slot Slot) float64 { return map[Slot]float64{0: 1e6, 1: 1e6, 2: 1e6 - 10}[slot] }
	for name, c := range map[string]struct {
		goal  Goal
		owned []Set
		want  string
	}{
		"equal shares":       {Goal{Weights: []float64{2, 2, 2, 2}}, append(Divide(3), Set{}), "[{0 3 4096-5460} {1 3 5461-6826} {2 3 15019-16383}]"},
		"weights":            {Goal{Weights: []float64{1, 3}}, Divide(2), "[{0 1 4096-8191}]"},
		"within tolerance":   {Goal{Weights: []float64{100, 101}, Tolerance: 0.02}, Divide(2), "[]"},
		"a huge slot stays":  {Goal{Cost: firstIsHuge}, Divide(2), "[{0 1 1-8191}]"},
		"no share, no slots": {Goal{Cost: firstIsHuge, Weights: []float64{0, 1}}, Divide(2), "[{0 1 0-8191}]"},
		"only one gives": {
			Goal{Weights: []float64{1, 1, 0}, MayGive: func(shard int) bool { return shard == 2 }},
			[]Set{Span(0, 15999), {}, Span(16000, 16383)}, "[{2 1 16000-16383}]",
		},
		"no large move for a tiny gain": {Goal{Cost: threeLumps, Tolerance: 0.02}, []Set{Span(0, 1), Span(2, 2)}, "[]"},
		"no shards":                     {Goal{}, nil, "[]"},
	} {
		if got := fmt.Sprint(c.goal.Plan(c.owned)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
