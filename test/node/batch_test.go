package node_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

// The node is stopped while the requests come, so that it reads and answers the clients together. Their sizes
// keep changing, so they outgrow the room for their reads and the buffers that they pass on to each other.
func TestClientsThatAreServedTogetherGetTheirOwnReplies(t *testing.T) {
	for _, threads := range []string{"1", "2"} {
		t.Run("io-threads "+threads, func(t *testing.T) {
			t.Parallel()
			node := harness.Node(t, "--io-threads", threads)
			var clients []*wire
			for range 80 {
				clients = append(clients, dial(t, node).send("GET k\r\n").expect("$-1\r\n"))
			}
			sizes := []int{1, 400, 3000, 2, 9000, 1, 1, 2000, 70}
			for round := range sizes {
				text := func(i int) string { return strings.Repeat(fmt.Sprintf("%03d", i), sizes[(round+i)%len(sizes)]) }
				node.Signal(syscall.SIGSTOP)
				for i, w := range clients {
					w.send(frame("ECHO", text(i)) + "PING\r\n")
				}
				harness.Must(t, clients[round].SetLinger(0))
				harness.Must(t, clients[round].Close())
				node.Signal(syscall.SIGCONT)
				for i, w := range clients {
					if i != round {
						w.expect(bulk(text(i)) + "+PONG\r\n")
					}
				}
				clients[round] = dial(t, node)
			}
		})
	}
}
