package topology

import (
	"fmt"
	"slices"
)

// A Patch turns one map into a later one, so that a change costs each node its own size and not the map's.
type Patch struct {
	Base uint64 `json:"base"` // the version that it applies to
	// Changes is the later map without Removed, without the nodes and shards that have stayed the same,
	// without Terms if they have, and with SameMoves without the moves.
	Changes   Map  `json:"changes"`
	SameMoves bool `json:"same_moves,omitempty"`
}

// Diff returns the patch from one map to the next, or nil if a node or shard has been removed.
func Diff(base, next *Map) *Patch {
	nodes, nodesKept := changed(base.Nodes, next.Nodes, nodeID, func(a, b *Node) bool { return *a == *b })
	shards, shardsKept := changed(base.Shards, next.Shards, shardID, func(a, b *Shard) bool {
		return a.Version == b.Version && a.Slots == b.Slots && a.Shed == b.Shed && a.Retiring == b.Retiring // the version covers the rest
	})
	if !nodesKept || !shardsKept || !slices.Equal(base.Removed, next.Removed) {
		return nil
	}
	p := &Patch{Base: base.Version, Changes: *next, SameMoves: slices.Equal(base.Moves, next.Moves)}
	p.Changes.Nodes = nodes
	p.Changes.Shards = shards
	p.Changes.Removed = nil
	if p.SameMoves {
		p.Changes.Moves = nil
	}
	if slices.Equal(base.Terms, next.Terms) {
		p.Changes.Terms = nil
	}
	return p
}

// Apply returns the later map. It leaves base, which may be nil, as it is.
func (p *Patch) Apply(base *Map) (*Map, error) {
	if base == nil || base.Version != p.Base {
		return nil, fmt.Errorf("a patch is for map %d, which was not the last one sent", p.Base)
	}
	next := p.Changes
	next.Nodes = merge(base.Nodes, next.Nodes, nodeID)
	next.Shards = merge(base.Shards, next.Shards, shardID)
	next.Removed = base.Removed
	if p.SameMoves {
		next.Moves = base.Moves
	}
	if next.Terms == nil {
		next.Terms = base.Terms
	}
	return &next, nil
}

func nodeID(n *Node) NodeID    { return n.ID }
func shardID(s *Shard) ShardID { return s.ID }

// changed returns the items that are new or differ, if next has all of base's in their places.
func changed[T any, K comparable](base, next []T, key func(*T) K, same func(a, b *T) bool) (items []T, kept bool) {
	for i := range next {
		if i < len(base) && key(&base[i]) != key(&next[i]) {
			return nil, false
		}
		if i >= len(base) || !same(&base[i], &next[i]) {
			items = append(items, next[i])
		}
	}
	return items, len(next) >= len(base)
}

// merge undoes changed, whose items are in the order of the whole.
func merge[T any, K comparable](base, items []T, key func(*T) K) []T {
	if len(items) == 0 {
		return base
	}
	all := slices.Clone(base)
	for i := range all {
		if len(items) > 0 && key(&all[i]) == key(&items[0]) {
			all[i] = items[0]
			items = items[1:]
		}
	}
	return append(all, items...)
}
