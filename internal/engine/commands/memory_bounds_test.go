package commands_test

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/pkg/slots"
)

// None of these tests gives the engine any time for its background work.

func TestWhoeverMakesGarbageFreesIt(t *testing.T) {
	s := enginetest.Standalone(t)
	c := s.Client()
	c.Do("EVAL", "for i=1,20000 do redis.call('ZADD','src',i,'member:'..i) end", "0")
	limit := 4*s.Memory().Data + 1<<20
	for _, command := range [][]string{
		{"ZUNIONSTORE", "dst", "1", "src"},
		{"COPY", "src", "dst", "REPLACE"},
		{"EVAL", "for i=1,5 do redis.call('UNLINK','dst') redis.call('COPY','src','dst') end", "0"},
	} {
		for range 10 {
			c.Do(command...)
		}
		if got := s.Memory().Data; got > limit {
			t.Errorf("%s leaves %d bytes, want at most %d", command[0], got, limit)
		}
	}

	replica := enginetest.Standalone(t)
	if _, err := replica.NewReplayer(engine.FromFile, nil).Apply(s.Log.Take()); err != nil || replica.Memory().Data > limit {
		t.Errorf("the replay leaves %d bytes, want at most %d: %v", replica.Memory().Data, limit, err)
	}
}

func TestRepeatedMembersLeaveNoRoomBehind(t *testing.T) {
	for _, command := range []string{"SADD", "HSET", "ZADD"} {
		for _, distinct := range []int{1, 9400} { // the repeats find the larger table in the middle of a resize
			words := []string{command, "k"}
			for i := range 150_000 {
				member := strconv.Itoa(min(i, distinct-1))
				words = append(words, member, member)
			}
			s := enginetest.Standalone(t)
			for _, key := range []string{"new", "old"} {
				s.Client().Do(words...)
				if got := s.Memory().Data; got > int64(2048+50*distinct) || s.Usage().Keys != 1 {
					t.Errorf("%s of %d members to the %s key takes %d bytes, in %d keys", command, distinct, key, got, s.Usage().Keys)
				}
			}
		}
	}
}

func TestAddingMembersAgainCostsASnapshotNothing(t *testing.T) {
	words := []string{"SADD", "k"}
	for i := range 10_000 {
		words = append(words, "member:"+strconv.Itoa(i))
	}
	s := enginetest.Standalone(t)
	s.Client().Do(words...)
	snapshot := s.BeginSnapshot(slots.Full())
	s.Client().Do(words...)
	if kept := s.Memory().Copies; kept > 1024 {
		t.Errorf("the snapshot keeps %d bytes", kept)
	}
	snapshot.Finish()
}

func TestWhoeverSetsDeadlinesClearsDeadKeys(t *testing.T) {
	const alive = 5000
	s := enginetest.Standalone(t)
	c := s.Client()
	for i := range 40 * alive {
		if i%(alive/10) == 0 {
			s.SetTime(s.Now().Add(10 * time.Millisecond))
		}
		c.Do("SET", strconv.Itoa(i), "v", "PX", "100")
		if keys := s.Usage().Keys; keys > 3*alive {
			t.Fatalf("there are %d keys, of which %d are alive", keys, alive)
		}
	}
}

func TestADatabaseWithFewKeysIsSmall(t *testing.T) {
	const databases = 256
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	s := enginetest.WithDatabases(t, databases)
	c, before := s.Client(), heap()
	for db := range databases {
		c.Do("SELECT", strconv.Itoa(db))
		fillKeys(c, "k", 10)
	}
	if each := (heap() - before) / databases; each > 64<<10 {
		t.Errorf("a database of ten keys takes %d bytes besides", each)
	}
	c.Want("DBSIZE", "(integer) 10")
}

func TestRestoreRefusesAPayloadThatInflates(t *testing.T) {
	s := enginetest.Standalone(t)
	c := s.Client()
	// One block holds all entries, and so the field's name once.
	s.Limits.StreamBlockBytes, s.Limits.StreamBlockEntries = 1<<20, 10_000
	field := strings.Repeat("f", 32<<10)
	for i := range 2000 {
		c.Do("XADD", "s", fmt.Sprint("1-", i+1), field, "v")
	}
	payload := c.Do("DUMP", "s").Text
	if len(payload) > 1<<20 {
		t.Fatalf("the payload has %d bytes", len(payload))
	}
	s.Limits.StreamBlockBytes = 4096
	before := s.Memory().Data
	if got := c.Do("RESTORE", "copy", "0", payload).String(); !strings.Contains(got, "256 times its size") {
		t.Fatalf("got %.100s", got)
	}
	s.ReclaimAll()
	c.Want("EXISTS copy", "(integer) 0")
	if s.Memory().Data > before+4096 {
		t.Errorf("%d bytes are left over", s.Memory().Data-before)
	}
}
