package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// maxReplicas is the most replicas that a shard can be made with. A write waits for each of them.
const maxReplicas = 64

var errNoCluster = errors.New("there is no cluster yet; form one with `clusterctl create`")

// A Shape is a number of shards and the replicas that each has beside its primary.
type Shape struct {
	Shards, Replicas int
	topology.Mode
}

// size returns the number of nodes.
func (s Shape) size() int { return s.Shards * (1 + s.Replicas) }

func (s Shape) check() error {
	if s.Shards < 1 || s.Shards > slots.Count {
		return fmt.Errorf("--shards must be between 1 and %d, not %d", slots.Count, s.Shards)
	}
	if s.Replicas < 0 || s.Replicas > maxReplicas {
		return fmt.Errorf("--replicas must be between 0 and %d, not %d", maxReplicas, s.Replicas)
	}
	if !s.Sharded() && s.Shards != 1 {
		return errors.New("an unsharded cluster has one shard; leave out --shards")
	}
	return nil
}

func created(m *topology.Map) bool { return m != nil && m.LastShard > 0 }

// Create forms the cluster from nodes that have no role. With ifNeeded, a cluster that exists is no error.
func (c *Ctl) Create(ctx context.Context, shape Shape, ifNeeded bool) error {
	if err := shape.check(); err != nil {
		return err
	}
	return c.create(ctx, shape, shape.size(), ifNeeded)
}

// create chooses once there are the expected number of free nodes, which may be more than it uses.
func (c *Ctl) create(ctx context.Context, shape Shape, expected int, ifNeeded bool) error {
	status, err := c.await(ctx, func(status *topology.Status) string {
		if created(status.Map) {
			return ""
		}
		return missingNodes(status, expected)
	})
	switch {
	case err != nil:
		return err
	case created(status.Map) && ifNeeded:
		return c.awaitExisting(ctx, status.Map)
	case created(status.Map):
		return fmt.Errorf("the cluster exists already, with %s; grow it with `clusterctl add-shard`, or pass --if-needed",
			count(len(status.Map.Shards), "shard"))
	}
	err = c.addShards(ctx, status, shape)
	if ifNeeded && isRefusal(err) { // Another create may have come first.
		if now, _ := c.fetchStatus(ctx); now != nil && created(now.Map) {
			return c.awaitExisting(ctx, now.Map)
		}
	}
	if err == nil && !shape.Sharded() {
		c.printf("The cluster is ready: a primary with %s. Clients ask the sentinels for %q.\n", count(shape.Replicas, "replica"), shape.Name)
	} else if err == nil {
		c.printf("The cluster is ready: %s with %s each.\n", count(shape.Shards, "shard"), count(shape.Replicas, "replica"))
	}
	return err
}

// awaitExisting gives a cluster that is starting again the time to serve.
func (c *Ctl) awaitExisting(ctx context.Context, m *topology.Map) error {
	c.printf("The cluster exists already, with %s.\n", count(len(m.Shards), "shard"))
	err := c.awaitMembers(ctx, m, 1, m.LastShard)
	if errors.Is(err, errTimeout) {
		fmt.Fprintf(c.Err, "Warning: %v; see `clusterctl status`\n", err)
		return nil
	}
	return err
}

// AddShard makes a shard with no slots from nodes that have no role.
func (c *Ctl) AddShard(ctx context.Context, replicas int) error {
	shape := Shape{Shards: 1, Replicas: replicas}
	if err := shape.check(); err != nil {
		return err
	}
	status, err := c.await(ctx, func(status *topology.Status) string {
		if checkSharded(status.Map) != nil {
			return ""
		}
		return missingNodes(status, shape.size())
	})
	if err != nil {
		return err
	}
	if err := checkSharded(status.Map); err != nil {
		return err
	}
	if err := c.addShards(ctx, status, shape); err != nil {
		return err
	}
	c.printf("The shard is ready. Give it slots with `clusterctl rebalance`.\n")
	return nil
}

func (c *Ctl) addShards(ctx context.Context, status *topology.Status, shape Shape) error {
	free, _ := freeNodes(status)
	request := topology.AddShards{LastShard: status.Map.LastShard, Shards: place(free, shape.Shards, 1+shape.Replicas), Mode: shape.Mode}
	m, err := c.change(ctx, topology.CmdAddShards, request, func(m *topology.Map) bool { return hasShards(m, request) })
	if err != nil {
		return err
	}
	first := request.LastShard + 1
	for i, ids := range request.Shards {
		c.printf("Shard %d: primary %s", first+topology.ShardID(i), status.Map.Node(ids[0]).Addr)
		for _, id := range ids[1:] {
			c.printf(", replica %s", status.Map.Node(id).Addr)
		}
		c.printf("\n")
	}
	if err := c.awaitMembers(ctx, m, first, request.LastShard+topology.ShardID(shape.Shards)); err != nil {
		return fmt.Errorf("%w; the roles are given, so follow them with `clusterctl status`", err)
	}
	return nil
}

func hasShards(m *topology.Map, request topology.AddShards) bool {
	for i, ids := range request.Shards {
		for _, id := range ids {
			if node := m.Node(id); node == nil || node.Shard != request.LastShard+topology.ShardID(i+1) {
				return false
			}
		}
	}
	return true
}

// awaitMembers waits until, in a map no older than m, the shards from first to last have a primary
// and all their nodes in sync, and those nodes have acted on that map.
func (c *Ctl) awaitMembers(ctx context.Context, m *topology.Map, first, last topology.ShardID) error {
	var whole uint64 // the version since which they have been so; later changes elsewhere need no wait
	_, err := c.awaitFrom(ctx, m, func(status *topology.Status) string {
		var nodes []topology.Node
		for _, shard := range status.Map.Shards {
			if shard.ID < first || shard.ID > last {
				continue
			}
			if what := missingMembers(status, &shard); what != "" {
				whole = 0
				return what
			}
			nodes = append(nodes, status.Map.NodesOf(shard.ID)...)
		}
		if whole == 0 {
			whole = status.Map.Version
		}
		return behind(status, nodes, whole)
	})
	return err
}
