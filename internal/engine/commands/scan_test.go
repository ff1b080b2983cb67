package commands_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/pkg/slots"
)

func TestAScriptCanPassOnACursorAsANumber(t *testing.T) {
	const members, script = 600, "local r = redis.call('SSCAN', KEYS[1], ARGV[1], 'COUNT', 100) return {tostring(tonumber(r[1])), r[2]}"
	c := enginetest.Standalone(t).Client()
	for set := range 10 {
		key, seen := strconv.Itoa(set), map[string]bool{}
		for i := range members {
			c.Do("SADD", key, fmt.Sprint("m", i))
		}
		for cursor := "1"; cursor != "0"; { // which is of no table, so the scan starts over and has its longest cursors
			reply := c.Do("EVAL", script, "1", key, cursor)
			if len(reply.Items) != 2 || len(reply.Items[0].Text) > 14 {
				t.Fatalf("after the cursor %s: %.100s", cursor, reply)
			}
			cursor = reply.Items[0].Text
			for _, member := range reply.Items[1].Items {
				seen[member.Text] = true
			}
		}
		if len(seen) < members-32 { // one table in 8192 takes 1 for its own cursor, which lies in its first chain
			t.Fatalf("the scan saw %d members", len(seen))
		}
	}
}

// shardOf returns a server that has only some slots.
func shardOf(t *testing.T, own slots.Set, keys []string) *enginetest.Client {
	s := enginetest.Sharded(t)
	c := s.Client()
	for _, key := range keys {
		c.Do("SET", key, "v")
	}
	s.SetSlots(own, slots.Full().Without(own))
	s.Gate = func(_ *engine.Session, d engine.Demand) error {
		if d.Keyed && !own.Has(d.Slot) {
			return engine.Error("MOVED")
		}
		return nil
	}
	return c
}

func TestClusterScanVisitsEveryShardAndSurvivesFailovers(t *testing.T) {
	var keys []string
	for i := range 300 {
		keys = append(keys, fmt.Sprint("k", i), fmt.Sprint("{a}", i))
	}
	middle := slots.Span(5000, 9000)
	rest := slots.Full().Without(middle)
	shards, heir := []*enginetest.Client{shardOf(t, middle, keys), shardOf(t, rest, keys)}, shardOf(t, rest, keys)
	seen, crowded := map[string]bool{}, 0
	for cursor := "0"; len(seen) == 0 || cursor != "0"; {
		slot := slots.Of([]byte(cursor))
		if slot == slots.Of([]byte("a")) {
			crowded++
		}
		if crowded == 10 {
			shards[1] = heir
		}
		at := shards[1]
		if middle.Has(slot) {
			at = shards[0]
		}
		reply := at.Do("CLUSTERSCAN", cursor)
		if len(reply.Items) != 2 {
			t.Fatalf("after the cursor %s: %s", cursor, reply)
		}
		cursor = reply.Items[0].Text
		for _, key := range reply.Items[1].Items {
			seen[key.Text] = true
		}
	}
	if len(seen) != len(keys) || shards[1] != heir {
		t.Errorf("the scan saw %d of %d keys, with %d steps in the crowded slot", len(seen), len(keys), crowded)
	}
}

func TestClusterScanOptions(t *testing.T) {
	c := shardOf(t, slots.Span(15000, slots.Count-1), []string{"{a}1", "{a}2", "x"})
	c.Want("CLUSTERSCAN 0 SLOT 15495", `["0-{a}-0", []]`)
	c.Want("CLUSTERSCAN 0-{a}-0 SLOT 15495 MATCH *[2x]", `["0", ["{a}2"]]`)
	c.Want("CLUSTERSCAN 0-{a}-0 MATCH x TYPE string COUNT 100", `["0", ["x"]]`)
	c.Want("CLUSTERSCAN 0-{b}-0", "(error) MOVED")
	c.Want("CLUSTERSCAN 0-{a}-0 SLOT 1", "(error) ERR Cursor slot mismatch with SLOT argument")
	c.Want("CLUSTERSCAN 0-{a}-x", "(error) ERR Invalid cursor")
	c.Want("CLUSTERSCAN 0 SLOT 16384", "(error) ERR Invalid or out of range slot")
	c.Want("CLUSTERSCAN 0 SLOT 1 SLOT 1", "(error) ERR SLOT option can only be specified once")
	enginetest.Standalone(t).Client().Want("CLUSTERSCAN 0", "(error) ERR This instance has cluster support disabled")
}
