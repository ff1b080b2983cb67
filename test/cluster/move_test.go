package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/harness"
)

// The slot of this tag is the last, and so among those that a second shard gets.
const lastTag = "{39296}"

func grow(c *harness.Cluster) {
	c.AddNodes(2)
	c.Ctl("add-shard --replicas 1")
}

func TestGrowingIsInvisibleToClients(t *testing.T) {
	c := harness.NewCluster(t, harness.Shape{Sentinels: 3, Shards: 3, Replicas: 1})
	client := c.Client()
	harness.Fill(t, client, "k", 2000)
	want := c.Contents()
	load := harness.StartLoad(t, client)
	grow(c)
	c.Ctl("rebalance --yes")
	noErrors(t, load.Finish())
	holdsAll(t, c, want)
	for _, shard := range c.Status().Map.Shards {
		if shard.Slots.Len() != slots.Count/4 {
			t.Errorf("shard %d has %d slots", shard.ID, shard.Slots.Len())
		}
	}
}

func leaderOf(c *harness.Cluster, s topology.Status) *harness.Process {
	i := slices.IndexFunc(s.Sentinels, func(s topology.SentinelStatus) bool { return s.Leader })
	return harness.At(c.Sentinels, s.Sentinels[max(i, 0)].Addr)
}

// A frozen replica of the target keeps the attempt between the source's pause and the flip.
func TestAMoveOutlivesAnyProcessWhileItsSourceIsPaused(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 3, Shards: 2, Replicas: 1, SentinelOptions: []string{"--down-after-ms", "2000", "--lease-ms", "1000"}})
	harness.Fill(t, c.Client(), "k", 300)
	want := c.Contents()
	for i := range 3 {
		source, _ := c.Shard("")
		target, replicas := c.Shard(lastTag)
		victim := []*harness.Process{source, target, leaderOf(c, c.Status())}[i]
		moved := slots.Span(slots.Slot(7000-1000*i), slots.Slot(7999-1000*i))
		replicas[0].Signal(syscall.SIGSTOP)
		ctl := c.Command("move --slots %s --to 2 --yes", moved)
		harness.Must(t, ctl.Start())
		arrived := func(m *topology.Map) bool { return moved.Without(m.Shard(2).Slots).Len() == 0 }
		harness.Await(t, "the source has paused", func() bool {
			status := c.Status()
			return status.Nodes[status.Map.Shard(1).Primary.ID].Report.Migration.Ready || arrived(status.Map)
		})
		victim.Kill()
		_, _ = ctl.Process.Kill(), ctl.Wait() // it may have finished
		replicas[0].Signal(syscall.SIGCONT)
		victim.Start()
		harness.Await(t, "the slots have arrived", func() bool { return arrived(c.Status().Map) })
		holdsAll(t, c, want)
	}
}

func TestAMoveOutlivesAnyProcess(t *testing.T) {
	t.Parallel()
	c, _, _ := pair(t)
	client := c.Client()
	harness.Fill(t, client, "k", 2000)
	want := c.Contents()
	load := harness.StartLoad(t, client)
	grow(c)
	ctl := c.Command("rebalance --yes")
	harness.Must(t, ctl.Start())
	harness.Await(t, "the move has begun", func() bool { return c.Status().Map.LastAttempt > 0 })
	harness.Must(t, ctl.Process.Kill())
	_ = ctl.Wait() // it was killed

	primaryOf := func(shard topology.ShardID) func(topology.Status) *harness.Process {
		return func(s topology.Status) *harness.Process {
			return harness.At(c.Nodes, s.Map.Node(s.Map.Shard(shard).LastPrimary).Addr)
		}
	}
	leader := func(s topology.Status) *harness.Process { return leaderOf(c, s) }
	for _, choose := range []func(topology.Status) *harness.Process{primaryOf(1), leader, primaryOf(2)} {
		status := c.Status()
		victim := choose(status)
		victim.Kill()
		victim.Start()
		harness.Await(t, "the move goes on", func() bool {
			m := c.Status().Map
			return len(m.Moves) == 0 || m.LastAttempt > status.Map.LastAttempt+1
		})
	}
	c.Settle()
	load.Finish()
	holdsAll(t, c, want)
	if got := c.Status().Map.Shard(2).Slots.Len(); got != slots.Count/2 {
		t.Errorf("the new shard has %d slots", got)
	}
}

func TestAMovingSlotAnswersUntilOneRedirect(t *testing.T) {
	t.Parallel()
	c, source, _ := pair(t)
	client, ctx := c.Client(), t.Context()
	source.Expect("SET "+lastTag+"1 x", "OK")
	batches := sized(100, 2500)
	for batch := range batches {
		var fields []any
		for i := range 2000 {
			fields = append(fields, fmt.Sprint(batch, ":", i), i)
		}
		harness.Must(t, client.HSet(ctx, lastTag+"big", fields...).Err())
	}
	blocked := later(source, "BLPOP "+lastTag+"q 0")
	grow(c)
	ctl := c.Command("rebalance --yes")
	harness.Must(t, ctl.Start())

	var got string
	writes := 0
	for ; !strings.HasPrefix(got, "MOVED"); writes++ {
		got = source.Do("MGET %s1 %[1]smissing", lastTag)
		if got != "[x <nil>]" && !strings.HasPrefix(got, "MOVED") {
			t.Fatalf("the source answered %q", got)
		}
		harness.Must(t, client.HIncrBy(ctx, lastTag+"big", fmt.Sprint("new", writes), 1).Err())
	}
	harness.Must(t, ctl.Wait())
	target, _ := c.Shard(lastTag)
	if want := "MOVED 16383 " + target.Addr(); got != want || <-blocked != want {
		t.Errorf("got %q, and the blocked client must get the same; want %q", got, want)
	}
	target.Expect("HLEN "+lastTag+"big", fmt.Sprint(2000*batches+writes))
	expectEvents(t, c, "fenced", 0)
	c.Contents()
}

func TestAKeyStaysDeletedWhenItsSlotComesBack(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2})
	move := func(to int) {
		c.Ctl("move --slots 16383 --to %d --yes", to)
		c.Settle()
	}
	a, _ := c.Shard(lastTag)
	a.Expect("MSET "+lastTag+"kept 1 "+lastTag+"deleted 2", "OK")
	move(1)
	a.Kill()
	a.Start()
	c.Settle()
	b, _ := c.Shard(lastTag)
	b.Expect("DEL "+lastTag+"deleted", "1")
	move(2)
	a.Expect("MGET "+lastTag+"kept "+lastTag+"deleted", "[1 <nil>]")
}

func TestAFilterForgetsNothingOnItsTravels(t *testing.T) {
	t.Parallel()
	c, first, second := pair(t)
	var items, strangers strings.Builder
	for i := range 10_000 {
		fmt.Fprint(&items, " item", i)
		fmt.Fprint(&strangers, " stranger", i)
	}
	check := func(node *harness.Process) {
		t.Helper()
		missed := strings.Count(node.Do("BF.MEXISTS %s %s", lastTag, &items), "1") != 10_000
		if mistaken := strings.Count(node.Do("BF.MEXISTS %s %s", lastTag, &strangers), "1"); missed || mistaken > 100 {
			t.Fatalf("false negatives: %v; false positives: %d", missed, mistaken)
		}
	}
	first.Expect("BF.RESERVE "+lastTag+" 0.01 100", "OK")
	first.Do("BF.MADD %s %s", lastTag, &items)
	first.Kill()
	awaitPrimary(t, second)
	check(second)
	second.Do("BGREWRITEAOF")
	second.AwaitInfo("aof_rewrites", "1")
	first.Start()
	c.Settle()
	first.Kill()
	second.Kill()
	first.Start()
	second.Start()
	primaries, _ := c.Settle()
	check(primaries[0])
	grow(c)
	c.Ctl("rebalance --yes")
	target, _ := c.Shard(lastTag)
	check(target)
}
