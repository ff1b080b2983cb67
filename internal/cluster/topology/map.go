package topology

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"sort"
	"time"

	"github.com/slotkv/slotkv/pkg/replication"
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
	Cluster     string            `json:"cluster"`
	Protocol    Protocol          `json:"protocol,omitempty"`
	Version     uint64            `json:"version"`         // rises with each change, but for those of Terms and HighWater
	DownAfter   time.Duration     `json:"down_after"`      // fixed when the cluster id is chosen
	Lease       time.Duration     `json:"lease,omitempty"` // likewise; zero for the default
	Epoch       replication.Epoch `json:"epoch"`           // the last one handed out
	LastShard   ShardID           `json:"last_shard"`      // the last one handed out
	LastAttempt AttemptID         `json:"last_attempt"`    // the last one handed out
	Nodes       []Node            `json:"nodes"`
	Shards      []Shard           `json:"shards"` // in the order of their ids
	Moves       []Move            `json:"moves"`
	Removed     []NodeID          `json:"removed,omitempty"` // the latest nodes that were removed, and may join again only with Report.Rejoins
	Terms       []Term            `json:"terms,omitempty"`   // the latest, oldest first
	Losses      []Loss            `json:"losses,omitempty"`
	Imports     []Import          `json:"imports,omitempty"`
	Recovery    Recovery          `json:"recovery,omitzero"`
	Mode
	Placement

	SettingsVersion uint64 `json:"settings_version,omitempty"`
	Restricted      bool   `json:"restricted,omitempty"` // the default user needs a password, or may not do everything
	settings        *Settings

	// positions says where in Nodes each node was when the map was indexed. Changes may have outdated it since.
	positions map[NodeID]int
}

// A Mode is fixed when the first shard is made.
type Mode struct {
	// Name is set if the cluster is unsharded. Sentinel's clients ask for its one primary by this name.
	Name string `json:"name,omitempty"`
	// Cache lets a shard that has waited a while for its data go on without it.
	Cache bool `json:"cache,omitempty"`
}

// Sharded reports whether the nodes behave like those of Redis Cluster.
func (m Mode) Sharded() bool { return m.Name == "" }

// A Node is a data node that has joined.
type Node struct {
	Member
	Addr    string  `json:"addr"`              // host:port for peers, and for clients of the main listener
	Outside string  `json:"outside,omitempty"` // host:port for clients of the outside listener
	Shard   ShardID `json:"shard,omitempty"`
	Down    bool    `json:"down,omitempty"` // as a majority of sentinels last saw it; it only informs clients
	Zone    string  `json:"zone,omitempty"`
	Machine string  `json:"machine,omitempty"` // its host, if Addr does not tell
	// Speaks is the newest protocol of this run.
	Speaks Protocol `json:"speaks,omitempty"`

	// Excused is set while this run is stopping or cannot log, and Retiring once the node is to be
	// removed. Either makes its primary take it out of the in-sync set.
	Excused  bool `json:"excused,omitempty"`
	Retiring bool `json:"retiring,omitempty"`
	// Foreign is set from when the node leaves a shard until it is in an in-sync set again. Meanwhile its
	// data may be discarded, and its position says nothing about the shard that it is in.
	Foreign bool `json:"foreign,omitempty"`
	// New is set from when the node is added to a shard as a replica until it is first in sync.
	New bool `json:"new,omitempty"`
	// Replaces is the dead replica for which this node was taken from the spares.
	Replaces NodeID `json:"replaces,omitempty"`
	// Surveyed says that the latest Recovery includes all that the node had seen. One that it had to do without
	// has no Run until it is heard again.
	Surveyed bool `json:"surveyed,omitempty"`
}

// Dismissed reports whether the node should be in no in-sync set.
func (n *Node) Dismissed() bool { return n.Excused || n.Retiring }

// Host returns the machine that the node has named, or else the host of its address. It is for placement, and not
// for dialling. Malformed addresses count as one host.
func (n *Node) Host() string {
	if n.Machine != "" {
		return n.Machine
	}
	host, _, _ := net.SplitHostPort(n.Addr)
	return host
}

// Crowding says how likely the node is to fail together with others. A shared host outweighs any
// number of shared zones.
func (n *Node) Crowding(others []Node) (crowding int) {
	for i := range others {
		if others[i].Host() == n.Host() {
			crowding += 1 << 12
		}
		if others[i].Zone == n.Zone {
			crowding++
		}
	}
	return crowding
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
	// Version rises whenever Epoch, Primary, InSync or Handover is set, even to the value that it had.
	Version uint64 `json:"version"`
	// Epoch is new when the shard is created, fenced or handed over. A promotion keeps it.
	Epoch replication.Epoch `json:"epoch"`
	// Primary is zero while the shard is fenced.
	Primary Member `json:"primary"`
	// LastPrimary is the latest primary, whether or not it has been fenced since.
	LastPrimary NodeID `json:"last_primary"`
	// InSync are the members that hold every acknowledged write, the (last) primary included.
	InSync []Member  `json:"in_sync"`
	Slots  slots.Set `json:"slots"`
	// Shed are the slots whose keys the shard is to delete: a flip took them away, or an abort ended their import.
	Shed slots.Set `json:"shed,omitzero"`

	// PrimaryEpoch is the epoch of LastPrimary. It is 0 if that was chosen under protocol 1.
	PrimaryEpoch replication.Epoch `json:"primary_epoch,omitempty"`
	// EarlierEpochs are those of the primaries between the epoch of HighWater and PrimaryEpoch, oldest first.
	EarlierEpochs []replication.Epoch `json:"earlier_epochs,omitempty"`
	// HighWater is how far writes are known to have been acknowledged. It is up to a second old while the
	// in-sync set stays the same. A change of it alone is not sent to the nodes.
	HighWater replication.Position `json:"high_water,omitzero"`
	// Inherited is what the last promotion took over from the primary before.
	Inherited replication.Position `json:"inherited,omitzero"`
	// InheritedBefore is the same for some promotions before that one, newest first.
	InheritedBefore []replication.Position `json:"inherited_before,omitempty"`

	// KnownUpTo is set from a Recovery until the next promotion. The shard may have had primaries in later
	// epochs than this, which the map does not list.
	KnownUpTo replication.Epoch `json:"known_up_to,omitempty"`

	Handover Handover `json:"handover,omitzero"`
	// AcceptsLoss lets a fenced shard promote the best of the nodes that are up. The promotion clears it.
	AcceptsLoss bool `json:"accepts_loss,omitempty"`
	// Retiring makes the shard leave the map once its slots have left it.
	Retiring bool `json:"retiring,omitempty"`
}

// A Handover is a planned failover. The primary pauses writes, waits until all that it counts have its
// whole log, stops serving, and reports that it has yielded. It serves again only on seeing a map without
// this record, so the successor need not wait for a lease. The successor holds commands meanwhile.
type Handover struct {
	ID uint64 `json:"id"` // the version of the first map that has it
	To Member `json:"to"`
}

// HandoverLimit is how many times down-after a handover may take before it is cancelled. The shard then
// gets as long again before the sentinels start another of their own accord.
const HandoverLimit = 2

// A Move is the work that remains to give some slots to another shard.
type Move struct {
	From    ShardID   `json:"from"`
	To      ShardID   `json:"to"`
	Slots   slots.Set `json:"slots"` // still owned by From; the move leaves the map when none is left
	Attempt Attempt   `json:"attempt,omitzero"`
	// Needs is the room, in bytes, that was too little for the last attempt.
	Needs int64 `json:"needs,omitempty"`
}

// An Attempt is the part of a Move that is being copied. It ends with a flip, which gives its slots
// to the target, or with an abort. Fencing either shard aborts it in the same change. A shard takes
// part in one attempt at a time.
type Attempt struct {
	ID    AttemptID `json:"id"`
	Slots slots.Set `json:"slots"`
}

// DefaultLease is how long a replica's answer to a heartbeat lets its primary go on serving, unless that is more
// than half of down-after.
const DefaultLease = 150 * time.Millisecond

// Timing returns the settings that the nodes' timers follow from.
func (m *Map) Timing() replication.Timing {
	t := replication.Timing{DownAfter: m.DownAfter}
	t.Lease = min(cmp.Or(m.Lease, DefaultLease), t.LongestLease())
	return t
}

// Indexed returns the same map, in which looking up a node does not search. So it is in its clones.
func (m *Map) Indexed() *Map {
	indexed := *m
	indexed.positions = make(map[NodeID]int, len(m.Nodes))
	for i := range m.Nodes {
		indexed.positions[m.Nodes[i].ID] = i
	}
	return &indexed
}

// Node returns the node with an id, or nil.
func (m *Map) Node(id NodeID) *Node {
	if i, indexed := m.positions[id]; indexed && i < len(m.Nodes) && m.Nodes[i].ID == id {
		return &m.Nodes[i]
	}
	return find(m.Nodes, func(n *Node) bool { return n.ID == id })
}

// Shard returns the shard with an id, or nil.
func (m *Map) Shard(id ShardID) *Shard {
	i := sort.Search(len(m.Shards), func(i int) bool { return m.Shards[i].ID >= id })
	if i < len(m.Shards) && m.Shards[i].ID == id {
		return &m.Shards[i]
	}
	return nil
}

// Owner returns the shard that owns a slot, or nil.
func (m *Map) Owner(slot slots.Slot) *Shard {
	return find(m.Shards, func(s *Shard) bool { return s.Slots.Has(slot) })
}

// ActiveMove returns the move whose attempt a shard takes part in, or nil.
func (m *Map) ActiveMove(shard ShardID) *Move {
	return find(m.Moves, func(v *Move) bool { return v.Attempt.ID != 0 && (v.From == shard || v.To == shard) })
}

// Moving reports whether a shard has slots to give or to get.
func (m *Map) Moving(shard ShardID) bool {
	return slices.ContainsFunc(m.Moves, func(v Move) bool { return v.From == shard || v.To == shard })
}

// NodesOf returns the nodes of a shard, or with 0 those that have no role.
func (m *Map) NodesOf(shard ShardID) []Node {
	nodes := []Node{}
	for i := range m.Nodes {
		if m.Nodes[i].Shard == shard {
			nodes = append(nodes, m.Nodes[i])
		}
	}
	return nodes
}

// Clone returns a copy that may be changed.
func (m *Map) Clone() *Map {
	clone := *m
	clone.Nodes = slices.Clone(m.Nodes)
	clone.Shards = slices.Clone(m.Shards)
	clone.Moves = slices.Clone(m.Moves)
	clone.Removed = slices.Clone(m.Removed)
	clone.Terms = slices.Clone(m.Terms)
	clone.Losses = slices.Clone(m.Losses)
	clone.Imports = slices.Clone(m.Imports)
	clone.Weights = maps.Clone(m.Weights)
	clone.Drained = slices.Clone(m.Drained)
	for i := range clone.Shards {
		clone.Shards[i].InSync = slices.Clone(clone.Shards[i].InSync)
		clone.Shards[i].EarlierEpochs = slices.Clone(clone.Shards[i].EarlierEpochs)
		clone.Shards[i].InheritedBefore = slices.Clone(clone.Shards[i].InheritedBefore)
	}
	return &clone
}

// Fenced reports whether the shard is between primaries.
func (s *Shard) Fenced() bool { return s.Primary == Member{} }

// IsInSync reports whether a member is in the in-sync set.
func (s *Shard) IsInSync(member Member) bool { return slices.Contains(s.InSync, member) }

// Lists reports whether any run of a node is in the in-sync set.
func (s *Shard) Lists(id NodeID) bool {
	return slices.ContainsFunc(s.InSync, func(member Member) bool { return member.ID == id })
}

func find[T any](items []T, match func(*T) bool) *T {
	for i := range items {
		if match(&items[i]) {
			return &items[i]
		}
	}
	return nil
}
