package cluster_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/harness"
)

func awaitLog(t *testing.T, p *harness.Process, part string) {
	t.Helper()
	harness.Await(t, "the log says "+part, func() bool { return strings.Contains(p.Log(), part) })
}

func TestAShardIsRemovedAndItsNodesUsedAgain(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2, Replicas: 1})
	client := c.Client()
	harness.Fill(t, client, "k", 100)
	client.Set(t.Context(), lastTag, "deleted later", 0)
	load := harness.StartLoad(t, client)
	refused(t, c, "remove-shard 2", "--yes")
	refused(t, c, "remove-shard 3 --yes", "the shards are 1, 2")
	c.Ctl("remove-shard 2 --yes")
	c.Ctl("remove-shard 2 --yes")
	refused(t, c, "remove-shard 1 --yes", "keys would be lost")
	noErrors(t, load.Finish())
	client.Del(t.Context(), lastTag)
	want := c.Contents()

	c.Ctl("add-shard")
	refused(t, c, "check", "shard 3 has no slots")
	c.Ctl("move --slots 16000-16383,7 --to 3 --yes")
	c.Ctl("check")
	if got := c.Status().Map.Shard(3).Slots.String(); got != "7,16000-16383" {
		t.Errorf("the new shard has the slots %s", got)
	}
	harness.Same(t, c.Contents(), want)
}

func TestRebalancingByWeightAndByMemory(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2})
	c.Ctl("rebalance --weight 1=9,2=7 --yes")
	if got := c.Status().Map.Shard(1).Slots.Len(); got != slots.Count*9/16 {
		t.Errorf("shard 1 has %d slots", got)
	}
	var big []string
	for key := "x"; len(big) < 4; key += "x" {
		if slots.Of([]byte(key)) > slots.Count-1000 {
			harness.Must(t, c.Client().SetRange(t.Context(), key, 1<<20, "x").Err())
			big = append(big, key)
		}
	}
	c.Ctl("rebalance --by memory --reset --yes")
	for _, node := range c.Nodes {
		node.Expect("DBSIZE", "2")
	}
	if out := c.Ctl("rebalance --by memory"); !strings.Contains(out, "balanced already") {
		t.Error(out)
	}
	harness.Must(t, c.Client().SetRange(t.Context(), big[0], 2<<20, "x").Err()) // less than a share, and yet in the way
	if out := c.Ctl("rebalance --by memory --yes"); !strings.Contains(out, "stays uneven") || strings.Contains(out, "balanced") {
		t.Error(out)
	}
	harness.Must(t, c.Client().SetRange(t.Context(), big[0], 9<<20, "x").Err())
	if out := c.Ctl("rebalance --by memory --yes"); !strings.Contains(out, "stays uneven") || strings.Contains(out, "balanced") {
		t.Error(out)
	}
	refused(t, c, "rebalance --weight 1=0,2=0", "more than 0")
	refused(t, c, "rebalance --weight 1=-1", "between 0 and")
}

func TestEveryNodeOfAShardIsReplacedUnderLoad(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Options: []string{"--zone", "east"}})
	first := c.Nodes[0]
	load := harness.StartLoad(t, c.Client())
	refused(t, c, "remove-node "+first.Addr(), "only sound copy")
	refused(t, c, "failover", "add-replica")
	c.AddNodes(1)
	west := harness.Node(t, "--join", c.Join(), "--zone", "west")
	harness.Await(t, "both have joined", func() bool { return len(c.Status().Map.Nodes) == 3 })
	c.Ctl("add-replica")
	c.Ctl("add-replica --node %s", west.Addr())
	c.Ctl("remove-node %s", first.Addr())
	awaitPrimary(t, west)
	noErrors(t, load.Finish())
	first.Expect("GET k", "MOVED 7629 "+west.Addr())
	awaitLog(t, first, "has been removed")
	awaitLog(t, c.Sentinels[0], "turned away")
	refused(t, c, "remove-node "+first.Addr(), "no node has")
	expectPrefix(t, west, "CLUSTER MEET 127.0.0.1 1", "ERR the sentinels keep")
}

func TestASpareReplacesAReplicaThatStaysDead(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Replicas: 1, SentinelOptions: []string{"--replace-after-ms", "500"}})
	primary, replicas := c.Shard("")
	harness.Fill(t, primary.Client, "k", 50)
	replicas[0].Kill()
	c.AddNodes(1)
	harness.Await(t, "the dead replica has no role", func() bool { return strings.Contains(c.Ctl("events"), replicas[0].Addr()+" is a spare now") })
	c.Contents()
}

func TestDataIsLostOnlyWithConsent(t *testing.T) {
	t.Parallel()
	for _, create := range []string{"", "--cache"} {
		t.Run("create "+create, func(t *testing.T) {
			t.Parallel()
			c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Replicas: 1, Create: create})
			a, replicas := c.Shard("")
			b := replicas[0]
			a.Expect("SET k old", "OK")
			b.Stop()
			a.Expect("SET k lost", "OK")
			a.Kill()
			b.Start()
			if create == "" {
				harness.Await(t, "the shard waits", func() bool { return c.Status().Waiting[1] != "" && b.Info("master_port") != "0" })
				refused(t, c, "failover", "--accept-data-loss")
				c.Ctl("failover --accept-data-loss")
			}
			awaitPrimary(t, b)
			b.Expect("GET k", "old")
			a.Start()
			c.Contents()
		})
	}
}

func TestStrangersAndTwinsAreTurnedAway(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 3, Shards: 1})
	other := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1})
	for _, p := range []*harness.Process{other.Nodes[0], other.Sentinels[0]} {
		p.Kill()
		p.Command[slices.Index(p.Command, "--join")+1] = c.Join()
		p.Start()
	}
	awaitLog(t, c.Sentinels[0], "the node belongs to cluster")
	awaitLog(t, c.Sentinels[0], "belongs to another cluster")

	for original, text := range map[*harness.Process]string{c.Nodes[0]: "a new node needs", c.Sentinels[1]: "a new sentinel needs"} {
		twin := harness.NewProcess(t, original.Command...)
		harness.Must(t, os.CopyFS(twin.Dir, os.DirFS(original.Dir)))
		twin.Start()
		awaitLog(t, c.Sentinels[0], text)
	}
	if status := c.Status(); len(status.Map.Nodes) != 1 || status.Map.Nodes[0].Addr != c.Nodes[0].Addr() || len(status.Sentinels) != 3 {
		t.Errorf("the cluster has %v and %v", status.Map.Nodes, status.Sentinels)
	}
}

func TestOnlyADeadSentinelCanBeRemoved(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 3, Shards: 1})
	refused(t, c, "remove-node "+c.Sentinels[2].Addr(), "stop it first")
	c.Sentinels[2].Kill()
	harness.Await(t, "the leader knows", func() bool {
		all := c.Status().Sentinels
		return slices.ContainsFunc(all, func(s topology.SentinelStatus) bool { return s.Leader }) &&
			slices.ContainsFunc(all, func(s topology.SentinelStatus) bool { return !s.Up && s.Addr == c.Sentinels[2].Addr() })
	})
	refused(t, c, "remove-node "+c.Sentinels[1].Addr(), "no majority")
	c.Ctl("remove-node %s", c.Sentinels[2].Addr())
	expectEvents(t, c, "removed sentinel", 1)
	harness.Await(t, "check says that the group is short of one", func() bool {
		output, passes := checks(c)
		return !passes && strings.Contains(output, "only 2 of 3 sentinels vote")
	})
}
