package sim

import (
	"flag"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	firstSeed = flag.Uint64("sim.first", 1, "the first seed")
	seeds     = flag.Uint64("sim.seeds", 900, "how many seeds to run; a single one tells all that happens")
)

// A seed leaves little alive, so with the usual setting the collector would take a third of the time.
func TestMain(m *testing.M) {
	debug.SetGCPercent(1000)
	m.Run()
}

// maxFailures ends a run of seeds.
const maxFailures = 10

func story(seed uint64) (lines []string) {
	runSeed(seed, func(w *world, line string) {
		lines = append(lines, fmt.Sprintf("%8.3f %s", w.now.Seconds(), strings.ReplaceAll(line, port, "")))
	})
	return lines
}

func TestSeeds(t *testing.T) {
	if *seeds == 1 {
		fmt.Println(strings.Join(story(*firstSeed), "\n"))
	}
	var failures, void, replies, failovers, attempts int
	var simulated time.Duration
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		w := runSeed(seed, nil)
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
		simulated, replies, failovers, attempts = simulated+w.now, replies+w.oracle.replies, failovers+int(m.Failovers()), attempts+int(m.Attempts())
	}
	t.Logf("%d seeds, %v simulated: %d replies, %d failovers, %d attempts to move slots; %d seeds went beyond the promise",
		*seeds, simulated.Round(time.Second), replies, failovers, attempts, void)
	if *seeds >= 100 && void > int(*seeds)/10 {
		t.Error("too many seeds check nothing of the data")
	}
}

func TestASeedReplays(t *testing.T) {
	for seed := range uint64(20) {
		first := story(seed)
		if !slices.Equal(first, story(seed)) {
			t.Fatalf("seed %d tells two stories", seed)
		}
		told, untold := runSeed(seed, func(*world, string) {}), runSeed(seed, nil)
		if told.queue.pushed != untold.queue.pushed {
			t.Fatalf("telling the story of seed %d changes it", seed)
		}
	}
}
