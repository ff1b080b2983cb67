package cluster_test

import (
	"bufio"
	"fmt"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func reshapeOn(shards, replicas int, nodes ...*harness.Process) string {
	var addrs []string
	for _, node := range nodes {
		addrs = append(addrs, node.Addr())
	}
	return fmt.Sprintf("reshape --yes --shards %d --replicas %d --nodes %s", shards, replicas, strings.Join(addrs, ","))
}

// runInterrupted kills a reshape as it begins its second step, and runs it again until it succeeds.
func runInterrupted(t *testing.T, c *harness.Cluster, command string) {
	t.Helper()
	for runs := 1; ; runs++ {
		cmd := c.Command("%s", command)
		var failure strings.Builder
		cmd.Stderr = &failure
		out, err := cmd.StdoutPipe()
		harness.Must(t, err)
		harness.Must(t, cmd.Start())
		steps := 0
		for lines := bufio.NewScanner(out); steps < 2 && lines.Scan(); {
			if strings.HasPrefix(lines.Text(), "Next: ") {
				steps++
			}
		}
		if steps == 2 {
			_ = cmd.Process.Kill() // It may have finished.
		}
		switch err := cmd.Wait(); {
		case steps < 2 && (err != nil || runs == 1), runs > 10:
			t.Fatalf("run %d of %s: %v\n%s", runs, command, err, &failure)
		case steps < 2:
			return
		}
	}
}

func TestReshapeEmptiesAnyNodesAndTakesThemBack(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2, Replicas: 1, Options: []string{"--rejoin", "yes"}})
	harness.Fill(t, c.Client(), "key", 300)
	want := c.Contents()
	primaries, replicas := c.Settle()

	// Both primaries go, so one shard is removed and the other is carried over to its nodes.
	runInterrupted(t, c, reshapeOn(1, 1, replicas...)+" --vacate")
	for _, node := range primaries {
		node.Stop()
	}
	c.Ctl("%s", reshapeOn(1, 1, replicas...))
	c.Ctl("check")
	harness.Same(t, c.Contents(), want)

	// What is deleted now must not come back from the folders of the nodes that were removed.
	client := c.Client()
	for key := range want {
		if len(want) > 150 {
			harness.Must(t, client.Del(t.Context(), key).Err())
			delete(want, key)
		}
	}
	for _, node := range primaries {
		node.Start()
	}
	runInterrupted(t, c, reshapeOn(4, 0, c.Nodes...))
	now, _ := c.Settle()
	harness.Same(t, harness.Contents(t, now...), want)

	c.Ctl("%s", reshapeOn(2, 1, c.Nodes...))
	if again := c.Ctl("%s", reshapeOn(2, 1, c.Nodes...)); strings.Contains(again, "plan") {
		t.Errorf("a second run did something:\n%s", again)
	}
	c.Ctl("check")
	harness.Same(t, c.Contents(), want)
}

func TestReshapeRefusesWhatWouldLoseKeys(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2})
	harness.Fill(t, c.Client(), "key", 100)
	want := harness.Contents(t, c.Nodes...)
	stays, goes := c.Nodes[0], c.Nodes[1]
	refused(t, c, reshapeOn(2, 0, stays), "needs 2 nodes")
	refused(t, c, reshapeOn(2, 0, stays, stays), "once")
	refused(t, c, reshapeOn(1, 0, stays)+" --unsharded", "for life")
	refused(t, c, "--timeout 1s reshape --yes --shards 1 --replicas 0 --nodes mistyped:1", "mistyped:1 to join")

	goes.Stop()
	awaitState(t, c, goes, "down")
	refused(t, c, "--timeout 1s "+reshapeOn(1, 0, stays), "start it again on its folder")
	goes.Start()
	c.Ctl("%s", reshapeOn(1, 0, stays))
	c.Ctl("check")
	harness.Same(t, harness.Contents(t, stays), want)

	c.AddNodes(1)
	c.Ctl("%s", reshapeOn(1, 1, stays, c.Nodes[2]))
	refused(t, c, reshapeOn(1, 0, stays, c.Nodes[2]), "--rejoin yes")
}

func TestVacateDoesNotTrustSentinelsThatHaveLostTheMap(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1})
	vacate := "--timeout 1s " + reshapeOn(1, 0, c.Nodes[0]) + " --vacate --if-exists localhost"
	old := backUpSentinels(t, c)
	c.AddNodes(1)
	c.Ctl("%s", reshapeOn(2, 0, c.Nodes...))

	killAll(c.Sentinels...)
	startOn(t, c.Sentinels, old...)
	awaitCheck(t, c, "the sentinels decide nothing")
	refused(t, c, vacate, "clusterctl recover")

	killAll(c.Sentinels...)
	killAll(c.Nodes...)
	startOn(t, c.Sentinels)
	awaitCheck(t, c, "there is no cluster yet")
	startAll(c.Nodes...)
	awaitCheck(t, c, "the sentinels have no cluster")
	refused(t, c, vacate, "clusterctl recover")
}
