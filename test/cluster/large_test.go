package cluster_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/test/harness"
)

// A large request is shared by the log, the AOF and the feeds, so nothing may write over it or around it.
func TestLargeValuesReachTheReplicaTheAOFAndAnotherShard(t *testing.T) {
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2, Replicas: 1})
	primary, _ := c.Shard(lastTag)
	client, ctx := redis.NewClient(&redis.Options{Addr: primary.Addr(), ReadTimeout: harness.Patience, WriteTimeout: harness.Patience}), t.Context()
	defer client.Close()
	large := func(of string) string { return strings.Repeat(of, sized(5, 512)<<20) }
	_, err := client.Pipelined(ctx, func(p redis.Pipeliner) error {
		p.Incr(ctx, lastTag+"n")
		p.Set(ctx, lastTag+"plain", large("a"), 0)
		p.Set(ctx, lastTag+"plain", large("b"), 0)
		p.Incr(ctx, lastTag+"n")
		p.Set(ctx, lastTag+"timed", large("c"), time.Hour)
		p.Do(ctx, "MULTI")
		p.Do(ctx, "SET", lastTag+"queued", large("d"))
		p.Do(ctx, "INCR", lastTag+"n")
		return p.Do(ctx, "EXEC").Err()
	})
	harness.Must(t, err)
	expectEvents(t, c, "in sync", 2)
	check := func() {
		t.Helper()
		c.Settle()
		owner, _ := c.Shard(lastTag)
		owner.Expect("GET "+lastTag+"n", "3")
		for key, of := range map[string]string{"plain": "b", "timed": "c", "queued": "d"} {
			if owner.Client.Get(ctx, lastTag+key).Val() != large(of) {
				t.Fatalf("%s differs", key)
			}
		}
	}
	c.Ctl("failover 2")
	check()
	owner, replicas := c.Shard(lastTag)
	restart(syscall.SIGKILL, owner, replicas[0])
	check()
	c.Ctl("move --slots 16383 --to 1 --yes")
	check()
}
