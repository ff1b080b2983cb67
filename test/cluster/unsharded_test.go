package cluster_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/test/harness"
)

func unsharded(t *testing.T, replicas int, more string) (c *harness.Cluster, primary *harness.Process, others []*harness.Process) {
	c = harness.NewCluster(t, harness.Shape{Sentinels: 3, Shards: 1, Replicas: replicas, Create: "--unsharded --name main " + more})
	primary, others = c.Shard("")
	return c, primary, others
}

func expectPrefix(t *testing.T, p *harness.Process, command, want string) {
	t.Helper()
	if got := p.Do("%s", command); !strings.HasPrefix(got, want) {
		t.Errorf("%s: got %q, want %q", command, got, want)
	}
}

func TestAnUnshardedClusterIsLikeOneRedis(t *testing.T) {
	t.Parallel()
	c, primary, replicas := unsharded(t, 1, "")
	primary.ExpectInfo("cluster_enabled", "0")
	primary.ExpectInfo("redis_mode", "standalone")
	expectPrefix(t, primary, "CLUSTER SLOTS", "ERR This instance has cluster support disabled")
	primary.Expect("MSET a 1 b 2 c 3", "OK")
	primary.Expect("MOVE c 15", "1")
	primary.Expect("SWAPDB 15 3", "OK")
	replicas[0].Expect("MGET a b c", "[1 2 <nil>]")
	expectPrefix(t, replicas[0], "SET a 2", "READONLY")

	c.AddNodes(1)
	c.Nodes[2].AwaitInfo("cluster_enabled", "0")
	expectPrefix(t, c.Nodes[2], "GET a", "MASTERDOWN")
	refused(t, c, "add-shard", "unsharded")

	// A node loads its files before it knows its mode.
	primary.Signal(syscall.SIGSTOP)
	replicas[0].Kill()
	primary.Kill()
	primary.Start()
	harness.Await(t, "the shard waits", func() bool { return strings.HasPrefix(primary.Do("SET a 2"), "MASTERDOWN") })
	replicas[0].Start()
	primaries, _ := c.Settle()
	primaries[0].ExpectInfo("db3", "keys=1,expires=0,avg_ttl=0,keys_with_volatile_items=0")
}

func TestTheFailoverClientFollowsThePrimary(t *testing.T) {
	c, first, _ := unsharded(t, 2, "")
	client := redis.NewFailoverClient(&redis.FailoverOptions{MasterName: "main", SentinelAddrs: []string{c.Sentinels[1].Addr()}, DB: 2})
	defer client.Close()
	news := c.Sentinels[2].Client.Subscribe(t.Context(), "+switch-master")
	defer news.Close()
	_, err := news.Receive(t.Context())
	harness.Must(t, err)
	load := harness.StartLoad(t, client)

	c.Sentinels[0].Expect("SENTINEL FAILOVER main", "OK")
	message, err := news.ReceiveMessage(t.Context())
	harness.Must(t, err)
	second, _ := c.Shard("")
	if want := strings.ReplaceAll("main "+first.Addr()+" "+second.Addr(), ":", " "); message.Payload != want {
		t.Errorf("got %q, want %q", message.Payload, want)
	}
	noErrors(t, load.Finish())

	load = harness.StartLoad(t, client)
	second.Kill()
	load.Finish()
}

func TestSentinelsDescribeTheCluster(t *testing.T) {
	t.Parallel()
	c, primary, replicas := unsharded(t, 1, "")
	for i, s := range c.Sentinels[:2] {
		client := redis.NewSentinelClient(&redis.Options{Addr: s.Addr(), Protocol: 2 + i, ClientName: "app"})
		defer client.Close()
		record, err := client.Master(t.Context(), "main").Result()
		if err != nil || record["ip"]+":"+record["port"] != primary.Addr() || record["flags"] != "master" ||
			record["num-slaves"] != "1" || record["num-other-sentinels"] != "2" || record["quorum"] != "2" {
			t.Errorf("the primary is %v, %v", record, err)
		}
		if all, err := client.Replicas(t.Context(), "main").Result(); len(all) != 1 || all[0]["name"] != replicas[0].Addr() || all[0]["flags"] != "slave" {
			t.Errorf("the replicas are %v, %v", all, err)
		}
		if all, err := client.Sentinels(t.Context(), "main").Result(); len(all) != 2 {
			t.Errorf("the other sentinels are %v, %v", all, err)
		}
	}
	s := c.Sentinels[2]
	s.Expect("ROLE", "[sentinel [main]]")
	s.ExpectInfo("master0", "name=main,status=ok,address="+primary.Addr()+",slaves=1,sentinels=3")
	s.Expect("SENTINEL get-master-addr-by-name other", "nil")
	s.Expect("SENTINEL master other", "ERR No such master with that name")
	s.Expect("SENTINEL master", "ERR wrong number of arguments for 'sentinel|master' command")
	expectPrefix(t, s, "SENTINEL masters", "[[name main ip 127.0.0.1")
	expectPrefix(t, s, "SENTINEL ckquorum main", "OK 3 usable")
	replicas[0].Stop()
	expectPrefix(t, s, "SENTINEL failover main", "NOGOODSLAVE")
	c.Sentinels[0].Kill()
	c.Sentinels[1].Kill()
	harness.Await(t, "there is no quorum", func() bool { return strings.HasPrefix(s.Do("SENTINEL ckquorum main"), "NOQUORUM 1") })
	s.Expect("SENTINEL get-master-addr-by-name main", "["+strings.Replace(primary.Addr(), ":", " ", 1)+"]")
}

// refused fails unless clusterctl does, and gives a reason.
func refused(t *testing.T, c *harness.Cluster, command, reason string) {
	t.Helper()
	if out, err := c.Command("%s", command).CombinedOutput(); err == nil || !strings.Contains(string(out), reason) {
		t.Errorf("%s: %v, want %q in: %s", command, err, reason, out)
	}
}
