package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// A CLI runs commands against one cluster, one at a time.
type CLI struct {
	Admin    *admin.Client // whose OnProgress must be ShowProgress
	In       io.Reader     // answers to questions
	Out      io.Writer     // results
	Err      io.Writer     // what a command waits for
	Terminal bool          // whether Out can be redrawn

	lines *moveLines // while moves are followed without a terminal
	bars  *moveBars  // while they are followed on one
}

func (c *CLI) printf(format string, args ...any) { fmt.Fprintf(c.Out, format, args...) }

// ShowProgress prints what an operation reports.
func (c *CLI) ShowProgress(progress admin.Progress) {
	switch p := progress.(type) {
	case admin.Waiting:
		log := c.Err
		if c.bars != nil {
			log = c.bars.progress // which prints above the bars
		}
		fmt.Fprintf(log, "Waiting for %s\n", p.For)
	case admin.ShardsAdded:
		for _, shard := range p.Shards {
			c.printf("Shard %d: primary %s", shard.ID, shard.Primary.Addr)
			for _, replica := range shard.Replicas {
				c.printf(", replica %s", replica.Addr)
			}
			c.printf("\n")
		}
	case admin.ClusterExists:
		c.printf("The cluster exists already, with %s.\n", admin.Count(p.Shards, "shard"))
	case admin.NotServing:
		fmt.Fprintf(c.Err, "Warning: %v; see `clusterctl status`\n", p.Err)
	case admin.ReplicaAdded:
		c.printf("Shard %d: replica %s\n", p.Shard, p.Node.Addr)
	case admin.Reshaping:
		c.printf("Next: %s.\n", p.Step)
	case admin.MovesStarted:
		c.startMoves(p.Moves)
	case admin.MovesAdvanced:
		c.showMoves(p.Done)
	case admin.MovesEnded:
		c.endMoves()
	}
}

// Create forms the cluster. With ifNeeded, a cluster that exists is no error.
func (c *CLI) Create(ctx context.Context, shape admin.Shape, ifNeeded bool) error {
	plan, err := c.Admin.PlanCreate(ctx, admin.CreateOptions{Shape: shape, IfNeeded: ifNeeded})
	if err != nil {
		return err
	}
	existed, err := c.Admin.ApplyShards(ctx, plan)
	if err == nil && !existed {
		c.printCreated(shape)
	}
	return err
}

func (c *CLI) printCreated(shape admin.Shape) {
	if shape.Sharded() {
		c.printf("The cluster is ready: %s with %s each.\n", admin.Count(shape.Shards, "shard"), admin.Count(shape.Replicas, "replica"))
	} else {
		c.printf("The cluster is ready: a primary with %s. Clients ask the sentinels for %q.\n", admin.Count(shape.Replicas, "replica"), shape.Name)
	}
}

// AddShard makes a shard with no slots.
func (c *CLI) AddShard(ctx context.Context, replicas int) error {
	plan, err := c.Admin.PlanAddShard(ctx, replicas)
	if err != nil {
		return err
	}
	if _, err := c.Admin.ApplyShards(ctx, plan); err != nil {
		return err
	}
	c.printf("The shard is ready. Give it slots with `clusterctl rebalance`.\n")
	return nil
}

// AddReplica gives a shard the named node, or the best placed spare.
func (c *CLI) AddReplica(ctx context.Context, shard topology.ShardID, name string) error {
	plan, err := c.Admin.PlanAddReplica(ctx, shard, name)
	if err != nil {
		return err
	}
	if err := c.Admin.ApplyAddReplica(ctx, plan); err != nil {
		return err
	}
	if plan.Outage != "" {
		c.printf("It cannot sync yet, since the shard has no primary: %s.\n", plan.Outage)
	} else {
		c.printf("The replica is in sync.\n")
	}
	return nil
}

// RemoveNode takes a node, or a sentinel that is down, out of the cluster.
func (c *CLI) RemoveNode(ctx context.Context, name string) error {
	plan, err := c.Admin.PlanRemoveNode(ctx, name)
	if err != nil {
		return err
	}
	if err := c.Admin.ApplyRemoveNode(ctx, plan); err != nil {
		return err
	}
	switch {
	case plan.Sentinel != nil:
		c.printf("Removed the sentinel %s.\n", plan.Sentinel.Addr)
	case plan.Rejoins:
		c.printf("Removed %s. It has --rejoin, so it is a spare whenever it runs; to be rid of it, stop it and remove it again.\n", plan.Node.Addr)
	default:
		c.printf("Removed %s. It can be stopped; to join again it needs an empty --dir.\n", plan.Node.Addr)
	}
	return nil
}

// Failover gives a shard another primary.
func (c *CLI) Failover(ctx context.Context, options admin.FailoverOptions) error {
	plan, err := c.Admin.PlanFailover(ctx, options)
	if err != nil {
		return err
	}
	primary, err := c.Admin.ApplyFailover(ctx, plan)
	if err != nil {
		return err
	}
	c.printf("Shard %d: the primary is %s.\n", plan.Shard.ID, primary.Addr)
	return nil
}

// Acknowledge clears the warnings of losses and of unfinished imports, and prints those that it has cleared.
func (c *CLI) Acknowledge(ctx context.Context) error {
	plan, err := c.Admin.PlanAcknowledge(ctx)
	if err != nil {
		return err
	}
	if plan.Empty() {
		c.printf("There is nothing to acknowledge.\n")
		return nil
	}
	if err := c.Admin.ApplyAcknowledge(ctx, plan); err != nil {
		return err
	}
	for _, loss := range plan.Losses {
		c.printf("Cleared: %s\n", loss)
	}
	for _, unfinished := range plan.Imports {
		c.printf("Cleared: an import of %s has not finished\n", unfinished.Source)
	}
	return nil
}

// Ping succeeds if the node or sentinel at each address answers PING now.
func (c *CLI) Ping(ctx context.Context) error {
	for _, addr := range c.Admin.Addrs {
		reply, err := c.Admin.Ping(ctx, addr)
		if err != nil {
			return err
		}
		c.printf("%s\n", reply)
	}
	return nil
}
