package admin

import (
	"cmp"
	"context"
	"fmt"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// FailoverOptions say which shard is to get which primary.
type FailoverOptions struct {
	Shard          topology.ShardID // may be 0 if To is set, or there is only one
	To             string           // a node's address or id; by default the sentinels choose
	AcceptDataLoss bool
}

// A FailoverPlan says which shard gets another primary.
type FailoverPlan struct {
	Shard          topology.Shard // as it is before
	To             topology.Node  // the zero Node if the sentinels choose
	AcceptDataLoss bool
	// Requested is set if the handover is under way or To is the primary already, so that only a wait is left.
	Requested bool

	from *topology.Map
}

// PlanFailover finds the shard and the node that the options name.
func (c *Client) PlanFailover(ctx context.Context, options FailoverOptions) (*FailoverPlan, error) {
	status, err := c.statusFor(ctx, checkCreated)
	if err != nil {
		return nil, err
	}
	to := new(topology.Node)
	if options.To != "" {
		to, err = findNode(status.Map, options.To)
		if err != nil {
			return nil, err
		}
	}
	shard, err := findShard(status.Map, cmp.Or(options.Shard, to.Shard))
	if err != nil {
		return nil, err
	}
	running := shard.Handover.ID != 0 && (to.ID == "" || to.ID == shard.Handover.To.ID)
	done := to.ID != "" && to.Member == shard.Primary
	return &FailoverPlan{Shard: *shard, To: *to, AcceptDataLoss: options.AcceptDataLoss, Requested: running || done, from: status.Map}, nil
}

// ApplyFailover returns the shard's new primary, once that serves.
func (c *Client) ApplyFailover(ctx context.Context, plan *FailoverPlan) (primary *topology.Node, err error) {
	m := plan.from
	shard := &plan.Shard
	if !plan.Requested {
		request := topology.Failover{Shard: shard.ID, Epoch: shard.Epoch, To: plan.To.ID, AcceptDataLoss: plan.AcceptDataLoss}
		m, err = c.change(ctx, topology.CmdFailover, request, func(m *topology.Map) bool {
			now := m.Shard(shard.ID)
			return now != nil && (now.Epoch != shard.Epoch || now.Handover.ID != 0 || now.AcceptsLoss || shard.Fenced() && !now.Fenced())
		})
		if err != nil {
			return nil, err
		}
	}
	return c.awaitFailover(ctx, m, shard, plan.To.ID)
}

func (c *Client) awaitFailover(ctx context.Context, m *topology.Map, before *topology.Shard, to topology.NodeID) (*topology.Node, error) {
	var ended uint64 // the version of the first map seen in which the failover has ended
	status, err := c.awaitFrom(ctx, m, func(status *topology.Status) string {
		shard := status.Map.Shard(before.ID)
		switch {
		case shard == nil:
			return ""
		case shard.Handover.ID != 0:
			return fmt.Sprintf("shard %d to hand over", shard.ID)
		case shard.Fenced():
			return fmt.Sprintf("shard %d: %s", shard.ID, outage(status, shard))
		}
		ended = cmp.Or(ended, status.Map.Version)
		return behind(status, untroubled(status, status.Map.NodesOf(shard.ID)), ended)
	})
	if err != nil {
		return nil, carriedOn(err)
	}
	shard, err := findShard(status.Map, before.ID)
	if err != nil {
		return nil, err
	}
	primary := status.Map.Node(shard.Primary.ID)
	if to == "" && shard.Primary == before.Primary || to != "" && primary.ID != to {
		return nil, fmt.Errorf("the failover was given up, and the primary is %s; `clusterctl events` says why", primary.Addr)
	}
	return primary, nil
}
