package cluster_test

import (
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestAReplicaTakesOverFromAFullDisk(t *testing.T) {
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Replicas: 1})
	old, replicas := c.Shard("k")
	harness.Fill(t, old.Client, "k", 200)
	load := harness.StartLoad(t, c.Client())
	old.FillDisk()
	replicas[0].AwaitInfo("role", "master")
	load.Finish()
	old.Kill()
	old.Start().Ready()
	c.Contents()
}
