package cluster_test

import (
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/bed"
)

func TestALongScriptCausesNoFailover(t *testing.T) {
	t.Parallel()
	c, primary, replica := pair(t, "--busy-reply-threshold", "100")
	epoch := c.Status().Map.Shards[0].Epoch
	const script = "redis.call('SET', KEYS[1], 'v') local start = os.clock() while os.clock() - start < 3 do end return 1"
	bed.Must(t, primary.Connect(2).Eval(t.Context(), script, []string{"k"}).Err())
	replica.CatchUp(primary)
	if shard := c.Status().Map.Shards[0]; shard.Epoch != epoch {
		t.Fatalf("the shard went from epoch %d to %d", epoch, shard.Epoch)
	}
}

func TestAnEndlessScriptFailsOverWithoutItsEffects(t *testing.T) {
	t.Parallel()
	_, primary, replica := pair(t, "--busy-reply-threshold", "20", "--busy-down-after", "2")
	primary.Expect("SET k old", "OK")
	failed, client := make(chan error), primary.Connect(2)
	go func() {
		failed <- client.Eval(t.Context(), "redis.call('SET', KEYS[1], 'new') while true do end", []string{"k"}).Err()
	}()
	bed.Await(t, "the script has written", func() bool { return strings.HasPrefix(primary.Do("SCRIPT KILL"), "UNKILLABLE") })
	awaitPrimary(t, replica)
	replica.Expect("GET k", "old")

	primary.Do("SHUTDOWN NOSAVE")
	if primary.Exit(); <-failed == nil {
		t.Fatal("the script was acknowledged")
	}
	primary.Start().Ready().AwaitInfo("master_link_status", "up")
	primary.CatchUp(replica)
	bed.Same(t, bed.Contents(t, primary), bed.Contents(t, replica))
}

func TestANewShardGetsTheLibraries(t *testing.T) {
	t.Parallel()
	c, first, _ := pair(t)
	const library = "#!lua name=queue\nredis.register_function('add', function(keys) return redis.call('INCR', keys[1] .. ':id') end)"
	bed.Must(t, first.Connect(2).FunctionLoad(t.Context(), library).Err())
	first.Expect("FCALL add 1 "+lastTag, "1")
	grow(c)
	c.Ctl("rebalance --yes")
	second, replicas := c.Shard(lastTag)
	second.Expect("FCALL add 1 "+lastTag, "2")
	second.Kill()
	awaitPrimary(t, replicas[0])
	replicas[0].Expect("FCALL add 1 "+lastTag, "3")

	err := first.Connect(2).Eval(t.Context(), "return redis.call('GET', ARGV[1])", nil, lastTag).Err()
	if err == nil || !strings.Contains(err.Error(), "non local key") {
		t.Fatalf("a script without keys read another shard's: %v", err)
	}
}
