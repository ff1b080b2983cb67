package node_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

// relayed returns a connection that has moved to an I/O thread, as each does when it first uses data.
func relayed(t *testing.T, node *harness.Process) *wire {
	return dial(t, node).send("EXISTS nothing\r\n").expect(":0\r\n")
}

func TestIOThreadsKeepEachClientsOrder(t *testing.T) {
	node := harness.Node(t, "--io-threads", "3")
	for client := range 4 {
		t.Run(fmt.Sprint(client), func(t *testing.T) {
			t.Parallel()
			const count = 50_000
			var want strings.Builder
			for i := range count {
				fmt.Fprintf(&want, ":%d\r\n", i+1)
			}
			w := relayed(t, node).send(strings.Repeat(fmt.Sprintf("*2\r\n$4\r\nINCR\r\n$1\r\n%d\r\n", client), count))
			harness.Must(t, w.CloseWrite())
			if w.rest() != want.String() {
				t.Error("the replies are not 1, 2, 3 and so on")
			}
		})
	}
}

func TestIOThreadsServeWhatTheLoopDoes(t *testing.T) {
	node := harness.Node(t, "--io-threads", "2")

	// The value looks like requests wherever a read may begin.
	big := strings.Repeat("*1\r\n$8\r\nFLUSHALL\r\n", 400_000)
	bulk := fmt.Sprintf("$%d\r\n%s\r\n", len(big), big)
	if got := relayed(t, node).send("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n" + bulk + "GET k\r\nGET k\r\nQUIT\r\n").rest(); got != "+OK\r\n"+bulk+bulk+"+OK\r\n" {
		t.Errorf("got %d bytes", len(got))
	}

	waiting := relayed(t, node).send("*3\r\n$5\r\nBLPOP\r\n$1\r\nq\r\n$1\r\n0\r\n*1\r\n$4\r\nPING\r\n")
	node.AwaitInfo("blocked_clients", "1")
	node.Expect("RPUSH q a", "1")
	waiting.expect("*2\r\n$1\r\nq\r\n$1\r\na\r\n+PONG\r\n")

	harness.Must(t, waiting.send("BLPOP q 0\r\n").Close())
	node.AwaitInfo("connected_clients", "1")

	if got := relayed(t, node).send("*1\r\n$4\r\nPING\r\n*1\r\n$-2\r\n").rest(); got != "+PONG\r\n-ERR Protocol error: invalid bulk length\r\n" {
		t.Errorf("got %q", got)
	}
	node.Expect("DEL k", "1")
	relayed(t, node).send("REPLCONF capa eof\r\nPSYNC ? -1\r\n").expect("+OK\r\n")
	node.AwaitInfo("connected_slaves", "1")
	node.Stop()
}
