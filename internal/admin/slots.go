package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// Move gives some slots to a shard, whoever owns them, after any moves that are already running.
func (c *Ctl) Move(ctx context.Context, set slots.Set, to topology.ShardID, consent Consent) error {
	if set.Len() == 0 {
		return errors.New("--slots must name at least one slot, as in 0-99,512")
	}
	status, err := c.statusFor(ctx, checkSharded)
	if err != nil {
		return err
	}
	target, err := findShard(status.Map, to)
	if err != nil {
		return err
	}
	var plan []topology.Move
	for _, shard := range status.Map.Shards {
		if theirs := destined(status.Map, &shard).Intersect(set); shard.ID != target.ID && theirs.Len() > 0 {
			plan = append(plan, topology.Move{From: shard.ID, To: target.ID, Slots: theirs})
		}
	}
	if agreed, err := c.propose(ctx, status.Map, plan, consent); !agreed {
		return err
	}
	if err := c.carryOut(ctx, status.Map, plan); err != nil {
		return err
	}
	c.printf("Shard %d has the slots.\n", target.ID)
	return nil
}

// RemoveShard spreads a shard's slots over the others, and makes spares of its nodes.
func (c *Ctl) RemoveShard(ctx context.Context, id topology.ShardID, consent Consent) error {
	status, err := c.statusFor(ctx, checkSharded)
	if err != nil {
		return err
	}
	m := status.Map
	if id > 0 && id <= m.LastShard && m.Shard(id) == nil {
		c.printf("Shard %d has been removed already.\n", id)
		return nil
	}
	shard, err := findShard(m, id)
	if err != nil {
		return err
	}
	id = shard.ID
	shares, err := sharesOf(m, map[topology.ShardID]float64{id: 0})
	if err != nil {
		return fmt.Errorf("shard %d is the last, so its keys would be lost; use `clusterctl add-shard` first", id)
	}
	plan := share(shares, oneEach, func(giver topology.ShardID) bool { return giver == id })
	if agreed, err := c.propose(ctx, m, plan, consent); !agreed {
		return err
	}
	if err := c.retire(ctx, m, id, plan); err != nil {
		return err
	}
	c.printf("Removed shard %d. Its nodes are spares; `clusterctl remove-node` takes one out of the cluster.\n", id)
	return nil
}

func (c *Ctl) retire(ctx context.Context, m *topology.Map, id topology.ShardID, plan []topology.Move) (err error) {
	if err = c.follow(ctx, m, m.Moves); err != nil {
		return err
	}
	if !m.Shard(id).Retiring {
		m, err = c.change(ctx, topology.CmdRemoveShard, topology.RemoveShard{Shard: id, Moves: plan}, func(m *topology.Map) bool {
			return m.Shard(id) == nil || m.Shard(id).Retiring
		})
	}
	if err == nil {
		err = c.follow(ctx, m, plan)
	}
	if err != nil {
		return err
	}
	_, err = c.awaitFrom(ctx, m, func(status *topology.Status) string {
		if slices.ContainsFunc(status.Map.Shards, func(shard topology.Shard) bool { return shard.ID == id }) {
			return fmt.Sprintf("shard %d to leave the map", id)
		}
		return ""
	})
	return err
}
