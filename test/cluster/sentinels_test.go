package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/test/harness"
)

func TestASentinelThatHasJustStoppedCountsAsDown(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 3, Shards: 1, Replicas: 1})
	follower := func() *harness.Process {
		var sentinels []topology.SentinelStatus
		harness.Await(t, "check passes, with a leader", func() bool {
			_, passes := checks(c)
			sentinels = c.Status().Sentinels
			return passes && slices.ContainsFunc(sentinels, func(s topology.SentinelStatus) bool { return s.Leader })
		})
		return harness.At(c.Sentinels, slices.DeleteFunc(sentinels, func(s topology.SentinelStatus) bool { return s.Leader })[0].Addr)
	}
	freeze := func(p *harness.Process) { p.Signal(syscall.SIGSTOP) }
	for _, stop := range []func(*harness.Process){(*harness.Process).Stop, (*harness.Process).Kill, freeze} {
		p := follower()
		stop(p)
		output, _ := checks(c)
		says(t, output, "sentinel "+p.Addr()+" is down")
		p.Kill()
		p.Start()
	}
	p := follower()
	p.Kill()
	says(t, c.Ctl("remove-node %s", p.Addr()), "Removed the sentinel")
}

func TestALoneSentinelNamesTheLastPrimaryThatItKnew(t *testing.T) {
	t.Parallel()
	const question = "SENTINEL GET-MASTER-ADDR-BY-NAME main"
	c, _, replicas := unsharded(t, 1, "")
	c.Ctl("failover")
	c.Settle()
	want, lone := fmt.Sprintf("[127.0.0.1 %d]", replicas[0].Port), c.Sentinels[0]
	lastMap := filepath.Join(lone.Dir, "last-map.json")
	promoted := fmt.Sprintf(`"last_primary":%q`, c.Status().Map.Shards[0].LastPrimary)
	harness.Await(t, "the sentinel has saved the failover", func() bool {
		saved, _ := os.ReadFile(lastMap)
		return strings.Contains(string(saved), promoted)
	})
	for _, s := range c.Sentinels {
		s.Kill()
	}
	lone.Start()
	harness.Await(t, "it names the primary", func() bool { return lone.Do(question) == want })
	says(t, lone.Do("SENTINEL CKQUORUM main"), "NOQUORUM")
	says(t, lone.Do("SENTINEL FAILOVER main"), "no leader")

	lone.Stop()
	harness.Must(t, os.Truncate(lastMap, 100))
	awaitLog(t, lone.Start(), "cannot read the last map")
	c.Sentinels[1].Start()
	harness.Await(t, "a leader names the primary", func() bool { return lone.Do(question) == want })
}

func TestClusterInfoIsOKWhileAnotherShardIsDown(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2})
	serving, _ := c.Shard("")
	lost, _ := c.Shard(lastTag)
	lost.Kill()
	harness.Await(t, "the outage is known", func() bool { return strings.Contains(serving.Do("CLUSTER INFO"), "cluster_slots_fail:8192") })
	says(t, serving.Do("CLUSTER INFO"), "cluster_state:ok")
}
