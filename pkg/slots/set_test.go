package slots

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// drawSet returns a set and its model.
func drawSet(t *rapid.T) (set Set, has [Count]bool) {
	slot := rapid.OneOf(rapid.IntRange(0, 200), rapid.IntRange(Count-200, Count-1))
	for range rapid.IntRange(0, 4).Draw(t, "ranges") {
		first, last, hole := slot.Draw(t, "first"), slot.Draw(t, "last"), slot.Draw(t, "hole")
		set = set.Union(Span(Slot(first), Slot(last)))
		for i := first; i <= last; i++ {
			has[i] = true
		}
		set.Remove(Slot(hole))
		has[hole] = false
	}
	return set, has
}

func TestSetsMatchAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, inA := drawSet(t)
		b, inB := drawSet(t)
		union, both, rest := a.Union(b), a.Intersect(b), a.Without(b)
		var want []Slot
		for i := range Slot(Count) {
			if a.Has(i) != inA[i] || union.Has(i) != (inA[i] || inB[i]) || both.Has(i) != (inA[i] && inB[i]) || rest.Has(i) != (inA[i] && !inB[i]) {
				t.Fatalf("%v and %v go wrong at %d", a, b, i)
			}
			if inA[i] {
				want = append(want, i)
			}
		}
		if !slices.Equal(slices.Collect(a.All()), want) || a.Len() != len(want) {
			t.Fatalf("%v has %d slots, want %d", a, a.Len(), len(want))
		}
		text, _ := a.MarshalText()
		if err := b.UnmarshalText(text); err != nil || b != a {
			t.Fatalf("%s reads back as %v, %v", text, b, err)
		}
	})
}

func TestSetsAsText(t *testing.T) {
	for text, want := range map[string]string{"": "", "0-16383": "0-16383", "7,5-5,0-2,1-3,6": "0-3,5-7", "16383,0": "0,16383"} {
		var set Set
		if err := set.UnmarshalText([]byte(text)); err != nil || set.String() != want {
			t.Errorf("%q reads as %v, %v", text, set, err)
		}
	}
	for _, text := range []string{"16384", "0-16384", "65536", "2-1", "-1", "1-", "1-2-3", "1,x", "1 2"} {
		if set := Full(); set.UnmarshalText([]byte(text)) == nil || set != Full() {
			t.Errorf("%q is accepted, or changes the set", text)
		}
	}
}
