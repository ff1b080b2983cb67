package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// A Handover is a planned change of a shard's primary.
type Handover struct {
	Shard    topology.ShardID
	From, To topology.Node
}

// eligible returns the nodes that are up, in sync and not drained, and so could lead a shard that is serving.
func eligible(status *topology.Status, shard *topology.Shard) (nodes []topology.Node) {
	if outage(status, shard) != "" {
		return nil
	}
	for _, member := range shard.InSync {
		node := status.Map.Node(member.ID)
		if node != nil && memberTrouble(status, shard, *node) == "" && !node.Dismissed() && !status.Map.IsDrained(node) {
			nodes = append(nodes, *node)
		}
	}
	return nodes
}

// A spreading is a choice of primaries, on its way to being even.
type spreading struct {
	choices map[topology.ShardID][]topology.Node
	chosen  map[topology.ShardID]topology.Node
	ledFrom map[string][]topology.ShardID // by host
}

// spreadPrimaries returns the handovers after which no host leads two shards more than another to which it could
// pass one, directly or by way of others.
func spreadPrimaries(status *topology.Status) (handovers []Handover) {
	m := status.Map
	s := spreading{map[topology.ShardID][]topology.Node{}, map[topology.ShardID]topology.Node{}, map[string][]topology.ShardID{}}
	for i := range m.Shards {
		if shard := &m.Shards[i]; m.Node(shard.Primary.ID) != nil && !shard.Retiring {
			s.choices[shard.ID] = eligible(status, shard)
			s.choose(shard.ID, *m.Node(shard.Primary.ID))
		}
	}
	for again := true; again; {
		again = slices.ContainsFunc(slices.Sorted(maps.Keys(s.ledFrom)), s.relieve)
	}
	for _, shard := range m.Shards {
		if to, chosen := s.chosen[shard.ID]; chosen && to.Host() != m.Node(shard.Primary.ID).Host() {
			handovers = append(handovers, Handover{shard.ID, *m.Node(shard.Primary.ID), to})
		}
	}
	return handovers
}

func (s *spreading) choose(shard topology.ShardID, node topology.Node) {
	if old, had := s.chosen[shard]; had {
		s.ledFrom[old.Host()] = slices.DeleteFunc(s.ledFrom[old.Host()], func(id topology.ShardID) bool { return id == shard })
	}
	s.chosen[shard] = node
	s.ledFrom[node.Host()] = append(s.ledFrom[node.Host()], shard)
}

// relieve looks for the shortest chain of handovers from a host to one with two primaries fewer, and makes it.
func (s *spreading) relieve(busy string) bool {
	if len(s.ledFrom[busy]) < 2 {
		return false
	}
	reachedBy := map[string]Handover{busy: {}}
	for queue := []string{busy}; len(queue) > 0; queue = queue[1:] {
		host := queue[0]
		if len(s.ledFrom[host])+2 <= len(s.ledFrom[busy]) {
			for step := reachedBy[host]; step.Shard != 0; step = reachedBy[step.From.Host()] {
				s.choose(step.Shard, step.To)
			}
			return true
		}
		for _, shard := range s.ledFrom[host] {
			for _, node := range s.choices[shard] {
				if _, reached := reachedBy[node.Host()]; !reached {
					reachedBy[node.Host()] = Handover{shard, s.chosen[shard], node}
					queue = append(queue, node.Host())
				}
			}
		}
	}
	return false
}

func primariesAdvice(status *topology.Status) (advice []Warning) {
	m := status.Map
	if len(spreadPrimaries(status)) > 0 {
		advice = append(advice, Warning{
			Kind: PrimariesUneven, Operation: "rebalance", Text: "the primaries are spread unevenly over the hosts", Remedy: "use `clusterctl rebalance`",
		})
	}
	for _, name := range m.Drained {
		if node := m.Node(topology.NodeID(name)); node != nil {
			name = node.Addr
		}
		advice = append(advice, Warning{Kind: Drained, Operation: "undrain", Text: name + " is drained", Remedy: "end that with `clusterctl undrain`"})
	}
	return advice
}

// A DrainPlan says what is drained, and which shards get another primary for it.
type DrainPlan struct {
	Name   string // a host, or a node's id
	Shards []topology.ShardID
	// Short are the shards that would have fewer replicas than min-replicas-to-write if it were stopped.
	Short []topology.ShardID
}

// findPlace returns the host, or else the id of the node, that has a name.
func findPlace(m *topology.Map, name string) (string, error) {
	if slices.Contains(m.Drained, name) || slices.ContainsFunc(m.Nodes, func(node topology.Node) bool { return node.Host() == name }) {
		return name, nil
	}
	node, err := findNode(m, name)
	if errors.Is(err, errNoSuchNode) {
		return "", fmt.Errorf("no node has the host, address or id %q; `clusterctl status` lists them", name)
	} else if err != nil {
		return "", err
	}
	return string(node.ID), nil
}

// PlanDrain refuses a host or node without which a shard would have no primary.
func (c *Client) PlanDrain(ctx context.Context, name string) (*DrainPlan, error) {
	status, err := c.statusFor(ctx, checkCreated)
	if err != nil {
		return nil, err
	}
	m, plan := status.Map, new(DrainPlan)
	plan.Name, err = findPlace(m, name)
	if err != nil {
		return nil, err
	}
	m.Drained = append(m.Drained, plan.Name)
	plan.Shards = plan.ledHere(m)
	for _, id := range plan.Shards {
		if len(eligible(status, m.Shard(id))) == 0 {
			return nil, fmt.Errorf("shard %d has no replica elsewhere that is in sync, so it needs %s; wait for one, or use `clusterctl add-replica`", id, name)
		}
	}
	least, _ := strconv.Atoi(status.Options["min-replicas-to-write"].Value) // 0 unless it is set
	here := topology.Placement{Drained: []string{plan.Name}}
	for _, shard := range m.Shards {
		if least > 0 && len(eligible(status, &shard)) <= least && slices.ContainsFunc(m.NodesOf(shard.ID), func(n topology.Node) bool { return here.IsDrained(&n) }) {
			plan.Short = append(plan.Short, shard.ID)
		}
	}
	return plan, nil
}

// ledHere returns the shards whose primary, or last one, is among what the plan drains.
func (p *DrainPlan) ledHere(m *topology.Map) (shards []topology.ShardID) {
	here := topology.Placement{Drained: []string{p.Name}}
	for _, shard := range m.Shards {
		if primary := m.Node(shard.LastPrimary); primary != nil && here.IsDrained(primary) {
			shards = append(shards, shard.ID)
		}
	}
	return shards
}

// ApplyDrain returns when the primaries have handed over, and the nodes know it.
func (c *Client) ApplyDrain(ctx context.Context, plan *DrainPlan) error {
	m, err := c.change(ctx, topology.CmdDrain, topology.Drain{Name: plan.Name}, never)
	if err != nil {
		return err
	}
	var ended uint64
	_, err = c.awaitFrom(ctx, m, func(status *topology.Status) string {
		if left := plan.ledHere(status.Map); len(left) > 0 {
			return fmt.Sprintf("shard %d to hand over", left[0])
		}
		ended = cmp.Or(ended, status.Map.Version)
		return behind(status, untroubled(status, status.Map.Nodes), ended)
	})
	if err != nil {
		return carriedOn(err)
	}
	return nil
}

// Undrain lets a host or node have primaries and new roles again, and reports whether it was drained.
func (c *Client) Undrain(ctx context.Context, name string) (wasDrained bool, err error) {
	status, err := c.statusFor(ctx, checkCreated)
	if err != nil {
		return false, err
	}
	m := status.Map
	place, err := findPlace(m, name)
	if err != nil {
		return false, err
	}
	node := m.Node(topology.NodeID(place))
	if node != nil && slices.Contains(m.Drained, node.Host()) {
		return false, fmt.Errorf("its host %s is drained; name that", node.Host())
	}
	for _, drained := range m.Drained {
		if other := m.Node(topology.NodeID(drained)); drained == place || other != nil && other.Host() == place {
			if _, err := c.change(ctx, topology.CmdDrain, topology.Drain{Name: drained, Undo: true}, never); err != nil {
				return false, err
			}
			wasDrained = true
		}
	}
	return wasDrained, nil
}
