package cluster_test

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

// awaitRefusal repeats a command of clusterctl until it fails with a reason.
func awaitRefusal(t *testing.T, c *harness.Cluster, command, reason string) {
	t.Helper()
	harness.Await(t, command+" says "+reason, func() bool {
		out, err := c.Command("%s", command).CombinedOutput()
		return err != nil && strings.Contains(string(out), reason)
	})
}

// awaitState waits until status shows a node in a state.
func awaitState(t *testing.T, c *harness.Cluster, node *harness.Process, state string) {
	t.Helper()
	harness.Await(t, node.Addr()+" is "+state, func() bool {
		return slices.ContainsFunc(strings.Split(c.Ctl("status"), "\n"), func(line string) bool {
			return strings.Contains(line, " "+node.Addr()+" ") && strings.Contains(line, " "+state+" ")
		})
	})
}

func TestFiveSentinelsBecomeThree(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 5, Shards: 1, Replicas: 1})
	for _, s := range c.Sentinels {
		s.Stop()
		s.Command[slices.Index(s.Command, "--sentinels")+1] = "3"
		s.Start()
		awaitWhole(t, c)
	}
	for len(c.Sentinels) > 3 {
		s := c.Sentinels[0]
		c.Sentinels = c.Sentinels[1:]
		s.Stop()
		c.Ctl("remove-node %s", s.Addr())
		awaitWhole(t, c)
	}
	harness.Await(t, "there are three", func() bool { return strings.Contains(c.Ctl("status"), "Sentinels: 3 of 3 up") })

	// Two are a majority now.
	c.Sentinels[0].Kill()
	primary, replicas := c.Shard("")
	primary.Kill()
	awaitPrimary(t, replicas[0])
}

func TestAShardWhoseNodesAreAllLostIsRestored(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1})
	lost, backup := c.Nodes[0], t.TempDir()
	lost.Expect("SET k v", "OK")
	c.Ctl("backup %s", backup)
	lost.Kill()
	awaitCheck(t, c, "shard 1 cannot serve: waits for "+lost.Addr()+" (down)")
	refused(t, c, "failover 1 --accept-data-loss", "no node of shard 1 is up")

	c.AddNodes(1)
	c.Ctl("add-replica 1")
	c.Ctl("failover 1 --accept-data-loss")
	c.Ctl("restore %s --shard 1", backup)
	says(t, c.Ctl("acknowledge"), "Cleared: shard 1")
	c.Nodes[1].Expect("GET k", "v")
	c.Ctl("remove-node %s", lost.Addr())
	awaitCheck(t, c, "")
}

func TestAPrimaryStaysLeavingUntilItHasASuccessor(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Replicas: 1, SentinelOptions: []string{"--down-after-ms", "5000"}})
	primary, replicas := c.Shard("")
	primary.Expect("SET k v", "OK")
	replicas[0].Signal(syscall.SIGSTOP) // it counts as a successor until it is found to be down
	removal := c.Command("remove-node %s", primary.Addr())
	harness.Must(t, removal.Start())
	ended := make(chan error, 1)
	go func() { ended <- removal.Wait() }()
	awaitState(t, c, replicas[0], "down")
	if len(ended) > 0 {
		t.Skip("the replica had left the in-sync set before the removal was asked for:", <-ended)
	}
	awaitState(t, c, primary, "leaving")

	c.AddNodes(1)
	c.Ctl("add-replica 1 --node %s", awaitSpare(t, c))
	harness.Must(t, <-ended)
	awaitPrimary(t, c.Nodes[2])
	c.Nodes[2].Expect("GET k", "v")
}

// awaitSpare waits until the sentinels know the latest node, and returns its address.
func awaitSpare(t *testing.T, c *harness.Cluster) string {
	t.Helper()
	node := c.Nodes[len(c.Nodes)-1]
	awaitState(t, c, node, "spare")
	return node.Addr()
}

func TestAReplicaThatCannotReachItsPrimaryStaysSyncing(t *testing.T) {
	t.Parallel()
	nowhere := strconv.Itoa(harness.Port(t))
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Options: []string{"--announce-port", nowhere}})
	primary, replica := c.Nodes[0], c.NewNode().Start()
	c.Nodes = append(c.Nodes, replica)
	awaitRefusal(t, c, "--timeout 1s add-replica 1", "which is syncing")
	awaitState(t, c, replica, "syncing")
	awaitLog(t, replica, "127.0.0.1:"+nowhere+": connect: connection refused")

	primary.Stop()
	primary.Command[slices.Index(primary.Command, "--announce-port")+1] = strconv.Itoa(primary.Port)
	primary.Start()
	awaitWhole(t, c)
}

func TestANodeThatIsStuckInACommandIsNamed(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Options: []string{"--busy-reply-threshold", "20", "--busy-down-after", "1"}})
	node := c.Nodes[0]
	ended := later(node, "EVAL while(true)do(function()end)()end 0")
	awaitCheck(t, c, "node "+node.Addr()+" is stuck in a command")
	node.Kill()
	<-ended
	node.Start()
	awaitWhole(t, c)
}

func TestANodeWithKeysOfItsOwnGetsNoRole(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1})
	node := harness.Node(t)
	node.Expect("SET mine 1", "OK")
	node.Expect("SAVE", "OK")
	dump := copyFolder(t, node.Dir) + "/dump.rdb"
	node.Stop()
	node.Command = append(node.Command, "--join", c.Join())
	node.Start().Ready()
	awaitRefusal(t, c, "--timeout 1s add-replica 1", node.Addr()+" holds keys, and needs an empty --dir")

	c.Ctl("import %s", dump)
	node.Stop()
	node.Dir = t.TempDir()
	c.Nodes = append(c.Nodes, node.Start())
	c.Ctl("add-replica 1")
	awaitWhole(t, c)
	node.Expect("DBSIZE", "1")
}

func TestSentinelsWithoutAMajoritySaySoWhileShardsServe(t *testing.T) {
	t.Parallel()
	c, primary, _ := pair(t)
	c.Sentinels[1].Kill()
	c.Sentinels[2].Kill()
	harness.Await(t, "status warns", func() bool { return strings.Contains(c.Ctl("status"), "the sentinels have no leader") })
	primary.Expect("SET k v", "OK")
	c.Sentinels[1].Start()
	c.Sentinels[2].Start()
	awaitWhole(t, c)
}

func TestAStoppedClusterStartsWithItsNodesFirst(t *testing.T) {
	t.Parallel()
	c, primary, _ := pair(t)
	harness.Fill(t, primary.Client, "k", 20)
	want, all := c.Contents(), slices.Concat(c.Nodes, c.Sentinels)
	for _, p := range all {
		p.Stop()
	}
	for _, p := range all {
		p.Start()
	}
	awaitWhole(t, c)
	holdsAll(t, c, want)
}
