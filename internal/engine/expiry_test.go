package engine_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/pkg/slots"
)

func TestAKeyDiesAfterItsDeadlineAndIsDeletedWhenLookedAt(t *testing.T) {
	s, c := start(enginetest.Standalone(t))
	run(c, "SET a 1 PX 5; SET b 1 PX 5")
	s.Log.Take()
	s.SetTime(epoch.Add(5 * time.Millisecond))
	c.Want("GET a", `"1"`)
	s.SetTime(epoch.Add(6 * time.Millisecond))
	c.Want("DBSIZE", "(integer) 2")
	c.Want("GET a", "(nil)")
	c.Want("INCR b", "(integer) 1")
	c.Want("TTL b", "(integer) -1")
	wantLog(t, s.Log.Take(), "DEL a; MULTI; DEL b; INCR b; EXEC")
	if s.Stats.Expired != 2 {
		t.Errorf("%d keys count as expired", s.Stats.Expired)
	}
}

func TestActiveExpiryFindsDeadKeysInEveryDatabase(t *testing.T) {
	const each = 2000
	s, c := start(enginetest.Standalone(t))
	for _, db := range []string{"0", "15"} {
		c.Do("SELECT", db)
		for i := range each {
			c.Do("SET", "brief"+strconv.Itoa(i), "x", "PX", "5")
			c.Do("SET", "lasting"+strconv.Itoa(i), "x")
		}
	}
	s.Log.Take()
	s.Wait(time.Second)
	if s.Stats.Expired != 2*each || s.Usage().Keys != 2*each {
		t.Errorf("one cycle expired %d keys and left %d", s.Stats.Expired, s.Usage().Keys)
	}
	if records := enginetest.Commands(t, s.Log.Take()); len(records) != 2*each+2 {
		t.Errorf("the log has %d records, want a DEL for each key and two SELECTs", len(records))
	}
}

func TestActiveExpiryStopsWhereFewAreDeadAndGoesOnNextTime(t *testing.T) {
	const keys, dead = 2000, 20
	s, c := start(enginetest.Standalone(t))
	for i := range keys {
		c.Do("SET", strconv.Itoa(i), "x", "PX", map[bool]string{true: "5", false: "101000"}[i < dead])
	}
	s.Wait(time.Second)
	if s.Stats.Expired == dead {
		t.Error("one cycle looked at all keys")
	}
	for range keys / 20 {
		s.Wait(0)
	}
	if _, volatile, ttl := s.DBSize(0); volatile != keys-dead || ttl < 95_000 || ttl > 101_000 { // an average of samples
		t.Errorf("%d keys are left, with %d ms to live", volatile, ttl)
	}
}

func TestActiveExpiryPausesBetweenSlices(t *testing.T) {
	const keys = 50_000 // far more than any processor deletes in a slice
	s, c := start(enginetest.Standalone(t))
	for i := range keys {
		c.Do("SET", strconv.Itoa(i), "x", "PX", "5")
	}
	s.SetTime(epoch.Add(time.Second))
	if s.Expire() || s.Stats.Expired != 0 {
		t.Error("keys expired before a tick")
	}
	s.Tick(time.Hour)
	if !s.Expire() || s.Stats.Expired == keys {
		t.Errorf("the first slice expired %d keys", s.Stats.Expired)
	}
}

func TestAReplicaHidesDeadKeysUntilItsPrimaryDeletesThem(t *testing.T) {
	s, c := start(enginetest.Standalone(t))
	s.SetSlots(slots.Set{}, slots.Set{})
	stream := s.NewReplayer(engine.FromPrimary, nil)
	s.Replay(stream, logOf("SET a 1 PXAT 1005; SET b 1 PXAT 1005"))
	run(c, "WATCH a")
	s.Log.Take()

	s.Wait(time.Second)
	c.Want("GET a", "(nil)")
	c.Want("TTL a", "(integer) -2")
	c.Want("KEYS *", "[]")
	c.Want("SCAN 0", `["0", []]`)
	c.Want("RANDOMKEY", "(nil)")
	c.Want("DBSIZE", "(integer) 2")
	run(c, "MULTI")
	c.Want("EXEC", "(nil array)")
	wantLog(t, s.Log.Take(), "")

	// The primary's clock was behind, so for it the key was still there.
	s.Replay(stream, logOf("INCR a; PERSIST a; DEL b"))
	c.Want("GET a", `"2"`)
	c.Want("DBSIZE", "(integer) 1")
}

func TestNothingExpiresInAPausedSlot(t *testing.T) {
	s, c := start(enginetest.Sharded(t))
	run(c, "SET paused 1 PX 5; SET other 1 PX 5")
	s.Log.Take()
	s.SetSlots(slots.Full().Without(slotsOf("paused")), slots.Set{})
	s.Wait(time.Second)
	c.Want("GET paused", "(nil)")
	wantLog(t, s.Log.Take(), "DEL other")

	s.SetSlots(slots.Full(), slots.Set{})
	s.Wait(0)
	wantLog(t, s.Log.Take(), "DEL paused")
}
