package admin

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

var digits = regexp.MustCompile(`\d+`)

// compareAddrs orders addresses with their numbers as numbers: node2 before node10.
func compareAddrs(a, b string) int {
	pad := func(number string) string { return fmt.Sprintf("%020s", number) }
	return cmp.Compare(digits.ReplaceAllStringFunc(a, pad), digits.ReplaceAllStringFunc(b, pad))
}

func byAddr(nodes []topology.Node) []topology.Node {
	return slices.SortedFunc(slices.Values(nodes), func(a, b topology.Node) int {
		return cmp.Or(compareAddrs(a.Addr, b.Addr), cmp.Compare(a.ID, b.ID))
	})
}

func hostOf(node topology.Node) string { return node.Host() }
func zoneOf(node topology.Node) string { return node.Zone }

// place makes shards of size nodes each, primary first, from at least shards*size free nodes.
// The nodes of a zone are made neighbours, and within it those of a host. Dealing them out like cards
// then puts two in one shard only if their zone, or host, has more nodes than there are shards.
func place(free []topology.Node, shards, size int) [][]topology.NodeID {
	chosen := byAddr(interleave(interleave(byAddr(free), hostOf), zoneOf)[:shards*size])
	slices.SortStableFunc(chosen, func(a, b topology.Node) int { return cmp.Compare(a.Zone, b.Zone) })
	groups := make([][]topology.Node, shards)
	for i, node := range chosen {
		groups[i%shards] = append(groups[i%shards], node)
	}
	var primaries []topology.Node
	placed := make([][]topology.NodeID, shards)
	for i, group := range groups {
		byCrowding(group, primaries)
		primaries = append(primaries, group[0])
		for _, node := range group {
			placed[i] = append(placed[i], node.ID)
		}
	}
	return placed
}

// byCrowding puts first the nodes that have the least in common with others.
func byCrowding(nodes, others []topology.Node) {
	slices.SortStableFunc(nodes, func(a, b topology.Node) int { return a.Crowding(others) - b.Crowding(others) })
}

// interleave puts first the first node of every place, then the second of every place, and so on.
func interleave(nodes []topology.Node, placeOf func(topology.Node) string) []topology.Node {
	rank, seen := map[topology.NodeID]int{}, map[string]int{}
	for _, node := range nodes {
		rank[node.ID] = seen[placeOf(node)]
		seen[placeOf(node)]++
	}
	slices.SortStableFunc(nodes, func(a, b topology.Node) int { return rank[a.ID] - rank[b.ID] })
	return nodes
}
