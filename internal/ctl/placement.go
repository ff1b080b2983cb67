package ctl

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"slices"

	"github.com/slotkv/slotkv/internal/topology"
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

func hostOf(node topology.Node) string {
	host, _, _ := net.SplitHostPort(node.Addr) // Malformed addresses count as one host.
	return host
}

// place makes shards of size nodes each, primary first, from at least shards*size free nodes.
// A host's nodes are neighbours in address order, so dealing them out like cards puts two in one
// shard only if the host has more nodes than there are shards.
func place(free []topology.Node, shards, size int) [][]topology.NodeID {
	groups := make([][]topology.Node, shards)
	for i, node := range byAddr(takeEvenly(free, shards*size)) {
		groups[i%shards] = append(groups[i%shards], node)
	}
	placed, primaries := make([][]topology.NodeID, shards), map[string]int{}
	for i, group := range groups {
		slices.SortStableFunc(group, func(a, b topology.Node) int { return primaries[hostOf(a)] - primaries[hostOf(b)] })
		primaries[hostOf(group[0])]++
		for _, node := range group {
			placed[i] = append(placed[i], node.ID)
		}
	}
	return placed
}

// takeEvenly returns n nodes: the first of every host, then the second of every host, and so on.
func takeEvenly(nodes []topology.Node, n int) []topology.Node {
	nodes = byAddr(nodes)
	rank, seen := map[topology.NodeID]int{}, map[string]int{}
	for _, node := range nodes {
		rank[node.ID] = seen[hostOf(node)]
		seen[hostOf(node)]++
	}
	slices.SortStableFunc(nodes, func(a, b topology.Node) int { return rank[a.ID] - rank[b.ID] })
	return nodes[:n]
}
