package cluster_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/test/harness"
)

func TestALongScriptCausesNoFailover(t *testing.T) {
	t.Parallel()
	c, primary, replica := pair(t, "--busy-reply-threshold", "100")
	epoch := c.Status().Map.Shards[0].Epoch
	const script = "redis.call('SET', KEYS[1], 'v') local start = os.clock() while os.clock() - start < 3 do end return 1"
	harness.Must(t, primary.Connect(2).Eval(t.Context(), script, []string{"k"}).Err())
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
	harness.Await(t, "the script has written", func() bool { return strings.HasPrefix(primary.Do("SCRIPT KILL"), "UNKILLABLE") })
	awaitPrimary(t, replica)
	replica.Expect("GET k", "old")

	primary.Do("SHUTDOWN NOSAVE")
	primary.Exit()
	if <-failed == nil {
		t.Fatal("the script was acknowledged")
	}
	primary.Start().Ready().AwaitInfo("master_link_status", "up")
	primary.CatchUp(replica)
	harness.Same(t, harness.Contents(t, primary), harness.Contents(t, replica))
}

func TestANewShardGetsTheLibraries(t *testing.T) {
	t.Parallel()
	c, first, _ := pair(t)
	const library = "#!lua name=queue\nredis.register_function('add', function(keys) return redis.call('INCR', keys[1] .. ':id') end)"
	harness.Must(t, first.Connect(2).FunctionLoad(t.Context(), library).Err())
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

// Each transaction also changes a library, of which the target has none.
func TestAMoveCarriesTransactionsThatReloadALibrary(t *testing.T) {
	t.Parallel()
	const key = lastTag + "count"
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2, Replicas: 1})
	source, _ := c.Shard(key)
	client, acknowledged := source.Connect(2), int64(0)
	harness.Fill(t, client, lastTag, 2000)
	bump := func() error {
		var count *redis.Cmd
		_, err := client.TxPipelined(t.Context(), func(p redis.Pipeliner) error {
			const library = "#!lua name=app\nredis.register_function('bump', function(k) return redis.call('INCR', k[1]) end) -- "
			p.FunctionLoadReplace(t.Context(), fmt.Sprint(library, acknowledged/2))
			count = p.FCall(t.Context(), "bump", []string{key})
			return nil
		})
		if err == nil {
			acknowledged, err = count.Int64()
		}
		return err
	}
	harness.Must(t, bump())
	ctl := c.Command("move --slots 16383 --to 1 --yes")
	harness.Must(t, ctl.Start())
	var err error
	for deadline := time.Now().Add(time.Minute); err == nil && time.Now().Before(deadline); {
		err = bump()
	}
	if err == nil {
		t.Fatal("the move does not end while the transactions run")
	}
	harness.Must(t, ctl.Wait())
	target, _ := c.Shard(key)
	target.Expect("FCALL bump 1 "+key, fmt.Sprint(acknowledged+1))
}

func TestAScriptWithoutKeysDeletesInTwoSlotsOfItsNode(t *testing.T) {
	t.Parallel()
	_, primary, replica := pair(t)
	primary.Expect("SET a 1", "OK")
	primary.Expect("SET b 2", "OK")
	primary.Expect("EVAL return(redis.call('DEL','a')+redis.call('DEL','b')) 0", "2")
	primary.Kill()
	awaitPrimary(t, replica)
	replica.Expect("DBSIZE", "0")
}
