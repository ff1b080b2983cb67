package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// Consent says what a command does after showing its plan. By default it asks.
type Consent struct {
	Yes, DryRun bool
}

// Rebalance gives every shard its share of the slots, and spreads the primaries.
func (c *CLI) Rebalance(ctx context.Context, options admin.RebalanceOptions, consent Consent) error {
	plan, err := c.Admin.PlanRebalance(ctx, options)
	if err != nil {
		return err
	}
	if plan.Pinned.Len() > 0 {
		c.printf("Slots %s were moved by hand, and stay; --reset forgets that.\n", admin.Ranges(plan.Pinned))
	}
	already, done := "The slots are balanced already; nothing to move.", "The slots are balanced."
	if load := plan.Load; load != nil {
		c.printBalance(load)
		already, done = "Nothing to move.", "The slots have moved; `clusterctl top` shows the load."
		if load.Even && !load.Idle && len(load.HotSpots) == 0 {
			already = "The load is balanced already; nothing to move."
		}
	}
	if plan.Lump != nil {
		c.printf("%s\n", plan.Lump.Note())
		already, done = "Nothing to move.", "The slots have moved."
	}
	if plan.Empty() {
		c.printf("%s\n", already)
	}
	if agreed, err := c.propose(ctx, plan, consent); !agreed {
		return err
	}
	if err := c.Admin.ApplyMoves(ctx, plan); err != nil || plan.Empty() {
		return err
	}
	c.printf("%s\n", done)
	return nil
}

// Move gives some slots to a shard.
func (c *CLI) Move(ctx context.Context, set slots.Set, to topology.ShardID, consent Consent) error {
	plan, target, err := c.Admin.PlanMove(ctx, set, to)
	if err != nil {
		return err
	}
	if agreed, err := c.propose(ctx, plan, consent); !agreed {
		return err
	}
	if err := c.Admin.ApplyMoves(ctx, plan); err != nil {
		return err
	}
	c.printf("Shard %d has the slots.\n", target)
	return nil
}

// RemoveShard spreads a shard's slots over the others, and makes spares of its nodes.
func (c *CLI) RemoveShard(ctx context.Context, id topology.ShardID, consent Consent) error {
	plan, err := c.Admin.PlanRemoveShard(ctx, id)
	if err != nil {
		return err
	}
	if plan.Gone {
		c.printf("Shard %d has been removed already.\n", plan.Shard)
		return nil
	}
	if agreed, err := c.propose(ctx, plan.Moves, consent); !agreed {
		return err
	}
	if err := c.Admin.ApplyRemoveShard(ctx, plan); err != nil {
		return err
	}
	c.printf("Removed shard %d. Its nodes are spares; `clusterctl remove-node` takes one out of the cluster.\n", plan.Shard)
	return nil
}

// propose shows a plan, and reports whether to go ahead.
func (c *CLI) propose(ctx context.Context, plan *admin.MovePlan, consent Consent) (agreed bool, err error) {
	c.printMoves("Already moving", plan.Running)
	c.printMoves("The plan moves", plan.Moves)
	for _, handover := range plan.Handovers {
		c.printf("The plan hands shard %d over from %s to %s.\n", handover.Shard, handover.From.Addr, handover.To.Addr)
	}
	return c.seek(ctx, consent, len(plan.Moves)+len(plan.Handovers) > 0)
}

// seek reports whether to go ahead. It asks only if the plan disturbs anything.
func (c *CLI) seek(ctx context.Context, consent Consent, disturbs bool) (agreed bool, err error) {
	if disturbs && !consent.Yes && !consent.DryRun {
		err = c.confirm(ctx)
	}
	return err == nil && !consent.DryRun, err
}

func (c *CLI) printMoves(title string, moves []topology.Move) {
	if len(moves) == 0 {
		return
	}
	c.printf("%s %s:\n", title, admin.Count(admin.SlotsIn(moves), "slot"))
	for _, move := range moves {
		c.printf("  %s: %s (%s)\n", route(move), admin.Count(move.Slots.Len(), "slot"), admin.Ranges(move.Slots))
	}
}

func route(move topology.Move) string { return fmt.Sprintf("shard %d -> shard %d", move.From, move.To) }

func (c *CLI) confirm(ctx context.Context) error {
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

func (c *CLI) startMoves(moves []topology.Move) {
	if c.Terminal {
		c.bars = newMoveBars(c.Out, moves)
	} else {
		c.lines = &moveLines{out: c.Out, moves: moves, tenths: make([]int, len(moves))}
	}
}

func (c *CLI) showMoves(done []int) {
	for move, n := range done {
		if c.bars != nil {
			c.bars.show(move, n)
		} else {
			c.lines.show(move, n)
		}
	}
}

func (c *CLI) endMoves() {
	if c.bars != nil {
		c.bars.close()
	}
	c.bars = nil
	c.lines = nil
}

// moveLines writes a line each time that a move passes another tenth.
type moveLines struct {
	out    io.Writer
	moves  []topology.Move
	tenths []int
}

func (l *moveLines) show(move, done int) {
	total := l.moves[move].Slots.Len()
	if tenths := 10 * done / max(total, 1); tenths > l.tenths[move] {
		l.tenths[move] = tenths
		fmt.Fprintf(l.out, "%s: %d of %d slots moved\n", route(l.moves[move]), done, total)
	}
}

// moveBars draws a bar for each move.
type moveBars struct {
	progress *mpb.Progress
	bars     []*mpb.Bar
}

func newMoveBars(out io.Writer, moves []topology.Move) *moveBars {
	b := &moveBars{progress: mpb.New(mpb.WithOutput(out), mpb.WithAutoRefresh())}
	for _, move := range moves {
		b.bars = append(b.bars, b.progress.AddBar(int64(move.Slots.Len()),
			mpb.BarWidth(pictureWidth/2),
			mpb.PrependDecorators(decor.Name(route(move), decor.WCSyncSpaceR)),
			mpb.AppendDecorators(decor.CountersNoUnit("%d of %d slots", decor.WCSyncWidth))))
	}
	return b
}

func (b *moveBars) show(move, done int) { b.bars[move].SetCurrent(int64(done)) }

func (b *moveBars) close() {
	for _, bar := range b.bars {
		bar.Abort(false) // This does nothing to a bar that is full.
	}
	b.progress.Wait()
}
