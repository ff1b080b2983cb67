package planner

import (
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

func TestOpinionsCountOnlyForTheirOwnRoster(t *testing.T) {
	judge := func(ids ...topology.NodeID) (*topology.Map, Opinion) {
		m, d := new(topology.Map), Detector{DownAfter: time.Second}
		for _, id := range ids {
			m.Nodes = append(m.Nodes, topology.Node{Member: topology.Member{ID: id}})
			d.Hear(0, &topology.Report{Member: topology.Member{ID: id}, Stuck: id == "e"})
		}
		return m, d.Opinion(0, m)
	}
	m, own := judge("a", "b", "c", "d", "e")
	if own.Hears() != 4 {
		t.Errorf("it hears %d nodes, want 4", own.Hears())
	}
	_, foreign := judge("b", "a", "c", "d", "e")
	for _, c := range []struct {
		other Opinion
		want  Verdict
	}{{own, Down}, {foreign, Unknown}, {Opinion{Roster: own.Roster}, Unknown}} {
		if got := own.Join(m, []Opinion{c.other}, 3); got["e"] != c.want || got["d"] != Up {
			t.Errorf("with %v: got %v, want %v for e and up for d", c.other, got, c.want)
		}
	}
}
