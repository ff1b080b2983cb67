package cluster_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestANodeWithoutAMapGivesClientsNoSlotsToKeep(t *testing.T) {
	t.Parallel()
	node := harness.Node(t, "--join", fmt.Sprint("127.0.0.1:", harness.Port(t)))
	expectPrefix(t, node, "CLUSTER SLOTS", "CLUSTERDOWN")
	expectPrefix(t, node, "CLUSTER SHARDS", "CLUSTERDOWN")
}

func TestRouting(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2, Replicas: 1})
	primary, replicas := c.Shard("k")
	other, _ := c.Shard(lastTag)
	moved := "MOVED 7629 " + primary.Addr()
	primary.Expect("MSET k v {k}2 w", "OK")
	primary.Expect("MGET k b", "CROSSSLOT Keys in request don't hash to the same slot")
	primary.Expect("CLUSTER KEYSLOT {k}2", "7629")
	primary.Expect("CLUSTER COUNTKEYSINSLOT 7629", "2")
	primary.Expect("CLUSTER COUNTKEYSINSLOT 16384", "ERR Invalid slot")
	primary.Expect("SELECT 1", "ERR DB index is out of range")
	if got := primary.Do("CLUSTER GETKEYSINSLOT 7629 1"); got != "[k]" && got != "[{k}2]" {
		t.Errorf("got %s", got)
	}
	other.Expect("GET k", moved)

	replica := replicas[0].Client.Conn()
	defer replica.Close()
	for _, step := range [][2]string{{"GET k", moved}, {"READONLY", "OK"}, {"GET k", "v"}, {"SET k x", moved}, {"READWRITE", "OK"}, {"GET k", moved}} {
		if got := harness.Do(t, replica, step[0]); got != step[1] {
			t.Errorf("%s at the replica: got %q, want %q", step[0], got, step[1])
		}
	}

	c.AddNodes(1)
	spare := c.Nodes[len(c.Nodes)-1]
	harness.Await(t, "a node with no role redirects", func() bool { return spare.Do("GET k") == moved })
	spare.ExpectInfo("role", "slave")
	spare.ExpectInfo("master_link_status", "down")
}

func TestMessagesReachTheWholeClusterOrTheirShard(t *testing.T) {
	t.Parallel()
	c, ctx := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2, Replicas: 1}), t.Context()
	primary, replicas := c.Shard("k")
	for _, node := range c.Nodes {
		subscription := node.Client.PSubscribe(ctx, "news.*")
		_, err := subscription.Receive(ctx)
		harness.Must(t, err)
		for i, publisher := range c.Nodes {
			for _, text := range []string{fmt.Sprint("first of ", i), fmt.Sprint("second of ", i)} {
				harness.Must(t, publisher.Client.Publish(ctx, "news."+node.Addr(), text).Err())
				for {
					message, err := subscription.ReceiveMessage(ctx)
					harness.Must(t, err)
					if message.Channel != "news."+node.Addr() {
						continue // from the last round
					}
					if message.Payload != text {
						t.Fatalf("got %q, want %q", message.Payload, text)
					}
					break
				}
			}
		}
		harness.Must(t, subscription.Close())
	}

	subscription := replicas[0].Client.SSubscribe(ctx, "k")
	defer subscription.Close()
	_, err := subscription.Receive(ctx)
	harness.Must(t, err)
	primary.Expect("SPUBLISH k hello", "0")
	if message, err := subscription.ReceiveMessage(ctx); err != nil || message.Payload != "hello" {
		t.Errorf("got %v, %v", message, err)
	}
	other, _ := c.Shard(lastTag)
	other.Expect("SPUBLISH k hello", "MOVED 7629 "+primary.Addr())
}

func TestSurvivorsAgreeOnTheTopology(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2, Replicas: 1})
	dead, heirs := c.Shard("k")
	other, others := c.Shard(lastTag)
	id := map[*harness.Process]string{}
	for _, node := range c.Nodes {
		id[node] = node.Do("CLUSTER MYID")
	}
	dead.Kill()
	heir := heirs[0]
	for _, protocol := range []int{2, 3} {
		entry := func(p *harness.Process) string {
			return fmt.Sprintf("[127.0.0.1 %d %s %s]", p.Port, id[p], map[int]string{2: "[]", 3: "map[]"}[protocol])
		}
		line := func(p *harness.Process, rest string) string {
			return fmt.Sprintf("%s %s@%d %s\n", id[p], p.Addr(), p.Port, rest)
		}
		wantSlots := fmt.Sprintf("[[0 8191 %s] [8192 16383 %s %s]]", entry(heir), entry(other), entry(others[0]))
		wantLines := []string{
			line(heir, "master - 0 0 3 connected 0-8191"), line(dead, "slave,fail "+id[heir]+" 0 0 3 disconnected"),
			line(other, "master - 0 0 2 connected 8192-16383"), line(others[0], "slave "+id[other]+" 0 0 2 connected"),
		}
		slices.Sort(wantLines)
		var shards []string
		for _, node := range []*harness.Process{heir, other, others[0]} {
			client := node.Connect(protocol)
			harness.Await(t, "CLUSTER SLOTS is "+wantSlots, func() bool { return harness.Do(t, client, "CLUSTER SLOTS") == wantSlots })
			text := strings.Replace(harness.Do(t, client, "CLUSTER NODES"), fmt.Sprint(node.Port, " myself,"), fmt.Sprint(node.Port, " "), 1)
			if got := slices.Sorted(strings.Lines(text)); !slices.Equal(got, wantLines) {
				t.Errorf("got %q, want %q", got, wantLines)
			}
			shards = append(shards, regexp.MustCompile(`offset.\d+`).ReplaceAllString(harness.Do(t, client, "CLUSTER SHARDS"), ""))
			if info := harness.Do(t, client, "CLUSTER INFO"); !strings.HasPrefix(info, "cluster_state:ok\r\ncluster_slots_assigned:16384\r\n") {
				t.Errorf("got %q", info)
			}
		}
		if len(slices.Compact(shards)) != 1 || !strings.Contains(shards[0], "[8192 16383]") || strings.Count(shards[0], "fail") != 1 {
			t.Errorf("CLUSTER SHARDS: %q", shards)
		}
	}
}
