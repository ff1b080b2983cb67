// Package cluster_test tests sentinels, nodes and clusterctl together, as real processes.
package cluster_test

import (
	"os"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// pair starts one shard of a primary and a replica.
func pair(t *testing.T, options ...string) (c *harness.Cluster, primary, replica *harness.Process) {
	c = harness.NewCluster(t, harness.Shape{Sentinels: 3, Shards: 1, Replicas: 1, Options: options})
	primary, replicas := c.Shard("")
	return c, primary, replicas[0]
}

func awaitPrimary(t *testing.T, node *harness.Process) {
	t.Helper()
	node.AwaitInfo("role", "master")
}

func noErrors(t *testing.T, errors []error) {
	t.Helper()
	if len(errors) > 0 {
		t.Errorf("the client saw %d errors, first: %v", len(errors), errors[0])
	}
}

// holdsAll fails unless the cluster has the wanted data, besides the counters of a load.
func holdsAll(t *testing.T, c *harness.Cluster, want map[string]string) {
	t.Helper()
	got := c.Contents()
	for key := range got {
		if strings.HasPrefix(key, "counter:") {
			delete(got, key)
		}
	}
	harness.Same(t, got, want)
}

// later sends a command, and returns where its reply will come.
func later(node *harness.Process, command string) <-chan string {
	reply := make(chan string, 1)
	go func() { reply <- node.Do("%s", command) }()
	return reply
}
