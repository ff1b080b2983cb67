package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// FailoverOptions say which shard is to get which primary.
type FailoverOptions struct {
	Shard          topology.ShardID // may be 0 if To is set, or there is only one
	To             string           // a node's address or id; by default the sentinels choose
	AcceptDataLoss bool
}

// Failover gives a shard another primary, and returns when that serves.
func (c *Ctl) Failover(ctx context.Context, options FailoverOptions) error {
	status, err := c.statusFor(ctx, checkCreated)
	if err != nil {
		return err
	}
	to := new(topology.Node)
	if options.To != "" {
		if to, err = findNode(status.Map, options.To); err != nil {
			return err
		}
	}
	shard, err := findShard(status.Map, cmp.Or(options.Shard, to.Shard))
	if err != nil {
		return err
	}
	request := topology.Failover{Shard: shard.ID, Epoch: shard.Epoch, To: to.ID, AcceptDataLoss: options.AcceptDataLoss}
	m, running := status.Map, shard.Handover.ID != 0 && (to.ID == "" || to.ID == shard.Handover.To.ID)
	if !running && (to.ID == "" || to.Member != shard.Primary) {
		m, err = c.change(ctx, topology.CmdFailover, request, func(m *topology.Map) bool {
			now := m.Shard(shard.ID)
			return now != nil && (now.Epoch != shard.Epoch || now.Handover.ID != 0 || now.AcceptsLoss || shard.Fenced() && !now.Fenced())
		})
		if err != nil {
			return err
		}
	}
	return c.awaitFailover(ctx, m, shard, to.ID)
}

func (c *Ctl) awaitFailover(ctx context.Context, m *topology.Map, before *topology.Shard, to topology.NodeID) error {
	var ended uint64 // the version of the first map seen in which it has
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
		up := slices.DeleteFunc(status.Map.NodesOf(shard.ID), func(node topology.Node) bool { return trouble(status, node) != "" })
		return behind(status, up, ended)
	})
	if err != nil {
		return carriedOn(err)
	}
	shard, err := findShard(status.Map, before.ID)
	if err != nil {
		return err
	}
	primary := status.Map.Node(shard.Primary.ID)
	if to == "" && shard.Primary == before.Primary || to != "" && primary.ID != to {
		return fmt.Errorf("the failover was given up, and the primary is %s; `clusterctl events` says why", primary.Addr)
	}
	c.printf("Shard %d: the primary is %s.\n", shard.ID, primary.Addr)
	return nil
}
