package node_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/slotkv/slotkv/test/harness"
)

func TestAReplicaBacksOffFromWhatItCannotLoad(t *testing.T) {
	for name, c := range map[string]struct {
		snapshot, log []byte
		why           string
	}{
		"snapshot": {harness.ForeignSnapshot("doc"), nil, `the key "doc" is of the module type ReJSON-RL`},
		"log": {harness.ForeignSnapshot(), harness.Log("JSON.SET a=b $ 1"),
			`"JSON.SET": slotkv lacks this command, whose key or first argument is "a\x3db"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, began := harness.NewSource(t, c.snapshot, c.log), time.Now()
			node := harness.Node(t, "--replicaof", "127.0.0.1", strconv.Itoa(source.Port))
			harness.Await(t, "the pause has grown", func() bool {
				wait, _ := strconv.Atoi(node.Info("master_link_retry_in_seconds"))
				return wait > 2
			})
			contains(t, node.Info("master_link_error"), c.why)
			if syncs := source.Syncs.Load(); time.Duration(syncs-1)*2*time.Second > time.Since(began) {
				t.Errorf("%d full syncs in %s", syncs, time.Since(began))
			}

			good := harness.Node(t)
			node.Expect(fmt.Sprint("REPLICAOF 127.0.0.1 ", good.Port), "OK")
			node.CatchUp(good)
			node.ExpectInfo("master_link_error", "")
		})
	}
}

func TestTheRoleChangesAfterATransaction(t *testing.T) {
	primary := harness.Node(t)
	node := harness.Node(t, replicaOf(primary)...)
	node.CatchUp(primary)
	node.ExpectInfo("slave_priority", "0")
	node.Expect("CONFIG SET replica-priority 7", "OK")
	node.ExpectInfo("slave_priority", "7")

	w := dial(t, node).send("MULTI\r\nSLAVEOF NO ONE\r\nCLIENT KILL TYPE pubsub\r\nEXEC\r\nSET own v\r\n")
	w.expect("+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n+OK\r\n:0\r\n+OK\r\n")
	w.send(fmt.Sprintf("MULTI\r\nREPLICAOF 127.0.0.1 %d\r\nSET late v\r\nEXEC\r\nSET later v\r\n", primary.Port))
	w.expect("+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n+OK\r\n+OK\r\n-READONLY")
	primary.Expect("SET k v", "OK")
	converge(t, node, primary)
}

func TestAFailedStartLeavesTheAOFOfRedis6(t *testing.T) {
	bad := harness.Log("SET a 1", "JSON.SET doc $ 1")
	for name, log := range map[string][]byte{"whole": bad, "torn": slices.Concat(bad, []byte("*3\r\n$3\r\nSE"))} {
		t.Run(name, func(t *testing.T) {
			node := harness.NewProcess(t, harness.Program("slotkv-node"), "--appendonly", "yes")
			path := filepath.Join(node.Dir, "appendonly.aof")
			harness.Must(t, os.WriteFile(path, log, 0o600))
			if node.Start().Exit() == 0 {
				t.Error("the node has started")
			}
			contains(t, node.Log(), "JSON.SET", "doc")
			left, _ := fs.Glob(os.DirFS(node.Dir), "*")
			if after, _ := os.ReadFile(path); !slices.Equal(after, log) || len(left) != 1 {
				t.Errorf("the folder has %q, and the file %q", left, after)
			}
		})
	}
}

func TestWhatElseOtherServersLog(t *testing.T) {
	model := harness.Node(t)
	model.Expect("SET k v", "OK")
	log := harness.Log(
		"SCRIPT LOAD return(1)", "MULTI", "SCRIPT LOAD return(2)", "INCR n", "EXEC", "SCRIPT FLUSH", "PFADD h a", "PFDEBUG TODENSE h",
		"PING", "REPLCONF GETACK *", "PUBLISH news x", "CLUSTER SETSLOT 5 NODE abc", "CLUSTER SYNCSLOTS FINISH STATE success",
		"MSET a 1 b 2 c 3", "CLUSTER FLUSHSLOT 15495 ASYNC", "TRIMSLOTS RANGES 2 0 1 3300 3301", // the slots of a and b
	)
	payload := model.Client.Dump(t.Context(), "k").Val()
	log = fmt.Appendf(log, "*4\r\n$14\r\nRESTORE-ASKING\r\n$1\r\nk\r\n$1\r\n0\r\n$%d\r\n%s\r\n", len(payload), payload)

	started := harness.NewProcess(t, harness.Program("slotkv-node"), "--appendonly", "yes")
	harness.Must(t, os.WriteFile(filepath.Join(started.Dir, "appendonly.aof"), log, 0o600))
	source := harness.NewSource(t, harness.ForeignSnapshot(), log)
	replica := harness.Node(t, "--appendonly", "yes", "--replicaof", "127.0.0.1", strconv.Itoa(source.Port))
	replica.AwaitInfo("master_repl_offset", strconv.Itoa(len(log)))
	for _, node := range []*harness.Process{started.Start().Ready(), replica} {
		node.Expect("MGET n a b c k", "[1 <nil> <nil> 3 v]")
		node.Expect("PFCOUNT h", "1")
	}
	if syncs := source.Syncs.Load(); syncs != 1 {
		t.Errorf("%d full syncs", syncs)
	}
}
