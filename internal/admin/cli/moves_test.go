package cli

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/admintest"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

func expectBalanced(t *testing.T, f *admintest.Sentinel) {
	t.Helper()
	f.With(func() {
		for _, shard := range f.Status.Map.Shards {
			if n := shard.Slots.Len(); n != slots.Count/4 {
				t.Errorf("shard %d has %d slots", shard.ID, n)
			}
			if version := f.Status.Nodes[shard.Primary.ID].Report.MapVersion; version != f.Status.Map.Version {
				t.Errorf("shard %d is at map %d of %d", shard.ID, version, f.Status.Map.Version)
			}
		}
	})
}

func TestRebalanceAsksFirst(t *testing.T) {
	t.Parallel()
	f := admintest.StartGrown(t)
	c, out := newCLI(f.Addr)
	admintest.Must(t, c.Rebalance(t.Context(), admin.RebalanceOptions{}, Consent{Yes: true, DryRun: true}))
	admintest.Contains(t, out, "The plan moves 4096 slots:\n  shard 1 -> shard 4: 1365 slots (4096-5460)\n")
	for _, answer := range []string{"", "\n", "no\n"} {
		c.In = strings.NewReader(answer)
		admintest.Contains(t, c.Rebalance(t.Context(), admin.RebalanceOptions{}, Consent{}), "--yes")
	}
	f.With(func() {
		if f.Changes != 0 {
			t.Errorf("%d changes were asked for", f.Changes)
		}
	})

	c.In = strings.NewReader("Y\n")
	admintest.Must(t, c.Rebalance(t.Context(), admin.RebalanceOptions{}, Consent{}))
	admintest.Contains(t, out, "shard 1 -> shard 4: 1000 of 1365 slots moved\n", "shard 3 -> shard 4: 1365 of 1365 slots moved\n")
	expectBalanced(t, f)
	admintest.Must(t, c.Rebalance(t.Context(), admin.RebalanceOptions{}, Consent{}))
	admintest.Contains(t, out, "nothing to move")
}

func TestCtrlCAtThePrompt(t *testing.T) {
	t.Parallel()
	c, out := newCLI(admintest.StartGrown(t).Addr)
	in, keyboard := io.Pipe()
	defer keyboard.Close()
	c.In = in
	finish := admintest.Background(t, func(ctx context.Context) error { return c.Rebalance(ctx, admin.RebalanceOptions{}, Consent{}) })
	out.Await(t, "Go ahead?")
	admintest.Contains(t, finish(true), "canceled")
}

func TestRebalanceDrawsBarsAndSurvivesALostReply(t *testing.T) {
	t.Parallel()
	f := admintest.StartGrown(t)
	f.FailOnce(admintest.TryAgainAfter)
	c, out := newCLI(f.Addr)
	c.Terminal = true
	admintest.Must(t, c.Rebalance(t.Context(), admin.RebalanceOptions{}, Consent{Yes: true}))
	admintest.Contains(t, out, "===] 1366 of 1366 slots")
	expectBalanced(t, f)
}

func TestRebalancePicksUpWhereItWasInterrupted(t *testing.T) {
	t.Parallel()
	f := admintest.StartGrown(t)
	f.With(func() { f.Frozen, f.Status.Waiting = true, map[topology.ShardID]string{4: "waits for node7:6379"} })
	c, out := newCLI(f.Addr)
	c.Terminal = true
	finish := admintest.Background(t, func(ctx context.Context) error {
		return c.Rebalance(ctx, admin.RebalanceOptions{}, Consent{Yes: true})
	})
	out.Await(t, "Waiting for shard 4: waits for node7:6379")
	admintest.Contains(t, finish(true), "the sentinels carry on")

	f.With(func() { f.Status.Waiting = nil })
	c.Admin.Timeout = time.Nanosecond
	admintest.Contains(t, c.Rebalance(t.Context(), admin.RebalanceOptions{}, Consent{}), "waiting for the moves to advance")

	f.With(func() { f.Frozen = false })
	c.Admin.Timeout = admintest.Patience
	admintest.Must(t, c.Rebalance(t.Context(), admin.RebalanceOptions{}, Consent{}))
	admintest.Contains(t, out, "Already moving 4096 slots")
	expectBalanced(t, f)
}

func TestRebalancePassesOnSlotsThatAreStillArriving(t *testing.T) {
	t.Parallel()
	f := admintest.StartGrown(t)
	f.With(func() {
		f.AddMoves(topology.AddMoves{Moves: []topology.Move{{From: 1, To: 4, Slots: f.Status.Map.Shard(1).Slots}}})
	})
	c, out := newCLI(f.Addr)
	admintest.Must(t, c.Rebalance(t.Context(), admin.RebalanceOptions{}, Consent{Yes: true}))
	admintest.Contains(t, out, "Already moving 5461 slots", "shard 4 -> shard 1")
	expectBalanced(t, f)
}
