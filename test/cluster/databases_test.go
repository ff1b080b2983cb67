package cluster_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/harness"
)

// clientOf returns a cluster client whose connections have selected a database.
func clientOf(t *testing.T, c *harness.Cluster, db int) *redis.ClusterClient {
	client := redis.NewClusterClient(&redis.ClusterOptions{
		Addrs:     []string{c.Nodes[0].Addr(), c.Nodes[1].Addr()},
		OnConnect: func(ctx context.Context, conn *redis.Conn) error { return conn.Select(ctx, db).Err() },
	})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestSlotsMoveWithAllTheirDatabases(t *testing.T) {
	t.Parallel()
	c, source, _ := pair(t)
	source.Expect("SELECT 1", "ERR DB index is out of range")
	c.Ctl("config set cluster-databases 20")
	dbs := []int{0, 1, 19}
	want := map[int]map[string]string{}
	var loads []*harness.Load
	for _, db := range dbs {
		client := clientOf(t, c, db)
		harness.Fill(t, client, fmt.Sprint("k", db), 100)
		want[db] = harness.ContentsOf(t, db, source)
		loads = append(loads, harness.StartLoad(t, client))
	}
	grow(c)
	ctl := c.Command("rebalance --yes")
	harness.Must(t, ctl.Start())
	harness.Await(t, "the move has begun", func() bool { return c.Status().Map.LastAttempt > 0 })
	source.Kill()
	source.Start()
	harness.Must(t, ctl.Wait())
	for _, load := range loads {
		load.Finish()
	}

	holdsAllDatabases := func() {
		t.Helper()
		primaries, replicas := c.Settle()
		keys := 0
		for _, db := range dbs {
			got := harness.ContentsOf(t, db, primaries...)
			harness.Same(t, harness.ContentsOf(t, db, replicas...), got)
			keys += len(got)
			for key := range got {
				if strings.HasPrefix(key, "counter:") {
					delete(got, key)
				}
			}
			harness.Same(t, got, want[db])
		}
		harness.Await(t, "the primaries report just those keys", func() bool {
			status, reported := c.Status(), int64(0)
			for _, shard := range status.Map.Shards {
				reported += status.Nodes[shard.Primary.ID].Report.Keys
			}
			return reported == int64(keys)
		})
	}
	holdsAllDatabases()

	// A lower value hides nothing, from the files either.
	c.Ctl("config unset cluster-databases")
	for _, node := range c.Nodes {
		node.Stop()
		node.Start()
		c.Settle()
	}
	holdsAllDatabases()
	c.Ctl("check")
}

func TestATargetTakesDatabasesThatItDoesNotOffer(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Options: []string{"--cluster-databases", "4"}})
	source := c.Nodes[0]
	source.Expect("SET "+lastTag+" v", "OK")
	source.Expect("MOVE "+lastTag+" 3", "1")
	source.Expect("CLUSTER COUNTKEYSINSLOT 16383", "0")
	target := c.NewNode("--cluster-databases", "1").Start()
	c.Nodes = append(c.Nodes, target)
	harness.Await(t, "the node has joined", func() bool { return len(c.Status().Map.Nodes) == 2 })
	c.Ctl("add-shard --replicas 0")
	c.Ctl("move --slots 16383 --to 2 --yes")
	c.Settle()

	conn := target.Client.Conn()
	defer conn.Close()
	for _, step := range [][2]string{
		{"SELECT 3", "OK"}, {"GET " + lastTag, "v"}, {"CLUSTER COUNTKEYSINSLOT 16383", "1"}, {"CLUSTER GETKEYSINSLOT 16383 9", "[" + lastTag + "]"},
	} {
		if got := harness.Do(t, conn, step[0]); got != step[1] {
			t.Errorf("%s gave %s", step[0], got)
		}
	}
	harness.Await(t, "the source has deleted the key", func() bool { return !strings.Contains(source.Do("INFO keyspace"), "db3") })
	if out := c.Ctl("check"); !strings.Contains(out, "cluster-databases is") {
		t.Errorf("check says %s", out)
	}
}

func TestRebalancingByMemoryMeasuresEveryDatabase(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2, Options: []string{"--cluster-databases", "4"}})
	client := clientOf(t, c, 2)
	for i := range 100 {
		if key := fmt.Sprint("k", i); slots.Of([]byte(key)) < slots.Count/2 {
			harness.Must(t, client.Set(t.Context(), key, strings.Repeat("x", 50_000), 0).Err())
		}
	}
	c.Ctl("rebalance --by memory --yes")
	for _, node := range c.Nodes {
		if keys := len(harness.ContentsOf(t, 2, node)); keys < 15 {
			t.Errorf("%s has only %d keys", node.Addr(), keys)
		}
	}
}
