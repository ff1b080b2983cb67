package node_test

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

// piped starts slotkv-node with its output going to a pipe, and returns the other end.
func piped(t *testing.T, options ...string) (*harness.Process, *os.File) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	harness.Must(t, syscall.Mkfifo(pipe, 0o600))
	p := harness.NewProcess(t, append([]string{"sh", "-c", `exec "$@" >"$0"`, pipe, harness.Program("slotkv-node")}, options...)...).Start()
	reader, err := os.Open(pipe)
	harness.Must(t, err)
	t.Cleanup(func() { _ = reader.Close() })
	harness.Await(t, "it answers", func() bool { return p.Do("PING") == "PONG" })
	return p, reader
}

func TestServersOutliveTheirTerminal(t *testing.T) {
	t.Parallel()
	node, nodeLog := piped(t)
	sentinel, sentinelLog := piped(t, "sentinel", "--sentinels", "1")
	node.Ready().Expect("SET k v", "OK")
	harness.Must(t, nodeLog.Close())
	harness.Must(t, sentinelLog.Close())
	for _, p := range []*harness.Process{node, sentinel} {
		p.Signal(syscall.SIGHUP)
		contains(t, p.Do("SLOTKV.PROVE"), "this server has none") // which it logs
		// A sentinel ends the connection that it has refused, perhaps only after the client has used it again.
		harness.Await(t, "it still answers", func() bool { return p.Do("PING") == "PONG" })
		p.Stop()
	}
	_, err := os.Stat(filepath.Join(node.Dir, "dump.rdb"))
	harness.Must(t, err)
}

func TestALogThatIsNotReadHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	node, log := piped(t)
	node.Ready()
	chatter := func() {
		script := fmt.Sprintf("for i = 1, 5000 do redis.log(redis.LOG_WARNING, '%s') end return 1", strings.Repeat("x", 500))
		harness.Must(t, node.Client.Eval(t.Context(), script, nil).Err())
	}
	chatter()
	for lines := bufio.NewScanner(log); !strings.Contains(lines.Text(), "lines were dropped"); {
		if !lines.Scan() {
			t.Fatal("the log has ended")
		}
	}
	chatter()
	node.Stop()
}
