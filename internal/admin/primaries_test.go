package admin

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// onHosts returns a healthy cluster. Each word is a shard, and its letters are its nodes' hosts, the primary's first.
func onHosts(layout string) *topology.Status {
	status := &topology.Status{Map: new(topology.Map), Nodes: map[topology.NodeID]topology.Health{}}
	for i, hosts := range strings.Fields(layout) {
		shard := topology.Shard{ID: topology.ShardID(i + 1)}
		for j, host := range hosts {
			member := topology.Member{ID: topology.NodeID(fmt.Sprint(i, "-", j)), Run: "1"}
			status.Map.Nodes = append(status.Map.Nodes, topology.Node{Member: member, Shard: shard.ID, Addr: fmt.Sprintf("%c:%d%d", host, i+1, j)})
			status.Nodes[member.ID] = topology.Health{Up: true, Report: topology.Report{Member: member}}
			shard.InSync = append(shard.InSync, member)
		}
		shard.Primary = shard.InSync[0]
		status.Map.Shards = append(status.Map.Shards, shard)
	}
	return status
}

func TestPrimariesAreSpreadOverTheHosts(t *testing.T) {
	for name, c := range map[string]struct{ layout, drained, want string }{
		"even":                 {"ab bc ca", "", ""},
		"one host":             {"aa aa aa", "", ""},
		"as even as can be":    {"ab ab ba", "", ""},
		"directly":             {"ba bc ca", "", "1a"},
		"by way of a third":    {"bc bc ca", "", "1c 3a"},
		"all from one":         {"abc abc abc", "", "1b 2c"},
		"not onto what drains": {"ba bc ca", "a", ""},
	} {
		status := onHosts(c.layout)
		status.Map.Drained = strings.Fields(c.drained)
		var got []string
		for _, handover := range spreadPrimaries(status) {
			got = append(got, fmt.Sprint(handover.Shard, handover.To.Host()))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %q", name, got, c.want)
		}
	}
}
