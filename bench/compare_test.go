package main

import (
	"errors"
	"regexp"
	"slices"
	"testing"
)

func TestLossesToEitherRivalComeWorstFirst(t *testing.T) {
	b := bench{versions: []string{"slotkv", "one", "two"}}
	b.gains("wins", perCPU, []float64{1, 2, 0.999})
	if cells := b.gains("close", perByte, []float64{10, 9, missing}); !slices.Equal(cells, []string{"0.90x", "–"}) {
		t.Errorf("got %q", cells)
	}
	b.gains("far", perCPU, []float64{10, 9.5, 5})
	want := "- far: 0.50x per CPU second to two; 0.95x per CPU second to one\n- close: 0.90x items per byte to one\n"
	if got := b.losses(); got != want {
		t.Errorf("got %q", got)
	}
}

func TestAPartThatFailsLeavesTheOthersTheirResults(t *testing.T) {
	b := bench{only: regexp.MustCompile("")}
	for _, name := range []string{"before", "broken", "after"} {
		b.try(name, func() {
			if name == "broken" {
				b.ok(errors.New("no reply"))
			}
			b.table(name, "Work").add(name)
		})
	}
	want := "\n### before\n\n| Work |\n|---|\n| before |\n\n### after\n\n| Work |\n|---|\n| after |\n"
	if b.results.String() != want || !slices.Equal(b.failures, []string{"broken: no reply"}) {
		t.Errorf("got %q, and the failures %q", b.results.String(), b.failures)
	}
}
