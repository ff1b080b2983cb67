package node_test

import (
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/test/harness"
)

func TestCommandsBehindASlowOneAreJudgedByTheTimeAfterIt(t *testing.T) {
	t.Parallel()
	const slow = "EVAL \"local began = os.clock() while os.clock() - began < 0.3 do end return 1\" 0\r\n"
	node := harness.Node(t)
	dial(t, node).send("SET brief v PX 100\r\n" + slow + "GET brief\r\n").expect("+OK\r\n:1\r\n$-1\r\n")
}

func TestManyBriefCommandsMoveTheClockToo(t *testing.T) {
	t.Parallel()
	const brief = "EVAL \"local began = os.clock() while os.clock() - began < 0.0004 do end return 1\" 0\r\n"
	node := harness.Node(t)
	dial(t, node).send("SET brief v PX 5\r\n" + strings.Repeat(brief, 50) + "GET brief\r\n").expect("+OK\r\n" + strings.Repeat(":1\r\n", 50) + "$-1\r\n")
}

func TestTimeoutCountsFromTheEndOfABlockingCommand(t *testing.T) {
	t.Parallel()
	node := harness.Node(t, "--timeout", "2")
	began := time.Now()
	if rest := dial(t, node).send("BLPOP q 3\r\n").rest(); rest != "*-1\r\n" {
		t.Fatalf("got %q", rest)
	}
	if open := time.Since(began); open < 5*time.Second {
		t.Errorf("it was closed after %v", open)
	}
}
