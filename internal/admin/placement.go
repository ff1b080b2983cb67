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
// The nodes of a zone are made neighbours, and within it those of a host. Assigning them to the shards in turn
// then puts two in one shard only if their zone, or host, has more nodes than there are shards.
func place(free []topology.Node, shards, size int) [][]topology.NodeID {
	chosen := byAddr(interleave(interleave(byAddr(free), hostOf), zoneOf)[:shards*size])
	slices.SortStableFunc(chosen, func(a, b topology.Node) int {
		return cmp.Or(cmp.Compare(a.Zone, b.Zone), compareAddrs(a.Host(), b.Host()))
	})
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
	rank := map[topology.NodeID]int{}
	seen := map[string]int{}
	for _, node := range nodes {
		rank[node.ID] = seen[placeOf(node)]
		seen[placeOf(node)]++
	}
	slices.SortStableFunc(nodes, func(a, b topology.Node) int { return rank[a.ID] - rank[b.ID] })
	return nodes
}

// freeNodes divides the nodes with no role into those that can take one and reasons why the others cannot.
func freeNodes(status *topology.Status) (free []topology.Node, unfit []string) {
	for _, node := range byAddr(status.Map.NodesOf(0)) {
		report := status.Nodes[node.ID].Report
		switch what := trouble(status, node); {
		case status.Map.IsDrained(&node):
			unfit = append(unfit, node.Addr+" is drained")
		case what != "":
			unfit = append(unfit, node.Addr+" is "+string(what))
		case report.DiskFault != "":
			unfit = append(unfit, node.Addr+" has a disk fault")
		case report.Stopping, node.Retiring:
			unfit = append(unfit, node.Addr+" is leaving")
		case report.Keys > 0 && !node.Foreign:
			unfit = append(unfit, node.Addr+" holds keys, and needs an empty --dir")
		case report.Libraries > 0 && !node.Foreign:
			unfit = append(unfit, node.Addr+" holds function libraries, and needs an empty --dir")
		default:
			free = append(free, node)
		}
	}
	return free, unfit
}

// missingNodes says which nodes an operation has to wait for, or returns "".
func missingNodes(status *topology.Status, need int) string {
	free, unfit := freeNodes(status)
	if len(free) >= need {
		return ""
	}
	if status.Forgotten != "" {
		return fmt.Sprintf("nodes with no role, but %s; if the sentinels have lost their folders, run `clusterctl recover`", status.Forgotten)
	}
	return shortage(len(free), need, unfit)
}

func shortage(free, need int, unfit []string) string {
	what := fmt.Sprintf("nodes with no role: %d of %d are ready", free, need)
	if len(unfit) > 0 {
		what += " (" + list(unfit) + ")"
	}
	return what + "; a node joins with `slotkv-node --join SENTINELS`"
}
