package dict

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func TestAlgebraAgainstMaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		space, random := newSpace(t), rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		defer space.Close()
		prefixes := rapid.SampledFrom([][]string{{""}, {"", "-"}, {"m"}, {"", "0", "m"}}).Draw(t, "prefixes")
		spread := rapid.SampledFrom([]int{30, 500, 20_000}).Draw(t, "spread")
		var sets []Dict
		holders := map[string][]int{}
		for i := range rapid.SampledFrom([]int{1, 2, 2, 3, mostMerged + 2}).Draw(t, "sets") {
			e := space.DBs[0].Locate([]byte(strconv.Itoa(i)))
			b := Build(&e, Set, 0, rapid.SampledFrom([]Limits{{128, 64, 512}, {2000, 64, 2000}}).Draw(t, "limits"))
			some := prefixes[:1+random.IntN(len(prefixes))]
			for range rapid.SampledFrom([]int{0, 3, 100, 400, 1500, 6000}).Draw(t, "size") {
				name := some[random.IntN(len(some))] + strconv.Itoa(1+random.IntN(spread))
				b.Add([]byte(name), nil)
				holders[name] = slices.Compact(append(holders[name], i))
			}
			b.Store(&e)
			sets = append(sets, Of(&e))
		}
		expect := func(what string, got []string, wanted func(holders []int) bool) {
			want := slices.DeleteFunc(slices.Sorted(maps.Keys(holders)), func(name string) bool { return !wanted(holders[name]) })
			if !slices.Equal(got, want) {
				t.Fatalf("the %s has %d members that differ from the %d expected", what, len(got), len(want))
			}
		}
		expect("intersection", resultOf(Intersection, sets), func(in []int) bool { return len(in) == len(sets) })
		expect("difference", resultOf(Difference, sets), func(in []int) bool { return len(in) == 1 && in[0] == 0 })
		expect("union", resultOf(Union, sets), func([]int) bool { return true })
		expect("union with repeats", slices.Compact(resultOf(Members, sets)), func([]int) bool { return true })
	})
}

func resultOf(operation Operation, sets []Dict) (members []string) {
	operation(slices.Clone(sets), func(b Batch) bool {
		for _, name := range b.Names {
			members = append(members, string(name))
		}
		for _, n := range b.Ints {
			members = append(members, strconv.FormatInt(n, 10))
		}
		return true
	})
	slices.Sort(members)
	return members
}
