package engine_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine/enginetest"
)

// addMany sends a command with n numbered arguments after its own.
func addMany(c *enginetest.Client, command string, n int) {
	args := strings.Fields(command)
	for i := range n {
		args = append(args, "item"+strconv.Itoa(i))
	}
	c.Do(args...)
}

func TestAHugeValueIsFreedInSlices(t *testing.T) {
	const members = 40_000
	for _, removal := range []string{"DEL big", "SET big x", "PEXPIRE big 1", "RENAME small big", "FLUSHALL ASYNC"} {
		s, c := start(enginetest.Standalone(t))
		run(c, "SET small x")
		addMany(c, "SADD big", members)
		full := s.Usage().Memory
		run(c, removal)
		s.Wait(time.Second)
		if u := s.Usage(); u.PendingFrees != 1 || u.Memory < full*9/10 {
			t.Errorf("%s left %d of %d bytes to %d jobs", removal, u.Memory, full, u.PendingFrees)
		}
		// The key is free for use meanwhile.
		run(c, "DEL big")
		steps := 0
		for ; s.Usage().PendingFrees > 0; steps++ {
			s.Reclaim()
			c.Want("INCR big", "(integer) "+strconv.Itoa(steps+1))
		}
		if steps < members/4096 || s.Usage().Memory > 1024 {
			t.Errorf("%s: %d steps left %d bytes", removal, steps, s.Usage().Memory)
		}
	}
}

func TestScanReturnsEveryLastingKeyWhileTablesGrowAndShrink(t *testing.T) {
	const lasting, passing = 300, 6000
	_, c := start(enginetest.Standalone(t))
	name := func(kind string, i int) string { return []string{"{a}", "{b}", ""}[i%3] + kind + strconv.Itoa(i) }
	missing := map[string]bool{}
	for i := range lasting {
		c.Do("SET", name("lasting", i), "x")
		missing[name("lasting", i)] = true
	}
	changes := 0
	for cursor := ""; cursor != "0"; {
		reply := c.Do("SCAN", "0"+cursor, "COUNT", "5")
		cursor = reply.Items[0].Text
		for _, key := range reply.Items[1].Items {
			delete(missing, key.Text)
		}
		for range 200 {
			if key := name("passing", changes%passing); changes/passing%2 == 0 {
				c.Do("SET", key, "x")
			} else {
				c.Do("DEL", key)
			}
			changes++
		}
	}
	if len(missing) > 0 || changes < 2*passing {
		t.Errorf("after %d changes the scan has missed %v", changes, missing)
	}
}
