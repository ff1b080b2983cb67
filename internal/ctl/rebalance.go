package ctl

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// RebalanceOptions say what Rebalance does after showing its plan. By default it asks.
type RebalanceOptions struct {
	Yes, DryRun bool
}

// Rebalance gives every shard an equal share of the slots, after any moves that are already running.
func (c *Ctl) Rebalance(ctx context.Context, options RebalanceOptions) error {
	status, err := c.leaderStatus(ctx, c.newWait())
	if err != nil {
		return err
	}
	if !created(status.Map) {
		return errNoCluster
	}
	plan := planMoves(status.Map)
	if len(plan)+len(status.Map.Moves) == 0 {
		c.printf("The slots are balanced already; nothing to move.\n")
		return nil
	}
	c.printMoves("Already moving", status.Map.Moves)
	c.printMoves("The plan moves", plan)
	if options.DryRun {
		return nil
	}
	if len(plan) > 0 && !options.Yes {
		if err := c.confirm(ctx); err != nil {
			return err
		}
	}
	if err := c.carryOut(ctx, status.Map, plan); err != nil {
		return err
	}
	c.printf("The slots are balanced.\n")
	return nil
}

// planMoves plans from the owners that the slots will have once the running moves are done.
func planMoves(m *topology.Map) (plan []topology.Move) {
	owned := make([]slots.Set, len(m.Shards))
	for i, shard := range m.Shards {
		owned[i] = destined(m, &shard)
	}
	for _, transfer := range slots.Rebalance(owned) {
		plan = append(plan, topology.Move{From: m.Shards[transfer.From].ID, To: m.Shards[transfer.To].ID, Slots: transfer.Slots})
	}
	return plan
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
		return fmt.Errorf("%w; run `clusterctl rebalance` again for a new plan", err)
	}
	if err != nil {
		return err
	}
	return c.follow(ctx, m, plan)
}
