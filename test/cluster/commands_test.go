package cluster_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/test/harness"
)

func TestClusterScanLeadsAClientThroughAllShards(t *testing.T) {
	t.Parallel()
	const keys = 200
	c, a, _ := pair(t)
	for i := range keys {
		a.Expect("SET k"+strconv.Itoa(i)+" v", "OK")
	}
	grow(c)
	c.Ctl("rebalance --yes")
	c.Settle()
	seen := map[any]bool{}
	for cursor, node := "0", a; ; node, _ = c.Shard(cursor) {
		reply, err := node.Client.Do(t.Context(), "CLUSTERSCAN", cursor).Slice()
		harness.Must(t, err)
		for _, key := range reply[1].([]any) {
			seen[key] = true
		}
		cursor = reply[0].(string)
		if cursor == "0" {
			break
		}
	}
	if len(seen) != keys {
		t.Errorf("the scan saw %d of %d keys", len(seen), keys)
	}
}

func TestAClaimThatTimeAloneServesSurvivesAFailover(t *testing.T) {
	t.Parallel()
	_, a, b := pair(t)
	a.Expect("XGROUP CREATE s g 0 MKSTREAM", "OK")
	a.Expect("XADD s 1 f v", "1-0")
	a.Do("XREADGROUP GROUP g ann STREAMS s >")
	read, err := a.Client.XReadGroup(t.Context(), &redis.XReadGroupArgs{
		Group: "g", Consumer: "bob", Streams: []string{"s", ">"}, Claim: 200 * time.Millisecond, Block: time.Minute,
	}).Result()
	harness.Must(t, err)
	if got := read[0].Messages; len(got) != 1 || got[0].DeliveredCount != 1 || got[0].MillisElapsedFromDelivery < 200 {
		t.Fatalf("bob got %+v", got)
	}
	a.Kill()
	awaitPrimary(t, b)
	pending, err := b.Client.XPending(t.Context(), "s", "g").Result()
	harness.Must(t, err)
	if pending.Consumers["bob"] != 1 {
		t.Errorf("after the failover: %+v", pending)
	}
}
