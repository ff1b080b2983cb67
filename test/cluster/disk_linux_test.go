package cluster_test

import (
	"testing"

	"github.com/slotkv/slotkv/test/bed"
)

func TestAReplicaTakesOverFromAFullDisk(t *testing.T) {
	c := bed.NewCluster(t, bed.Shape{Sentinels: 1, Shards: 1, Replicas: 1})
	old, replicas := c.Shard("k")
	bed.Fill(t, old.Client, "k", 200)
	load := bed.StartLoad(t, c.Client())
	old.FillDisk()
	replicas[0].AwaitInfo("role", "master")
	load.Finish()
	old.Kill()
	old.Start().Ready()
	c.Contents()
}
