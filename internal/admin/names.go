package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// minPrefix is the shortest start of an id that names a node.
const minPrefix = 4

func checkCreated(m *topology.Map) error {
	if !created(m) {
		return errNoCluster
	}
	return nil
}

func checkSharded(m *topology.Map) error {
	if created(m) && !m.Sharded() {
		return errors.New("this cluster is unsharded, so it has one shard and no slots to move; it can get more replicas with `clusterctl add-replica`")
	}
	return checkCreated(m)
}

// statusFor returns the leader's status, if its map passes a check.
func (c *Ctl) statusFor(ctx context.Context, check func(*topology.Map) error) (*topology.Status, error) {
	status, err := c.leaderStatus(ctx, c.newWait())
	if err != nil {
		return nil, err
	}
	return status, check(status.Map)
}

// findShard returns the shard with a number, or with 0 the only one.
func findShard(m *topology.Map, id topology.ShardID) (*topology.Shard, error) {
	if id == 0 && len(m.Shards) == 1 {
		return &m.Shards[0], nil
	}
	if shard := m.Shard(id); shard != nil {
		return shard, nil
	}
	var ids []string
	for _, shard := range m.Shards {
		ids = append(ids, fmt.Sprint(shard.ID))
	}
	if id == 0 {
		return nil, fmt.Errorf("name a shard: one of %s", list(ids))
	}
	return nil, fmt.Errorf("there is no shard %d; the shards are %s", id, list(ids))
}

func isNamed(name, id string, addrs ...string) bool {
	return name != "" && slices.Contains(addrs, name) || len(name) >= minPrefix && strings.HasPrefix(id, name)
}

var errNoSuchNode = errors.New("no node has the address or id")

// findNode returns the node that has an address, or an id that starts so.
func findNode(m *topology.Map, name string) (*topology.Node, error) {
	var found *topology.Node
	var ids []string
	for i := range m.Nodes {
		if node := &m.Nodes[i]; isNamed(name, string(node.ID), node.Addr, node.Outside) {
			found = node
			ids = append(ids, fmt.Sprintf("%.12s (%s)", node.ID, map[bool]string{false: "up", true: "down"}[node.Down]))
		}
	}
	switch len(ids) {
	case 0:
		return nil, fmt.Errorf("%w %q; `clusterctl status` lists them", errNoSuchNode, name)
	case 1:
		return found, nil
	}
	return nil, fmt.Errorf("%q fits several nodes; give one of the ids %s", name, list(ids))
}

// awaitFrom is await for a map no older than m.
func (c *Ctl) awaitFrom(ctx context.Context, m *topology.Map, missing func(*topology.Status) string) (*topology.Status, error) {
	return c.await(ctx, func(status *topology.Status) string {
		if status.Map.Version < m.Version {
			return "the sentinels to show the change"
		}
		return missing(status)
	})
}

// carriedOn adds to an error that the change stands.
func carriedOn(err error) error {
	return fmt.Errorf("%w; the sentinels carry on, so follow them with `clusterctl status`", err)
}
