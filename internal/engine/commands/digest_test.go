package commands_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/slots"
)

// That equal data has equal digests is checked by every rig. Here a copy misses one record of a generated log.
func TestDigestShowsADroppedRecord(t *testing.T) {
	r, damaged := newRun(t, false), 0
	source, copied := enginetest.Standalone(t), enginetest.Standalone(t)
	for range 60 {
		source.Clear()
		source.Log.Restart(0, 0)
		c := source.Client()
		for _, args := range r.plan()[:200] {
			c.Send(args...)
			source.Unblock(c.Session, nil)
		}
		records := enginetest.Commands(t, source.Log.Take())
		if len(records) == 0 {
			continue
		}
		dropped := r.g.IntN(len(records))
		copied.Clear()
		replayer := copied.NewReplayer(engine.FromFile, nil)
		for i, record := range records {
			if i != dropped && record[0] != "MULTI" && record[0] != "EXEC" {
				var frame resp.Writer
				frame.Strings(record...)
				_, _ = replayer.Apply(frame.Buf) // it may need the dropped one
			}
		}
		for _, s := range []*enginetest.Server{source, copied} { // libraries are in no slot
			s.Client().Want("FUNCTION FLUSH", "OK")
		}
		diff := copied.Data(slots.Full()).Diff(source.Data(slots.Full()), 0)
		if same := copied.Sum(slots.Full()) == source.Sum(slots.Full()); same != (diff == "") {
			t.Fatalf("without %.100q, the digests are the same: %t; %s", records[dropped], same, diff)
		}
		if diff != "" {
			damaged++
		}
	}
	if damaged == 0 {
		t.Error("no dropped record made a difference")
	}
}

func TestDigestShowsEachChange(t *testing.T) {
	s := enginetest.Sharded(t)
	c, seen := s.Client(), map[uint64]string{s.Sum(slots.Full()): "nothing"}
	for command := range strings.SplitSeq("SET {a}k v,SET {a}k w,PEXPIRE {a}k 5000,RENAME {a}k {a}l,SETRANGE big 9000000 x,SETRANGE big 9000000 y,"+
		"RPUSH l a b c,LSET l 1 x,SADD s 1 2,SMOVE s {s}t 1,HSET h f v,HSET h f w,ZADD z 1 m,ZADD z 2 m,BF.ADD b x,BF.ADD b y,CF.ADD c x,CF.DEL c x,"+
		"XADD x 1 f v,XSETID x 2,XGROUP CREATE x g 0,XREADGROUP GROUP g c STREAMS x >,XCLAIM x g d 0 1 JUSTID,XACK x g 1", ",") {
		c.Do(strings.Fields(command)...)
		sum := s.Sum(slots.Full())
		if before, known := seen[sum]; known {
			t.Errorf("the digest after %s is that after %s", command, before)
		}
		seen[sum] = command
	}
	before := s.Sum(slots.Full())
	s.SetTime(s.Now().Add(time.Hour))
	if s.Sum(slots.Full()) != before {
		t.Error("the digest depends on the clock")
	}
}

// One copy's table shrinks between the steps, and both have more than a digest reads.
func TestDigestIsBounded(t *testing.T) {
	const kept, mostSteps = 60_000, 33
	shrinking, plain := enginetest.Sharded(t), enginetest.Sharded(t)
	a, b := shrinking.Client(), plain.Client()
	each := func(c *enginetest.Client, from, to int, command, prefix string, rest ...string) {
		for i := from; i < to; i++ {
			c.Send(append([]string{command, prefix + strconv.Itoa(i)}, rest...)...)
			c.Reply.Rewind(0)
		}
	}
	each(a, 0, 5*kept, "SET", "{b}", "v")
	each(a, kept+38_000, 5*kept, "DEL", "{b}")
	each(b, 0, kept+38_000, "SET", "{b}", "v")
	for _, c := range []*enginetest.Client{a, b} {
		each(c, 0, kept, "SET", "{a}", "v")
		each(c, 0, 100, "SETRANGE", "{c}", "1000000", "v")
	}
	digest, steps := shrinking.Digest(slots.Full()), 1
	for ; digest.Step(); steps++ {
		for range 200 {
			shrinking.Tick(time.Second)
		}
	}
	if steps < 2 || steps > mostSteps || digest.Sum() != plain.Sum(slots.Full()) {
		t.Errorf("after %d steps the digests are %x and %x", steps, digest.Sum(), plain.Sum(slots.Full()))
	}
	b.Want("DEL {a}0", "(integer) 1")
	if digest.Sum() == plain.Sum(slots.Full()) {
		t.Error("a slot that is not walked does not give its count")
	}
}
