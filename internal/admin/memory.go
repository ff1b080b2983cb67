package admin

import (
	"context"
	"fmt"
	"math"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// memoryTolerance is how far, as a fraction of its share, every shard may be off for the cluster to count as balanced.
const memoryTolerance = 0.02

// emptySlotCost is added to each slot's bytes, so that empty slots are shared too.
const emptySlotCost = 1

// memoryGoal returns the goal of sharing the slots' bytes, as their primaries count them.
func (c *Client) memoryGoal(ctx context.Context, weights []float64) (slots.Goal, error) {
	sampler := c.NewLoadSampler()
	defer sampler.Close()
	load, err := c.sampleWhole(ctx, sampler)
	cost := func(slot slots.Slot) float64 { return float64(load.Slots[slot].Memory) + emptySlotCost }
	return slots.Goal{Weights: weights, Cost: cost, Tolerance: memoryTolerance}, err
}

// A Lump is the biggest slot of the shard that a rebalance by memory leaves furthest over its share.
type Lump struct {
	Slot  slots.Slot
	Bytes int64
	Shard topology.ShardID
	// Held and Share are the bytes that the shard is left with, and that it should have. Pinned slots count for neither.
	Held, Share int64
}

// Note returns what a user should know of it, as sentences.
func (l *Lump) Note() string {
	return fmt.Sprintf("No slot is split, and the memory stays uneven: shard %d is left with %d bytes, against a share of %d. Its biggest slot, %d, has %d. "+
		"`clusterctl top` shows the biggest keys.", l.Shard, l.Held, l.Share, l.Slot, l.Bytes)
}

// lumpAfter returns nil if the moves leave no shard over its share by more than the goal tolerates.
func lumpAfter(m *topology.Map, moves []topology.Move, goal slots.Goal) (worst *Lump) {
	var cost, bytes, weights float64
	lumps, costs := make([]Lump, len(m.Shards)), make([]float64, len(m.Shards))
	for i, shard := range m.Shards {
		owned := eventualSlots(m, &shard).Without(m.Pinned)
		for _, move := range moves {
			switch shard.ID {
			case move.From:
				owned = owned.Without(move.Slots)
			case move.To:
				owned = owned.Union(move.Slots)
			}
		}
		lump := &lumps[i]
		lump.Shard = shard.ID
		for slot := range owned.All() {
			size := int64(goal.Cost(slot)) - emptySlotCost
			if size > lump.Bytes {
				lump.Slot, lump.Bytes = slot, size
			}
			lump.Held += size
			costs[i] += goal.Cost(slot)
		}
		cost += costs[i]
		bytes += float64(lump.Held)
		weights += goal.Weights[i]
	}
	for i := range lumps {
		lump, part := &lumps[i], goal.Weights[i]/weights
		lump.Share = int64(part * bytes)
		// The cost passes over a few small keys, and the bytes over empty slots that do not divide evenly.
		over := costs[i] > (1+goal.Tolerance)*part*cost && float64(lump.Held) > (1+goal.Tolerance)*part*bytes
		if over && (worst == nil || lump.Held-lump.Share > worst.Held-worst.Share) {
			worst = lump
		}
	}
	return worst
}

// roomFor returns the bytes that each slot needs where it goes, and those that each shard of the map can take in.
// The sentinels take a shard's slots to be alike and refuse moves by that, so no slot counts for less than the mean.
func roomFor(status *topology.Status, load *Load) (sizes, rooms []float64) {
	m := status.Map
	sizes = make([]float64, slots.Count)
	for _, shard := range m.Shards {
		mean := float64(status.Nodes[shard.Primary.ID].Report.Memory) / float64(max(shard.Slots.Len(), 1))
		for slot := range shard.Slots.All() {
			sizes[slot] = max(float64(load.Slots[slot].Memory), mean)
		}
	}
	for _, shard := range m.Shards {
		room := math.Inf(1)
		for _, node := range untroubled(status, m.NodesOf(shard.ID)) {
			if report := status.Nodes[node.ID].Report; !m.Cache { // which makes room by evicting
				room = min(room, float64(topology.Room(report.Memory, report.MaxMemory)))
			}
		}
		for slot := range eventualSlots(m, &shard).Without(shard.Slots).All() {
			room -= sizes[slot]
		}
		rooms = append(rooms, max(room, 0))
	}
	return sizes, rooms
}
