package node_test

import (
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

// A kernel with 39 bits of addresses has no free range of 256 GiB.
func TestANodeRunsWithFewAddresses(t *testing.T) {
	node := harness.NewProcess(t, harness.WithAddresses(200, harness.Program("slotkv-node"), "--save", "")...).Start().Ready()
	harness.Fill(t, node.Client, "k", 200)
	node.Expect("SETRANGE big 1000000 x", "1000001")
	want := harness.Contents(t, node)
	node.Expect("SAVE", "OK")
	node.Kill()
	harness.Same(t, harness.Contents(t, node.Start().Ready()), want)

	cramped := harness.NewProcess(t, harness.WithAddresses(100, harness.Program("slotkv-node"))...)
	if cramped.Start().Exit() == 0 {
		t.Error("the node has started")
	}
	contains(t, cramped.Log(), "ulimit -v")
}
