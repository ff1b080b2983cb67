package admin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// ReshapeOptions say what a cluster is to be like.
type ReshapeOptions struct {
	Shape
	// Nodes are the addresses of the nodes that it is to have. Those that the shape leaves over are spares.
	Nodes []string
	// Vacate is for the moment before the other nodes are stopped. Nothing is done, or waited for, unless
	// one of them has a role, and they may stay in the map as spares.
	Vacate bool
	// IfExists is, with Vacate, the name of the first host to be stopped. If the sentinels cannot say who has a role and
	// DNS does not know the name, there is nothing to vacate. So a cluster that has never come up can be mended.
	IfExists string
}

func (o *ReshapeOptions) check() error {
	if err := o.Check(); err != nil {
		return err
	}
	for i, addr := range o.Nodes {
		if _, _, err := net.SplitHostPort(addr); err != nil || slices.Contains(o.Nodes[:i], addr) {
			return fmt.Errorf("--nodes needs each node's host:port once, not %q", addr)
		}
	}
	if len(o.Nodes) < o.Size() {
		return fmt.Errorf("the shape needs %s, and --nodes has %d", Count(o.Size(), "node"), len(o.Nodes))
	}
	return nil
}

func (o *ReshapeOptions) keeps(node topology.Node) bool { return slices.Contains(o.Nodes, node.Addr) }

// divide returns the nodes that stay in the cluster, and the others, in the order of their addresses.
func (o *ReshapeOptions) divide(nodes []topology.Node) (kept, others []topology.Node) {
	for _, node := range byAddr(nodes) {
		if o.keeps(node) {
			kept = append(kept, node)
		} else {
			others = append(others, node)
		}
	}
	return kept, others
}

// vacated reports whether only the nodes that stay have roles.
func (o *ReshapeOptions) vacated(m *topology.Map) bool {
	return !slices.ContainsFunc(m.Nodes, func(node topology.Node) bool { return node.Shard != 0 && !o.keeps(node) })
}

// A ReshapePlan is the steps that lead to a shape. No step gives up a copy of data that the shape still needs
// before another is in sync, so the plan may be interrupted anywhere and made again.
type ReshapePlan struct {
	Steps []ReshapeStep

	options ReshapeOptions
}

// PlanReshape waits until the nodes have joined and the shards are whole, and plans the way to the shape.
func (c *Client) PlanReshape(ctx context.Context, options ReshapeOptions) (*ReshapePlan, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	plan := &ReshapePlan{options: options}
	if options.Vacate && c.nothingToVacate(ctx, &options) {
		return plan, nil
	}
	var refused error
	_, err := c.await(ctx, func(status *topology.Status) (missing string) {
		if !isCurrent(status) {
			return "the sentinels to have the latest map; " + warnings(status)[0].String()
		}
		refused = checkMode(status.Map, options.Mode)
		if refused != nil || options.Vacate && options.vacated(status.Map) {
			return ""
		}
		plan.Steps, missing = planReshape(status, &options)
		refused = checkRejoins(status, plan)
		return missing
	})
	if err := errors.Join(err, refused); err != nil {
		return nil, err
	}
	return plan, nil
}

// isCurrent reports whether the map is the latest. Any other may show a node as a spare that has the only copy of a shard.
func isCurrent(status *topology.Status) bool {
	return hasLeader(status) && status.Outdated == "" && status.Forgotten == ""
}

// nothingToVacate does not wait.
func (c *Client) nothingToVacate(ctx context.Context, options *ReshapeOptions) bool {
	if status, err := c.fetchStatus(ctx); err == nil && status.Map != nil {
		if vacated := options.vacated(status.Map); !vacated || isCurrent(status) {
			return vacated
		}
	}
	if options.IfExists == "" {
		return false
	}
	_, err := net.DefaultResolver.LookupHost(ctx, options.IfExists)
	failure, ok := errors.AsType[*net.DNSError](err)
	return ok && failure.IsNotFound
}

// checkRejoins refuses a plan that needs a spare to be made of a replica that would not come back as one.
func checkRejoins(status *topology.Status, plan *ReshapePlan) error {
	for _, step := range plan.Steps {
		if step.Kind == Relieve && plan.options.keeps(step.Node) && !status.Nodes[step.Node.ID].Report.Rejoins {
			return fmt.Errorf("shard %d has a replica too many; leave %s out of --nodes, or start it with --rejoin yes to keep it as a spare", step.Shard, step.Node.Addr)
		}
	}
	return nil
}

func checkMode(m *topology.Map, mode topology.Mode) error {
	if !created(m) || m.Mode == mode {
		return nil
	}
	flags := "without --unsharded"
	if !m.Sharded() {
		flags = "with --unsharded --name " + m.Name
	}
	if m.Cache {
		return fmt.Errorf("the cluster was created %s and with --cache, which is for life", flags)
	}
	return fmt.Errorf("the cluster was created %s and without --cache, which is for life", flags)
}

// ApplyReshape takes the steps, and returns when the cluster has the shape. It also returns what is amiss
// with the placement, since the nodes may have left no better choice.
func (c *Client) ApplyReshape(ctx context.Context, plan *ReshapePlan) (advice []Warning, err error) {
	options := &plan.options
	if options.Vacate && len(plan.Steps) == 0 {
		return nil, nil
	}
	for _, step := range plan.Steps {
		c.report(Reshaping{Step: step})
		if err := c.takeStep(ctx, step, options); err != nil {
			return nil, fmt.Errorf("cannot %s: %w", step, err)
		}
	}
	left, err := c.PlanReshape(ctx, *options)
	if err != nil {
		return nil, err
	}
	if len(left.Steps) > 0 {
		return nil, fmt.Errorf("the cluster has changed meanwhile, and it remains to %s; run the command again", left.Steps[0])
	}
	m, err := c.Map(ctx)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(placementAdvice(m), func(w Warning) bool { return w.Kind == NoReplica }), nil
}

func (c *Client) takeStep(ctx context.Context, step ReshapeStep, options *ReshapeOptions) error {
	switch step.Kind {
	case FinishMoves:
		m, err := c.Map(ctx)
		if err != nil {
			return err
		}
		return c.awaitMoves(ctx, m, m.Moves)
	case RemoveShard:
		plan, err := c.PlanRemoveShard(ctx, step.Shard)
		if err != nil {
			return err
		}
		return c.ApplyRemoveShard(ctx, plan)
	case AddReplica:
		if err := c.awaitFree(ctx, step.Node.ID); err != nil {
			return err
		}
		plan, err := c.PlanAddReplica(ctx, step.Shard, string(step.Node.ID))
		if err != nil {
			return err
		}
		return c.ApplyAddReplica(ctx, plan)
	case AddShards:
		if err := c.awaitFree(ctx, slices.Concat(step.shards.request().Shards...)...); err != nil {
			return err
		}
		return c.addShards(ctx, step.shards)
	case Rebalance:
		plan, err := c.PlanRebalance(ctx, RebalanceOptions{})
		if err != nil {
			return err
		}
		return c.ApplyMoves(ctx, plan)
	case Relieve:
		return c.removeWhen(ctx, step.Node.ID, func(status *topology.Status) string { return unsettled(status, options) })
	case Forget:
		return c.removeWhen(ctx, step.Node.ID, func(status *topology.Status) string {
			if health := status.Nodes[step.Node.ID]; health.Up && health.Report.Rejoins {
				return step.Node.Addr + " to be stopped, since it would join again (--rejoin)"
			}
			return ""
		})
	}
	panic("no way to take the step " + step.String())
}

// awaitFree waits for nodes that earlier steps have taken out of their shards, or that have just restarted.
func (c *Client) awaitFree(ctx context.Context, ids ...topology.NodeID) error {
	_, err := c.await(ctx, func(status *topology.Status) string {
		free, _ := freeNodes(status)
		for _, id := range ids {
			if !slices.ContainsFunc(free, func(node topology.Node) bool { return node.ID == id }) {
				return fmt.Sprintf("node %.8s to be a spare that is up", id)
			}
		}
		return ""
	})
	return err
}

// removeWhen removes a node once nothing is missing.
func (c *Client) removeWhen(ctx context.Context, id topology.NodeID, missing func(*topology.Status) string) error {
	status, err := c.await(ctx, missing)
	if err != nil || status.Map.Node(id) == nil {
		return err
	}
	return c.ApplyRemoveNode(ctx, &RemoveNodePlan{Node: status.Map.Node(id), from: status.Map})
}
