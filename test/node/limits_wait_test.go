package node_test

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestAClientGetsPastAsManyStalledHandshakesAsANodeTakes(t *testing.T) {
	t.Parallel()
	security := harness.NewSecurity(t)
	node := tlsNode(t, security)
	var stalled *wire
	for range 1025 {
		stalled = dial(t, node).send("\x16\x03")
	}
	_, err := dialTLS(t, node, security.Files)
	harness.Must(t, err)
	stalled.rest()
}

func TestKeepAliveIsSetForNewConnections(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("reads /proc/net/tcp")
	}
	node := harness.Node(t)
	for _, seconds := range []int64{0, 1000} {
		node.Expect(fmt.Sprint("CONFIG SET tcp-keepalive ", seconds), "OK")
		w := dial(t, node).send("PING\r\n").expect("+PONG\r\n")
		// After the addresses, state and queues come the kind of timer, 2 for this one, and its hundredths of a second.
		line := regexp.MustCompile(fmt.Sprintf(`:%04X \w+:%04X 01 \S+ (0[02]):(\w+)`, node.Port, w.LocalAddr().(*net.TCPAddr).Port))
		var timer [][]byte
		harness.Await(t, "the reply is acknowledged", func() bool {
			sockets, err := os.ReadFile("/proc/net/tcp")
			harness.Must(t, err)
			timer = line.FindSubmatch(sockets)
			return timer != nil
		})
		if left, _ := strconv.ParseInt(string(timer[2]), 16, 64); left/100 > seconds || left/100 < seconds/2 {
			t.Errorf("with tcp-keepalive %d, the first probe is due in %d s", seconds, left/100)
		}
	}
}

func TestTheNumberOfDatabases(t *testing.T) {
	node := harness.Node(t, "--databases", "4096")
	dial(t, node).send("SELECT 4095\r\nSET k v\r\nSELECT 4096\r\n").expect("+OK\r\n+OK\r\n-ERR DB index is out of range\r\n")
	refused := harness.NewProcess(t, harness.Program("slotkv-node"), "--databases", "4097").Start()
	if refused.Exit() == 0 {
		t.Error("a node has started with more")
	}
	contains(t, refused.Log(), "databases")
}
