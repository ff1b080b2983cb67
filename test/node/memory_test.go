package node_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func setMany(t *testing.T, p *harness.Process, count, size int) {
	w, value := dial(t, p), strings.Repeat("v", size)
	for i := range count {
		w.send(frame("SET", fmt.Sprint("key", i), value))
	}
	w.expect(strings.Repeat("+OK\r\n", count))
}

func TestEvictionsReachAReplicaThatEvictsNothingItself(t *testing.T) {
	primary := harness.Node(t, "--maxmemory", "1mb", "--maxmemory-policy", "allkeys-lru")
	replica := harness.Node(t, "--maxmemory", "100kb", "--maxmemory-policy", "allkeys-lru", "--replicaof", "127.0.0.1", fmt.Sprint(primary.Port))
	replica.CatchUp(primary)
	setMany(t, primary, 3000, 1000)
	harness.Await(t, "the data is under the limit", func() bool { return infoNumber(t, primary, "used_memory") <= 1<<20 })
	replica.CatchUp(primary)
	left := 3000 - infoNumber(t, primary, "evicted_keys")
	primary.Expect("DBSIZE", fmt.Sprint(left))
	replica.Expect("DBSIZE", fmt.Sprint(left))
	replica.ExpectInfo("evicted_keys", "0")

	replica.Expect("REPLICAOF NO ONE", "OK")
	harness.Await(t, "the promoted replica is under its own limit", func() bool { return infoNumber(t, replica, "used_memory") <= 100<<10 })
}

func TestANodeLoadsMoreThanItsLimitAndThenRefusesWrites(t *testing.T) {
	node := harness.Node(t, "--appendonly", "yes")
	setMany(t, node, 2000, 1000)
	node.Stop()
	node.Command = append(node.Command, "--maxmemory", "1mb")
	node.Start().Ready()
	node.Expect("DBSIZE", "2000")
	node.Expect("SET k v", "OOM command not allowed when used memory > 'maxmemory'.")
	contains(t, node.Do("MEMORY DOCTOR"), "writes are refused")
	contains(t, node.Do("MEMORY STATS"), "keys.count 2000", "dataset.bytes "+node.Info("used_memory"))
	node.Expect("FLUSHALL ASYNC", "OK")
	node.Expect("SET k v", "OK")
	node.Expect("MEMORY PURGE", "OK")
	node.AwaitInfo("active_defrag_running", "0")
	contains(t, node.Do("MEMORY MALLOC-STATS"), "could not empty: 0")
}

func TestClientsThatNeverReadCostNoKeys(t *testing.T) {
	node := harness.Node(t, "--maxmemory-policy", "allkeys-lru")
	setMany(t, node, 100, 100_000)
	node.Expect(fmt.Sprint("CONFIG SET maxmemory ", infoNumber(t, node, "used_memory")*100/95), "OK")
	for range 100 {
		w := dial(t, node)
		harness.Must(t, w.SetReadBuffer(4096))
		w.send("INCR asked\r\n" + strings.Repeat("GET key1\r\n", 1000))
	}
	harness.Await(t, "all have asked", func() bool { return node.Do("GET asked") == "100" })
	node.Expect("SET k v", "OK")
	node.Expect("DBSIZE", "102")
	node.ExpectInfo("evicted_keys", "0")
}
