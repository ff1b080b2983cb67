package node_test

import (
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestAFullDiskAcknowledgesNothingUnloggedAndRecovers(t *testing.T) {
	node := harness.Node(t, "--appendonly", "yes")
	harness.Fill(t, node.Client, "k", 200)
	for _, recovers := range []bool{false, true} {
		node.Expect("SET other before", "OK") // so that nothing of the start is left to write
		free := node.FillDisk()
		unlogged := dial(t, node).send("INCR n\r\n")
		node.AwaitInfo("aof_last_write_status", "err")
		contains(t, node.Do("SET other v"), "MISCONF", "file too large")
		node.Expect("GET k7", "7")
		if recovers {
			free()
			unlogged.expect(":1\r\n")
			harness.Await(t, "writes are taken", func() bool { return node.Do("INCR n") == "2" })
		}
		node.Kill()
		if !recovers && unlogged.rest() != "" {
			t.Fatal("a write was acknowledged")
		}
		node.Start().Ready().Expect("GET n", map[bool]string{false: "nil", true: "2"}[recovers])
	}
}
