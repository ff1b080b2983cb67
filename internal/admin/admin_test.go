package admin

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/admin/admintest"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// newClient returns a client, and the progress that it has reported, without the waits.
func newClient(f *admintest.Sentinel) (*Client, *[]Progress) {
	seen := new([]Progress)
	return &Client{Addrs: []string{f.Addr}, Timeout: admintest.Patience, OnProgress: func(p Progress) {
		if _, waits := p.(Waiting); !waits {
			*seen = append(*seen, p)
		}
	}}, seen
}

func expect(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestPlanningChangesNothing(t *testing.T) {
	t.Parallel()
	f := admintest.Start(t, 6, 2)
	c, seen := newClient(f)
	ctx := t.Context()

	shards, err := c.PlanAddShard(ctx, 1)
	admintest.Must(t, err)
	added := shards.Shards[0]
	expect(t, fmt.Sprintln(added.ID, added.Primary.Addr, added.Replicas[0].Addr), "3 node5:6379 node6:6379\n")

	replica, err := c.PlanAddReplica(ctx, 2, "")
	admintest.Must(t, err)
	expect(t, replica.Node.Addr, "node5:6379")

	weighted, err := c.PlanRebalance(ctx, RebalanceOptions{Weights: map[topology.ShardID]float64{2: 3}})
	admintest.Must(t, err)
	expect(t, weighted.Moves, []topology.Move{{From: 1, To: 2, Slots: slots.Span(4096, 8191)}})

	move, _, err := c.PlanMove(ctx, slots.Span(8000, 9000), 1)
	admintest.Must(t, err)
	expect(t, move.Moves, []topology.Move{{From: 2, To: 1, Slots: slots.Span(8192, 9000)}})

	removal, err := c.PlanRemoveShard(ctx, 1)
	admintest.Must(t, err)
	expect(t, removal.Moves.Moves, []topology.Move{{From: 1, To: 2, Slots: slots.Span(0, 8191)}})

	failover, err := c.PlanFailover(ctx, FailoverOptions{To: "node4:6379"})
	admintest.Must(t, err)
	expect(t, failover.Shard.ID, topology.ShardID(2))
	expect(t, failover.Requested, false)

	sentinel, err := c.PlanRemoveNode(ctx, "sentinel1:26379")
	admintest.Must(t, err)
	expect(t, sentinel.Sentinel.ID, "s1")

	acknowledge, err := c.PlanAcknowledge(ctx)
	admintest.Must(t, err)
	expect(t, acknowledge.Empty(), true)

	expect(t, len(*seen), 0)
	f.With(func() { expect(t, f.Changes, 0) })
}

func TestCreateReportsTheShardsOfItsPlan(t *testing.T) {
	t.Parallel()
	c, seen := newClient(admintest.Start(t, 4, 0))
	options := CreateOptions{Shape: Shape{Shards: 2, Replicas: 1}, IfNeeded: true}
	for _, again := range []bool{false, true} {
		*seen = nil
		plan, err := c.PlanCreate(t.Context(), options)
		admintest.Must(t, err)
		existed, err := c.ApplyShards(t.Context(), plan)
		admintest.Must(t, err)
		expect(t, existed, again)
		if again {
			expect(t, *seen, []Progress{ClusterExists{Shards: 2}})
		} else {
			expect(t, *seen, []Progress{ShardsAdded{Shards: plan.Shards}})
		}
	}
}

func TestMovesReportTheirProgressAndApplyOnce(t *testing.T) {
	t.Parallel()
	c, seen := newClient(admintest.Start(t, 4, 2))
	plan, _, err := c.PlanMove(t.Context(), slots.Span(0, 1499), 2)
	admintest.Must(t, err)
	admintest.Must(t, c.ApplyMoves(t.Context(), plan))
	expect(t, *seen, []Progress{
		MovesStarted{Moves: plan.Moves},
		MovesAdvanced{Done: []int{0}}, MovesAdvanced{Done: []int{1000}}, MovesAdvanced{Done: []int{1500}},
		MovesEnded{},
	})
	admintest.Contains(t, c.ApplyMoves(t.Context(), plan), "for a new plan")
}

func TestAWaitIsReportedUntilItTimesOut(t *testing.T) {
	t.Parallel()
	var waiting Waiting
	c := &Client{Addrs: []string{admintest.Start(t, 1, 0).Addr}, Timeout: time.Nanosecond, OnProgress: func(p Progress) { waiting = p.(Waiting) }}
	_, err := c.PlanCreate(t.Context(), CreateOptions{Shape: Shape{Shards: 1}, Spares: 1})
	expect(t, errors.Is(err, errTimeout), true)
	admintest.Contains(t, waiting.For, "1 of 2 are ready")
}

func TestHealthNamesEachTroubleAndItsWayOut(t *testing.T) {
	t.Parallel()
	f := admintest.StartGrown(t)
	f.With(func() {
		f.Frozen = true
		m := f.Status.Map
		m.Losses = []topology.Loss{{Shard: 2, Slots: slots.Span(7, 9), Text: "lost writes"}}
		m.Shard(1).InSync = m.Shard(1).InSync[:1]
		m.Node("node6:6379").Shard = 0
		m.Shard(3).InSync = m.Shard(3).InSync[:1]
		f.Alter("node5:6379", func(h *topology.Health) { h.Up = false })
	})
	c, _ := newClient(f)
	status, err := c.Status(t.Context())
	admintest.Must(t, err)
	brief := func(warnings []Warning) (lines []string) {
		for _, w := range warnings {
			lines = append(lines, fmt.Sprintf("%s/%d/%s/%s", w.Kind, w.Shard, w.Addr, w.Operation))
		}
		return lines
	}
	health := status.Health
	expect(t, brief(health.Warnings), []string{"data-lost/2//acknowledge", "primary-alone/1/node1:6379/", "no-slots/4//rebalance", "node-down/2/node5:6379/"})
	expect(t, brief(health.Gaps), []string{"not-in-sync/1/node4:6379/"})
	expect(t, brief(health.Advice), []string{"no-replica/3//add-replica"})
	expect(t, len(health.Problems()), 5)
	admintest.Contains(t, health.Warnings[0].Remedy, "slots 7-9")

	var states []State
	for _, node := range status.Nodes {
		states = append(states, node.State)
	}
	expect(t, states, []State{Serving, Syncing, Serving, Down, Serving, Serving, InSync, Up})
}

func TestWatchingGivesEachEventOnce(t *testing.T) {
	t.Parallel()
	f := admintest.Start(t, 0, 0)
	first := []topology.Event{{Version: 1, Text: "one"}}
	f.With(func() { f.Events = first })
	c, _ := newClient(f)
	events, err := c.Events(t.Context())
	admintest.Must(t, err)
	expect(t, events, first)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var texts []string
	admintest.Must(t, c.WatchEvents(ctx, func(event topology.Event) {
		texts = append(texts, event.Text)
		f.With(func() { f.Events = append(f.Events, topology.Event{Version: 2, Text: "two"}) })
		if len(texts) == 2 {
			cancel()
		}
	}))
	expect(t, texts, []string{"one", "two"})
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
