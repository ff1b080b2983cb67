package cluster_test

import (
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestSlotsMoveBetweenNodesThatHaveRemovedTheCommandsOfTheirData(t *testing.T) {
	t.Parallel()
	const key = lastTag + "k"
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2, Options: []string{
		"--rename-command", "SET", "put", "--rename-command", "RESTORE", "", "--rename-command", "SELECT", "", "--rename-command", "CONFIG", "",
	}})
	source, _ := c.Shard(key)
	source.Expect("PUT "+key+" v", "OK")
	c.Ctl("move --slots 16383 --to 1 --yes")
	target, _ := c.Shard(key)
	if target == source {
		t.Fatal("the slot has not moved")
	}
	target.Expect("GET "+key, "v")
}
