package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// An AddReplicaPlan says which node becomes a replica of which shard.
type AddReplicaPlan struct {
	Shard topology.ShardID
	Node  topology.Node
	// Outage, if set, says why the shard has no primary. The replica then cannot sync, and is not waited for.
	Outage string

	from *topology.Map
}

// PlanAddReplica chooses a shard's new replica: the node with the given address or id, or else the spare
// that has the least in common with the shard's other nodes. The id may be 0 if there is only one shard.
func (c *Client) PlanAddReplica(ctx context.Context, id topology.ShardID, name string) (*AddReplicaPlan, error) {
	status, err := c.await(ctx, func(status *topology.Status) string {
		shard, err := findShard(status.Map, id)
		if err != nil || name != "" || newcomer(status, shard) != nil {
			return ""
		}
		return missingNodes(status, 1)
	})
	if err != nil {
		return nil, err
	}
	if err := checkCreated(status.Map); err != nil {
		return nil, err
	}
	shard, err := findShard(status.Map, id)
	if err != nil {
		return nil, err
	}
	node, err := chooseReplica(status, shard, name)
	if err != nil {
		return nil, err
	}
	return &AddReplicaPlan{Shard: shard.ID, Node: *node, Outage: outage(status, shard), from: status.Map}, nil
}

// newcomer returns a replica that is up and has yet to sync. An interrupted add-replica leaves one.
func newcomer(status *topology.Status, shard *topology.Shard) *topology.Node {
	for _, node := range status.Map.NodesOf(shard.ID) {
		if node.New && trouble(status, node) == "" && !node.Dismissed() {
			return &node
		}
	}
	return nil
}

func chooseReplica(status *topology.Status, shard *topology.Shard, name string) (*topology.Node, error) {
	if name != "" {
		return findNode(status.Map, name)
	}
	if node := newcomer(status, shard); node != nil {
		return node, nil
	}
	free, _ := freeNodes(status)
	byCrowding(free, slices.DeleteFunc(status.Map.NodesOf(shard.ID), func(node topology.Node) bool { return node.Down }))
	return &free[0], nil
}

// ApplyAddReplica gives the node its role, and returns when it is in sync.
func (c *Client) ApplyAddReplica(ctx context.Context, plan *AddReplicaPlan) (err error) {
	m := plan.from
	if plan.Node.Shard != plan.Shard {
		m, err = c.change(ctx, topology.CmdAddReplica, topology.AddReplica{Shard: plan.Shard, Node: plan.Node.ID}, func(m *topology.Map) bool {
			node := m.Node(plan.Node.ID)
			return node != nil && node.Shard == plan.Shard
		})
		if err != nil {
			return err
		}
	}
	c.report(ReplicaAdded{Shard: plan.Shard, Node: plan.Node})
	if plan.Outage != "" {
		return nil
	}
	return c.awaitReplica(ctx, m, &plan.Node)
}

func (c *Client) awaitReplica(ctx context.Context, m *topology.Map, replica *topology.Node) error {
	_, err := c.awaitFrom(ctx, m, func(status *topology.Status) string {
		node := status.Map.Node(replica.ID)
		if node == nil || node.Shard == 0 {
			return replica.Addr + ", which has left the shard"
		}
		if what := memberTrouble(status, status.Map.Shard(node.Shard), *node); what != "" {
			return fmt.Sprintf("%s, which is %s", node.Addr, what)
		}
		return behind(status, []topology.Node{*node}, status.Map.Version)
	})
	if err != nil {
		return carriedOn(err)
	}
	return nil
}

// A RemoveNodePlan says what is taken out of the cluster: a node or a sentinel.
type RemoveNodePlan struct {
	Node     *topology.Node
	Sentinel *topology.SentinelStatus
	// Rejoins is set if the node comes back as a spare for as long as it runs.
	Rejoins bool

	from *topology.Map
}

// PlanRemoveNode finds the node, or else the sentinel, that has an address or id.
func (c *Client) PlanRemoveNode(ctx context.Context, name string) (*RemoveNodePlan, error) {
	status, err := c.leaderStatus(ctx, c.newWait())
	if err != nil {
		return nil, err
	}
	node, err := findNode(status.Map, name)
	if errors.Is(err, errNoSuchNode) {
		for _, sentinel := range status.Sentinels {
			if isNamed(name, sentinel.ID, sentinel.Addr) {
				return &RemoveNodePlan{Sentinel: &sentinel}, nil
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return &RemoveNodePlan{Node: node, Rejoins: status.Nodes[node.ID].Report.Rejoins, from: status.Map}, nil
}

// ApplyRemoveNode returns when the node has left the map, after a handover if it is a primary.
// A sentinel can be removed only while it is down.
func (c *Client) ApplyRemoveNode(ctx context.Context, plan *RemoveNodePlan) (err error) {
	if plan.Sentinel != nil {
		return c.removeSentinel(ctx, plan.Sentinel.ID)
	}
	m := plan.from
	node := plan.Node
	if !node.Retiring {
		m, err = c.change(ctx, topology.CmdRemoveNode, node.ID, func(m *topology.Map) bool { return m.Node(node.ID) == nil || m.Node(node.ID).Retiring })
		if err != nil {
			return err
		}
	}
	_, err = c.awaitFrom(ctx, m, func(status *topology.Status) string {
		if now := status.Map.Node(node.ID); now != nil && now.Retiring { // One that is not has joined again.
			return node.Addr + " to be relieved of its role"
		}
		return ""
	})
	if err != nil {
		return carriedOn(err)
	}
	return nil
}

func (c *Client) removeSentinel(ctx context.Context, id string) error {
	_, err := c.change(ctx, topology.CmdRemoveSentinel, id, func(*topology.Map) bool {
		status, _ := c.fetchStatus(ctx)
		return status != nil && !slices.ContainsFunc(status.Sentinels, func(s topology.SentinelStatus) bool { return s.ID == id })
	})
	return err
}
