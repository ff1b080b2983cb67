package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/test/harness"
)

func TestANodeThatReturnsEmptyTakesItsPlaceAtOnce(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Replicas: 1, SentinelOptions: []string{"--replace-after-ms", "3600000"}})
	harness.Must(t, c.Client().Set(t.Context(), "k", "v", 0).Err())
	for range 2 {
		primary, _ := c.Shard("k")
		primary.Kill()
		harness.Must(t, os.RemoveAll(primary.Dir))
		harness.Must(t, os.Mkdir(primary.Dir, 0o700))
		primary.Start()
		awaitWhole(t, c)
		primary.Expect("DBSIZE", "1")
	}

	c.AddNodes(1)
	spare := c.Nodes[2]
	harness.Await(t, "the spare has joined", func() bool { return len(c.Status().Map.Nodes) == 3 })
	spare.Kill()
	harness.Must(t, os.Remove(filepath.Join(spare.Dir, "node.json")))
	spare.Start().Ready()
	id := topology.NodeID(spare.Do("CLUSTER MYID"))
	harness.Await(t, "it has joined anew, and is listed once", func() bool {
		m := c.Status().Map
		return m.Node(id) != nil && len(m.Nodes) == 3
	})
}

func TestWeightsAndSlotsPlacedByHandAreRemembered(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2})
	expect := func(want string) {
		t.Helper()
		var sizes []int
		for _, shard := range c.Status().Map.Shards {
			sizes = append(sizes, shard.Slots.Len())
		}
		if fmt.Sprint(sizes) != want {
			t.Errorf("the shards have %v slots, want %s", sizes, want)
		}
	}
	c.AddNodes(1)
	c.Ctl("add-shard --replicas 0")
	c.Ctl("move --slots 99 --to 3 --yes")
	says(t, c.Ctl("rebalance"), "balanced already")
	c.Ctl("rebalance --weight 1=2 --yes")
	expect("[10922 5461 1]")
	c.Sentinels[0].Stop()
	c.Sentinels[0].Start()
	says(t, c.Ctl("rebalance"), "balanced already")
	says(t, c.Ctl("rebalance --reset --dry-run"), "The plan moves")
	says(t, c.Ctl("rebalance"), "balanced already")

	c.Ctl("rebalance --reset --weight 3=0 --yes")
	expect("[8192 8192 0]")
	awaitWhole(t, c)
}

func TestAHostIsDrainedAndGetsItsPrimariesBack(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2})
	for shard := 1; shard <= 2; shard++ {
		c.Nodes = append(c.Nodes, c.NewNode("--announce-host", "localhost").Start())
		if shard == 1 {
			refused(t, c, "drain 127.0.0.1 --yes", "no replica elsewhere")
		}
		c.Ctl("add-replica %d", shard)
	}
	expect := func(want int) {
		t.Helper()
		m, here := c.Status().Map, 0
		for _, shard := range m.Shards {
			if strings.HasPrefix(m.Node(shard.LastPrimary).Addr, "localhost") {
				here++
			}
		}
		if here != want {
			t.Fatalf("localhost has %d primaries, want %d", here, want)
		}
	}
	output, _ := checks(c)
	says(t, output, "Advice: the primaries are spread unevenly")
	load := harness.StartLoad(t, c.Client())
	refused(t, c, "drain nowhere --yes", "no node has")
	refused(t, c, "drain 127.0.0.1", "--yes")
	c.Ctl("drain 127.0.0.1 --yes")
	expect(2)
	refused(t, c, "failover 1", "drain")
	c.Ctl("rebalance --yes")
	expect(2)
	c.Ctl("undrain 127.0.0.1")
	harness.Await(t, "the primaries are even", func() bool { return strings.Contains(c.Ctl("rebalance --yes"), "hands shard") })
	expect(1)
	noErrors(t, load.Finish())
}
