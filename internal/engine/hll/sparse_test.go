package hll

import (
	"math/rand/v2"
	"testing"
)

// randomRuns has the runs that a writer makes or, if damaged, any bytes.
func randomRuns(random *rand.Rand, damaged bool) (s sparse) {
	gap := 16 << random.IntN(8)
	for left := registerCount; left > 0; {
		zeros := min(random.IntN(gap), left)
		ranks := min(1+random.IntN(maxRankRun), left-zeros)
		s = appendRun(appendRun(s, 0, zeros), uint8(1+random.IntN(maxSparseRank)), ranks)
		left -= zeros + ranks
	}
	for i := 0; damaged && i < 1+len(s)/10; i++ {
		s[random.IntN(len(s))] = []byte{longZerosTag, byte(random.IntN(256))}[random.IntN(2)]
	}
	return s
}

func TestFindingAndMergingAgreeWithReadingRunByRun(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 100 {
		s := randomRuns(random, round%2 == 1)
		var got, want Registers
		index, at := 0, 0
		for previous := 0; at < len(s); {
			run := s.runAt(at)
			for _, before := range []int{0, run.len - 1} {
				if found, _ := s.find(index + before); found != (spot{run, at, previous, before}) {
					t.Fatalf("register %d of %x is at %+v, not in the run at %d", index+before, []byte(s), found, at)
				}
			}
			for i := index; i < min(index+run.len, registerCount); i++ {
				want[i] = run.rank
			}
			index, at, previous = index+run.len, at+run.size, at
		}
		if _, found := s.find(index); found {
			t.Fatalf("%x has a register past its end", []byte(s))
		}
		if sound := s.mergeInto(&got); sound != (index == registerCount && at == len(s)) || sound && got != want {
			t.Fatalf("%x is merged wrongly; sound: %v", []byte(s), sound)
		}
	}
}
