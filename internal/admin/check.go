package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// Check fails unless the cluster is whole: it has no warning, every slot has one owner, and every
// replica is in sync. It also says where a shard's members could fail together.
func (c *Ctl) Check(ctx context.Context) error {
	status, err := c.anyStatus(ctx, c.newWait())
	if err != nil {
		return err
	}
	problems := warnings(status)
	if created(status.Map) {
		problems = slices.Concat(problems, coverage(status.Map), stragglers(status))
		for _, advice := range placementAdvice(status.Map) {
			c.printf("Advice: %s\n", advice)
		}
	}
	for _, problem := range problems {
		c.printf("Problem: %s\n", problem)
	}
	if len(problems) > 0 {
		return fmt.Errorf("found %s", count(len(problems), "problem"))
	}
	c.printf("All %d slots are served, and every replica is in sync.\n", slots.Count)
	return nil
}

func coverage(m *topology.Map) (problems []string) {
	var owned slots.Set
	for _, shard := range m.Shards {
		if twice := owned.Intersect(shard.Slots); twice.Len() > 0 {
			problems = append(problems, fmt.Sprintf("slots %s have two owners", ranges(twice)))
		}
		owned = owned.Union(shard.Slots)
	}
	if left := slots.Full().Without(owned); left.Len() > 0 {
		problems = append(problems, fmt.Sprintf("slots %s have no owner", ranges(left)))
	}
	return problems
}

// stragglers lists the members that are up and not in sync. Those that are down have a warning.
func stragglers(status *topology.Status) (problems []string) {
	for _, node := range byAddr(status.Map.Nodes) {
		if shard := status.Map.Shard(node.Shard); shard != nil && status.Nodes[node.ID].Up {
			if what := memberTrouble(status, shard, node); what != "" {
				problems = append(problems, fmt.Sprintf("shard %d: %s is %s", shard.ID, node.Addr, what))
			}
		}
	}
	return problems
}

func placementAdvice(m *topology.Map) (advice []string) {
	confined := func(nodes []topology.Node, placeOf func(topology.Node) string) bool {
		return !slices.ContainsFunc(nodes, func(node topology.Node) bool { return placeOf(node) != placeOf(nodes[0]) })
	}
	for _, shard := range m.Shards {
		switch nodes := m.NodesOf(shard.ID); {
		case len(nodes) < 2:
			advice = append(advice, fmt.Sprintf("shard %d has no replica, so nothing can take over; use `clusterctl add-replica`", shard.ID))
		case confined(nodes, hostOf) && !confined(m.Nodes, hostOf):
			advice = append(advice, fmt.Sprintf("all nodes of shard %d are on the host %s; add a replica on another", shard.ID, hostOf(nodes[0])))
		case confined(nodes, zoneOf) && !confined(m.Nodes, zoneOf):
			advice = append(advice, fmt.Sprintf("all nodes of shard %d are in the zone %q; add a replica in another", shard.ID, nodes[0].Zone))
		}
	}
	return advice
}
