package node_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestAFrozenReplicaIsSpooledUpToTheLimitAndThenDropped(t *testing.T) {
	t.Parallel()
	primary := harness.Node(t, "--repl-spool-limit", "64mb")
	replica := harness.Node(t, "--replicaof", "127.0.0.1", strings.TrimPrefix(primary.Addr(), "127.0.0.1:"))
	replica.CatchUp(primary)
	value := strings.Repeat("x", 100_000)
	writeWhileFrozen := func(count int) {
		replica.Signal(syscall.SIGSTOP)
		for range count {
			harness.Must(t, primary.Client.Set(t.Context(), "k", value, 0).Err())
		}
	}

	writeWhileFrozen(400)
	replica.Signal(syscall.SIGCONT)
	replica.CatchUp(primary)
	primary.ExpectInfo("sync_full", "1")

	writeWhileFrozen(1200)
	primary.AwaitInfo("connected_slaves", "0")
	if !strings.Contains(primary.Log(), "repl-spool-limit") {
		t.Error("the log does not say why")
	}
}
