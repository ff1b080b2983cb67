package cluster_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestSentinelsFromAnOldCopyDecideNothing(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2, Replicas: 1})
	sentinel := c.Sentinels[0]
	first, _ := c.Shard("")
	second, _ := c.Shard(lastTag)
	second.Expect("SET "+lastTag+" kept", "OK")
	sentinel.Stop()
	old, latest := copyFolder(t, sentinel.Dir), sentinel.Dir
	sentinel.Start()
	c.Ctl("move --slots 16383 --to 1 --yes")
	c.Settle()

	sentinel.Dir = old
	restart(syscall.SIGKILL, sentinel)
	awaitCheck(t, c, "newer map")
	refused(t, c, "failover 1", "newer map")
	first.Expect("GET "+lastTag, "kept")

	// They hear of it from the nodes' folders too, and after they have made more versions than they lack.
	sentinel.Kill()
	for _, node := range c.Nodes {
		node.Stop()
	}
	sentinel.Start()
	for i := range 10 {
		harness.Await(t, "the sentinel leads", func() bool {
			return strings.HasPrefix(sentinel.Do(`SLOTKV.IMPORT {"id":"%d","finished":true}`, i), "{")
		})
	}
	for _, node := range c.Nodes {
		node.Start()
	}
	awaitCheck(t, c, "newer map")

	sentinel.Dir = latest
	restart(syscall.SIGKILL, sentinel)
	c.Settle()
	owner, _ := c.Shard(lastTag)
	owner.Expect("GET "+lastTag, "kept")
	awaitCheck(t, c, "")
}

func TestAPrimaryWhoseFolderWasCopiedStopsServing(t *testing.T) {
	t.Parallel()
	c, original, replica := pair(t)
	original.Expect("SET k 0", "OK")
	replica.Kill()
	awaitAlone(t, c, original)
	original.Signal(syscall.SIGSTOP)
	restart(syscall.SIGKILL, c.Sentinels...)

	twin := harness.NewProcess(t, original.Command...)
	twin.Dir = copyFolder(t, original.Dir)
	c.Nodes = append(c.Nodes, twin.Start())
	awaitPrimary(t, twin)
	original.Signal(syscall.SIGCONT)
	moved := fmt.Sprintf("MOVED 7629 %s", twin.Addr())
	harness.Await(t, "the original redirects", func() bool { return original.Do("GET k") == moved })
	says(t, original.Log(), "taken this node's place")

	// It does not get its place back, with data that is out of date, when the other goes down.
	twin.Expect("SET k 1", "OK")
	twin.Kill()
	awaitCheck(t, c, "waits for "+twin.Addr())
	original.Expect("GET k", moved)
}
