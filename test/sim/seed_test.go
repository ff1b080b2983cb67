package sim

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	firstSeed = flag.Uint64("sim.first", 1, "the first seed")
	seeds     = flag.Uint64("sim.seeds", 900, "how many seeds to run; a single one tells all that happens")
)

// maxFailures ends a run of seeds.
const maxFailures = 10

func story(seed uint64, without safeguard) (lines []string) {
	runSeed(seed, without, func(w *world, line string) {
		lines = append(lines, fmt.Sprintf("%8.3f %s", w.now.Seconds(), strings.ReplaceAll(line, port, "")))
	})
	return lines
}

func TestSeeds(t *testing.T) {
	if *seeds == 1 {
		fmt.Println(strings.Join(story(*firstSeed, ""), "\n"))
	}
	var failures, void, replies, failovers, attempts int
	var simulated time.Duration
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		w := runSeed(seed, "", nil)
		if w.failure != nil {
			t.Errorf("seed %d: %v\nreplay: go test ./test/sim -run TestSeeds -sim.seeds 1 -sim.first %d", seed, w.failure, seed)
			failures++
			if failures == maxFailures {
				t.FailNow()
			}
		}
		if w.oracle.void {
			void++
		}
		m := w.raft.committed
		simulated, replies, failovers, attempts = simulated+w.now, replies+w.oracle.replies, failovers+int(m.Epoch)-int(m.LastShard), attempts+int(m.LastAttempt)
	}
	t.Logf("%d seeds, %v simulated: %d replies, %d failovers, %d attempts to move slots; %d seeds went beyond the promise",
		*seeds, simulated.Round(time.Second), replies, failovers, attempts, void)
	if *seeds >= 100 && void > int(*seeds)/10 {
		t.Error("too many seeds check nothing of the data")
	}
}

func TestASeedReplays(t *testing.T) {
	for seed := range uint64(20) {
		first := story(seed, "")
		if !slices.Equal(first, story(seed, "")) {
			t.Fatalf("seed %d tells two stories", seed)
		}
		told, untold := runSeed(seed, "", func(*world, string) {}), runSeed(seed, "", nil)
		if told.queue.pushed != untold.queue.pushed {
			t.Fatalf("telling the story of seed %d changes it", seed)
		}
	}
}

func TestEachSafeguardIsNeeded(t *testing.T) {
	const limit = 5000
	for without, symptoms := range map[safeguard][]string{
		gate:            {"lost write", "stale read"},
		lease:           {"two writers", "stale read"},
		epochComparison: {"lost write", "stale read"},
		runIDCheck:      {"lost write", "stale read"},
		highWater:       {"silent loss"},
		receiptCheck:    {"silent loss"},
	} {
		t.Run(string(without), func(t *testing.T) {
			for seed := range uint64(limit) {
				if failure := runSeed(seed, without, nil).failure; failure != nil {
					if symptom, _, _ := strings.Cut(failure.Error(), ":"); slices.Contains(symptoms, symptom) {
						t.Logf("seed %d: %v", seed, failure)
						if other := runSeed(seed, "", nil).failure; other != nil {
							t.Errorf("with it too: %v", other)
						}
						return
					}
				}
			}
			t.Errorf("%d seeds do not miss it", limit)
		})
	}
}
