package admin

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// memoryTolerance is how far, as a fraction of its share, every shard may be off for the cluster to count as balanced.
const memoryTolerance = 0.02

// memoryGoal returns the goal of sharing the slots' bytes, as their primaries count them.
func (c *Client) memoryGoal(ctx context.Context, weights []float64) (slots.Goal, error) {
	sampler := c.NewLoadSampler()
	defer sampler.Close()
	load, err := c.sampleWhole(ctx, sampler)
	cost := func(slot slots.Slot) float64 { return float64(load.Slots[slot].Memory) + 1 } // so that empty slots are shared too
	return slots.Goal{Weights: weights, Cost: cost, Tolerance: memoryTolerance}, err
}

// A Lump is a slot that alone has more bytes than a shard's share, so that no moves even the memory out.
type Lump struct {
	Slot  slots.Slot
	Bytes int64
}

// Note returns what a user should know of it, as sentences.
func (l *Lump) Note() string {
	return fmt.Sprintf("Slot %d alone has %d bytes, more than a shard's share, so the memory stays uneven. `clusterctl top` shows the biggest keys.", l.Slot, l.Bytes)
}

// lumpOf returns the biggest slot that a goal shares out, if it is a Lump.
func lumpOf(goal slots.Goal, shared slots.Set) *Lump {
	var biggest Lump
	var total, weights float64
	for slot := range shared.All() {
		cost := goal.Cost(slot)
		total += cost
		if int64(cost) > biggest.Bytes {
			biggest = Lump{slot, int64(cost)}
		}
	}
	for _, weight := range goal.Weights {
		weights += weight
	}
	if float64(biggest.Bytes) <= (1+memoryTolerance)*total*slices.Max(goal.Weights)/weights {
		return nil
	}
	return &biggest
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
