package planner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// maxCounter leaves room to raise the counters of a map from a node's folder without overflow.
const maxCounter = 1 << 52

// ErrElecting is why a recovery must wait: the sentinels may be about to show that none is needed.
var ErrElecting = errors.New("the sentinels are electing a leader")

// A Survey is what some sentinels, and the nodes that reach them, hold.
type Survey struct {
	Sentinels []SentinelHolding  `json:"sentinels"`
	Nodes     []topology.Holding `json:"nodes"` // each once for every sentinel that it has answered
}

// A SentinelHolding is a sentinel's own part of a Survey.
type SentinelHolding struct {
	ID       string          `json:"id"`
	Addr     string          `json:"addr"`
	Cluster  string          `json:"cluster,omitempty"`
	Recovery topology.MapID  `json:"recovery,omitzero"` // the first map of the one that it belongs to
	Copies   []topology.Copy `json:"copies,omitempty"`  // the map that Raft has given it comes first
	// Term is set if it leads a majority, and has heard no node that is ahead of it.
	Term string `json:"term,omitempty"`
	// Electing says that it has lately come to have a majority, and no leader yet.
	Electing bool `json:"electing,omitempty"`
}

// CheckHolding says why a node's answer is not one that a node gives.
func CheckHolding(h topology.Holding) error {
	if len(h.Holds.Cluster) > maxID || len(h.Holds.Seen.Term) > maxID || len(h.LedBy) > maxID {
		return fmt.Errorf("an id must have at most %d characters", maxID)
	}
	return (&Register{Member: h.Member, Addr: h.Addr}).check(new(topology.Map))
}

// A holder is a node with its copy, whose map is nil if it has none that is sound.
type holder struct {
	topology.Holding
	topology.Copy
}

// shard returns the node's shard as its own map has it, or nil.
func (h *holder) shard() *topology.Shard {
	if h.Map == nil || h.Map.Node(h.ID) == nil {
		return nil
	}
	return h.Map.Shard(h.Map.Node(h.ID).Shard)
}

func (h *holder) hasRole() bool { return h.shard() != nil }

// holders returns each node once, with the newest that it has said, in the order of their ids.
func (s Survey) holders() (all []holder) {
	copies := map[topology.CopyID]topology.Copy{}
	for _, h := range s.Nodes {
		if h.Copy != nil {
			copies[h.Holds] = sound(*h.Copy, h.Holds.Cluster)
		}
	}
	for _, h := range s.Nodes {
		if held, sent := copies[h.Holds]; sent && h.Holds.Cluster != "" {
			all = append(all, holder{h, held})
		}
	}
	slices.SortStableFunc(all, func(a, b holder) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(b.Holds.Seen.Version, a.Holds.Seen.Version))
	})
	return slices.CompactFunc(all, func(a, b holder) bool { return a.ID == b.ID })
}

// sound leaves out of a copy what the rules could not work with, as after a file was edited.
func sound(c topology.Copy, cluster string) topology.Copy {
	if c.Map != nil && (c.Map.Cluster != cluster || !isSound(c.Map)) {
		c.Map = nil
	}
	if c.Settings != nil && slices.ContainsFunc(c.Settings.Users, func(u topology.User) bool { return !u.IsSound() }) {
		c.Settings = nil
	}
	return c
}

func isSound(m *topology.Map) bool {
	if !isWord(m.Cluster, maxID) || m.DownAfter <= 0 || len(m.Nodes) > MaxNodes || len(m.Moves) > MaxMoves ||
		max(m.Version, uint64(m.Epoch), uint64(m.LastAttempt), uint64(m.LastShard)) > maxCounter {
		return false
	}
	nodes := map[topology.NodeID]topology.ShardID{}
	for _, node := range m.Nodes {
		if _, twice := nodes[node.ID]; twice || !isAddress(node.Addr) || node.Shard != 0 && m.Shard(node.Shard) == nil {
			return false
		}
		nodes[node.ID] = node.Shard
	}
	var last topology.ShardID
	for i := range m.Shards {
		shard := &m.Shards[i]
		stray := slices.ContainsFunc(shard.InSync, func(member topology.Member) bool { return nodes[member.ID] != shard.ID })
		if shard.ID <= last || shard.ID > m.LastShard || len(shard.InSync) == 0 || stray {
			return false
		}
		last = shard.ID
	}
	return !slices.ContainsFunc(m.Moves, func(move topology.Move) bool { return m.Shard(move.From) == nil || m.Shard(move.To) == nil })
}

// cluster returns the one that is to be recovered. A cluster without shards yields to any other, since blank
// sentinels found one if they start before the nodes. Otherwise the sentinels' own outweighs that of a stray node.
func (s Survey) cluster(holders []holder) (string, error) {
	var ofSentinels, ofNodes, mapless, unformed []string
	for _, sentinel := range s.Sentinels {
		if slices.ContainsFunc(sentinel.Copies, func(c topology.Copy) bool { return c.Map != nil && c.Map.LastShard > 0 }) {
			ofSentinels = append(ofSentinels, sentinel.Cluster)
		} else if sentinel.Cluster != "" {
			unformed = append(unformed, sentinel.Cluster)
		}
	}
	for i := range holders {
		if m := holders[i].Map; m != nil && m.LastShard > 0 {
			ofNodes = append(ofNodes, m.Cluster)
		} else if m != nil {
			unformed = append(unformed, m.Cluster)
		} else {
			mapless = append(mapless, holders[i].Holds.Cluster)
		}
	}
	for _, named := range [][]string{ofSentinels, ofNodes, mapless, unformed} {
		slices.Sort(named)
		if clusters := slices.Compact(named); len(clusters) == 1 {
			return clusters[0], nil
		} else if len(clusters) > 1 {
			return "", fmt.Errorf("processes of several clusters have answered (%.200s); stop those that do not belong here, or correct their --join", strings.Join(clusters, ", "))
		}
	}
	return "", ErrNoMap
}

// ErrNoMap is why there is nothing to recover from, at least until more nodes are up.
var ErrNoMap = errors.New("no node that reaches the sentinels has a map; start the nodes on their folders, with the sentinels' secret and certificates. " +
	"If no folder has a map.json, `clusterctl import` their files into a new cluster")

// currentMap returns the map of a leader that no node is ahead of, or nil. A node may have had a map that the
// leader has made since it answered.
func (s Survey) currentMap(cluster string, holders []holder) *topology.Map {
	for _, sentinel := range s.Sentinels {
		if sentinel.Term == "" || sentinel.Cluster != cluster || len(sentinel.Copies) == 0 || sentinel.Copies[0].Map == nil {
			continue
		}
		m := sentinel.Copies[0].Map
		if !slices.ContainsFunc(holders, func(h holder) bool { return !m.Replaces(h.Holds.Seen, h.ID) && h.Holds.Seen.Term != sentinel.Term }) {
			return m
		}
	}
	return nil
}

// checkLeaderless says why the cluster may have, or soon get, a leader that the survey does not show.
func (s Survey) checkLeaderless(holders []holder) error {
	if slices.ContainsFunc(s.Sentinels, func(sentinel SentinelHolding) bool { return sentinel.Electing }) {
		return ErrElecting
	}
	for i := range holders {
		h := &holders[i]
		if h.LedBy != "" && h.hasRole() && !slices.ContainsFunc(s.Sentinels, func(sentinel SentinelHolding) bool { return sentinel.ID == h.LedBy }) {
			return fmt.Errorf("there is nothing to recover: a majority of the sentinels is alive and current, and the node at %s follows their leader, %.8q, which this sentinel does not reach; "+
				"correct --addr, or this sentinel's --join", h.Addr, h.LedBy)
		}
	}
	return nil
}

// A source is a copy with a map, and who has it.
type source struct {
	topology.Copy
	who string
}

// sources returns the cluster's different maps, the sentinels' first: theirs have the later high-water marks.
func (s Survey) sources(cluster string, holders []holder) (all []source) {
	for _, sentinel := range s.Sentinels {
		for _, held := range sentinel.Copies {
			if held = sound(held, cluster); held.Map != nil {
				all = append(all, source{held, "the sentinel at " + sentinel.Addr})
			}
		}
	}
	listed := map[topology.CopyID]bool{}
	for i := range holders {
		if h := &holders[i]; h.Map != nil && !listed[h.Holds] {
			listed[h.Holds] = true
			all = append(all, source{h.Copy, "the node at " + h.Addr})
		}
	}
	return all
}
