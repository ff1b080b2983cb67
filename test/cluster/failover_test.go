package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/test/harness"
)

func TestKillingEveryPrimaryLosesNoWrite(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 3, Shards: 3, Replicas: 1})
	client := c.Client()
	harness.Fill(t, client, "k", 300)
	want := c.Contents()
	load := harness.StartLoad(t, client)
	for _, count := range []int{1, 3} {
		primaries, _ := c.Settle()
		for _, p := range primaries[:count] {
			p.Kill()
		}
		load.Advance()
		for _, p := range primaries[:count] {
			p.Start().AwaitInfo("master_link_status", "up")
		}
	}
	load.Finish()
	holdsAll(t, c, want)
}

func TestAnEmptiedPrimaryNeverWipesItsReplica(t *testing.T) {
	t.Parallel()
	c, primary, replica := pair(t)
	harness.Fill(t, primary.Client, "k", 200)
	want := harness.Contents(t, primary)
	primary.Kill()
	primary.Wipe()
	primary.Start()
	awaitPrimary(t, replica)
	holdsAll(t, c, want)
}

func TestAShardWaitsForItsOnlyUpToDateNode(t *testing.T) {
	t.Parallel()
	c, a, b := pair(t)
	a.Expect("SET k old", "OK")
	a.Stop()
	awaitPrimary(t, b)
	b.Expect("SET k new", "OK")
	b.Stop()
	a.Start().Ready()
	harness.Await(t, "status says that the shard waits for b", func() bool { return strings.Contains(c.Status().Waiting[1], b.Addr()) })
	if got := a.Do("GET k"); !strings.HasPrefix(got, "MOVED") && !strings.HasPrefix(got, "CLUSTERDOWN") {
		t.Errorf("the stale node answered %q", got)
	}
	awaitPrimary(t, b.Start())
	b.Expect("GET k", "new")
}

func TestAFrozenPrimaryWakesUpDeposed(t *testing.T) {
	t.Parallel()
	_, a, b := pair(t)
	a.Expect("SET k old", "OK")
	blocked := later(a, "BLPOP {k}q 0")
	a.AwaitInfo("blocked_clients", "1")
	a.Expect("PING", "PONG") // leaves a connection for the read
	a.Signal(syscall.SIGSTOP)
	awaitPrimary(t, b)
	b.Expect("SET k new", "OK")
	b.Expect("RPUSH {k}q a b c", "3")
	read, count := later(a, "GET k"), later(a, "DBSIZE")
	a.Signal(syscall.SIGCONT)
	if got := <-read; got == "old" {
		t.Error("the deposed primary gave the old value")
	}
	if got := <-count; got == "1" {
		t.Error("the deposed primary counted its old keys")
	}
	moved := "MOVED 7629 " + b.Addr()
	if got := <-blocked; got != moved {
		t.Errorf("the blocked client got %q", got)
	}
	a.Expect("GET k", moved)
	b.Expect("LRANGE {k}q 0 -1", "[a b c]")
}

func TestAWriteWaitsUntilASilentReplicaHasLeftTheSet(t *testing.T) {
	t.Parallel()
	c, primary, replica := pair(t)
	primary.Expect("SET k old", "OK")
	replica.Signal(syscall.SIGSTOP)
	harness.Await(t, "a write is acknowledged", func() bool { return primary.Do("SET k new") == "OK" })
	primary.ExpectInfo("in_sync_replicas", "0")

	full := primary.Info("sync_full")
	harness.Fill(t, primary.Client, "k", 20)
	replica.Signal(syscall.SIGCONT)
	c.Contents()
	primary.ExpectInfo("sync_full", full)
}

func TestARestartedReplicaResumes(t *testing.T) {
	t.Parallel()
	c, primary, replica := pair(t)
	load := harness.StartLoad(t, c.Client())
	full, partial := primary.Info("sync_full"), primary.Info("sync_partial_ok")
	for _, stop := range []func(){replica.Stop, replica.Kill} {
		stop()
		load.Advance()
		replica.Start()
		c.Settle()
	}
	noErrors(t, load.Finish())
	c.Contents()
	primary.ExpectInfo("sync_full", full)
	if primary.Info("sync_partial_ok") == partial {
		t.Error("there was no partial resync")
	}
}

func TestTheOtherReplicaResumesFromTheNewPrimary(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Replicas: 2})
	load := harness.StartLoad(t, c.Client())
	old, _ := c.Shard("")
	old.Kill()
	load.Finish()
	primary, others := c.Shard("")
	replica := slices.DeleteFunc(others, func(p *harness.Process) bool { return p == old })[0]
	replica.CatchUp(primary)
	harness.Same(t, harness.Contents(t, replica), harness.Contents(t, primary))
	primary.ExpectInfo("sync_full", "0")
}

func TestShardsServeWithoutSentinels(t *testing.T) {
	t.Parallel()
	c, primary, _ := pair(t)
	load := harness.StartLoad(t, c.Client())
	for _, s := range c.Sentinels {
		s.Kill()
	}
	for since := primary.Info("uptime_in_seconds"); number(primary.Info("uptime_in_seconds")) < number(since)+4; {
		load.Advance()
	}
	noErrors(t, load.Finish())
}

func number(text string) (n int) {
	_, _ = fmt.Sscan(text, &n)
	return n
}

func TestTheClusterFormsAgainWithItsAddressesShuffled(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 3, Shards: 2, Replicas: 1})
	harness.Fill(t, c.Client(), "k", 100)
	want := c.Contents()
	for _, p := range slices.Concat(c.Nodes, c.Sentinels) {
		p.Kill()
	}
	for _, group := range [][]*harness.Process{c.Nodes, c.Sentinels} {
		for i := 1; i < len(group); i++ {
			group[i-1].Port, group[i].Port = group[i].Port, group[i-1].Port
		}
		for _, p := range group {
			p.Start()
		}
	}
	holdsAll(t, c, want)
}

func TestEverySentinelCanBeReplacedByABlankOneElsewhere(t *testing.T) {
	t.Parallel()
	c, primary, replica := pair(t)
	primary.Expect("SET k v", "OK")
	for _, s := range c.Sentinels {
		all := c.Status().Sentinels
		old := all[slices.IndexFunc(all, func(other topology.SentinelStatus) bool { return other.Addr == s.Addr() })]
		s.Kill()
		s.Wipe()
		s.Port = harness.Port(t)
		s.Command[slices.Index(s.Command, "--join")+1] = c.Join()
		s.Start()
		harness.Await(t, "there are three other voters", func() bool {
			all := c.Status().Sentinels
			return len(all) == 3 && !slices.ContainsFunc(all, func(s topology.SentinelStatus) bool { return s.ID == old.ID || !s.Voter || !s.Up })
		})
	}
	c.Settle()
	primary.Kill()
	awaitPrimary(t, replica)
	replica.Expect("GET k", "v")
}

func TestALongCommandCausesNoFailover(t *testing.T) {
	t.Parallel()
	c, primary, _ := pair(t)
	epoch := c.Status().Map.Epoch
	primary.Expect("SETRANGE {k}bits 50000000 x", "50000001")
	for since, count := number(primary.Info("uptime_in_seconds")), 16; ; count *= 2 {
		tx := primary.Client.TxPipeline()
		for range count {
			tx.BitCount(t.Context(), "{k}bits", nil)
		}
		_, err := tx.Exec(t.Context())
		harness.Must(t, err)
		now := number(primary.Info("uptime_in_seconds"))
		if now-since >= 3 { // so it took more than twice down-after
			break
		}
		since = now
	}
	primary.Expect("SET k v", "OK")
	if got := c.Status().Map.Epoch; got != epoch {
		t.Errorf("the epoch went from %d to %d", epoch, got)
	}
}
