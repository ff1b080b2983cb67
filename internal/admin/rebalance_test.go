package admin

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// startGrown starts three shards and a fourth with no slots.
func startGrown(t *testing.T) *fakeSentinel {
	f := startFake(t, 8, 3)
	f.with(func() { f.grow(1) })
	return f
}

func (f *fakeSentinel) expectBalanced(t *testing.T) {
	t.Helper()
	f.with(func() {
		for _, shard := range f.status.Map.Shards {
			if n := shard.Slots.Len(); n != slots.Count/4 {
				t.Errorf("shard %d has %d slots", shard.ID, n)
			}
			if version := f.status.Nodes[shard.Primary.ID].Report.MapVersion; version != f.status.Map.Version {
				t.Errorf("shard %d is at map %d of %d", shard.ID, version, f.status.Map.Version)
			}
		}
	})
}

func TestRebalanceAsksFirst(t *testing.T) {
	t.Parallel()
	f := startGrown(t)
	c, out := newCtl(f.addr)
	must(t, c.Rebalance(t.Context(), RebalanceOptions{Consent: Consent{Yes: true, DryRun: true}}))
	contains(t, out, "The plan moves 4096 slots:\n  shard 1 -> shard 4: 1365 slots (4096-5460)\n")
	for _, answer := range []string{"", "\n", "no\n"} {
		c.In = strings.NewReader(answer)
		contains(t, c.Rebalance(t.Context(), RebalanceOptions{}), "--yes")
	}
	f.with(func() {
		if f.changes != 0 {
			t.Errorf("%d changes were asked for", f.changes)
		}
	})

	c.In = strings.NewReader("Y\n")
	must(t, c.Rebalance(t.Context(), RebalanceOptions{}))
	contains(t, out, "shard 1 -> shard 4: 1000 of 1365 slots moved\n", "shard 3 -> shard 4: 1365 of 1365 slots moved\n")
	f.expectBalanced(t)
	must(t, c.Rebalance(t.Context(), RebalanceOptions{}))
	contains(t, out, "nothing to move")
}

func TestCtrlCAtThePrompt(t *testing.T) {
	t.Parallel()
	c, out := newCtl(startGrown(t).addr)
	in, keyboard := io.Pipe()
	defer keyboard.Close()
	c.In = in
	finish := background(t, func(ctx context.Context) error { return c.Rebalance(ctx, RebalanceOptions{}) })
	out.await(t, "Go ahead?")
	contains(t, finish(true), "canceled")
}

func TestRebalanceDrawsBarsAndSurvivesALostReply(t *testing.T) {
	t.Parallel()
	f := startGrown(t)
	f.failOnce(tryAgainAfter)
	c, out := newCtl(f.addr)
	c.Terminal = true
	must(t, c.Rebalance(t.Context(), RebalanceOptions{Consent: Consent{Yes: true}}))
	contains(t, out, "===] 1366 of 1366 slots")
	f.expectBalanced(t)
}

func TestRebalancePicksUpWhereItWasInterrupted(t *testing.T) {
	t.Parallel()
	f := startGrown(t)
	f.with(func() { f.frozen, f.status.Waiting = true, map[topology.ShardID]string{4: "waits for node7:6379"} })
	c, out := newCtl(f.addr)
	c.Terminal = true
	finish := background(t, func(ctx context.Context) error {
		return c.Rebalance(ctx, RebalanceOptions{Consent: Consent{Yes: true}})
	})
	out.await(t, "Waiting for shard 4: waits for node7:6379")
	contains(t, finish(true), "the sentinels carry on")

	f.with(func() { f.status.Waiting = nil })
	c.Timeout = time.Nanosecond
	contains(t, c.Rebalance(t.Context(), RebalanceOptions{}), "waiting for the moves to advance")

	f.with(func() { f.frozen = false })
	c.Timeout = patience
	must(t, c.Rebalance(t.Context(), RebalanceOptions{}))
	contains(t, out, "Already moving 4096 slots")
	f.expectBalanced(t)
}

func TestRebalancePassesOnSlotsThatAreStillArriving(t *testing.T) {
	t.Parallel()
	f := startGrown(t)
	f.with(func() {
		f.addMoves(topology.AddMoves{Moves: []topology.Move{{From: 1, To: 4, Slots: f.status.Map.Shard(1).Slots}}})
	})
	c, out := newCtl(f.addr)
	must(t, c.Rebalance(t.Context(), RebalanceOptions{Consent: Consent{Yes: true}}))
	contains(t, out, "Already moving 5461 slots", "shard 4 -> shard 1")
	f.expectBalanced(t)
}

func TestOnlyNewGroundCountsAsProgress(t *testing.T) {
	var marks highWater
	for i, step := range []struct {
		attempt topology.AttemptID
		bytes   int64
		done    int
		want    bool
	}{{1, 10, 0, true}, {1, 10, 0, false}, {1, 20, 0, true}, {2, 15, 0, false}, {2, 21, 0, true}, {3, 0, 5, true}, {3, 1, 5, true}} {
		status := &topology.Status{
			Map: &topology.Map{Moves: []topology.Move{{Attempt: topology.Attempt{ID: step.attempt}}}},
			Nodes: map[topology.NodeID]topology.Health{
				"a": {Report: topology.Report{Migration: topology.MigrationProgress{Attempt: step.attempt, Bytes: step.bytes}}},
			},
		}
		if got := marks.raise(status, step.done); got != step.want {
			t.Errorf("step %d: progress is %v", i, got)
		}
	}
}
