package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/test/harness"
)

// bulk is the number of keys, of 1 MB each, that make a full resync last long enough to be cut short.
const bulk = 24

func addBulk(t *testing.T, node *harness.Process, tag string) {
	inBatches(t, node.Client, bulk, func(p redis.Pipeliner, i int) { p.SetRange(t.Context(), fmt.Sprint(tag, "bulk", i), 1<<20, "x") })
}

// awaitFullResync returns as soon as a primary has begun another.
func awaitFullResync(t *testing.T, primary *harness.Process, begin func()) {
	before := primary.Info("sync_full")
	begin()
	harness.Await(t, "a full resync has begun", func() bool { return primary.Info("sync_full") != before })
}

func TestAReplicaKeepsItsDataIfThePrimaryDiesDuringAResync(t *testing.T) {
	t.Parallel()
	c, primary, replica := pair(t, "--repl-backlog-size", "1mb")
	primary.Expect("MSET {k}a old {k}b old", "OK")
	replica.Stop()
	primary.Expect("SET {k}a "+strings.Repeat("x", 2<<20), "OK") // more than the backlog
	primary.Expect("MSET {k}a new {k}b new", "OK")
	addBulk(t, primary, "{k}")
	awaitFullResync(t, primary, func() { replica.Start() })
	primary.Kill()
	harness.Await(t, "the shard waits", func() bool { return c.Status().Waiting[1] != "" })
	c.Ctl("failover --accept-data-loss")
	got := replica.Do("MGET {k}a {k}b") + replica.Do("DBSIZE")
	if got != "[old old]2" && got != fmt.Sprint("[new new]", 2+bulk) { // the resync may have won the race
		t.Errorf("the replica has %s", got)
	}
}

func TestANewcomerWithALongerLogFromElsewhereIsNotPromoted(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2, Replicas: 1})
	primary, replicas := c.Shard("")
	elsewhere, newcomers := c.Shard(lastTag)
	inBatches(t, elsewhere.Client, 10, func(p redis.Pipeliner, _ int) { p.Set(t.Context(), lastTag, strings.Repeat("x", 1<<20), 0) })
	c.Ctl("remove-shard 2 --yes")
	addBulk(t, primary, "{k}")
	ctl := c.Command("add-replica --node %s", newcomers[0].Addr())
	awaitFullResync(t, primary, func() { harness.Must(t, ctl.Start()) })
	newcomers[0].Signal(syscall.SIGSTOP)
	primary.Kill()
	newcomers[0].Signal(syscall.SIGCONT)
	awaitPrimary(t, replicas[0])
	harness.Must(t, ctl.Wait())
	replicas[0].Expect("DBSIZE", fmt.Sprint(1+bulk))
	newcomers[0].Expect("DBSIZE", fmt.Sprint(1+bulk))
}

func TestAReplicaTakesOverWhenThePrimarysDiskIsFull(t *testing.T) {
	t.Parallel()
	c, healthy, cramped := pair(t)
	unlimited := cramped.Command
	cramped.Stop()
	cramped.Command = append([]string{"/bin/sh", "-c", `ulimit -f 1024 && exec "$@"`, "sh"}, unlimited...)
	cramped.Start()
	c.Settle()
	c.Ctl("failover --to %s", cramped.Addr())

	// Without a successor it serves reads and refuses writes.
	healthy.Stop()
	value, acked := strings.Repeat("x", 10_000), 0
	for ; cramped.Client.Set(t.Context(), fmt.Sprint("{k}", acked), value, 0).Err() == nil; acked++ {
	}
	cramped.Expect("STRLEN other", "0")
	expectPrefix(t, cramped, "SET other 1", "MISCONF")

	awaitPrimary(t, healthy.Start())
	healthy.Expect("SET other 1", "OK")
	expectEvents(t, c, "handing over to "+healthy.Addr()+": "+cramped.Addr()+" has a disk fault", 1)
	cramped.Kill()
	alone := harness.NewProcess(t, harness.Program("slotkv-node"), "--appendonly", "yes")
	alone.Dir = cramped.Dir
	harness.Must(t, os.Remove(filepath.Join(alone.Dir, "node.json")))
	for _, node := range []*harness.Process{healthy, alone.Start().Ready()} {
		node.Expect(fmt.Sprint("STRLEN {k}", acked-1), "10000")
	}
}
