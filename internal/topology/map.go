// Package topology holds the cluster map and the messages that nodes, sentinels and clusterctl
// exchange about it.
package topology

import (
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/history"
	"github.com/slotkv/slotkv/pkg/slots"
)

type (
	// A NodeID names a data node for as long as it keeps its node.json.
	NodeID string
	// A RunID is new each time that a node's process starts.
	RunID string
	// A ShardID numbers a shard, from 1. Numbers are never reused; 0 means no shard.
	ShardID int
	// An AttemptID numbers a try at moving some slots, from 1. Numbers are never reused.
	AttemptID uint64
)

// A Map is the cluster as the sentinels have agreed on it. A published Map is never changed.
type Map struct {
	Cluster     string        `json:"cluster"`
	Version     uint64        `json:"version"`      // rises with each change
	DownAfter   time.Duration `json:"down_after"`   // fixed when the cluster id is chosen
	Epoch       history.Epoch `json:"epoch"`        // the last one handed out
	LastShard   ShardID       `json:"last_shard"`   // the last one handed out
	LastAttempt AttemptID     `json:"last_attempt"` // the last one handed out
	Nodes       []Node        `json:"nodes"`
	Shards      []Shard       `json:"shards"`
	Moves       []Move        `json:"moves"`
}

// A Node is a data node that has joined.
type Node struct {
	Member
	Addr    string  `json:"addr"`              // host:port for peers, and for clients of the main listener
	Outside string  `json:"outside,omitempty"` // host:port for clients of the outside listener
	Shard   ShardID `json:"shard,omitempty"`
	Down    bool    `json:"down,omitempty"` // as a majority of sentinels last saw it; it only informs clients
}

// A Member is one run of a node's process. Roles belong to members, so a node that has restarted,
// and may have lost data, has none.
type Member struct {
	ID  NodeID `json:"id"`
	Run RunID  `json:"run"`
}

// A Shard is a primary, its replicas and their slots. The nodes that name it and are not its primary
// are its replicas.
type Shard struct {
	ID ShardID `json:"id"`
	// Version rises whenever Epoch, Primary or InSync is set, even to the value that it had.
	Version uint64 `json:"version"`
	// Epoch is new when the shard is created and each time that it is fenced. A promotion keeps it.
	Epoch history.Epoch `json:"epoch"`
	// Primary is zero while the shard is fenced.
	Primary Member `json:"primary"`
	// LastPrimary is the latest primary, whether or not it has been fenced since.
	LastPrimary NodeID `json:"last_primary"`
	// InSync are the members that hold every acknowledged write, the (last) primary included.
	InSync []Member  `json:"in_sync"`
	Slots  slots.Set `json:"slots"`
}

// A Move is the work that remains to give some slots to another shard.
type Move struct {
	From    ShardID   `json:"from"`
	To      ShardID   `json:"to"`
	Slots   slots.Set `json:"slots"` // still owned by From; the move leaves the map when none is left
	Attempt Attempt   `json:"attempt,omitzero"`
}

// An Attempt is the part of a Move that is being copied. It ends with a flip, which gives its slots
// to the target, or with an abort. Fencing either shard aborts it in the same change. A shard takes
// part in one attempt at a time.
type Attempt struct {
	ID    AttemptID `json:"id"`
	Slots slots.Set `json:"slots"`
}

// Lease returns how long a replica's answer to a heartbeat lets its primary go on serving.
func (m *Map) Lease() time.Duration { return m.DownAfter / 2 }

// Node returns the node with an id, or nil.
func (m *Map) Node(id NodeID) *Node {
	return find(m.Nodes, func(n *Node) bool { return n.ID == id })
}

// Shard returns the shard with an id, or nil.
func (m *Map) Shard(id ShardID) *Shard {
	return find(m.Shards, func(s *Shard) bool { return s.ID == id })
}

// Owner returns the shard that owns a slot, or nil.
func (m *Map) Owner(slot slots.Slot) *Shard {
	return find(m.Shards, func(s *Shard) bool { return s.Slots.Has(slot) })
}

// ActiveMove returns the move whose attempt a shard takes part in, or nil.
func (m *Map) ActiveMove(shard ShardID) *Move {
	return find(m.Moves, func(v *Move) bool { return v.Attempt.ID != 0 && (v.From == shard || v.To == shard) })
}

// NodesOf returns the nodes of a shard, or with 0 those that have no role.
func (m *Map) NodesOf(shard ShardID) []Node {
	return slices.DeleteFunc(slices.Clone(m.Nodes), func(n Node) bool { return n.Shard != shard })
}

// Clone returns a copy that may be changed.
func (m *Map) Clone() *Map {
	clone := *m
	clone.Nodes, clone.Shards, clone.Moves = slices.Clone(m.Nodes), slices.Clone(m.Shards), slices.Clone(m.Moves)
	for i := range clone.Shards {
		clone.Shards[i].InSync = slices.Clone(clone.Shards[i].InSync)
	}
	return &clone
}

// Fenced reports whether the shard is between primaries.
func (s *Shard) Fenced() bool { return s.Primary == Member{} }

// IsInSync reports whether a member is in the in-sync set.
func (s *Shard) IsInSync(member Member) bool { return slices.Contains(s.InSync, member) }

func find[T any](items []T, match func(*T) bool) *T {
	for i := range items {
		if match(&items[i]) {
			return &items[i]
		}
	}
	return nil
}
