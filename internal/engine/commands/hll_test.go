package commands_test

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/pkg/slots"
)

func TestHLLCountsWithinItsError(t *testing.T) {
	c, added := enginetest.Standalone(t).Client(), 0
	for _, n := range []int{10, 100, 1000, 10_000, 40_000, 200_000} {
		c.Do(withNumbers(added, n, "PFADD", "h")...)
		added = n
		if count, _ := strconv.ParseFloat(c.Do("PFCOUNT", "h").Text, 64); math.Abs(count/float64(n)-1) > 3*0.0081 {
			t.Errorf("%d elements count as %v", n, count)
		}
	}
}

// The model is a set: however elements arrive, a value has the registers of one that got each just once.
func TestHLLAgainstSetUnderASnapshot(t *testing.T) {
	r := enginetest.NewRig(t)
	c := r.Client("")
	rapid.Check(t, func(t *rapid.T) {
		r.Send("", "DEL", "{a}0", "{a}1")
		r.Primary.Limits.HLLSparseBytes = rapid.SampledFrom([]int{0, 100, 3000, 10_000}).Draw(t, "limit")
		model := [2]map[int]bool{{}, {}}
		for step := range 6 {
			if step == 3 {
				r.BeginSnapshots()
			}
			i, first, n := rapid.IntRange(0, 1).Draw(t, "key"), rapid.IntRange(0, 3000).Draw(t, "first"), rapid.IntRange(0, 400).Draw(t, "n")
			r.Send("", withNumbers(first, first+n, "PFADD", "{a}"+strconv.Itoa(i))...)
			for element := range n {
				model[i][first+element] = true
			}
		}
		r.Send("", "PFMERGE", "{a}0", "{a}1")
		once := []string{"PFADD", "once"}
		for element := range 3400 {
			if model[0][element] || model[1][element] {
				once = append(once, strconv.Itoa(element))
			}
		}
		r.Send("", "DEL", "once")
		r.Send("", once...)
		c.Replies()
		if got, want := c.Do("PFCOUNT", "{a}0").Text, c.Do("PFCOUNT", "once").Text; got != want {
			t.Fatalf("the union counts %s, and the same elements %s", got, want)
		}
		r.Check()
	})
}

func TestPfcountKeepsItsResultOnlyWhereWritesMayHappen(t *testing.T) {
	s := enginetest.Standalone(t)
	c := s.Client()
	c.Want("PFADD h a", "(integer) 1")
	s.Log.Take()
	s.SetSlots(slots.Set{}, slots.Set{})
	c.Want("PFCOUNT h", "(integer) 1")
	wantEffects(t, s, "")
	s.SetSlots(slots.Full(), slots.Set{})
	c.Want("PFCOUNT h", "(integer) 1")
	c.Want("PFCOUNT h", "(integer) 1")
	wantEffects(t, s, "PFCOUNT h")
}

func FuzzHLL(f *testing.F) {
	const stale = "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80"
	for _, registers := range []string{"", "\x7f", "\x7f\xff", "\x7f\xff\xff", "\x7f\xfe\x40", strings.Repeat("\xff", 4096), strings.Repeat("\x00", 40_000)} {
		f.Add("\x01"+stale+registers, "element")
	}
	f.Add("\x00"+stale+strings.Repeat("\xff", 12288), "element")
	f.Fuzz(func(t *testing.T, value, element string) {
		c := enginetest.Standalone(t).Client()
		for _, command := range [][]string{{"PFCOUNT", "h"}, {"PFADD", "h", "a", element}, {"PFMERGE", "h", "h"}} {
			c.Do("SET", "h", "HYLL"+value)
			if c.Do(command...).Kind == '-' && c.Do("GET", "h").Text != "HYLL"+value {
				t.Errorf("%s was refused and changed the value", command[0])
			}
		}
	})
}
