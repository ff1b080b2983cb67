package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A MovePlan says which slots go where.
type MovePlan struct {
	// Running are the moves that the sentinels have already. They are waited for first, because the plan
	// starts from the owners that they lead to.
	Running []topology.Move
	Moves   []topology.Move
	// Handovers spread the primaries over the hosts, after the moves.
	Handovers []Handover
	// Pinned are the slots that a rebalance has left alone, since they were moved by hand.
	Pinned slots.Set
	// Load says what a rebalance by load has found. Other plans have none.
	Load *LoadBalance
	// Lump, if set, keeps a rebalance by memory from ending even.
	Lump *Lump

	place topology.Place // what the sentinels are to remember
	from  *topology.Map
}

// Empty reports whether there is nothing to move, to hand over or to wait for.
func (p *MovePlan) Empty() bool { return len(p.Running)+len(p.Moves)+len(p.Handovers) == 0 }

func newMovePlan(m *topology.Map, moves []topology.Move) *MovePlan {
	return &MovePlan{Running: m.Moves, Moves: moves, from: m}
}

// A Measure is what a rebalance evens out.
type Measure string

// The measures.
const (
	BySlots  Measure = "slots"
	ByMemory Measure = "memory"
	ByLoad   Measure = "load"
)

// RebalanceOptions say what a rebalance evens out.
type RebalanceOptions struct {
	By Measure // "" is BySlots
	// Window is how long ByLoad measures, while PlanRebalance waits. 0 is DefaultLoadWindow.
	Window  time.Duration
	Weights map[topology.ShardID]float64 // a shard that is not named keeps its weight
	Reset   bool                         // forget earlier weights, and which slots were moved by hand
}

// PlanRebalance plans the moves that give every shard its share of the slots that are not pinned, of their bytes,
// or of the load, and the handovers that spread the primaries.
func (c *Client) PlanRebalance(ctx context.Context, options RebalanceOptions) (*MovePlan, error) {
	if options.Window != 0 && (options.By != ByLoad || options.Window < time.Second) {
		return nil, errors.New("--window needs --by load, and must be at least 1s")
	}
	status, weights, err := c.statusToRebalance(ctx, options)
	if err != nil {
		return nil, err
	}
	var plan *MovePlan
	switch options.By {
	case BySlots, "":
		plan = planGoal(status.Map, slots.Goal{Weights: weights})
	case ByMemory:
		goal, err := c.memoryGoal(ctx, weights)
		if err != nil {
			return nil, err
		}
		plan = planGoal(status.Map, goal)
		plan.Lump = lumpAfter(status.Map, plan.Moves, goal)
	case ByLoad:
		loads, err := c.measureParts(ctx, options.Window)
		if err != nil {
			return nil, err
		}
		status, weights, err = c.statusToRebalance(ctx, options) // the map may have changed meanwhile
		if err != nil {
			return nil, err
		}
		plan = planByLoad(status, weights, loads)
	default:
		return nil, fmt.Errorf("a rebalance goes by slots, memory or load, not by %q", options.By)
	}
	plan.Handovers = spreadPrimaries(status)
	plan.Pinned = status.Map.Pinned
	plan.place = topology.Place{Reset: options.Reset, Weights: options.Weights}
	return plan, nil
}

// statusToRebalance returns the leader's status less what the options reset, and the weights of its shards.
func (c *Client) statusToRebalance(ctx context.Context, options RebalanceOptions) (*topology.Status, []float64, error) {
	status, err := c.statusFor(ctx, checkSharded)
	if err != nil {
		return nil, nil, err
	}
	if options.Reset {
		status.Map.Weights = nil
		status.Map.Pinned = slots.Set{}
	}
	weights, err := weightsOf(status.Map, options.Weights)
	return status, weights, err
}

// weightsOf returns the weights of the map's shards: as named, or else as remembered, or else 1. One that has
// only pinned slots is for those alone, and weighs 0 by default.
func weightsOf(m *topology.Map, named map[topology.ShardID]float64) ([]float64, error) {
	for _, id := range slices.Sorted(maps.Keys(named)) {
		if m.Shard(id) == nil {
			return nil, fmt.Errorf("--weight names shard %d, and there is none", id)
		}
		if weight := named[id]; math.IsNaN(weight) || weight < 0 || weight > topology.MaxWeight {
			return nil, fmt.Errorf("a weight must be between 0 and %d, not %v", int(topology.MaxWeight), weight)
		}
	}
	weights := make([]float64, len(m.Shards))
	for i, shard := range m.Shards {
		remembered, isRemembered := m.Weights[shard.ID]
		owned := eventualSlots(m, &shard)
		switch weight, isNamed := named[shard.ID]; {
		case shard.Retiring:
		case isNamed:
			weights[i] = weight
		case isRemembered:
			weights[i] = remembered
		case owned.Len() > 0 && owned.Without(m.Pinned).Len() == 0 && m.Pinned != slots.Full():
		default:
			weights[i] = 1
		}
	}
	if !slices.ContainsFunc(weights, func(weight float64) bool { return weight > 0 }) {
		return nil, errors.New("at least one shard must weigh more than 0")
	}
	return weights, nil
}

func planGoal(m *topology.Map, goal slots.Goal) *MovePlan {
	owned := make([]slots.Set, len(m.Shards))
	for i := range m.Shards {
		owned[i] = eventualSlots(m, &m.Shards[i]).Without(m.Pinned)
	}
	return planSteps(m, goal.Plan(owned))
}

// planSteps turns the planner's steps, which name shards by their index in the map, into moves.
func planSteps(m *topology.Map, steps []slots.Step) *MovePlan {
	var moves []topology.Move
	for _, step := range steps {
		moves = append(moves, topology.Move{From: m.Shards[step.From].ID, To: m.Shards[step.To].ID, Slots: step.Slots})
	}
	return newMovePlan(m, moves)
}

// PlanMove plans the moves that give some slots to a shard, whoever owns them, and pins them.
// It also returns the shard's number, which may be given as 0 if there is only one.
func (c *Client) PlanMove(ctx context.Context, set slots.Set, to topology.ShardID) (*MovePlan, topology.ShardID, error) {
	if set.Len() == 0 {
		return nil, 0, errors.New("--slots must name at least one slot, as in 0-99,512")
	}
	status, err := c.statusFor(ctx, checkSharded)
	if err != nil {
		return nil, 0, err
	}
	target, err := findShard(status.Map, to)
	if err != nil {
		return nil, 0, err
	}
	var moves []topology.Move
	for _, shard := range status.Map.Shards {
		theirs := eventualSlots(status.Map, &shard).Intersect(set)
		if shard.ID != target.ID && theirs.Len() > 0 {
			moves = append(moves, topology.Move{From: shard.ID, To: target.ID, Slots: theirs})
		}
	}
	plan := newMovePlan(status.Map, moves)
	plan.place.Pin = set
	return plan, target.ID, nil
}

// ApplyMoves returns when the plan's slots have moved, the primaries know it, and its handovers are done.
func (c *Client) ApplyMoves(ctx context.Context, plan *MovePlan) (err error) {
	if err := c.awaitMoves(ctx, plan.from, plan.Running); err != nil {
		return err
	}
	var m *topology.Map
	if len(plan.Moves) > 0 {
		m, err = c.change(ctx, topology.CmdMove, topology.AddMoves{Moves: plan.Moves}, func(m *topology.Map) bool { return hasMoves(m, plan.Moves) })
	}
	if isRefusal(err) {
		return fmt.Errorf("%w; run the command again for a new plan", err)
	}
	if place := plan.place; err == nil && (place.Reset || len(place.Weights)+place.Pin.Len() > 0) {
		_, err = c.change(ctx, topology.CmdPlace, place, never)
	}
	if err == nil {
		err = c.awaitMoves(ctx, m, plan.Moves)
	}
	if err != nil {
		return err
	}
	for _, handover := range plan.Handovers {
		failover, err := c.PlanFailover(ctx, FailoverOptions{Shard: handover.Shard, To: string(handover.To.ID)})
		if err == nil {
			_, err = c.ApplyFailover(ctx, failover)
		}
		if err != nil {
			return fmt.Errorf("spreading the primaries: %w", err)
		}
	}
	return nil
}

// A RemoveShardPlan spreads a shard's slots over the others.
type RemoveShardPlan struct {
	Shard topology.ShardID
	// Gone is set if the shard has been removed already. There are no Moves then.
	Gone  bool
	Moves *MovePlan
}

// PlanRemoveShard plans the moves that empty a shard. No other shard gives up slots.
func (c *Client) PlanRemoveShard(ctx context.Context, id topology.ShardID) (*RemoveShardPlan, error) {
	status, err := c.statusFor(ctx, checkSharded)
	if err != nil {
		return nil, err
	}
	m := status.Map
	if id > 0 && id <= m.LastShard && m.Shard(id) == nil {
		return &RemoveShardPlan{Shard: id, Gone: true}, nil
	}
	shard, err := findShard(m, id)
	if err != nil {
		return nil, err
	}
	m.Pinned = m.Pinned.Without(eventualSlots(m, shard))
	weights, err := weightsOf(m, map[topology.ShardID]float64{shard.ID: 0})
	if err != nil { // None of the others is meant to get slots, but they must go somewhere.
		m.Weights = nil
		m.Pinned = slots.Set{}
		weights, err = weightsOf(m, map[topology.ShardID]float64{shard.ID: 0})
	}
	if err != nil {
		return nil, fmt.Errorf("shard %d is the last, so its keys would be lost; use `clusterctl add-shard` first", shard.ID)
	}
	goal := slots.Goal{Weights: weights, MayGive: func(i int) bool { return m.Shards[i].ID == shard.ID }}
	return &RemoveShardPlan{Shard: shard.ID, Moves: planGoal(m, goal)}, nil
}

// ApplyRemoveShard returns when the shard has left the map, and its nodes are spares.
func (c *Client) ApplyRemoveShard(ctx context.Context, plan *RemoveShardPlan) (err error) {
	if plan.Gone {
		return nil
	}
	id := plan.Shard
	m := plan.Moves.from
	if err := c.awaitMoves(ctx, m, plan.Moves.Running); err != nil {
		return err
	}
	if !m.Shard(id).Retiring {
		m, err = c.change(ctx, topology.CmdRemoveShard, topology.RemoveShard{Shard: id, Moves: plan.Moves.Moves}, func(m *topology.Map) bool {
			return m.Shard(id) == nil || m.Shard(id).Retiring
		})
		if err != nil {
			return err
		}
	}
	if err := c.awaitMoves(ctx, m, plan.Moves.Moves); err != nil {
		return err
	}
	_, err = c.awaitFrom(ctx, m, func(status *topology.Status) string {
		if status.Map.Shard(id) != nil {
			return fmt.Sprintf("shard %d to leave the map", id)
		}
		return ""
	})
	return err
}
