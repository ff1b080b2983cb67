package node_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

// Each of these asks for tens of gigabytes of output in one command, and so ends only if limits are checked
// while the output is made.
func TestOutputIsLimitedWithinACommand(t *testing.T) {
	const times = 50_000
	limits := map[string][]string{
		"defaults":     {"--maxmemory", "64mb"},
		"all clients":  {"--maxmemory-clients", "16mb", "--client-output-buffer-limit", "pubsub 0 0 0"},
		"every client": {"--maxmemory-clients", "0", "--client-output-buffer-limit", "normal 16mb 0 0"},
	}
	value := strings.Repeat("x", 1<<20)
	var patterns strings.Builder
	for i := range times {
		patterns.WriteString(frame("PSUBSCRIBE", fmt.Sprintf("[a%d]", i)))
	}
	for name, options := range limits {
		t.Run(name, func(t *testing.T) {
			node := harness.Node(t, options...)
			harness.Must(t, node.Client.Set(t.Context(), "k", value, 0).Err())

			dial(t, node).send("MULTI\r\n" + strings.Repeat("GET k\r\n", times) + "INCR last\r\nEXEC\r\n").rest()
			node.Expect("GET last", "1") // the transaction is whole, though nobody hears of it

			listener := dial(t, node).send(patterns.String())
			harness.Await(t, "all patterns have a listener", func() bool { return node.Do("PUBSUB NUMPAT") == fmt.Sprint(times) })
			harness.Must(t, node.Client.Publish(t.Context(), "a", value).Err())
			listener.rest()

			dial(t, node).send("HELLO 3\r\n" + patterns.String() + frame("PUBLISH", "a", value)).rest()
			node.ExpectInfo("connected_clients", "1")
		})
	}
}

func TestNumbersInATransactionCountAsOutput(t *testing.T) {
	node := harness.Node(t, "--client-output-buffer-limit", "normal 1mb 0 0")
	node.Expect("RPUSH l"+strings.Repeat(" x", 1000), "1000")
	dial(t, node).send("MULTI\r\n" + strings.Repeat("LPOS l x COUNT 0\r\n", 1000) + "INCR last\r\nEXEC\r\n").rest()
	node.Expect("GET last", "1")
	node.ExpectInfo("client_output_buffer_limit_disconnections", "1")
}

func TestATransactionsWritesOutliveItsClient(t *testing.T) {
	node := harness.Node(t, "--client-output-buffer-limit", "normal 8kb 0 0")
	node.Expect("SETRANGE k 59999 x", "60000")
	node.Expect("XADD s 1-1 f v", "1-1")
	node.Expect("XGROUP CREATE s g 0", "OK")
	dial(t, node).send("MULTI\r\nGET k\r\nXREADGROUP GROUP g first STREAMS s >\r\nXCLAIM s g second 0 1-1\r\nEXEC\r\n").rest()
	node.Expect("XPENDING s g", "[1 1-1 1-1 [[second 1]]]")
}

func TestAScriptGetsWholeRepliesWhateverItsClientsLimit(t *testing.T) {
	node := harness.Node(t, "--client-output-buffer-limit", "normal 64kb 0 0")
	node.Expect("SETRANGE k 999999 x", "1000000")
	dial(t, node).send("MULTI\r\nGET k\r\n" + frame("EVAL", "redis.call('SET', 'copy', redis.call('GET', 'k'))", "0") + "EXEC\r\n").rest()
	node.Expect("STRLEN copy", "1000000")
	dial(t, node).send(frame("EVAL", "return #redis.call('GET', 'k')", "0")).expect(":1000000\r\n")
}

func TestAHugeReplyOutlivesItsData(t *testing.T) {
	const size = 257 << 20 // past the least automatic maxmemory-clients
	node := harness.Node(t, "--maxmemory", "400mb")
	node.Expect(fmt.Sprintf("SETRANGE k %d x", size-1), fmt.Sprint(size))
	w := dial(t, node).send("MULTI\r\nGET k\r\nDEL k\r\nEXEC\r\n")
	w.expect(fmt.Sprintf("+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n$%d\r\n", size))
	_, err := w.in.Discard(size - 1)
	harness.Must(t, err)
	w.expect("x\r\n:1\r\n")
}
