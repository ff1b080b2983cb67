package sentinel

import (
	"fmt"
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

func TestEachChangeOfAFlagIsAnEvent(t *testing.T) {
	a, b := topology.Member{ID: "a", Run: "1"}, topology.Member{ID: "b", Run: "2"}
	m := &topology.Map{
		Nodes:  []topology.Node{{Member: a, Addr: "a:1", Shard: 1}, {Member: b, Addr: "b:2", Shard: 1}},
		Shards: []topology.Shard{{ID: 1, Primary: a, LastPrimary: "a", InSync: []topology.Member{a, b}}},
	}
	m.Name = "app"
	for _, step := range []struct {
		what   string
		change func(*topology.Map, *topology.Shard)
		want   string
	}{
		{"the replica falls out of sync", func(_ *topology.Map, s *topology.Shard) { s.InSync = []topology.Member{a} },
			"[{+sdown slave b:2 b 2 @ app a 1}]"},
		{"it goes down", func(m *topology.Map, _ *topology.Shard) { m.Nodes[1].Down = true }, "[]"},
		{"it is back, and still behind", func(m *topology.Map, _ *topology.Shard) { m.Nodes[1].Down = false }, "[]"},
		{"it is in sync", func(_ *topology.Map, s *topology.Shard) { s.InSync = []topology.Member{a, b} },
			"[{-sdown slave b:2 b 2 @ app a 1}]"},
		{"the shard is fenced", func(_ *topology.Map, s *topology.Shard) { s.Primary = topology.Member{} },
			"[{+sdown master app a 1} {+odown master app a 1} {+try-failover master app a 1}]"},
		{"the replica is promoted", func(_ *topology.Map, s *topology.Shard) {
			s.Primary, s.LastPrimary, s.InSync = b, "b", []topology.Member{b}
		}, "[{+switch-master app a 1 b 2} {+slave slave a:1 a 1 @ app b 2} {-odown master app b 2} {+failover-end master app b 2}]"},
	} {
		next := m.Clone()
		step.change(next, &next.Shards[0])
		if got := fmt.Sprint(mapEvents(m, next)); got != step.want {
			t.Errorf("%s:\ngot  %s\nwant %s", step.what, got, step.want)
		}
		m = next
	}
}
