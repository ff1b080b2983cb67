//go:build valkey

package node_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestValkeySentinelPromotesANodeOnlyIfAsked(t *testing.T) {
	for _, asked := range []bool{false, true} {
		t.Run(fmt.Sprint("asked=", asked), func(t *testing.T) {
			t.Parallel()
			primary := harness.Valkey(t, "--repl-diskless-sync-delay", "0")
			primary.Expect("SET k v", "OK")
			other := harness.Valkey(t, append(replicaOf(primary), "--replica-priority", "200", "--repl-diskless-sync-delay", "0")...)
			node := harness.Node(t, replicaOf(primary)...)
			heir, follower := other, node
			if asked {
				node.Expect("CONFIG SET replica-priority 100", "OK")
				heir, follower = node, other
			}
			other.CatchUp(primary)
			node.CatchUp(primary)

			file := filepath.Join(t.TempDir(), "sentinel.conf")
			conf := fmt.Appendf(nil, "sentinel monitor m 127.0.0.1 %d 1\nsentinel down-after-milliseconds m 2000\n", primary.Port)
			harness.Must(t, os.WriteFile(file, conf, 0o600))
			sentinel := harness.NewProcess(t, "valkey-server", file, "--sentinel", "--bind", "127.0.0.1").Start()
			harness.Await(t, "the sentinel knows both replicas", func() bool {
				return strings.Count(sentinel.Do("SENTINEL REPLICAS m"), "master-link-status ok") == 2
			})
			primary.Kill()
			harness.Await(t, "the failover has ended", func() bool { return strings.Contains(sentinel.Log(), "+switch-master") })
			heir.Expect("SET after v", "OK")
			converge(t, follower, heir)
		})
	}
}
