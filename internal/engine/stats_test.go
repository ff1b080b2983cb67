package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
)

func statsOf(s *enginetest.Server, name string) engine.CommandStats {
	all := append(s.CommandStats(), engine.CommandStats{Name: name})
	return all[slices.IndexFunc(all, func(c engine.CommandStats) bool { return c.Name == name })]
}

func TestSampledCallsAreCountedExactlyAndNoFigureFalls(t *testing.T) {
	s, c := start(enginetest.Standalone(t))
	var before engine.CommandStats
	for round := range int64(20) {
		for range 137 {
			c.Do("GET", "k")
		}
		now := statsOf(s, "get")
		if now.Calls != 137*(round+1) || now.Latency.Below(time.Hour) != now.Calls || now.Spent < before.Spent {
			t.Fatalf("round %d: %d calls in %v, %d in the histogram", round, now.Calls, now.Spent, now.Latency.Below(time.Hour))
		}
		for i, count := range before.Latency {
			if now.Latency[i] < count {
				t.Fatalf("bucket %d has fallen", i)
			}
		}
		before = now
	}
	if median := before.Latency.Percentile(50); before.Latency.Below(median+1) < before.Calls/2 || before.Latency.Below(median) > before.Calls/2 {
		t.Errorf("%v is not the median", median)
	}
}

// Such a call is timed from the last reading of the clock, so a pause before it makes it seem slow.
// The few that happen to be sampled are timed exactly.
func TestABriefCommandWithALargeReplyIsAlwaysTimed(t *testing.T) {
	s, c := start(enginetest.Standalone(t))
	run(c, "SETRANGE big 20000 x")
	for range 1000 {
		c.Do("GET", "small")
	}
	timed := 0
	s.Observe(engine.Observer{SlowerThan: time.Millisecond, Slow: func(*engine.Session, [][]byte, engine.Flags, time.Duration) { timed++ }})
	const tries = 100
	for range tries {
		c.Do("GET", "small")
		time.Sleep(time.Millisecond)
		c.Do("GET", "big")
	}
	if timed < tries/2 || statsOf(s, "get").Calls != 1000+2*tries {
		t.Errorf("%d of %d calls were slow", timed, statsOf(s, "get").Calls)
	}
}

func TestLoadingAndWakingUpAreNoCalls(t *testing.T) {
	s, c := start(enginetest.Standalone(t))
	run(s.Client(), "BLPOP q 0")
	run(c, "RPUSH q x")
	s.Replay(s.NewReplayer(engine.FromFile, nil), logOf("RPUSH q y"))
	s.Replay(s.NewReplayer(engine.FromPrimary, nil), logOf("RPUSH q z"))
	if pops, pushes := statsOf(s, "blpop").Calls, statsOf(s, "rpush").Calls; pops != 1 || pushes != 2 || s.Stats.Commands != 3 {
		t.Errorf("%d pops, %d pushes, %d commands", pops, pushes, s.Stats.Commands)
	}
}

func TestCodesOfErrorsAreBounded(t *testing.T) {
	s, c := start(enginetest.Standalone(t))
	s.Extend([]engine.HostCommand{{Name: "fail", Arity: 2, Run: func(_ *engine.Session, args [][]byte) error { return engine.Error(args[1]) }}})
	for _, text := range []string{"", "a:b\r\n", strings.Repeat("A", 33)} {
		c.Do("FAIL", text)
	}
	for i := range 200 {
		c.Do("FAIL", fmt.Sprintf("E%d text", i))
	}
	if counts := s.ErrorStats(); len(counts) != 128 || counts["E0"] != 1 || counts["ERR"] != 3+200-127 {
		t.Errorf("got %v", counts)
	}
}
