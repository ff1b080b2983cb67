package node_test

import (
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestAConnectionThatCannotBeAcceptedWaits(t *testing.T) {
	t.Parallel()
	node := harness.Node(t)
	old := dial(t, node).send("PING\r\n").expect("+PONG\r\n")
	allow := node.DenyDescriptors()
	waiting := dial(t, node).send("PING\r\n")
	harness.Await(t, "it has been tried twice", func() bool { return strings.Count(node.Log(), "too many open files") >= 2 })
	old.send("PING\r\n").expect("+PONG\r\n")
	allow()
	waiting.expect("+PONG\r\n")
}
