package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
)

func TestPlace(t *testing.T) {
	for _, c := range []struct {
		addrs        string
		shards, size int
		want         string
	}{
		{"h:9998 h:9999 h:10000 h:10001 h:10002", 2, 2, "[[h:9998 h:10000] [h:9999 h:10001]]"},
		{"10.0.0.10:1 10.0.0.9:1 10.0.0.100:1", 2, 1, "[[10.0.0.9:1] [10.0.0.10:1]]"},
		{"a:1 a:2 b:1 b:2 c:1 c:2", 3, 2, "[[a:1 b:2] [c:1 a:2] [b:1 c:2]]"},
		{"a:1 a:2 a:3 a:4 b:1 b:2", 2, 2, "[[a:1 b:1] [b:2 a:2]]"},
		{"a:1 a:2 a:3 b:1", 2, 2, "[[a:1 a:3] [b:1 a:2]]"},
		{"[::1]:1 [::1]:2 [::2]:1", 1, 2, "[[[::1]:1 [::2]:1]]"},
	} {
		var free []topology.Node
		for addr := range strings.FieldsSeq(c.addrs) {
			free = append(free, topology.Node{Member: topology.Member{ID: topology.NodeID(addr)}, Addr: addr})
		}
		for range 2 {
			if got := fmt.Sprint(place(free, c.shards, c.size)); got != c.want {
				t.Errorf("%s: got %s, want %s", c.addrs, got, c.want)
			}
			slices.Reverse(free)
		}
	}
}

func TestCreateWaitsForEachStage(t *testing.T) {
	t.Parallel()
	f := startFake(t, 3, 0)
	m := f.status.Map
	f.with(func() { f.status.Map, f.frozen = nil, true })
	c, out := newCtl(f.addr)
	finish := background(t, func(ctx context.Context) error { return c.Create(ctx, Shape{Shards: 2, Replicas: 1}, false) })

	out.await(t, "Waiting for the sentinels to elect a leader (1 of 1 up)")
	f.with(func() {
		f.status.Map = m
		f.alter("node2:6379", func(h *topology.Health) { h.Report.Keys = 1 })
	})
	out.await(t, "Waiting for nodes with no role: 2 of 4 are ready (node2:6379 holds keys")
	f.with(func() { f.join("node10:6379"); f.join("node4:6379") })
	out.await(t, "Waiting for shard 1: node4:6379 is syncing")
	f.with(f.step)
	out.await(t, "Waiting for node1:6379, node3:6379, node4:6379, node10:6379 to act on the new map")
	f.with(f.step)
	must(t, finish(false))
	contains(t, out, "Shard 1: primary node1:6379, replica node4:6379\nShard 2: primary node3:6379, replica node10:6379\n", "ready")
}

func TestCreateTwice(t *testing.T) {
	t.Parallel()
	f := startFake(t, 4, 1)
	c, out := newCtl(f.addr)
	contains(t, c.Create(t.Context(), Shape{Shards: 1, Replicas: 1}, false), "exists already, with 1 shard;", "add-shard")
	must(t, c.Create(t.Context(), Shape{Shards: 3, Replicas: 1}, true))

	f.with(func() { f.status.Waiting = map[topology.ShardID]string{1: "waits for node2:6379"} })
	c.Timeout = time.Nanosecond
	must(t, c.Create(t.Context(), Shape{Shards: 3, Replicas: 1}, true))
	contains(t, out, "Warning: gave up", "shard 1: waits for node2:6379")
	f.with(func() {
		if f.changes != 0 {
			t.Errorf("%d changes were asked for", f.changes)
		}
	})
}

func TestCreateIfNeededLosesARace(t *testing.T) {
	t.Parallel()
	f := startFake(t, 2, 0)
	f.with(func() { f.onChange = func() fault { f.grow(1); return noFault } })
	c, out := newCtl(f.addr)
	must(t, c.Create(t.Context(), Shape{Shards: 1, Replicas: 1}, true))
	contains(t, out, "exists already")
}

func TestAddShardAddsOneWhateverIsLost(t *testing.T) {
	t.Parallel()
	for _, fate := range []fault{noFault, tryAgainBefore, tryAgainAfter, hangUpAfter} {
		f := startFake(t, 6, 1)
		f.failOnce(fate)
		c, out := newCtl(f.addr)
		must(t, c.AddShard(t.Context(), 1))
		contains(t, out, "Shard 2: primary node3:6379, replica node4:6379\n", "clusterctl rebalance")
		f.with(func() {
			if shards := f.status.Map.Shards; len(shards) != 2 || len(shards[1].InSync) != 2 {
				t.Errorf("fault %d: shards are %+v", fate, shards)
			}
		})
	}
}

func TestAnotherOperatorsShardIsNotTakenForOurs(t *testing.T) {
	t.Parallel()
	f := startFake(t, 6, 1)
	f.with(func() {
		f.onChange = func() fault {
			f.onChange = nil
			f.addShards(topology.AddShards{LastShard: 1, Shards: [][]topology.NodeID{{"node6:6379"}}})
			return tryAgainBefore
		}
	})
	c, _ := newCtl(f.addr)
	contains(t, c.AddShard(t.Context(), 1), "the shards have changed")
}

func TestMistakes(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	c, _ := newCtl(startFake(t, 1, 0).addr)
	c.Timeout = time.Nanosecond
	contains(t, c.Create(ctx, Shape{Shards: 0, Replicas: 1}, false), "--shards must be between 1 and 16384")
	contains(t, c.AddShard(ctx, -1), "--replicas must be between 0 and")
	contains(t, c.AddShard(ctx, 1), "clusterctl create")
	contains(t, c.Rebalance(ctx, RebalanceOptions{}), "clusterctl create")
	contains(t, c.Create(ctx, Shape{Shards: 3, Replicas: 1}, true), "--timeout", "1 of 6 are ready", "--join")
}

func TestAddresses(t *testing.T) {
	t.Parallel()
	start := func(answer func(*resp.Writer, [][]byte)) string {
		listener := listen(t)
		go serve(listener, answer)
		return listener.Addr().String()
	}
	node, mute := start(answerAsNode), start(func(*resp.Writer, [][]byte) {})
	garbled := start(func(w *resp.Writer, args [][]byte) {
		if string(args[0]) == topology.CmdStatus {
			w.String("{")
		} else {
			answerAsNode(w, args)
		}
	})
	cutOff, leader := startFake(t, 0, 0), startFake(t, 2, 0)
	cutOff.with(func() { cutOff.status.Sentinels[0].Leader = false })
	impatient := func(addrs ...string) *Ctl {
		c, _ := newCtl(addrs...)
		c.Timeout = time.Nanosecond
		return c
	}
	ctx := t.Context()
	contains(t, impatient(node).Status(ctx, StatusOptions{}), node+" is not a slotkv sentinel")
	contains(t, impatient(garbled).Status(ctx, StatusOptions{}), "cannot read the reply")
	contains(t, impatient(node, mute).Status(ctx, StatusOptions{}), "waiting for a sentinel ("+mute, "check --addr")
	contains(t, impatient(node, mute).Ping(ctx), mute+" does not answer PING")
	must(t, impatient(node, leader.addr).Ping(ctx))
	must(t, impatient(mute, cutOff.addr).Status(ctx, StatusOptions{}))

	c, _ := newCtl(mute, node, cutOff.addr, leader.addr)
	leader.failOnce(hangUpAfter)
	must(t, c.Create(ctx, Shape{Shards: 1, Replicas: 1}, false))
}
