package engine_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/pkg/slots"
)

const forgetAll = `(push) ["invalidate", (null)]`

func stale(key string) string { return `(push) ["invalidate", ["` + key + `"]]` }

func tracker(t *testing.T, s *enginetest.Server, o engine.TrackingOptions) *enginetest.Client {
	t.Helper()
	c := s.Client()
	run(c, "HELLO 3")
	if err := s.Track(c.Session, o); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAnInvalidationWaitsForItsWriteButNotForALostLease(t *testing.T) {
	s, writer := start(enginetest.Sharded(t))
	c := tracker(t, s, engine.TrackingOptions{})
	run(c, "GET a; GET b")
	run(writer, "SET a 1")
	c.Expect(stale("a"))
	if c.Needs != s.Log.End() || c.Wakes != 1 {
		t.Errorf("it needs %d of %d after %d wake-ups", c.Needs, s.Log.End(), c.Wakes)
	}
	c.Needs = 0
	s.Invalidate(slots.Full())
	run(writer, "PING")
	c.Expect(forgetAll)
	if c.Needs != 0 || c.Wakes != 2 {
		t.Errorf("it needs %d after %d wake-ups", c.Needs, c.Wakes)
	}
}

func TestLostSlotsAreInvalidatedByNameWhereThatIsKnownAndShort(t *testing.T) {
	s, writer := start(enginetest.Sharded(t))
	c, listener := tracker(t, s, engine.TrackingOptions{}), tracker(t, s, engine.TrackingOptions{Broadcast: true, Prefixes: []string{"x"}})
	run(writer, "SET b 1")
	run(c, "GET a; GET b; GET c")
	s.Invalidate(slotsOf("a"))
	s.Drop(slotsOf("b"))
	c.Expect(stale("a"), stale("b"))
	listener.Expect(forgetAll, forgetAll)

	for i := range 10_001 {
		c.Do("GET", "{a}"+strconv.Itoa(i))
	}
	s.Invalidate(slotsOf("a"))
	c.Expect(forgetAll)
	if s.TrackingUsage().Keys != 0 {
		t.Errorf("%+v is left", s.TrackingUsage())
	}
}

func TestEvictionAndExpiryInvalidateDespiteNoLoop(t *testing.T) {
	s, _ := start(enginetest.Standalone(t))
	c := tracker(t, s, engine.TrackingOptions{NoLoop: true})
	run(c, "SET dying v PX 1; SET victim v; MGET dying victim")
	s.SetTime(epoch.Add(1e9))
	c.Want("DEL dying", "(integer) 0", stale("dying"))
	s.SetMemoryLimit(engine.MemoryLimit{Bytes: 1, Policy: "allkeys-random"})
	s.Evict()
	c.Expect(stale("victim"))
}

func TestTheTableOfTrackedKeysIsBounded(t *testing.T) {
	s, writer := start(enginetest.Standalone(t))
	s.LimitTracking(10)
	c, cached := tracker(t, s, engine.TrackingOptions{}), map[string]bool{}
	forget := func() {
		for _, reply := range c.Replies() {
			if reply.Kind == '>' {
				delete(cached, reply.Items[1].Items[0].Text)
			}
		}
	}
	for i := range 100 {
		cached[strconv.Itoa(i)] = true
		c.Send("GET", strconv.Itoa(i))
		forget()
	}
	if len(cached) != 10 || s.TrackingUsage().Keys != 10 {
		t.Fatalf("%d keys are cached, and %+v tracked", len(cached), s.TrackingUsage())
	}
	for key := range cached {
		writer.Do("SET", key, "v")
	}
	forget()
	if len(cached) != 0 {
		t.Errorf("%v are stale", cached)
	}

	// Readers that have gone do not pile up on a key that never changes.
	for range 1000 {
		passing := tracker(t, s, engine.TrackingOptions{})
		run(passing, "GET hot")
		s.Reset(passing.Session)
	}
	if usage := s.TrackingUsage(); usage != (engine.TrackingUsage{Sessions: 1, Keys: 1, Items: 1}) {
		t.Errorf("got %+v", usage)
	}
}

func TestPrefixesAreBounded(t *testing.T) {
	s, _ := start(enginetest.Standalone(t))
	var prefixes []string
	for i := range 4096 {
		prefixes = append(prefixes, strconv.Itoa(i)+":")
	}
	c := tracker(t, s, engine.TrackingOptions{Broadcast: true, Prefixes: prefixes})
	if err := s.Track(c.Session, engine.TrackingOptions{Broadcast: true, Prefixes: []string{"x"}}); err == nil || !strings.Contains(err.Error(), "4096") {
		t.Errorf("got %v", err)
	}
	s.Untrack(c.Session)
	if s.TrackingUsage() != (engine.TrackingUsage{}) {
		t.Errorf("%+v is left", s.TrackingUsage())
	}
}
