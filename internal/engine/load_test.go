package engine_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/pkg/slots"
)

func loadOf(s *enginetest.Server, key string) engine.SlotLoad {
	slot := slots.Of([]byte(key))
	return slices.Collect(s.SlotLoads(slots.Span(slot, slot)))[0]
}

func wantTraffic(t *testing.T, s *enginetest.Server, key string, commands, in, out int64) {
	t.Helper()
	if got := loadOf(s, key).Recent; got.Commands != commands || got.In != in || got.Out != out {
		t.Errorf("the slot of %s has %+v, not %d commands with %d bytes in and %d out", key, got, commands, in, out)
	}
}

func runEach(c *enginetest.Client, commands ...string) { run(c, strings.Join(commands, "; ")) }

func near(got, want, fraction float64) bool { return math.Abs(got-want) <= fraction*want }

func TestEachKindOfCommandCountsOnceForItsSlot(t *testing.T) {
	s, c := start(enginetest.Sharded(t))
	s.Tick(time.Second)
	runEach(c, "SET a b", "GET a", "PING")
	wantTraffic(t, s, "a", 2, 27+20, 5+7)

	runEach(c, "MULTI", "SET t b", "GET t", "EXEC")
	wantTraffic(t, s, "t", 2, 27+20, 5+7)

	c.Do("EVAL", "redis.call('set',KEYS[1],1) return 7", "1", "s")
	wantTraffic(t, s, "s", 1, 71, 4)
	c.Do("EVAL", "return redis.call('incr','u')", "0")
	wantTraffic(t, s, "u", 1, 57, 4)

	run(s.Client(), "BLPOP q 0")
	run(c, "RPUSH q x")
	wantTraffic(t, s, "q", 2, 29+29, 4+18)

	run(s.Client(), "SSUBSCRIBE n")
	run(c, "SPUBLISH n x")
	wantTraffic(t, s, "n", 2, 28+32, 32+4+32)

	s.Replay(s.NewReplayer(engine.FromPrimary, nil), logOf("SET r x"))
	s.Replay(s.NewReplayer(engine.FromFile, nil), logOf("SET r y"))
	wantTraffic(t, s, "r", 0, 0, 0)
}

func TestResetsLeaveTheTotalsAlone(t *testing.T) {
	s, c := start(enginetest.Sharded(t))
	s.Tick(time.Second)
	runEach(c, "GET a", "GET b")
	s.SetSlots(slots.Full(), slots.Span(slots.Of([]byte("a")), slots.Of([]byte("a"))))
	wantTraffic(t, s, "a", 0, 0, 0)
	wantTraffic(t, s, "b", 1, 20, 5)
	s.ResetStats()
	wantTraffic(t, s, "b", 0, 0, 0)
	if a, b := loadOf(s, "a").Total, loadOf(s, "b").Total; a.Commands != 1 || b.Commands != 1 {
		t.Errorf("the totals are %+v and %+v", a, b)
	}
}

// The pattern is periodic, and has large calls, to show any bias in the choice of samples.
func TestSamplesAddUpToTheLoadAndNameTheHotKey(t *testing.T) {
	s, c := start(enginetest.Standalone(t))
	run(c, "SETRANGE big 20000 x")
	const rounds = 60_000
	for round := range rounds {
		for _, key := range []string{"hot", "warm", "hot", fmt.Sprint("cold", round)} {
			c.Send("GET", key)
		}
		c.Send("DEL", "deleted")
		if round%100 == 0 {
			c.Send("GET", "big")
		}
		if round%5000 == 0 {
			s.Tick(100 * time.Millisecond)
		}
		c.Reply.Rewind(0)
	}
	for key, want := range map[string]float64{"hot": 2 * rounds, "warm": rounds, "deleted": rounds} {
		if got := loadOf(s, key).Total.Commands; !near(float64(got), want, 0.2) {
			t.Errorf("%s has %d commands, not about %v", key, got, want)
		}
	}
	hottest := map[string]engine.Traffic{}
	for _, key := range s.HottestKeys() {
		hottest[string(key.Name)] = key.Traffic
	}
	if hot, big := hottest["hot"], hottest["big"]; !near(float64(hot.Commands), 2*rounds, 0.2) || !near(float64(big.Out), rounds/100*20011, 0.02) {
		t.Errorf("the hot key has %+v, and the big one %+v", hot, big)
	}
}

// Most calls of the command are quick, so it is sampled. The long ones are small, so nothing tells of them beforehand.
func TestLongCallsAmongQuickOnesCountInFull(t *testing.T) {
	s, c := start(enginetest.Standalone(t))
	long := []string{"ZADD", "long"}
	for i := range 400 {
		long = append(long, fmt.Sprint(i), fmt.Sprint(i))
	}
	const rounds, quick = 4000, 7
	for range rounds {
		for range quick {
			c.Send("ZADD", "quick", "1", "x")
		}
		c.Send(long...)
		c.Reply.Rewind(0)
	}
	for key, want := range map[string]float64{"long": rounds, "quick": quick * rounds} {
		if got := loadOf(s, key).Total.Commands; !near(float64(got), want, 0.75) {
			t.Errorf("%s has %d commands, not about %v", key, got, want)
		}
	}
}

func TestAKeyThatWasHotLongAgoGivesWay(t *testing.T) {
	s, c := start(enginetest.Standalone(t))
	use := func(prefix string, keys, times int) {
		for i := range keys * times {
			c.Send("GET", fmt.Sprint(prefix, i%keys))
			c.Reply.Rewind(0)
		}
	}
	use("old", 100, 1000)
	s.HottestKeys() // which charges the last sample now
	s.Wait(time.Minute)
	use("new", 1, 50)
	if first := s.HottestKeys()[0]; string(first.Name) != "new0" || first.Commands != 50 {
		t.Errorf("the hottest is %s, with %+v", first.Name, first.Traffic)
	}
}

func TestLargeCommandsAreNeverMissed(t *testing.T) {
	s, c := start(enginetest.Standalone(t))
	var requests, replies int
	s.Observe(engine.Observer{LargerThan: 40_000, Large: func(_ *engine.Session, _ [][]byte, cost engine.Traffic) {
		requests += int(cost.In / 40_000)
		replies += int(cost.Out / 40_000)
	}})
	value := strings.Repeat("x", 40_000)
	const rounds = 20
	for range rounds {
		for range 30 {
			runEach(c, "SET small x", "GET small")
		}
		runEach(c, "MULTI", "SET big "+value, "GET big", "EXEC")
		c.SendDirect = func(value, end []byte) int { return len(value) + len(end) }
		c.Send("GET", "big")
		c.Reply.Rewind(0)
	}
	if requests != rounds || replies != 2*rounds {
		t.Errorf("%d large requests and %d large replies", requests, replies)
	}
}

func survey(s *enginetest.Server) (names []string) {
	s.ReclaimAll()
	for s.Survey() {
	}
	keys, _ := s.BiggestKeys()
	for _, key := range keys {
		names = append(names, fmt.Sprintf("%d:%s:%s", key.DB, key.Name, key.Type))
	}
	return names
}

func fill(c *enginetest.Client, key string, items int) {
	for i := range items {
		item := fmt.Sprint(i, strings.Repeat("x", 70))
		c.Do("HSET", key+"h", item, item)
		c.Do("SADD", key+"s", item)
		c.Do("ZADD", key+"z", "1", item)
		c.Do("RPUSH", key+"l", item)
		c.Do("XADD", key+"x", "*", "f", item)
		c.Do("APPEND", key+"a", item)
	}
}

func TestSlotsHaveAllOfTheMemory(t *testing.T) {
	s, c := start(enginetest.Standalone(t))
	check := func(when string, fraction float64) {
		t.Helper()
		survey(s)
		var sum int64
		for load := range s.SlotLoads(slots.Full()) {
			sum += load.Memory
		}
		if want := s.Memory().Data; !near(float64(sum), float64(want), fraction) {
			t.Errorf("%s the slots have %d bytes of %d", when, sum, want)
		}
	}
	fill(c, "k", 1000)
	check("at first", 0)
	if got := loadOf(s, "kh").Memory; got < 1000*2*70 || got > 1000*2*70*2 {
		t.Errorf("the hash's slot has %d bytes", got)
	}
	snapshot := s.BeginSnapshot(slots.Full())
	runEach(c, "COPY kz copy", "SUNIONSTORE union ks", "ZRANGESTORE range kz 0 -1", "SORT kl ALPHA STORE sorted", "RENAME ka renamed",
		"LTRIM kl 0 10", "MOVE kx 1", "HEXPIRE kh 100 FIELDS 1 1"+strings.Repeat("x", 70), "UNLINK kz")
	snapshot.Finish()
	s.Compact()
	check("after copies and a snapshot", 0)
	for range 30 {
		runEach(c, "COPY copy next", "RENAME next live")
	}
	check("after renaming collections", 0.1)
	runEach(c, "FLUSHALL", "SET live x", "SET next x")
	check("after a flush", 0)
}

func TestTheBiggestKeysAreFoundWithoutBeingUsed(t *testing.T) {
	s, c := start(enginetest.Standalone(t))
	var log []string
	for _, i := range rand.Perm(300) {
		log = append(log, fmt.Sprintf("SETRANGE k%d %d x", i, 20_000+4096*i))
	}
	for i := range 5000 {
		log = append(log, fmt.Sprintf("SET small%d x", i), fmt.Sprintf("HSET hash %d %0500d", i, i))
	}
	s.Replay(s.NewReplayer(engine.FromFile, nil), logOf(strings.Join(log, "; ")))
	if _, searching := s.BiggestKeys(); !searching {
		t.Error("nothing is said to be missing before the survey")
	}
	want := func(names ...string) {
		t.Helper()
		if got := survey(s); len(got) < len(names) || !slices.Equal(got[:len(names)], names) {
			t.Errorf("got %v, want %v", got, names)
		}
	}
	want("0:hash:hash", "0:k299:string", "0:k298:string")
	if _, searching := s.BiggestKeys(); searching || s.Survey() {
		t.Error("the survey goes on though nothing changes")
	}
	for i := 100; i < 300; i++ {
		c.Do("DEL", fmt.Sprint("k", i))
	}
	want("0:hash:hash", "0:k99:string", "0:k98:string")
	runEach(c, "RENAME hash other", "SWAPDB 0 3")
	want("3:other:hash", "3:k99:string")
	run(c, "FLUSHALL")
	if got := survey(s); len(got) > 0 {
		t.Errorf("an empty engine has %v", got)
	}
}

func TestTheBiggestKeysAreListedAsTheyAreNow(t *testing.T) {
	s, c := start(enginetest.Standalone(t))
	for i, key := range []string{"kept", "deleted", "expired", "moved", "shrunk"} {
		c.Do("SETRANGE", key, fmt.Sprint(100_000*(i+1)), "x")
	}
	survey(s)
	runEach(c, "DEL deleted", "PEXPIRE expired 1", "MOVE moved 1", "DEL shrunk", "RPUSH shrunk x")
	s.SetTime(time.Now().AddDate(100, 0, 0))
	if keys, _ := s.BiggestKeys(); len(keys) != 2 || keys[0].Name != "kept" || keys[1].Type != "list" || keys[1].Memory > 1000 {
		t.Errorf("before the next walk the biggest are %+v", keys)
	}
}
