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

// A Shape is a number of shards and the replicas that each has beside its primary.
type Shape struct {
	Shards, Replicas int
	topology.Mode
}

// Size returns the number of nodes.
func (s Shape) Size() int { return s.Shards * (1 + s.Replicas) }

// Check returns why no cluster can have the shape, or nil.
func (s Shape) Check() error {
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

func checkCreated(m *topology.Map) error {
	if !created(m) {
		return errors.New(noCluster.String())
	}
	return nil
}

func checkSharded(m *topology.Map) error {
	if created(m) && !m.Sharded() {
		return errors.New("this cluster is unsharded, so it has one shard and no slots to move; it can get more replicas with `clusterctl add-replica`")
	}
	return checkCreated(m)
}

// CreateOptions say what cluster to form.
type CreateOptions struct {
	Shape
	// IfNeeded makes a cluster that exists already no error.
	IfNeeded bool
	// Spares is how many more nodes than the shape needs are waited for, before any are chosen.
	Spares int
}

// A ShardsPlan says which nodes make which new shards. It has none if the cluster that was to be created exists.
type ShardsPlan struct {
	Shards []NewShard

	from     *topology.Map
	mode     topology.Mode
	ifNeeded bool
}

// A NewShard is a shard of a ShardsPlan.
type NewShard struct {
	ID       topology.ShardID
	Primary  topology.Node
	Replicas []topology.Node
}

// PlanCreate waits for enough nodes that have no role, and places the cluster's first shards on them.
func (c *Client) PlanCreate(ctx context.Context, options CreateOptions) (*ShardsPlan, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	status, err := c.await(ctx, func(status *topology.Status) string {
		if created(status.Map) {
			return ""
		}
		return missingNodes(status, options.Size()+max(options.Spares, 0))
	})
	switch {
	case err != nil:
		return nil, err
	case created(status.Map) && options.IfNeeded:
		return &ShardsPlan{from: status.Map}, nil
	case created(status.Map):
		return nil, fmt.Errorf("the cluster exists already, with %s; grow it with `clusterctl add-shard`, or pass --if-needed",
			Count(len(status.Map.Shards), "shard"))
	}
	free, _ := freeNodes(status)
	plan := planShards(status.Map, free, options.Shape)
	plan.ifNeeded = options.IfNeeded
	return plan, nil
}

// PlanAddShard waits for enough nodes that have no role, and places a shard with no slots on them.
func (c *Client) PlanAddShard(ctx context.Context, replicas int) (*ShardsPlan, error) {
	shape := Shape{Shards: 1, Replicas: replicas}
	if err := shape.Check(); err != nil {
		return nil, err
	}
	status, err := c.await(ctx, func(status *topology.Status) string {
		if checkSharded(status.Map) != nil {
			return ""
		}
		return missingNodes(status, shape.Size())
	})
	if err != nil {
		return nil, err
	}
	if err := checkSharded(status.Map); err != nil {
		return nil, err
	}
	free, _ := freeNodes(status)
	return planShards(status.Map, free, shape), nil
}

func planShards(m *topology.Map, free []topology.Node, shape Shape) *ShardsPlan {
	plan := &ShardsPlan{from: m, mode: shape.Mode}
	for i, ids := range place(free, shape.Shards, 1+shape.Replicas) {
		shard := NewShard{ID: m.LastShard + topology.ShardID(i+1), Primary: *m.Node(ids[0])}
		for _, id := range ids[1:] {
			shard.Replicas = append(shard.Replicas, *m.Node(id))
		}
		plan.Shards = append(plan.Shards, shard)
	}
	return plan
}

func (p *ShardsPlan) request() topology.AddShards {
	request := topology.AddShards{LastShard: p.from.LastShard, Mode: p.mode}
	for _, shard := range p.Shards {
		ids := []topology.NodeID{shard.Primary.ID}
		for _, replica := range shard.Replicas {
			ids = append(ids, replica.ID)
		}
		request.Shards = append(request.Shards, ids)
	}
	return request
}

// ApplyShards makes the shards, and returns when all their nodes are in sync. With CreateOptions.IfNeeded it
// may find that the cluster existed, and then waits for that instead.
func (c *Client) ApplyShards(ctx context.Context, plan *ShardsPlan) (existed bool, err error) {
	if len(plan.Shards) == 0 {
		return true, c.awaitExisting(ctx, plan.from)
	}
	err = c.addShards(ctx, plan)
	if plan.ifNeeded && isRefusal(err) { // Another create may have come first.
		if now, _ := c.fetchStatus(ctx); now != nil && created(now.Map) {
			return true, c.awaitExisting(ctx, now.Map)
		}
	}
	return false, err
}

func (c *Client) addShards(ctx context.Context, plan *ShardsPlan) error {
	request := plan.request()
	m, err := c.change(ctx, topology.CmdAddShards, request, func(m *topology.Map) bool { return hasShards(m, request) })
	if err != nil {
		return err
	}
	c.report(ShardsAdded{Shards: plan.Shards})
	if err := c.awaitMembers(ctx, m, plan.Shards[0].ID, plan.Shards[len(plan.Shards)-1].ID); err != nil {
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

// awaitExisting gives a cluster that is starting again the time to serve.
func (c *Client) awaitExisting(ctx context.Context, m *topology.Map) error {
	c.report(ClusterExists{Shards: len(m.Shards)})
	err := c.awaitMembers(ctx, m, 1, m.LastShard)
	if errors.Is(err, errTimeout) {
		c.report(NotServing{Err: err})
		return nil
	}
	return err
}

// awaitMembers waits until, in a map no older than m, the shards from first to last have a primary
// and all their nodes in sync, and those nodes have acted on that map.
func (c *Client) awaitMembers(ctx context.Context, m *topology.Map, first, last topology.ShardID) error {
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
