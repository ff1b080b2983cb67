package cluster_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/test/harness"
)

// sized returns the size from the field if SLOTKV_HEAVY is set, and otherwise one that is quick.
func sized(quick, heavy int) int {
	if os.Getenv("SLOTKV_HEAVY") != "" {
		return heavy
	}
	return quick
}

// inBatches pipelines count commands.
func inBatches(t *testing.T, client redis.Cmdable, count int, add func(p redis.Pipeliner, i int)) {
	t.Helper()
	pipe := client.Pipeline()
	for i := range count {
		add(pipe, i)
		if pipe.Len() == 5000 || i == count-1 {
			_, err := pipe.Exec(t.Context())
			harness.Must(t, err)
		}
	}
}

func expectEvents(t *testing.T, c *harness.Cluster, part string, want int) {
	t.Helper()
	if events := c.Ctl("events"); strings.Count(events, part) != want {
		t.Errorf("want %q %d times in\n%s", part, want, events)
	}
}

func TestPlannedFailoversCostNoErrorWhileKeysExpire(t *testing.T) {
	c, a, b := pair(t)
	inBatches(t, a.Client, sized(20_000, 1_000_000), func(p redis.Pipeliner, i int) {
		p.Set(t.Context(), fmt.Sprint("brief", i), i, time.Duration(1+i%sized(5000, 20_000))*time.Millisecond)
	})
	load := harness.StartLoad(t, c.Client())
	full := a.Info("sync_full") + b.Info("sync_full")
	for i := range 20 {
		c.Ctl("failover")
		[]*harness.Process{b, a}[i%2].ExpectInfo("role", "master")
	}
	noErrors(t, load.Finish())
	expectEvents(t, c, "took over", 20)
	if now := a.Info("sync_full") + b.Info("sync_full"); now != full {
		t.Errorf("the counts of full resyncs went from %s to %s", full, now)
	}
}

func TestARollingRestartCostsNoError(t *testing.T) {
	c := harness.NewCluster(t, harness.Shape{Sentinels: 3, Shards: 2, Replicas: 1})
	load := harness.StartLoad(t, c.Client())
	a, aReplicas := c.Shard("")
	b, bReplicas := c.Shard(lastTag)
	for i, node := range []*harness.Process{aReplicas[0], a, b, bReplicas[0]} { // the last has taken over by its turn
		if i%2 == 0 {
			node.Stop()
		} else {
			node.Do("SHUTDOWN")
			if node.Exit() != 0 {
				t.Error("SHUTDOWN has failed")
			}
		}
		load.Advance()
		node.Start()
		c.Settle()
	}
	noErrors(t, load.Finish())
	expectEvents(t, c, "took over", 3)
	expectEvents(t, c, "fenced", 0)
}

func TestAHandoverReleasesBlockedClients(t *testing.T) {
	t.Parallel()
	c, a, b := pair(t)
	blocked := later(a, "BLPOP {k}q 0")
	a.AwaitInfo("blocked_clients", "1")
	c.Ctl("failover --to %s", b.Addr())
	b.Expect("RPUSH {k}q a b c", "3")
	if got := <-blocked; got != "MOVED 7629 "+b.Addr() {
		t.Errorf("the blocked client got %q", got)
	}
	c.Ctl("failover --to %s", b.Addr())
	b.Expect("LRANGE {k}q 0 -1", "[a b c]")
}

func TestAHandoverToAFrozenReplicaIsCancelled(t *testing.T) {
	t.Parallel()
	c, a, b := pair(t)
	b.Signal(syscall.SIGSTOP)
	if out, err := c.Command("failover").CombinedOutput(); err == nil {
		t.Errorf("it succeeded: %s", out)
	}
	harness.Await(t, "the primary serves", func() bool { return a.Do("SET k v") == "OK" })
}

func TestAPrimaryStopsThoughNoSentinelAnswers(t *testing.T) {
	t.Parallel()
	c, a, _ := pair(t)
	for _, s := range c.Sentinels {
		s.Signal(syscall.SIGSTOP)
	}
	a.Stop()
}
