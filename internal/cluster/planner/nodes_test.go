package planner

import (
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

func TestAFullClusterTakesNoNewNode(t *testing.T) {
	m := &topology.Map{Nodes: make([]topology.Node, MaxNodes-1)}
	last := &Register{Member: topology.Member{ID: "last", Run: "1"}, Addr: "a:1"}
	if err := last.check(m); err != nil {
		t.Fatal(err)
	}
	last.apply(m)
	if (&Register{Member: topology.Member{ID: "more", Run: "1"}, Addr: "b:1"}).check(m) == nil {
		t.Error("a node beyond the limit may join")
	}
	if err := (&Register{Member: topology.Member{ID: "last", Run: "2"}, Addr: "a:1", PrevRun: "1"}).check(m); err != nil {
		t.Errorf("a node of a full cluster cannot restart: %v", err)
	}
}
