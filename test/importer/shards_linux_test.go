package importer_test

import (
	"bytes"
	"fmt"
	"os/exec"
	"strconv"
	"testing"

	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/harness"
)

func TestAnImportFrom130ShardsWithFewAddresses(t *testing.T) {
	t.Parallel()
	const shards, keys = 130, 2000
	shardOf := func(slot slots.Slot) int { return min(int(slot)/(slots.Count/shards), shards-1) }
	snapshots := make([][]byte, shards)
	for i := range keys { // lists, since those are built in a scratch engine
		key := strconv.Itoa(i)
		shard := shardOf(slots.Of([]byte(key)))
		snapshots[shard] = fmt.Appendf(snapshots[shard], "\x01%c%s\x01%[1]c%[2]s", len(key), key)
	}
	ranges := fmt.Sprintf("*%d\r\n", shards)
	for i, items := range snapshots {
		source := harness.NewSource(t, bytes.Join([][]byte{[]byte("REDIS0004"), items, {0xff}}, nil), nil)
		first, last := i*(slots.Count/shards), (i+1)*(slots.Count/shards)-1
		if i == shards-1 {
			last = slots.Count - 1
		}
		ranges += fmt.Sprintf("*3\r\n:%d\r\n:%d\r\n*2\r\n$9\r\n127.0.0.1\r\n:%d\r\n", first, last, source.Port)
	}
	seed, to := harness.NewSource(t, nil, nil), newCluster(t, 1)
	seed.Answers = map[string]string{"info cluster": "$20\r\n\ncluster_enabled:1\r\n\r\n", "cluster slots": ranges}

	command := harness.WithAddresses(500, to.Command("import --once --from %s", seed.Addr()).Args...)
	if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	want := map[string]string{}
	for i := range keys {
		want[strconv.Itoa(i)] = fmt.Sprintf("-1 [%d]", i)
	}
	harness.Same(t, harness.Contents(t, to.Nodes...), want)
}
