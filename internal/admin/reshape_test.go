package admin

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// podsStatus describes a sound cluster. Shards have "|" between them, and the spares come last. A node is its
// number and then a letter for its machine, and the first of a shard is its primary.
func podsStatus(layout string) *topology.Status {
	groups := strings.Split(layout, "|")
	m := &topology.Map{LastShard: topology.ShardID(len(groups) - 1)}
	status := &topology.Status{Map: m, Nodes: map[topology.NodeID]topology.Health{}}
	for i, group := range groups {
		shard := topology.Shard{ID: topology.ShardID(i+1) % topology.ShardID(len(groups))}
		for name := range strings.FieldsSeq(group) {
			member := topology.Member{ID: topology.NodeID(name), Run: "1"}
			m.Nodes = append(m.Nodes, topology.Node{Member: member, Addr: "n" + name[:1] + ":1", Machine: name[1:], Shard: shard.ID})
			status.Nodes[member.ID] = topology.Health{Up: true, Report: topology.Report{Member: member, Rejoins: true}}
			shard.InSync = append(shard.InSync, member)
		}
		if shard.ID != 0 {
			shard.Primary = shard.InSync[0]
			shard.Slots = slots.Divide(len(groups) - 1)[i]
			m.Shards = append(m.Shards, shard)
		}
	}
	return status
}

func podsGoal(shards, replicas, nodes int) *ReshapeOptions {
	options := &ReshapeOptions{Shape: Shape{Shards: shards, Replicas: replicas}}
	for i := range nodes {
		options.Nodes = append(options.Nodes, fmt.Sprintf("n%d:1", i))
	}
	return options
}

func TestReshapeSteps(t *testing.T) {
	const removes = "move the slots of shard %d to the others, and remove it; "
	for name, c := range map[string]struct {
		layout                  string
		shards, replicas, nodes int
		want                    string
	}{
		"nothing to do":       {"0a 1b|2b 3a|4c", 2, 1, 5, ""},
		"a node is absent":    {"0a 1b|", 1, 1, 3, "waits for n2:1 to join"},
		"growing":             {"0a 1b|2a 3b", 2, 1, 4, "add 1 shard; rebalance the slots"},
		"more replicas":       {"0a|1b|2a 3b", 2, 1, 4, "make n3:1 a replica of shard 1; make n2:1 a replica of shard 2"},
		"a choice is revised": {"0a|1c|2b 3c", 2, 1, 4, "make n3:1 a replica of shard 1; make n2:1 a replica of shard 2"},
		"the shard on the nodes that go is the one to go": {
			"2a 3b|0a 1b|", 1, 1, 2, fmt.Sprintf(removes, 1) + "remove n2:1; remove n3:1",
		},
		"roles have drifted": {
			"3a 0b|2b 1a|", 1, 1, 2, fmt.Sprintf(removes, 2) + "make n1:1 a replica of shard 1; take n3:1 out of shard 1; remove n2:1; remove n3:1",
		},
		"fewer replicas, and one shard has both nodes that stay": {
			"0a 1b|2a 3b|", 2, 0, 2,
			"take n1:1 out of shard 1; make n1:1 a replica of shard 2; take n3:1 out of shard 2; take n2:1 out of shard 2; remove n3:1; remove n2:1",
		},
		"the replica that shares a machine goes": {"0a 1b 2a|", 1, 1, 3, "take n2:1 out of shard 1"},
	} {
		t.Run(name, func(t *testing.T) {
			steps, missing := planReshape(podsStatus(c.layout), podsGoal(c.shards, c.replicas, c.nodes))
			var got []string
			for _, step := range steps {
				got = append(got, step.String())
			}
			if missing != "" {
				got = append(got, "waits for "+missing)
			}
			if strings.Join(got, "; ") != c.want {
				t.Errorf("got %q, want %q", strings.Join(got, "; "), c.want)
			}
		})
	}
}

func TestReshapeGivesSlotsToAShardThatWasJustAdded(t *testing.T) {
	status := podsStatus("0a|1b|")
	status.Map.Shards[0].Slots, status.Map.Shards[1].Slots = slots.Full(), slots.Set{}
	if steps, _ := planReshape(status, podsGoal(2, 0, 2)); len(steps) != 1 || steps[0].Kind != Rebalance {
		t.Errorf("the steps are %v", steps)
	}
}

func TestShardsSpanMachinesWhateverTheirNodesAreCalled(t *testing.T) {
	for _, layout := range []string{"0a 1b 2c 3a 4b 5c", "0a 1a 2b 3b 4c 5c", "0a 1b 2b 3a 4b 5a"} {
		steps, _ := planReshape(podsStatus(layout), podsGoal(3, 1, 6))
		for _, shard := range steps[0].shards.Shards {
			if shard.Primary.Machine == shard.Replicas[0].Machine {
				t.Errorf("%s: shard %d is on one machine", layout, shard.ID)
			}
		}
	}
}
