package sentinel

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

func anyMap(*topology.Map) bool { return true }

func (g group) leader() (leader int) {
	await(g[0].t, "a leader", func() bool {
		leader = slices.Index(g.addrs(), leaderOf(g[0].status()))
		return leader >= 0
	})
	return leader
}

func TestSoleSentinelFailsOverAndMoves(t *testing.T) {
	t.Parallel()
	p := newProcess(t, 1).start()
	a := startShard(t, p, p.addr(), p.addr()) // A node may know a sentinel twice.
	await(t, "the offsets", a.holds(func() bool { return a.offsets["b"] == 10 && a.offsets["c"] == 20 }))
	group{p}.failOver(a)

	startNode(t, "d", 0, p.addr())
	p.change(topology.CmdAddShards, topology.AddShards{LastShard: 1, Shards: [][]topology.NodeID{{"d"}}},
		func(m *topology.Map) bool { return m.LastShard == 2 })
	p.change(topology.CmdMove, topology.AddMoves{Moves: []topology.Move{{From: 1, To: 2, Slots: slots.Span(0, 1200)}}},
		func(m *topology.Map) bool { return len(m.Moves) > 0 || m.LastAttempt > 0 })
	m := p.awaitMap("the move to end", func(m *topology.Map) bool { return len(m.Moves) == 0 })
	if got := m.Shard(2).Slots.String(); got != "0-1200" || m.LastAttempt != 3 {
		t.Errorf("shard 2 owns %s after %d attempts, want 0-1200 after 3", got, m.LastAttempt)
	}
}

func TestFailoverOutlivesTheLeader(t *testing.T) {
	t.Parallel()
	g := newGroup(t).start()
	a := startShard(t, g[(g.leader()+1)%3], g.addrs()...)
	leader := g.leader()
	g[leader].stop()
	rest := slices.Delete(slices.Clone(g), leader, leader+1)
	rest.failOver(a)

	// The last one standing gives its own view, and changes nothing.
	rest[0].stop()
	await(t, "the leader to be missed", func() bool { return leaderOf(rest[1].status()) == "" })
	if m := rest[1].status().Map; m == nil || m.LastShard != 1 {
		t.Errorf("without a leader the map is %v", m)
	}
	if err := rest[1].ask(nil, topology.CmdMove, "{}"); err == nil || !strings.HasPrefix(err.Error(), "TRYAGAIN") {
		t.Errorf("without a leader a move gets %v", err)
	}

	g[leader].start().awaitMap("the old leader to catch up", func(m *topology.Map) bool { return m.Shard(1).Primary.ID == "c" })
}

func TestRestartWithShuffledAddresses(t *testing.T) {
	t.Parallel()
	g := newGroup(t).start()
	a := startShard(t, g[0], g.addrs()...)
	before := g[0].awaitMap("a map", anyMap)
	g.stop()
	g[0].Port, g[1].Port, g[2].Port = g[1].Port, g[2].Port, g[0].Port
	g.start().failOver(a)
	if after := g[0].awaitMap("a map", anyMap); after.Cluster != before.Cluster {
		t.Errorf("the cluster was %s and is %s", before.Cluster, after.Cluster)
	}
}

func TestEachSentinelIsReplacedByABlankOne(t *testing.T) {
	t.Parallel()
	g, fresh := newGroup(t).start(), newGroup(t)
	fresh[0].Port = g[0].Port // One takes over the address of the voter that it replaces.
	a := startShard(t, g[0], slices.Concat(g.addrs(), fresh.addrs()[1:])...)
	for i, blank := range fresh {
		g[i].stop()
		blank.Join = []string{g[(i+1)%3].addr()}
		g[i] = blank.start()
		g.awaitWhole()
	}

	// They find each other again without --join.
	g.stop()
	for _, p := range g {
		p.Join = nil
	}
	g.start().failOver(a)
}

func TestBlankSentinelsFoundNothingBesideAnOldCluster(t *testing.T) {
	t.Parallel()
	g := newGroup(t).start()
	startShard(t, g[0], g.addrs()...)
	old := g[0].awaitMap("a map", anyMap).Cluster
	g.stop()

	// Two have lost their folders. They are told by the third, which cannot lead on their votes.
	lost := []string{g[1].Dir, g[2].Dir}
	g[1].Dir, g[2].Dir = t.TempDir(), t.TempDir()
	for _, p := range g {
		p.start()
	}
	for _, p := range g[1:] {
		p.awaitLog("knows cluster " + old)
		if status := p.status(); status.Map != nil || leaderOf(status) != "" {
			t.Errorf("a blank sentinel has the status %+v", status)
		}
	}

	// With one of the folders back there is a majority, which takes the other blank one in.
	g[1].stop()
	g[1].Dir = lost[0]
	g[1].start()
	g.awaitWhole()
	g[2].awaitMap("the old map", func(m *topology.Map) bool { return m.Cluster == old && m.LastShard == 1 })
}

func TestNodeOfAnOldClusterPreventsANewOne(t *testing.T) {
	t.Parallel()
	first, second := newProcess(t, 2).start(), newProcess(t, 2)
	node := startNode(t, "a", 0, first.addr())
	node.receive(topology.MsgMap, []byte(`{"cluster":"old","version":1}`))
	first.awaitLog("the node at a:6379 knows cluster old")
	second.Join = []string{first.addr()}
	second.start().awaitLog("waiting for the sentinels to agree")
	if first.status().Map != nil || second.status().Map != nil {
		t.Error("they have founded a cluster")
	}
}

func TestNamesThatResolveLateOrHang(t *testing.T) {
	t.Parallel()
	g, names := newGroup(t), new(resolver)
	join := []string{"hangs:26379"}
	for i, p := range g {
		join = append(join, fmt.Sprintf("s%d.test:%d", i, p.Port))
	}
	for _, p := range g {
		p.Join, p.lookup = join, names.lookup
		p.start()
	}
	g[0].awaitLog("1 of 3 have met")
	names.on.Store(true)
	g.awaitWhole()
	a := startShard(t, g[0], g.addrs()...)
	names.on.Store(false)
	g.failOver(a)
}

func TestLeaderThatCannotHearANodeStepsAside(t *testing.T) {
	t.Parallel()
	g := newGroup(t).start()
	a := startShard(t, g[0], g.addrs()...)
	leader := g.leader()
	a.kill()
	startNode(t, "a", 0, slices.Delete(g.addrs(), leader, leader+1)...)
	g[0].awaitMap("the new run to be in sync", func(m *topology.Map) bool {
		return m.Node("a").Run != a.report.Run && m.Shard(1).IsInSync(m.Node("a").Member)
	})
}

func TestClustersStayApart(t *testing.T) {
	t.Parallel()
	ours, theirs := newProcess(t, 1).start(), newProcess(t, 1).start()
	cluster := ours.awaitMap("a map", anyMap).Cluster
	other := theirs.awaitMap("a map", anyMap).Cluster
	theirs.stop()
	theirs.Join = []string{ours.addr()}
	theirs.start().awaitLog("belongs to another cluster, " + cluster)

	node := startNode(t, "a", 0, ours.addr())
	node.receive(topology.MsgMap, fmt.Appendf(nil, `{"cluster":%q,"version":99}`, other))
	await(t, "the node to be refused", node.holds(func() bool { return strings.Contains(node.refusal, "belongs to cluster "+other) }))
}

func TestCopyOfARunningNodeIsRefused(t *testing.T) {
	t.Parallel()
	p := newProcess(t, 1).start()
	original := startNode(t, "a", 0, p.addr())
	run := p.awaitMap("the node to join", func(m *topology.Map) bool { return len(m.Nodes) == 1 }).Nodes[0].Run
	twin := startNode(t, "a", 0, p.addr())
	await(t, "the copy to be refused", twin.holds(func() bool { return strings.Contains(twin.refusal, "has the same id") }))
	if now := p.awaitMap("a map", anyMap).Nodes[0].Run; now != run {
		t.Errorf("the run has changed from %s to %s", run, now)
	}
	original.kill()
	p.awaitMap("the copy to take over", func(m *topology.Map) bool { return m.Nodes[0].Run != run })
}
