package admin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// Consent says what a command does after showing its plan. By default it asks.
type Consent struct {
	Yes, DryRun bool
}

// RebalanceOptions say what Rebalance evens out.
type RebalanceOptions struct {
	Consent
	ByMemory bool
	Weights  map[topology.ShardID]float64 // 1 for a shard that is not named
}

// Rebalance gives every shard its share of the slots, after any moves that are already running.
func (c *Ctl) Rebalance(ctx context.Context, options RebalanceOptions) error {
	status, err := c.statusFor(ctx, checkSharded)
	if err != nil {
		return err
	}
	plan, err := c.planMoves(ctx, status, options)
	if err != nil {
		return err
	}
	if len(plan)+len(status.Map.Moves) == 0 {
		c.printf("The slots are balanced already; nothing to move.\n")
		return nil
	}
	if agreed, err := c.propose(ctx, status.Map, plan, options.Consent); !agreed {
		return err
	}
	if err := c.carryOut(ctx, status.Map, plan); err != nil {
		return err
	}
	c.printf("The slots are balanced.\n")
	return nil
}

// propose shows a plan, and reports whether to go ahead.
func (c *Ctl) propose(ctx context.Context, m *topology.Map, plan []topology.Move, consent Consent) (agreed bool, err error) {
	c.printMoves("Already moving", m.Moves)
	c.printMoves("The plan moves", plan)
	if len(plan) > 0 && !consent.Yes && !consent.DryRun {
		err = c.confirm(ctx)
	}
	return err == nil && !consent.DryRun, err
}

// planMoves plans from the owners that the slots will have once the running moves are done.
func (c *Ctl) planMoves(ctx context.Context, status *topology.Status, options RebalanceOptions) (plan []topology.Move, err error) {
	portions, err := sharesOf(status.Map, options.Weights)
	switch {
	case err != nil:
		return nil, err
	case options.ByMemory:
		return c.planByMemory(ctx, status, portions)
	case slices.ContainsFunc(portions, func(p portion) bool { return p.due != portions[0].due }):
		return share(portions, oneEach, anyShard), nil
	}
	owned := make([]slots.Set, len(portions))
	for i := range portions {
		owned[i] = portions[i].owned
	}
	for _, transfer := range slots.Rebalance(owned) {
		plan = append(plan, topology.Move{From: portions[transfer.From].shard, To: portions[transfer.To].shard, Slots: transfer.Slots})
	}
	return plan, nil
}

// destined returns the slots that a shard will own once the running moves are done.
func destined(m *topology.Map, shard *topology.Shard) slots.Set {
	owned := shard.Slots
	for _, move := range m.Moves {
		switch shard.ID {
		case move.From:
			owned = owned.Without(move.Slots)
		case move.To:
			owned = owned.Union(move.Slots)
		}
	}
	return owned
}

// hasMoves reports whether each of the moves is running or done.
func hasMoves(m *topology.Map, moves []topology.Move) bool {
	return !slices.ContainsFunc(moves, func(move topology.Move) bool {
		target := m.Shard(move.To)
		return target == nil || move.Slots.Without(destined(m, target)).Len() > 0
	})
}

func (c *Ctl) printMoves(title string, moves []topology.Move) {
	if len(moves) == 0 {
		return
	}
	c.printf("%s %s:\n", title, count(slotsIn(moves), "slot"))
	for _, move := range moves {
		c.printf("  %s: %s (%s)\n", route(move), count(move.Slots.Len(), "slot"), ranges(move.Slots))
	}
}

func route(move topology.Move) string { return fmt.Sprintf("shard %d -> shard %d", move.From, move.To) }

func slotsIn(moves []topology.Move) (n int) {
	for _, move := range moves {
		n += move.Slots.Len()
	}
	return n
}

func ranges(set slots.Set) string { return list(strings.Split(set.String(), ",")) }

func (c *Ctl) confirm(ctx context.Context) error {
	c.printf("Go ahead? [y/N] ")
	answers := make(chan string, 1)
	go func() { // A read cannot be interrupted, and Ctrl-C must work at the prompt.
		lines := bufio.NewScanner(c.In)
		lines.Scan()
		answers <- strings.ToLower(strings.TrimSpace(lines.Text()))
	}()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errors.New("the plan was not started; answer y, or pass --yes")
		}
		return nil
	}
}

// carryOut starts the plan only after the moves in m, because it may pass on slots that they bring.
func (c *Ctl) carryOut(ctx context.Context, m *topology.Map, plan []topology.Move) error {
	if err := c.follow(ctx, m, m.Moves); err != nil || len(plan) == 0 {
		return err
	}
	m, err := c.change(ctx, topology.CmdMove, topology.AddMoves{Moves: plan}, func(m *topology.Map) bool { return hasMoves(m, plan) })
	if isRefusal(err) {
		return fmt.Errorf("%w; run the command again for a new plan", err)
	}
	if err != nil {
		return err
	}
	return c.follow(ctx, m, plan)
}
