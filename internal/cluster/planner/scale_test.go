package planner

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

// healthyView returns shards of a primary and an in-sync replica, all of which are heard and up.
func healthyView(tb testing.TB, nodes int) View {
	v := View{Reports: map[topology.NodeID]*topology.Report{}, Verdicts: map[topology.NodeID]Verdict{}}
	apply := func(c Change) {
		var err error
		v.Map, err = Apply(v.Map, c)
		if err != nil {
			tb.Fatal(err)
		}
	}
	apply(Change{Bootstrap: &Bootstrap{Cluster: "test", DownAfter: time.Second, Protocol: topology.Spoken().Newest}})
	shards := make([][]topology.Member, nodes/2)
	for i := range nodes {
		member := topology.Member{ID: topology.NodeID(replication.NewID()), Run: topology.RunID(replication.NewID())}
		report := &topology.Report{Member: member, Addr: fmt.Sprintf("host%d:6379", i), Speaks: topology.Spoken()}
		apply(Change{Register: registration(v.Map, report)})
		v.Reports[member.ID] = report
		v.Verdicts[member.ID] = Up
		shards[i/2] = append(shards[i/2], member)
	}
	apply(Change{AddShards: &AddShards{Shards: shards}})
	for i, members := range shards {
		apply(Change{SetInSync: &SetInSync{ShardVersion: versionOf(&v.Map.Shards[i]), InSync: members}})
	}
	return v
}

// killPrimaries has the primary of every third shard fall silent, and returns how many those are.
func killPrimaries(v View) (killed int) {
	for i := 0; i < len(v.Map.Shards); i += 3 {
		id := v.Map.Shards[i].Primary.ID
		delete(v.Reports, id)
		v.Verdicts[id] = Down
		killed++
	}
	return killed
}

func TestAStepOfManyChangesLeavesItsMapAlone(t *testing.T) {
	v := healthyView(t, 60)
	killed := killPrimaries(v)
	before := v.Map.Clone()
	changes := new(Planner).Step(time.Second, v)
	if len(changes) != 2*killed {
		t.Fatalf("%d changes, want one that marks and one that fences for each of %d primaries", len(changes), killed)
	}

	together, oneByOne := Draft{Map: v.Map}, v.Map
	for _, change := range changes {
		if err := together.Apply(change); err != nil {
			t.Fatal(err)
		}
		oneByOne = must(Apply(oneByOne, change))
	}
	if !reflect.DeepEqual(together.Map, oneByOne) {
		t.Error("a draft gives another map than applying each change by itself")
	}
	if !reflect.DeepEqual(v.Map, before) {
		t.Error("the published map has been changed")
	}
}

func TestTheMapIsCopiedOnceForAllChangesOfAStep(t *testing.T) {
	perNode := func(nodes int) float64 {
		v := healthyView(t, nodes)
		killPrimaries(v)
		return testing.AllocsPerRun(1, func() { new(Planner).Step(time.Second, v) }) / float64(nodes)
	}
	if few, many := perNode(30), perNode(300); many > few {
		t.Errorf("%.1f allocations for each of 30 nodes, and %.1f for each of 300", few, many)
	}
}

// BenchmarkStep times the leader's step while nothing happens, and when a third of the primaries have died at once.
func BenchmarkStep(b *testing.B) {
	for _, event := range []string{"quiet", "outage"} {
		for _, nodes := range []int{100, 300, 1000} {
			b.Run(fmt.Sprintf("%s/%d", event, nodes), func(b *testing.B) {
				v := healthyView(b, nodes)
				if event == "outage" {
					killPrimaries(v)
				}
				var p Planner
				for b.Loop() {
					p.Step(time.Second, v)
				}
			})
		}
	}
}
