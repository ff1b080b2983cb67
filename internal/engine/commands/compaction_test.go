package commands_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/pkg/slots"
)

// changeEveryForm adds to, or takes from, values of every form that has blocks of its own.
func changeEveryForm(r *rand.Rand, grow bool, do func(...string)) {
	n := strconv.Itoa(r.IntN(20_000))
	text := n + strings.Repeat("x", r.IntN(100))
	if !grow {
		do("DEL", "k"+n, "long"+n[:min(2, len(n))])
		do("HDEL", "hash", n)
		do("SREM", "set", "m"+n)
		do("ZREM", "zset", n)
		do([]string{"LPOP", "RPOP"}[r.IntN(2)], "list")
		return
	}
	do("SET", "k"+n, text, "EX", "1000")
	do("SETRANGE", "long"+n[:min(2, len(n))], "5000", text)
	do("HSET", "hash", n, text)
	do("SADD", "set", "m"+n)
	do("ZADD", "zset", strconv.Itoa(r.IntN(50)), n)
	do([]string{"LPUSH", "RPUSH"}[r.IntN(2)], "list", text+hundredBytes)
	do("BF.ADD", "bloom", n)
	do("CF.ADDNX", "cuckoo", n[:min(3, len(n))])
}

func TestCompactionLeavesNoBlockBehind(t *testing.T) {
	if !arena.Invariants {
		t.Skip("only under the invariants tag does every block move")
	}
	s, r := enginetest.Standalone(t), rand.New(rand.NewPCG(1, 2))
	c := s.Client()
	for range 10_000 {
		changeEveryForm(r, true, func(args ...string) { c.Do(args...) })
	}
	want := s.Data(slots.Full())
	s.Compact()
	if steps, m := s.ReclaimAll(), s.Memory(); m.Stuck > 0 || steps < 20 {
		t.Errorf("after %d steps, %d bytes of pages could not be emptied", steps, m.Stuck)
	}
	if diff := s.Data(slots.Full()).Diff(want, 0); diff != "" {
		t.Error(diff)
	}
}

func TestCommandsAndSnapshotsMayInterruptACompaction(t *testing.T) {
	s, twin, r := enginetest.Standalone(t), enginetest.Standalone(t), rand.New(rand.NewPCG(3, 4))
	twin.SetTime(s.Now())
	c, twinClient := s.Client(), twin.Client()
	do := func(args ...string) {
		if got, want := c.Do(args...).String(), twinClient.Do(args...).String(); got != want {
			t.Fatalf("%.50q: got %s, want %s", args, got, want)
		}
	}
	var snapshot *enginetest.Snapshot
	var image enginetest.Data
	for i := range 15_000 {
		changeEveryForm(r, i < 9000 || i%3 == 0, do)
		switch {
		case i%4000 == 3000:
			snapshot, image = s.BeginSnapshot(slots.Full()), twin.Data(slots.Full())
		case i%4000 == 3300:
			if diff := enginetest.ReadData(t, snapshot.Finish()).Diff(image, 0); diff != "" {
				t.Fatal(diff)
			}
		case i%500 == 0: // another value, even of another type, takes the place of one that is half done
			keys := []string{"hash", "set", "zset", "list"}
			key := keys[r.IntN(len(keys))]
			do("COPY", key, "spare", "REPLACE")
			do("RENAME", "spare", key)
		case i%10 == 0:
			s.Compact()
			s.Reclaim()
		}
	}
	if diff := s.Data(slots.Full()).Diff(twin.Data(slots.Full()), 0); diff != "" {
		t.Error(diff)
	}
}

func TestSparsePagesAreEmptiedUnasked(t *testing.T) {
	const keys = 20_000
	for _, off := range []bool{false, true} {
		s := enginetest.Standalone(t)
		c := s.Client()
		s.SetMemoryLimit(engine.MemoryLimit{NoCompaction: off})
		for i := range keys {
			c.Do("SETRANGE", fmt.Sprint("{tag}", i), "400", "x")
		}
		for i := range keys {
			if i%10 != 0 {
				c.Do("DEL", fmt.Sprint("{tag}", i))
			}
		}
		sparse := s.Memory().Surplus
		s.Wait(time.Second)
		s.ReclaimAll()
		if (s.Memory().Surplus == sparse) != off || !off && s.Memory().Surplus > 0 {
			t.Errorf("off is %v, and %d of %d bytes are still to be had", off, s.Memory().Surplus, sparse)
		}
	}
}

func TestACompactionKeepsUpWithCommandsThatAlwaysLeaveGarbage(t *testing.T) {
	const keys = 20_000
	s := enginetest.Standalone(t)
	c := s.Client()
	for i := range keys {
		c.Do("SETRANGE", fmt.Sprint("{tag}", i), "400", "x")
		c.Do("SADD", "{tag}set", fmt.Sprint("m", i))
	}
	for i := range keys {
		if i%4 != 0 {
			c.Do("DEL", fmt.Sprint("{tag}", i))
		}
	}
	c.Do("UNLINK", "{tag}set")
	s.Tick(time.Millisecond)
	if s.Usage().PendingFrees == 0 || !s.CompactionIsBehind() {
		t.Fatalf("no compaction has begun, with %d values to be freed", s.Usage().PendingFrees)
	}
	for turns := 0; s.CompactionIsBehind() && turns < keys; turns++ {
		s.CatchUp(time.Now().Add(-time.Second))
	}
	if m := s.Memory(); m.Surplus > m.Data/10 {
		t.Errorf("%d bytes could be given back, beside %d of data", m.Surplus, m.Data)
	}
}
