package admin

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// DefaultLoadWindow is how long a rebalance by load measures.
	DefaultLoadWindow = 10 * time.Second
	// loadParts is into how many parts the window is divided. It is even.
	loadParts = 6
	// loadTolerance is how far, as a fraction of its target, every shard may be off for the load to count as even.
	loadTolerance = 0.1
	// Below the Work of this many small commands in a second, a cluster is idle.
	idleCommands = 100
)

// A LoadBalance is what a rebalance by load has measured, and what it expects of its moves.
type LoadBalance struct {
	// Idle is set if there was too little load to go by.
	Idle   bool         `json:"idle"`
	Shards []ShardShare `json:"shards"`
	// HotSpots are the slots that alone are about a shard's share or more: the hottest few.
	HotSpots []HotSpot `json:"hot_spots"`
	// Even is set if the moves bring every shard near its share of what those leave.
	Even bool `json:"even"`
	// Cramped is set if a shard's maxmemory has kept slots from going to it.
	Cramped bool `json:"cramped"`
}

// A ShardShare is a shard's part of the load, from 0 to 1, before and after the moves.
type ShardShare struct {
	Shard  topology.ShardID `json:"shard"`
	Before float64          `json:"before"`
	After  float64          `json:"after"`
}

// A HotSpot is a slot that no move can make light enough.
type HotSpot struct {
	Slot  slots.Slot `json:"slot"`
	Share float64    `json:"share"`
	// Key is set if one key has most of the slot's load, and KeyShare is then its part of the cluster's.
	Key      *Key    `json:"key,omitempty"`
	KeyShare float64 `json:"key_share,omitempty"`
}

// Notes returns, as sentences, what a user should know beside the moves.
func (b *LoadBalance) Notes() (notes []string) {
	if b.Idle {
		return []string{"The cluster is idle, so there is no load to go by."}
	}
	for _, spot := range b.HotSpots {
		if spot.Key != nil {
			notes = append(notes, fmt.Sprintf("One key, %s in slot %d, takes %.0f%% of the load, and needs about a shard to itself. "+
				"No move can divide it: split the key, cache it in the clients, or read it from replicas.", spot.Key, spot.Slot, 100*spot.KeyShare))
		} else {
			notes = append(notes, fmt.Sprintf("One slot, %d, takes %.0f%% of the load, and needs about a shard to itself. "+
				"No move can divide it: give its keys more than one hash tag.", spot.Slot, 100*spot.Share))
		}
	}
	switch {
	case b.Even:
	case b.Cramped:
		notes = append(notes, "The load stays uneven, since maxmemory leaves no room for more slots where they should go.")
	default:
		notes = append(notes, "The load stays uneven, since it lies in too few slots that may move; `clusterctl top` shows them.")
	}
	return notes
}

// measureParts returns the loads of the parts of a window. It fails if the figures lack a primary.
func (c *Client) measureParts(ctx context.Context, window time.Duration) (loads []*Load, err error) {
	window = cmp.Or(window, DefaultLoadWindow)
	c.report(Waiting{For: fmt.Sprintf("%s of load to be measured", window)})
	sampler := c.NewLoadSampler()
	defer sampler.Close()
	for {
		load, err := c.sampleWhole(ctx, sampler)
		if err != nil {
			return nil, err
		}
		if load.Seconds > 0 {
			loads = append(loads, load)
		}
		if len(loads) == loadParts {
			return loads, nil
		}
		if err := sleep(ctx, window/loadParts); err != nil {
			return nil, err
		}
	}
}

// sampleWhole takes a sample in which every shard's primary has answered.
func (c *Client) sampleWhole(ctx context.Context, sampler *LoadSampler) (*Load, error) {
	status, err := c.statusFor(ctx, checkCreated)
	if err != nil {
		return nil, err
	}
	load := sampler.Sample(ctx, StatusOf(status))
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	for _, shard := range status.Map.Shards {
		if why := outage(status, &shard); why != "" {
			return nil, fmt.Errorf("shard %d cannot be measured: %s", shard.ID, why)
		}
		if primary := sampler.nodes[shard.Primary.ID]; primary != nil && primary.err != nil {
			return nil, fmt.Errorf("shard %d cannot be measured: its primary %s: %w", shard.ID, primary.Addr, primary.err)
		}
	}
	return load, nil
}

// planByLoad plans from the loads of a window's parts.
func planByLoad(status *topology.Status, weights []float64, loads []*Load) *MovePlan {
	m := status.Map
	goal := slots.Leveling{Weights: weights, Load: lastingWork(loads), Pinned: m.Pinned, Tolerance: loadTolerance}
	goal.Size, goal.Room = roomFor(status, loads[len(loads)-1])
	var owned []slots.Set
	for _, shard := range m.Shards {
		owned = append(owned, eventualSlots(m, &shard))
	}
	total := sum(goal.Load)
	balance := &LoadBalance{Idle: total < idleCommands*workPerCommand}
	if balance.Idle {
		clear(goal.Load)
	}
	level := goal.Plan(owned)
	balance.Even, balance.Cramped = level.Even, level.Cramped
	for i := 0; i < len(m.Shards) && !balance.Idle; i++ {
		balance.Shards = append(balance.Shards, ShardShare{m.Shards[i].ID, level.Before[i] / total, max(level.After[i], 0) / total})
	}
	for _, slot := range level.Dominant[:min(len(level.Dominant), maxListed)] {
		balance.HotSpots = append(balance.HotSpots, hotSpot(slot, goal.Load[slot]/total, loads))
	}
	plan := planSteps(m, level.Steps)
	plan.Load = balance
	return plan
}

// hotSpot names the key that has most of a slot's work, if one has.
func hotSpot(slot slots.Slot, share float64, loads []*Load) HotSpot {
	var whole float64
	keys := map[Key]float64{}
	for _, load := range loads {
		whole += load.Slots[slot].Work()
		for _, key := range load.HotKeys {
			if key.Slot == slot {
				keys[key.Key] += key.Work()
			}
		}
	}
	spot := HotSpot{Slot: slot, Share: share}
	for key, work := range keys {
		if work > whole/2 {
			spot.Key, spot.KeyShare = &key, share*min(work/whole, 1)
		}
	}
	return spot
}

// lastingWork estimates the Work that each slot will go on to have, which leaves out spikes, and luck.
//
// Most slots are sampled a few times or never, so which of them look hot is largely chance. A plan that moved those
// would move less load than it thinks. So the parts are made into two halves, and the slots of a shard that look alike
// in one half are each given their mean in the other. A slot that stands out in both keeps its own figure.
func lastingWork(loads []*Load) []float64 {
	const classesPerDoubling = 4
	halves := [2][]float64{make([]float64, slots.Count), make([]float64, slots.Count)}
	for slot, parts := range workWithoutSpikes(loads) {
		for part, work := range parts {
			halves[part%2][slot] += work / loadParts
		}
	}
	type class struct {
		shard   topology.ShardID
		hasKeys bool
		heat    float64
	}
	work := make([]float64, slots.Count)
	for half, judged := range halves {
		classes := map[class][]slots.Slot{}
		for _, slot := range loads[len(loads)-1].Slots {
			alike := class{slot.Shard, slot.Keys > 0, math.Floor(classesPerDoubling * math.Log2(judged[slot.Slot]))}
			classes[alike] = append(classes[alike], slot.Slot)
		}
		for _, members := range classes {
			var other float64
			for _, slot := range members {
				other += halves[1-half][slot]
			}
			for _, slot := range members {
				work[slot] += other / float64(len(members))
			}
		}
	}
	return work
}

// A series is some Work in each part of a window.
type series [loadParts]float64

// peak returns the part with the most, and by how much that is above the next.
func (s *series) peak() (part int, excess float64) {
	sorted := slices.Sorted(slices.Values(s[:]))
	return slices.Index(s[:], sorted[loadParts-1]), sorted[loadParts-1] - sorted[loadParts-2]
}

// workWithoutSpikes returns each slot's series, less what has come only once: a burst of commands, or a stall of a node,
// which counts as a command's time and can outweigh a million. A peak is cut down to the next highest part, for the few slots
// of a shard that have the highest, and then for the shard as a whole. To cut every slot's would leave out a steady
// load whose commands each go to another slot.
func workWithoutSpikes(loads []*Load) []series {
	const cutSlots = 16
	work, shards := make([]series, slots.Count), map[topology.ShardID][]*series{}
	for _, slot := range loads[len(loads)-1].Slots {
		for part, load := range loads {
			work[slot.Slot][part] = load.Slots[slot.Slot].Work()
		}
		shards[slot.Shard] = append(shards[slot.Shard], &work[slot.Slot])
	}
	type spike struct {
		work   *float64
		excess float64
	}
	for _, members := range shards {
		var spikes []spike
		for _, slot := range members {
			part, excess := slot.peak()
			spikes = append(spikes, spike{&slot[part], excess})
		}
		for _, cut := range greatest(spikes, cutSlots, func(s spike) float64 { return s.excess }) {
			*cut.work -= cut.excess
		}
		var whole series
		for _, slot := range members {
			for part := range whole {
				whole[part] += slot[part]
			}
		}
		if part, excess := whole.peak(); excess > 0 {
			for _, slot := range members {
				slot[part] *= 1 - excess/whole[part]
			}
		}
	}
	return work
}

func sum(numbers []float64) (total float64) {
	for _, n := range numbers {
		total += n
	}
	return total
}
