package sentinel

import (
	"fmt"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// bytesToANode returns what one node of a cluster is sent for a period's offsets and one change to the map.
func bytesToANode(t *testing.T, size int) int {
	n, m := newNodes(time.Hour, func() {}), &topology.Map{Version: 1, DownAfter: time.Hour}
	var l *nodeLink
	for i := range size {
		member := topology.Member{ID: topology.NodeID(fmt.Sprintf("%040d", i)), Run: "1"}
		m.Nodes = append(m.Nodes, topology.Node{Member: member})
		m.Shards = append(m.Shards, topology.Shard{ID: topology.ShardID(i + 1), Primary: member})
		l = &nodeLink{posted: make(signal, 1)}
		if err := n.recordReport(l, &topology.Report{Member: member}); err != nil {
			t.Fatal(err)
		}
	}
	addrs := func() topology.SentinelAddrs { return topology.SentinelAddrs{} }
	n.refresh(m, true, addrs)
	next := m.Clone()
	next.Version, next.Nodes[3].Down, next.Shards[3].Version = 2, true, 2
	n.refresh(next, true, addrs)
	return len(*l.offsets.Load()) + len(l.mapUpdate.Load().after(1))
}

func TestWhatANodeIsSentDoesNotGrowWithTheCluster(t *testing.T) {
	if few, many := bytesToANode(t, 20), bytesToANode(t, 1000); few != many {
		t.Errorf("a node is sent %d bytes among 20, and %d among 1000", few, many)
	}
}
