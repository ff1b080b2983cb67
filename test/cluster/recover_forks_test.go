package cluster_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/test/harness"
)

// Most of a site is restored from one backup, and runs before the only node that has kept its folder.
func TestOldCopiesOfMostNodesDoNotOutvoteTheNewest(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Replicas: 2, Options: []string{"--appendonly", "yes"}})
	all := slices.Concat(c.Nodes, c.Sentinels)
	primary, _ := c.Shard("")
	primary.Expect("SET k old", "OK")
	backup := map[*harness.Process]string{}
	c.Sentinels[0].Kill()
	for _, node := range c.Nodes {
		node.Stop()
	}
	for _, p := range all {
		backup[p] = copyFolder(t, p.Dir)
	}
	startAll(all...)
	awaitWhole(t, c)
	primary, replicas := c.Shard("")
	primary.Expect("SET k new", "OK")
	c.Settle()
	c.Sentinels[0].Kill()
	for _, node := range c.Nodes {
		node.Stop()
	}

	for _, p := range []*harness.Process{c.Sentinels[0], primary, replicas[0]} {
		p.Dir = backup[p]
		p.Start()
	}
	harness.Await(t, "the old copies have a history of their own", func() bool {
		status := c.Status()
		standing := slices.DeleteFunc(slices.Collect(maps.Values(status.Nodes)), func(h topology.Health) bool { return h.Report.Candidacy == 0 })
		return len(standing) == 2
	})
	replicas[1].Start()
	awaitCheck(t, c, "the sentinels decide nothing")
	refused(t, c, "recover --yes", "held by the node at "+replicas[1].Addr()) // since it cannot tell what the old primary has done
	says(t, c.Ctl("recover --yes --accept-data-loss"), recovered)
	primary, _ = c.Shard("")
	primary.Expect("GET k", "new")
}

func TestANewClusterDoesNotYieldToTheRecoveryOfAnother(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1})
	c.Sentinels[0].Kill()
	startOn(t, c.Sentinels)
	c.Ctl("recover --yes")

	sentinel := harness.NewProcess(t, harness.Program("slotkv-node"), "sentinel", "--bind", "127.0.0.1", "--sentinels", "1").Start()
	harness.Node(t, "--join", sentinel.Addr())
	harness.Await(t, "the node has joined", func() bool { return strings.Contains(sentinel.Do("SLOTKV.STATUS"), `"nodes":[{`) })
	c.Sentinels[0].Kill()
	c.Sentinels[0].Command = append(c.Sentinels[0].Command, "--join", sentinel.Addr())
	c.Sentinels[0].Start()
	awaitLog(t, sentinel, "it belongs to another cluster")
	if strings.Contains(sentinel.Log(), "discards its state") {
		t.Fatal("it has discarded its cluster")
	}
}

func TestFiveSentinelsAtNewAddressesAreRecoveredByThree(t *testing.T) {
	t.Parallel()
	lost, primary, replica := pair(t)
	primary.Expect("SET k v", "OK")
	killAll(slices.Concat(lost.Sentinels, lost.Nodes)...)
	var blank []string
	for range 5 {
		blank = append(blank, t.TempDir())
	}
	c := harness.Reopen(t, harness.Program("slotkv-node"), blank, []string{primary.Dir, replica.Dir})
	awaitCheck(t, c, "the sentinels have no cluster")
	killAll(c.Sentinels[3:]...)
	says(t, c.Ctl("recover --yes"), recovered)
	startAll(c.Sentinels[3:]...)
	awaitWhole(t, c)
	survivesAFailover(t, c, "")
	primary, _ = c.Shard("")
	primary.Expect("GET k", "v")
}
