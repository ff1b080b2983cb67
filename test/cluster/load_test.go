package cluster_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/harness"
)

const (
	hotKey   = "hot\xff\x1b[2J<key>"
	coldKeys = 1500
)

func coldKey(i int) string { return fmt.Sprint("cold", i%coldKeys) }

// readHalfHot reads the hot key and each cold one in turn, until the test ends.
func readHalfHot(t *testing.T, client redis.Cmdable) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	t.Cleanup(func() { cancel(); running.Wait() })
	running.Go(func() {
		for next, tick := 0, time.Tick(20*time.Millisecond); ctx.Err() == nil; <-tick {
			pipe := client.Pipeline()
			for range 40 {
				pipe.Get(ctx, hotKey)
				pipe.Get(ctx, coldKey(next))
				next++
			}
			_, _ = pipe.Exec(ctx) // A failure only leaves out some load.
		}
	})
}

type topReport struct {
	admin.Load
	HotSlots []admin.SlotLoad `json:"hot_slots"`
}

// awaitTop returns a report that names the hot key, with about half of the commands, and a big one.
func awaitTop(t *testing.T, c *harness.Cluster, big string) (top topReport) {
	t.Helper()
	harness.Await(t, "top names the hot key and the big one", func() bool {
		top = topReport{}
		harness.Must(t, json.Unmarshal([]byte(c.Ctl("top --json --window 1s")), &top))
		return len(top.HotKeys) > 0 && top.HotKeys[0].Name == hotKey && math.Abs(top.HotKeys[0].Commands/top.Total.Commands-0.5) < 0.1 &&
			top.HotSlots[0].Slot == slots.Of([]byte(hotKey)) && len(top.BigKeys) > 0 && top.BigKeys[0].Name == admin.Text(big)
	})
	return top
}

func TestAHotKeyIsNamedAndTheOtherLoadIsEvenedOut(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 3})
	if out := c.Ctl("rebalance --by load --window 1s"); !strings.Contains(out, "idle") || !strings.Contains(out, "Nothing to move") {
		t.Error(out)
	}
	refused(t, c, "rebalance --window 1s", "--by load")
	client := c.Client()
	pipe := client.Pipeline()
	for i := range coldKeys {
		pipe.Set(t.Context(), coldKey(i), "value", 0)
	}
	pipe.Set(t.Context(), hotKey, "value", 0)
	pipe.SetRange(t.Context(), "big", 1<<20, "x")
	_, err := pipe.Exec(t.Context())
	harness.Must(t, err)
	readHalfHot(t, client)

	if top := awaitTop(t, c, "big"); top.Total.Keys != coldKeys+2 || top.Total.Memory < 1<<20 || len(top.Silent) > 0 {
		t.Errorf("top has %+v, and lacks %v", top.Total, top.Silent)
	}
	const shown = `"hot\xff\x1b[2J<key>"`
	out := c.Ctl("top --window 1s")
	if !strings.Contains(out, shown) || strings.Contains(out, "\x1b") {
		t.Error(out)
	}
	out = c.Ctl("rebalance --by load --window 4s --yes")
	if !strings.Contains(out, "One key, "+shown) {
		t.Error(out)
	}
	t.Log(out)

	// The cold keys are read equally often, so their numbers are the true load.
	var others []float64
	for _, shard := range c.Status().Map.Shards {
		var cold float64
		for i := range coldKeys {
			if shard.Slots.Has(slots.Of([]byte(coldKey(i)))) {
				cold++
			}
		}
		if !shard.Slots.Has(slots.Of([]byte(hotKey))) {
			others = append(others, cold/(coldKeys/2))
		}
	}
	t.Log(others)
	if len(others) != 2 || slices.Min(others) < 0.85 || slices.Max(others) > 1.15 {
		t.Errorf("the shards without the hot key have %v of an even share of the rest", others)
	}
	awaitTop(t, c, "big")
}

func TestTopFollowsAnUnshardedClusterThroughAFailoverAndARestart(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Replicas: 1, Create: "--unsharded"})
	primary, replicas := c.Shard("")
	harness.Fill(t, primary.Client, "k", 20)
	harness.Must(t, primary.Client.RPush(t.Context(), "big", slices.Repeat([]any{strings.Repeat("x", 100)}, 20_000)...).Err())
	readHalfHot(t, replicas[0].Client)
	keys := awaitTop(t, c, "big").Total.Keys

	primary.Kill()
	awaitPrimary(t, replicas[0])
	if top := awaitTop(t, c, "big"); len(top.Silent) != 1 || top.Silent[0].Node != primary.Addr() || top.Total.Keys != keys {
		t.Errorf("top has %d keys of %d, and lacks %v", top.Total.Keys, keys, top.Silent)
	}
	primary.Start()
	c.Settle()
	c.Ctl("failover")
	if top := awaitTop(t, c, "big"); len(top.Silent) > 0 || top.BigKeys[0].Type != "list" || top.Total.Keys != keys {
		t.Errorf("top has %+v and %d keys, and lacks %v", top.BigKeys[0], top.Total.Keys, top.Silent)
	}
}

func TestSlotStatsAndHotKeysKeepToTheShardsSlots(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2, Replicas: 1})
	primary, replicas := c.Shard("a")
	expectPrefix(t, primary, "HOTKEYS START METRICS 1 NET SLOTS 1 0", "ERR slot 0 not handled")
	primary.Expect("HOTKEYS START METRICS 1 NET SLOTS 1 15495", "OK")
	primary.Expect("SET a b", "OK")
	primary.Expect("SET d b", "OK")
	hot, err := primary.Client.HotKeysGet(t.Context()).Result()
	harness.Must(t, err)
	if fmt.Sprint(hot.SelectedSlots, hot.ByNetBytes, hot.NetBytesAllCommandsSelectedSlots) != "[[15495]] [{a 32}] 32" {
		t.Errorf("got %+v", hot)
	}

	statsOf := func(node *harness.Process) []redis.ClusterSlotStat {
		cmd := redis.NewClusterSlotStatsCmd(t.Context(), "cluster", "slot-stats", "slotsrange", 15495, 15495)
		harness.Must(t, node.Client.Process(t.Context(), cmd))
		return cmd.Val()
	}
	if got := statsOf(primary)[0]; got.KeyCount != 1 || got.MemoryBytes == 0 || got.NetworkBytesIn != 27 || got.NetworkBytesOut != 5 {
		t.Errorf("the primary has %+v", got)
	}
	if got := statsOf(replicas[0])[0]; got.KeyCount != 1 || got.NetworkBytesIn != 0 {
		t.Errorf("the replica has %+v", got)
	}
	c.Ctl("move --slots 15495 --to 1 --yes")
	if got := statsOf(primary); len(got) > 0 {
		t.Errorf("the slot has moved, and its source has %+v", got)
	}
	c.Ctl("move --slots 15495 --to 2 --yes")
	if got := statsOf(primary)[0]; got.KeyCount != 1 || got.NetworkBytesIn != 0 {
		t.Errorf("the slot has come back with %+v", got)
	}
}
