package planner

import (
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

func TestAFolderRestoredFromAnotherShardWinsNoElection(t *testing.T) {
	at := func(epoch replication.Epoch, offset replication.Offset) replication.Position {
		return replication.Position{Epoch: epoch, Offset: offset}
	}
	for name, c := range map[string]struct {
		own, restored replication.Position
		winner        topology.NodeID
		loss          bool
	}{
		"of a later epoch":                    {at(6, 90), at(7, 5), "own", false},
		"of an earlier epoch":                 {at(2, 40), at(3, 5), "own", false},
		"later, and the own log is cut":       {at(2, 30), at(7, 5), "own", true},
		"earlier, and the own log is cut":     {at(2, 30), at(3, 5), "own", true},
		"at the mark's offset":                {at(2, 30), at(3, 40), "own", true},
		"of an earlier primary of this shard": {at(2, 30), at(4, 50), "restored", false},
	} {
		t.Run(name, func(t *testing.T) {
			before := topology.Member{ID: "own", Run: "1"}
			v := View{Reports: map[topology.NodeID]*topology.Report{}, Map: &topology.Map{Shards: []topology.Shard{{
				ID: 1, Epoch: 8, PrimaryEpoch: 6, LastPrimary: "own", HighWater: at(2, 40), InSync: []topology.Member{before},
				EarlierEpochs: []replication.Epoch{4},
			}}}}
			shard := &v.Map.Shards[0]
			shard.Slots.Add(0)
			for id, position := range map[topology.NodeID]replication.Position{"own": c.own, "restored": c.restored} {
				member := topology.Member{ID: id, Run: "2"}
				v.Map.Nodes = append(v.Map.Nodes, topology.Node{Member: member, Shard: 1})
				v.Reports[id] = &topology.Report{Member: member, Candidacy: 8, Position: position}
			}
			v.Reports["own"].Receipts = []topology.Receipt{{Run: before.Run, AckPolicy: topology.AckPolicy{Written: true}}}

			promote, _ := v.elect(shard)
			if promote == nil || promote.Primary.ID != c.winner || (promote.Loss != "") != c.loss {
				t.Errorf("the promotion is %+v", promote)
			}
		})
	}
}
