package planner

import (
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// maxRemoved is how many removed nodes the map remembers. An earlier one that still runs joins as a spare.
const maxRemoved = 256

// RetireNode has a node hand over and leave the in-sync set, as far as it must, and then leave the map.
type RetireNode struct {
	Node topology.NodeID `json:"node"`
}

func (r *RetireNode) check(m *topology.Map) error {
	node := m.Node(r.Node)
	if node == nil {
		return fmt.Errorf("no node has the id %.64q", r.Node)
	}
	shard := m.Shard(node.Shard)
	switch {
	case shard == nil:
	case shard.Fenced() || m.Node(shard.Primary.ID).Down:
		return fmt.Errorf("shard %d has no primary that is up, and may need the data of %s; "+
			"bring its nodes back, or use `clusterctl failover --accept-data-loss` first", shard.ID, node.Addr)
	case !slices.ContainsFunc(survivors(m, shard), func(member topology.Member) bool {
		other := m.Node(member.ID)
		return other != node && !other.Down && !other.Dismissed()
	}):
		return fmt.Errorf("%s has the only sound copy of shard %d; wait for a replica to be in sync, use `clusterctl add-replica` first, or use `clusterctl remove-shard`", node.Addr, shard.ID)
	}
	return nil
}

func (r *RetireNode) apply(m *topology.Map) { m.Node(r.Node).Retiring = true }

func (r *RetireNode) describe(m *topology.Map) string { return name(m, r.Node) + " is to be removed" }

// DropNode takes a retiring node out of the map.
type DropNode struct {
	Node topology.NodeID `json:"node"`
	Addr string          `json:"addr"`
}

func (d *DropNode) check(m *topology.Map) error {
	node := m.Node(d.Node)
	if node == nil || !node.Retiring {
		return errOutdated
	}
	if shard := m.Shard(node.Shard); shard != nil && (shard.Fenced() || shard.Lists(d.Node)) {
		return errOutdated
	}
	return nil
}

func (d *DropNode) apply(m *topology.Map) {
	dropNode(m, d.Node)
	m.Removed = latest(append(m.Removed, d.Node), maxRemoved)
}

func dropNode(m *topology.Map, id topology.NodeID) {
	release(m, m.Node(id))
	m.Nodes = slices.DeleteFunc(m.Nodes, func(node topology.Node) bool { return node.ID == id })
	m.Drained = slices.DeleteFunc(m.Drained, func(name string) bool { return name == string(id) })
}

func (d *DropNode) describe(*topology.Map) string { return "removed " + d.Addr }

// RetireShard records the moves that empty a shard.
type RetireShard topology.RemoveShard

func (r *RetireShard) check(m *topology.Map) error {
	shard := m.Shard(r.Shard)
	if shard == nil {
		return fmt.Errorf("there is no shard %d", r.Shard)
	}
	if len(r.Moves) > 0 {
		if err := (&AddMoves{Moves: r.Moves}).check(m); err != nil {
			return err
		}
	}
	left := shard.Slots
	for _, move := range slices.Concat(m.Moves, r.Moves) {
		if move.To == r.Shard {
			return fmt.Errorf("slots are on their way to shard %d; ask again when they have arrived", r.Shard)
		}
		left = left.Without(move.Slots)
	}
	if left.Len() > 0 {
		return fmt.Errorf("the keys in slots %.80s of shard %d would be lost, since no move takes them away", left, r.Shard)
	}
	return nil
}

func (r *RetireShard) apply(m *topology.Map) {
	m.Shard(r.Shard).Retiring = true
	m.Pinned = m.Pinned.Without(m.Shard(r.Shard).Slots)
	delete(m.Weights, r.Shard)
	m.Moves = append(m.Moves, r.Moves...)
}

func (r *RetireShard) describe(m *topology.Map) string {
	return fmt.Sprintf("shard %d is to be removed; slots to move: %d", r.Shard, m.Shard(r.Shard).Slots.Len())
}

// DropShard takes a retiring shard that has no slots out of the map, and makes spares of its nodes.
type DropShard struct {
	Shard topology.ShardID `json:"shard"`
}

func (d *DropShard) check(m *topology.Map) error {
	if shard := m.Shard(d.Shard); shard == nil || !shard.Retiring || shard.Slots.Len() > 0 {
		return errOutdated
	}
	return nil
}

func (d *DropShard) apply(m *topology.Map) {
	for _, node := range m.NodesOf(d.Shard) {
		release(m, m.Node(node.ID))
	}
	m.Shards = slices.DeleteFunc(m.Shards, func(shard topology.Shard) bool { return shard.ID == d.Shard })
}

func (d *DropShard) describe(*topology.Map) string {
	return fmt.Sprintf("removed shard %d; its nodes are spares", d.Shard)
}

func (s *step) dropRetired() {
	var drops []Change
	for i := range s.Map.Shards {
		if shard := &s.Map.Shards[i]; shard.Retiring {
			drops = append(drops, Change{DropShard: &DropShard{shard.ID}})
		}
	}
	for i := range s.Map.Nodes {
		if node := &s.Map.Nodes[i]; node.Retiring {
			drops = append(drops, Change{DropNode: &DropNode{node.ID, node.Addr}})
		}
	}
	for _, drop := range drops {
		s.propose(drop)
	}
}
