package commands_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/pkg/slots"
)

const oom = "(error) OOM command not allowed when used memory > 'maxmemory'."

var hundredBytes = strings.Repeat("v", 100)

// fillKeys sets the keys from prefix0 on.
func fillKeys(c *enginetest.Client, prefix string, n int, options ...string) {
	for i := range n {
		c.Do(append([]string{"SET", prefix + strconv.Itoa(i), hundredBytes}, options...)...)
	}
}

func survivors(c *enginetest.Client, prefix string, n int) (left int) {
	for i := range n {
		if c.Do("EXISTS", prefix+strconv.Itoa(i)).String() == "(integer) 1" {
			left++
		}
	}
	return left
}

// limitTo sets a limit at some percent of the data, and lets the background get under it.
func limitTo(s *enginetest.Server, c *enginetest.Client, policy string, percent int64) {
	c.Want("CONFIG SET maxmemory-policy "+policy, "OK")
	c.Want(fmt.Sprint("CONFIG SET maxmemory ", s.Memory().Data*percent/100), "OK")
	for s.Evict() {
	}
}

func TestEachPolicyEvictsItsOwnKeys(t *testing.T) {
	const n = 1000
	// Of four equal groups of keys, a quarter goes. Each policy has the least and the most that may stay of each.
	all, most, few, some, half := [2]int{n, n}, [2]int{n * 3 / 4, n}, [2]int{0, n / 4}, [2]int{n * 6 / 10, n * 9 / 10}, [2]int{n * 3 / 10, n * 7 / 10}
	for policy, want := range map[string][4][2]int{
		"allkeys-lru":     {few, most, most, most},
		"allkeys-lfu":     {most, few, most, most},
		"allkeys-random":  {some, some, some, some},
		"volatile-lru":    {all, all, few, most},
		"volatile-lfu":    {all, all, most, few},
		"volatile-ttl":    {all, all, most, few},
		"volatile-random": {all, all, half, half},
		"noeviction":      {all, all, all, all},
	} {
		t.Run(policy, func(t *testing.T) {
			s := enginetest.Standalone(t)
			c := s.Client()
			s.SetTime(s.Now().Truncate(time.Minute))
			s.SetMemoryLimit(engine.MemoryLimit{Policy: policy, Samples: 10})
			groups := []struct {
				prefix, seconds string
				uses            int
			}{{"old", "", 4}, {"rare", "", 1}, {"late", "2000", 4}, {"soon", "1000", 2}}
			for _, g := range groups {
				for range g.uses {
					fillKeys(c, g.prefix, n)
					if g.seconds != "" {
						fillKeys(c, g.prefix, n, "EX", g.seconds)
					}
				}
				s.SetTime(s.Now().Add(50 * time.Millisecond))
			}
			s.SetMemoryLimit(engine.MemoryLimit{Bytes: s.Memory().Data * 3 / 4, Policy: policy, Samples: 10})
			for s.Evict() {
			}
			for i, g := range groups {
				if left := survivors(c, g.prefix, n); left < want[i][0] || left > want[i][1] {
					t.Errorf("%d %s keys are left, want %v", left, g.prefix, want[i])
				}
			}
		})
	}
}

func TestEvictionIsFairOverSlotsAndDatabases(t *testing.T) {
	for _, policy := range []string{"allkeys-random", "volatile-random"} {
		s := enginetest.Standalone(t)
		c, other := s.Client(), s.Client()
		other.Want("SELECT 9", "OK")
		fillKeys(c, "{tag}", 9000, "EX", "100")
		fillKeys(c, "alone", 1000, "EX", "100")
		fillKeys(other, "other", 1000, "EX", "100")
		limitTo(s, c, policy, 50)
		for _, left := range []int{survivors(c, "{tag}", 9000) / 9, survivors(c, "alone", 1000), survivors(other, "other", 1000)} {
			if left < 380 || left > 620 {
				t.Errorf("%s left %d in 1000", policy, left)
			}
		}
	}
}

// Neighbouring keys are sampled together, and all of these neighbours are in use.
func TestKeysInUseSurviveThoughTheyShareASlot(t *testing.T) {
	for _, policy := range []string{"allkeys-lru", "volatile-lru"} {
		s := enginetest.Standalone(t)
		c := s.Client()
		fillKeys(c, "idle", 5000, "EX", "100")
		s.SetTime(s.Now().Add(time.Second))
		fillKeys(c, "{used}", 3000, "EX", "100")
		limitTo(s, c, policy, 75)
		if left := survivors(c, "{used}", 3000); left < 2940 || s.Stats.Evicted < 1500 {
			t.Errorf("%s evicted %d keys, and left %d of those in use", policy, s.Stats.Evicted, left)
		}
	}
}

func TestARareDeadlineIsFound(t *testing.T) {
	s := enginetest.Standalone(t)
	c := s.Client()
	fillKeys(c, "{tag}", 5000)
	fillKeys(c, "{tag}volatile", 3, "EX", "100")
	limitTo(s, c, "volatile-lru", 50)
	c.Want("DBSIZE", "(integer) 5000")
	c.Want("SET k v", oom)
}

func TestOverTheLimitOnlyGrowthIsRefused(t *testing.T) {
	s := enginetest.Standalone(t)
	c, queued := s.Client(), s.Client()
	fillKeys(c, "k", 100)
	queued.Want("MULTI", "OK")
	queued.Want("SET a 1", "QUEUED")
	limitTo(s, c, "noeviction", 90)

	c.Want("SET a 1", oom)
	c.Want("STRLEN k1", "(integer) 100")
	c.Want("EXPIRE k1 100", "(integer) 1")
	queued.Want("EXEC", "(error) EXECABORT Transaction discarded because of: "+strings.TrimPrefix(oom, "(error) "))
	c.Want("MULTI", "OK")
	c.Want("DEL k1", "QUEUED")
	c.Want("LPUSH l 1", oom)
	c.Want("EXEC", "(error) EXECABORT Transaction discarded because of previous errors.")
	s.Replay(s.NewReplayer(engine.FromFile, nil), []byte("SET replayed 1\r\n"))
	c.Want("GET replayed", `"1"`)

	for i := range 20 {
		c.Want(fmt.Sprint("DEL k", i), "(integer) 1")
	}
	c.Want("SET a 1", "OK")
}

func TestAnEvictionIsLoggedAndAnnounced(t *testing.T) {
	s, replica := enginetest.Standalone(t), enginetest.Standalone(t)
	c, watcher, subscriber := s.Client(), s.Client(), s.Client()
	c.Want("CONFIG SET notify-keyspace-events Ee", "OK")
	subscriber.Do("SUBSCRIBE", "__keyevent@0__:evicted")
	c.Want("SET victim v EX 100", "OK")
	watcher.Want("WATCH victim", "OK")
	limitTo(s, c, "volatile-ttl", 50)
	if got := fmt.Sprint(subscriber.Replies()); !strings.Contains(got, "victim") || s.Stats.Evicted != 1 {
		t.Errorf("%d evicted, and announced as %s", s.Stats.Evicted, got)
	}
	watcher.Want("MULTI", "OK")
	watcher.Want("EXEC", "(nil array)")

	c.Want("CONFIG SET maxmemory-policy allkeys-lru", "OK")
	c.Want("CONFIG SET maxmemory 100000", "OK")
	for i := range 1500 {
		c.Want(fmt.Sprint("SELECT ", i%3), "OK")
		c.Want(fmt.Sprint("RPUSH l", i, " ", hundredBytes[:i%100+1]), "(integer) 1")
		if m := s.Memory(); m.Data > m.Limit+1000 {
			t.Fatalf("%d bytes of data", m.Data)
		}
	}
	replica.Replay(replica.NewReplayer(engine.FromPrimary, nil), s.Log.Take())
	if diff := replica.Data(slots.Full()).Diff(s.Data(slots.Full()), 0); diff != "" || s.Stats.Evicted < 500 {
		t.Errorf("after %d evictions %s", s.Stats.Evicted, diff)
	}
}

func TestOnlyExpirableSlotsLoseKeys(t *testing.T) {
	s := enginetest.Sharded(t)
	c := s.Client()
	fillKeys(c, "{paused}", 2000)
	fillKeys(c, "{open}", 3)
	s.SetSlots(slots.Set{}, slots.Set{})
	limitTo(s, c, "allkeys-lru", 50)
	c.Want("DBSIZE", "(integer) 2003")
	open := slots.Of([]byte("open"))
	s.SetSlots(slots.Span(open, open), slots.Set{})
	for s.Evict() {
	}
	c.Want("DBSIZE", "(integer) 2000")
	c.Want("SET {open} v", oom)
}

func TestCopiesAndGarbageCostNoKeys(t *testing.T) {
	s := enginetest.Standalone(t)
	c := s.Client()
	fillKeys(c, "k", 2000)
	limitTo(s, c, "allkeys-lru", 101)
	snapshot := s.BeginSnapshot(slots.Full())
	fillKeys(c, "k", 2000)
	snapshot.Finish()
	if s.Stats.Evicted > 0 {
		t.Fatalf("a snapshot cost %d keys", s.Stats.Evicted)
	}

	c.Want("CONFIG SET maxmemory 0", "OK")
	for i := range 20_000 {
		c.Do("SADD", "big", "m"+strconv.Itoa(i))
	}
	c.Want("UNLINK big", "(integer) 1")
	limitTo(s, c, "allkeys-lru", 60)
	c.Want("DBSIZE", "(integer) 2000")
}

func TestATablesGrowthCausesNoBurstOfEvictions(t *testing.T) {
	const doubling = 9 << 11 // keys past which a table takes another 256 KiB
	s := enginetest.Standalone(t)
	c := s.Client()
	fillKeys(c, "{tag}", doubling-10)
	limitTo(s, c, "allkeys-lru", 102)
	for i := range 2000 {
		before := s.Stats.Evicted
		c.Do("SET", fmt.Sprint("{tag}new", i), hundredBytes)
		s.Evict()
		if s.Stats.Evicted > before+3 {
			t.Fatalf("one write cost %d keys", s.Stats.Evicted-before)
		}
	}
	if keys, _, _ := s.DBSize(0); keys <= doubling {
		t.Errorf("only %d keys fit", keys)
	}
}

func TestIdleTimeAndFrequency(t *testing.T) {
	s := enginetest.Standalone(t)
	c := s.Client()
	s.SetTime(time.UnixMilli(1 << 40))
	c.Want("SET k v", "OK")
	s.Wait(90 * time.Second)
	c.Want("OBJECT IDLETIME k", "(integer) 90")
	for range 100 { // past many turns of the fine clock
		s.Wait(24 * time.Hour)
	}
	c.Want("OBJECT IDLETIME k", fmt.Sprint("(integer) ", 100*24*3600+90))
	c.Want("GET k", `"v"`)
	s.Wait(-time.Minute)
	c.Want("OBJECT IDLETIME k", "(integer) 0")

	s.SetMemoryLimit(engine.MemoryLimit{Policy: "allkeys-lfu", DecayMinutes: 2})
	c.Want("SET n 1", "OK")
	c.Want("OBJECT FREQ n", "(integer) 5")
	for _, use := range []string{"GET n", "SET n longer-than-the-block-was", "EXPIRE n 10000", "APPEND n " + hundredBytes, "RENAME n m"} {
		c.Do(strings.Fields(use)...)
	}
	c.Want("OBJECT FREQ m", "(integer) 10")
	s.Wait(6 * time.Minute)
	c.Want("OBJECT FREQ m", "(integer) 7")
	if got := c.Do("OBJECT", "IDLETIME", "m").String(); !strings.Contains(got, "idle time not tracked") {
		t.Error(got)
	}
}

func TestMaxStringBindsClientsAndNotTheLog(t *testing.T) {
	const tooLong = "(error) ERR string exceeds maximum allowed size (proto-max-bulk-len)"
	s := enginetest.Standalone(t)
	c := s.Client()
	s.SetMemoryLimit(engine.MemoryLimit{MaxString: 1000})
	c.Want("SETRANGE k 999 x", "(integer) 1000")
	c.Want("APPEND k x", tooLong)
	c.Want("SETBIT k 7999 1", "(integer) 0")
	c.Want("SETBIT k 8000 1", "(error) ERR bit offset is not an integer or out of range")
	s.Replay(s.NewReplayer(engine.FromFile, nil), []byte("APPEND k x\r\n"))
	c.Want("STRLEN k", "(integer) 1001")
}

func TestWritersCannotOutrunEviction(t *testing.T) {
	const size = 20_000
	s := enginetest.Standalone(t)
	c := s.Client()
	fillKeys(c, "small", 20_000)
	limitTo(s, c, "allkeys-lru", 100)
	for i := range 100 {
		c.Do("SETRANGE", fmt.Sprint("big", i), strconv.Itoa(size), "x")
		if m := s.Memory(); m.Data > m.Limit+2*size {
			t.Fatalf("%d bytes over the limit", m.Data-m.Limit)
		}
		s.Evict()
	}
}
