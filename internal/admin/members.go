package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// AddReplica gives a shard a spare node, by default the one that has the least in common with its others.
// It returns when that is in sync.
func (c *Ctl) AddReplica(ctx context.Context, id topology.ShardID, name string) error {
	status, err := c.await(ctx, func(status *topology.Status) string {
		shard, err := findShard(status.Map, id)
		if err != nil || name != "" || newcomer(status, shard) != nil {
			return ""
		}
		return missingNodes(status, 1)
	})
	if err != nil {
		return err
	}
	m := status.Map
	if err := checkCreated(m); err != nil {
		return err
	}
	shard, err := findShard(m, id)
	if err != nil {
		return err
	}
	node, err := chooseReplica(status, shard, name)
	if err != nil {
		return err
	}
	if node.Shard != shard.ID {
		m, err = c.change(ctx, topology.CmdAddReplica, topology.AddReplica{Shard: shard.ID, Node: node.ID}, func(m *topology.Map) bool {
			return m.Node(node.ID) != nil && m.Node(node.ID).Shard == shard.ID
		})
		if err != nil {
			return err
		}
	}
	c.printf("Shard %d: replica %s\n", shard.ID, node.Addr)
	if why := outage(status, shard); why != "" {
		c.printf("It cannot sync yet, since the shard has no primary: %s.\n", why)
		return nil
	}
	return c.awaitReplica(ctx, m, node)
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

func (c *Ctl) awaitReplica(ctx context.Context, m *topology.Map, replica *topology.Node) error {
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
	c.printf("The replica is in sync.\n")
	return nil
}

// RemoveNode takes a node out of the cluster, after a handover if it is a primary. It also removes a
// sentinel that is down.
func (c *Ctl) RemoveNode(ctx context.Context, name string) error {
	status, err := c.leaderStatus(ctx, c.newWait())
	if err != nil {
		return err
	}
	node, err := findNode(status.Map, name)
	if errors.Is(err, errNoSuchNode) {
		for _, sentinel := range status.Sentinels {
			if isNamed(name, sentinel.ID, sentinel.Addr) {
				return c.removeSentinel(ctx, sentinel)
			}
		}
	}
	if err != nil {
		return err
	}
	m := status.Map
	if !node.Retiring {
		m, err = c.change(ctx, topology.CmdRemoveNode, node.ID, func(m *topology.Map) bool { return m.Node(node.ID) == nil || m.Node(node.ID).Retiring })
		if err != nil {
			return err
		}
	}
	_, err = c.awaitFrom(ctx, m, func(status *topology.Status) string {
		if status.Map.Node(node.ID) != nil {
			return node.Addr + " to be relieved of its role"
		}
		return ""
	})
	if err != nil {
		return carriedOn(err)
	}
	c.printf("Removed %s. It can be stopped; to join again it needs an empty --dir.\n", node.Addr)
	return nil
}

func (c *Ctl) removeSentinel(ctx context.Context, sentinel topology.SentinelStatus) error {
	_, err := c.change(ctx, topology.CmdRemoveSentinel, sentinel.ID, func(*topology.Map) bool {
		status, _ := c.fetchStatus(ctx)
		return status != nil && !slices.ContainsFunc(status.Sentinels, func(s topology.SentinelStatus) bool { return s.ID == sentinel.ID })
	})
	if err == nil {
		c.printf("Removed the sentinel %s.\n", sentinel.Addr)
	}
	return err
}
