package cluster_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

// A big value leaves straight from the arena, by a way of its own to the socket.
func TestABigValuePassesTheGateAndTheLease(t *testing.T) {
	t.Parallel()
	c, a, b := pair(t)
	big := strings.Repeat("x", 50_000)
	b.Signal(syscall.SIGSTOP)
	before := a.Info("master_repl_offset")
	written := later(a, "SET k "+big)
	harness.Await(t, "the write has run", func() bool { return a.Info("master_repl_offset") != before || len(written) > 0 })
	if a.Do("GET k") == big {
		a.ExpectInfo("in_sync_replicas", "0")
	}
	<-written
	b.Signal(syscall.SIGCONT)
	c.Settle()

	a.Expect("SET k "+big, "OK")
	a.Signal(syscall.SIGSTOP)
	awaitPrimary(t, b)
	b.Expect("SET k new", "OK")
	read := later(a, "GET k")
	a.Signal(syscall.SIGCONT)
	if <-read == big {
		t.Error("the deposed primary gave the old value")
	}
}
