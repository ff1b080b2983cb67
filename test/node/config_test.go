package node_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestARewrittenConfigurationOutlastsARestart(t *testing.T) {
	harness.Node(t).Expect("CONFIG REWRITE", "ERR The server is running without a config file")
	path := filepath.Join(t.TempDir(), "redis.conf")
	harness.Must(t, os.WriteFile(path, []byte("# ours\ndaemonize yes\npidfile /run/redis.pid\nuser leaver on nopass\n"), 0o600))
	node := harness.NewProcess(t, harness.Program("slotkv-node"), path).Start().Ready()
	contains(t, node.Log(), "daemonize", "pidfile")
	node.Expect("CONFIG SET hz 50 appendonly yes", "OK")
	node.Expect("ACL DELUSER leaver", "1")
	harness.Must(t, node.Client.Do(t.Context(), "ACL", "SETUSER", "joiner", "on", ">secret", "~a\"b'*", "+get").Err())
	users := node.Do("ACL LIST")
	node.Expect("CONFIG REWRITE", "OK")
	node.Expect("SET k v", "OK")
	node.Kill()
	node.Start().Ready().Expect("CONFIG GET hz", "[hz 50]")
	node.Expect("ACL LIST", users)
	node.Expect("GET k", "v")
}

func TestWritesStopWhileSnapshotsFail(t *testing.T) {
	node := harness.Node(t, "--save", "3600 1")
	obstacle := filepath.Join(node.Dir, "dump.rdb")
	harness.Must(t, os.MkdirAll(filepath.Join(obstacle, "in the way"), 0o700))
	contains(t, node.Do("SAVE"), "ERR")
	refused := func(want bool) {
		harness.Await(t, "the node has acted on it", func() bool { return (node.Do("SET k v") != "OK") == want })
	}
	refused(true)
	contains(t, node.Do("SET k v"), "MISCONF", "dump.rdb")
	node.Expect("EXISTS other", "0")
	node.Expect("CONFIG SET stop-writes-on-bgsave-error no", "OK")
	refused(false)
	node.Expect("CONFIG SET stop-writes-on-bgsave-error yes", "OK")
	refused(true)
	harness.Must(t, os.RemoveAll(obstacle))
	node.Expect("SAVE", "OK")
	refused(false)
}
