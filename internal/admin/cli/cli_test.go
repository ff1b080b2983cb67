package cli

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/admintest"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
)

func newCLI(addrs ...string) (*CLI, *admintest.Screen) {
	out := admintest.NewScreen()
	c := &CLI{Admin: &admin.Client{Addrs: addrs, Timeout: admintest.Patience}, In: strings.NewReader(""), Out: out, Err: out}
	c.Admin.OnProgress = c.ShowProgress
	return c, out
}

func TestCreateWaitsForEachStage(t *testing.T) {
	t.Parallel()
	f := admintest.Start(t, 3, 0)
	m := f.Status.Map
	f.With(func() { f.Status.Map, f.Frozen = nil, true })
	c, out := newCLI(f.Addr)
	finish := admintest.Background(t, func(ctx context.Context) error { return c.Create(ctx, admin.Shape{Shards: 2, Replicas: 1}, false) })

	out.Await(t, "Waiting for the sentinels to elect a leader (1 of 1 up)")
	f.With(func() {
		f.Status.Map = m
		f.Alter("node2:6379", func(h *topology.Health) { h.Report.Keys = 1 })
	})
	out.Await(t, "Waiting for nodes with no role: 2 of 4 are ready (node2:6379 holds keys")
	f.With(func() { f.Join("node10:6379"); f.Join("node4:6379") })
	out.Await(t, "Waiting for shard 1: node4:6379 is syncing")
	f.With(f.Step)
	out.Await(t, "Waiting for node1:6379, node3:6379, node4:6379, node10:6379 to act on the new map")
	f.With(f.Step)
	admintest.Must(t, finish(false))
	admintest.Contains(t, out, "Shard 1: primary node1:6379, replica node4:6379\nShard 2: primary node3:6379, replica node10:6379\n", "ready")
}

func TestCreateTwice(t *testing.T) {
	t.Parallel()
	f := admintest.Start(t, 4, 1)
	c, out := newCLI(f.Addr)
	admintest.Contains(t, c.Create(t.Context(), admin.Shape{Shards: 1, Replicas: 1}, false), "exists already, with 1 shard;", "add-shard")
	admintest.Must(t, c.Create(t.Context(), admin.Shape{Shards: 3, Replicas: 1}, true))

	f.With(func() { f.Status.Waiting = map[topology.ShardID]string{1: "waits for node2:6379"} })
	c.Admin.Timeout = time.Nanosecond
	admintest.Must(t, c.Create(t.Context(), admin.Shape{Shards: 3, Replicas: 1}, true))
	admintest.Contains(t, out, "Warning: gave up", "shard 1: waits for node2:6379")
	f.With(func() {
		if f.Changes != 0 {
			t.Errorf("%d changes were asked for", f.Changes)
		}
	})
}

func TestCreateIfNeededLosesARace(t *testing.T) {
	t.Parallel()
	f := admintest.Start(t, 2, 0)
	f.With(func() { f.OnChange = func() admintest.Fault { f.Grow(1); return admintest.NoFault } })
	c, out := newCLI(f.Addr)
	admintest.Must(t, c.Create(t.Context(), admin.Shape{Shards: 1, Replicas: 1}, true))
	admintest.Contains(t, out, "exists already")
}

func TestAddShardAddsOneWhateverIsLost(t *testing.T) {
	t.Parallel()
	for _, fate := range []admintest.Fault{admintest.NoFault, admintest.TryAgainBefore, admintest.TryAgainAfter, admintest.HangUpAfter} {
		f := admintest.Start(t, 6, 1)
		f.FailOnce(fate)
		c, out := newCLI(f.Addr)
		admintest.Must(t, c.AddShard(t.Context(), 1))
		admintest.Contains(t, out, "Shard 2: primary node3:6379, replica node4:6379\n", "clusterctl rebalance")
		f.With(func() {
			if shards := f.Status.Map.Shards; len(shards) != 2 || len(shards[1].InSync) != 2 {
				t.Errorf("fault %d: shards are %+v", fate, shards)
			}
		})
	}
}

func TestAnotherOperatorsShardIsNotTakenForOurs(t *testing.T) {
	t.Parallel()
	f := admintest.Start(t, 6, 1)
	f.With(func() {
		f.OnChange = func() admintest.Fault {
			f.OnChange = nil
			f.AddShards(topology.AddShards{LastShard: 1, Shards: [][]topology.NodeID{{"node6:6379"}}})
			return admintest.TryAgainBefore
		}
	})
	c, _ := newCLI(f.Addr)
	admintest.Contains(t, c.AddShard(t.Context(), 1), "the shards have changed")
}

func TestMistakes(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	c, _ := newCLI(admintest.Start(t, 1, 0).Addr)
	c.Admin.Timeout = time.Nanosecond
	admintest.Contains(t, c.Create(ctx, admin.Shape{Shards: 0, Replicas: 1}, false), "--shards must be between 1 and 16384")
	admintest.Contains(t, c.AddShard(ctx, -1), "--replicas must be between 0 and")
	admintest.Contains(t, c.AddShard(ctx, 1), "clusterctl create")
	admintest.Contains(t, c.Rebalance(ctx, admin.RebalanceOptions{}, Consent{}), "clusterctl create")
	admintest.Contains(t, c.Create(ctx, admin.Shape{Shards: 3, Replicas: 1}, true), "--timeout", "1 of 6 are ready", "--join")
}

func TestAddresses(t *testing.T) {
	t.Parallel()
	start := func(answer func(*resp.Writer, [][]byte)) string {
		listener := admintest.Listen(t)
		go admintest.Serve(listener, answer)
		return listener.Addr().String()
	}
	node, mute := start(admintest.AnswerAsNode), start(func(*resp.Writer, [][]byte) {})
	garbled := start(func(w *resp.Writer, args [][]byte) {
		if string(args[0]) == topology.CmdStatus {
			w.String("{")
		} else {
			admintest.AnswerAsNode(w, args)
		}
	})
	cutOff, leader := admintest.Start(t, 0, 0), admintest.Start(t, 2, 0)
	cutOff.With(func() { cutOff.Status.Sentinels[0].Leader = false })
	impatient := func(addrs ...string) *CLI {
		c, _ := newCLI(addrs...)
		c.Admin.Timeout = time.Nanosecond
		return c
	}
	ctx := t.Context()
	admintest.Contains(t, impatient(node).Status(ctx, StatusOptions{}), node+" is not a slotkv sentinel")
	admintest.Contains(t, impatient(garbled).Status(ctx, StatusOptions{}), "cannot read the reply")
	admintest.Contains(t, impatient(node, mute).Status(ctx, StatusOptions{}), "waiting for a sentinel ("+mute, "check --addr")
	admintest.Contains(t, impatient(node, mute).Ping(ctx), mute+" does not answer PING")
	admintest.Must(t, impatient(node, leader.Addr).Ping(ctx))
	admintest.Must(t, impatient(mute, cutOff.Addr).Status(ctx, StatusOptions{}))

	c, _ := newCLI(mute, node, cutOff.Addr, leader.Addr)
	leader.FailOnce(admintest.HangUpAfter)
	admintest.Must(t, c.Create(ctx, admin.Shape{Shards: 1, Replicas: 1}, false))
}
