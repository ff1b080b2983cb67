package admin

import (
	"fmt"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// trouble says why a node cannot play a role, as the words that follow "is", or returns "".
func trouble(status *topology.Status, node topology.Node) string {
	switch health := status.Nodes[node.ID]; {
	case !health.Up:
		return "down"
	case health.Report.Loading:
		return "loading"
	case health.Report.Member != node.Member:
		return "restarting"
	}
	return ""
}

// memberTrouble is trouble for a node that belongs in its shard's in-sync set.
func memberTrouble(status *topology.Status, shard *topology.Shard, node topology.Node) string {
	switch what := trouble(status, node); {
	case what != "":
		return what
	case node.Retiring || status.Nodes[node.ID].Report.Stopping:
		return "leaving"
	case shard.IsInSync(node.Member):
		return ""
	case node.Excused:
		return "faulty"
	}
	return "syncing"
}

// outage says why a shard cannot serve, or returns "".
func outage(status *topology.Status, shard *topology.Shard) string {
	if whom := status.Waiting[shard.ID]; whom != "" {
		return whom
	}
	primary := status.Map.Node(shard.Primary.ID)
	if primary == nil {
		return "it is between primaries"
	}
	if primary.Member != shard.Primary {
		return fmt.Sprintf("its primary %s has restarted", primary.Addr)
	}
	if what := trouble(status, *primary); what != "" {
		return fmt.Sprintf("its primary %s is %s", primary.Addr, what)
	}
	return ""
}

// freeNodes divides the nodes with no role into those that can take one and reasons why the others cannot.
func freeNodes(status *topology.Status) (free []topology.Node, unfit []string) {
	for _, node := range byAddr(status.Map.NodesOf(0)) {
		switch what, report := trouble(status, node), status.Nodes[node.ID].Report; {
		case status.Map.Shuns(&node):
			unfit = append(unfit, node.Addr+" has no password, unlike the others")
		case what != "":
			unfit = append(unfit, node.Addr+" is "+what)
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

// The rest say what a command has to wait for, or return "".

func missingNodes(status *topology.Status, need int) string {
	free, unfit := freeNodes(status)
	if len(free) >= need {
		return ""
	}
	what := fmt.Sprintf("nodes with no role: %d of %d are ready", len(free), need)
	if len(unfit) > 0 {
		what += " (" + list(unfit) + ")"
	}
	return what + "; a node joins with `slotkv-node --join SENTINELS`"
}

func missingMembers(status *topology.Status, shard *topology.Shard) string {
	if why := outage(status, shard); why != "" {
		return fmt.Sprintf("shard %d: %s", shard.ID, why)
	}
	for _, node := range byAddr(status.Map.NodesOf(shard.ID)) {
		if what := memberTrouble(status, shard, node); what != "" {
			return fmt.Sprintf("shard %d: %s is %s", shard.ID, node.Addr, what)
		}
	}
	return ""
}

func behind(status *topology.Status, nodes []topology.Node, version uint64) string {
	var addrs []string
	for _, node := range byAddr(nodes) {
		if status.Nodes[node.ID].Report.MapVersion < version {
			addrs = append(addrs, node.Addr)
		}
	}
	if len(addrs) == 0 {
		return ""
	}
	return list(addrs) + " to act on the new map"
}
