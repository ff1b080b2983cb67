package planner

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

var nodeA, nodeB = topology.Member{ID: "a", Run: "1"}, topology.Member{ID: "b", Run: "1"}

// pairInSync has the primary a and the replica b.
func pairInSync() *topology.Map {
	return commit(founded(2), "t", Change{Register: &Register{Member: nodeA, Addr: "a:1"}}, Change{Register: &Register{Member: nodeB, Addr: "b:1"}},
		Change{AddShards: &AddShards{Shards: [][]topology.Member{{nodeA, nodeB}}}},
		Change{SetInSync: &SetInSync{ShardVersion{1, 1}, []topology.Member{nodeA, nodeB}}})
}

func copyOf(m *topology.Map) topology.Copy { return topology.Copy{Map: m, Settings: m.Settings()} }

func holds(member topology.Member, m *topology.Map) topology.Holding {
	id := topology.CopyID{Cluster: m.Cluster, Seen: m.ID(), Settings: m.SettingsVersion}
	return topology.Holding{Member: member, Addr: string(member.ID) + ":1", Holds: id, Copy: new(copyOf(m))}
}

func sentinelWith(m *topology.Map, term string) []SentinelHolding {
	return []SentinelHolding{{ID: "s", Addr: "s:1", Cluster: m.Cluster, Copies: []topology.Copy{copyOf(m)}, Term: term}}
}

func planFor(t *testing.T, sentinels []SentinelHolding, nodes ...topology.Holding) topology.RecoveryPlan {
	t.Helper()
	plan, _, err := PlanRecovery(Survey{sentinels, nodes}, "r", 0)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func withOption(m *topology.Map, term, value string) *topology.Map {
	return commit(m, term, Change{SetOption: &SetOption{Name: "maxmemory", Value: &value}})
}

func TestARecoveryTakesTheNewestMapOfTheNodesHistory(t *testing.T) {
	old := pairInSync()
	latest := withOption(old, "t", "1")
	unheard := withOption(latest, "t", "2")
	forked := commit(old, "other", note, note, note, note)
	for name, c := range map[string]struct {
		sentinel, b *topology.Map
		want        string
	}{
		"a sentinel has an older one":       {old, old, "1"},
		"a sentinel has a newer one":        {unheard, latest, "2"},
		"an old copy has made more":         {forked, latest, "1"},
		"a node has followed that old copy": {forked, forked, "1"},
	} {
		plan := planFor(t, sentinelWith(c.sentinel, ""), holds(nodeA, latest), holds(nodeB, c.b))
		m := plan.Map
		if got := m.Settings().Options["maxmemory"].Value; got != c.want || len(plan.Doubts) > 0 {
			t.Errorf("%s: got the option %q, with the doubts %v", name, got, plan.Doubts)
		}
		if !m.Replaces(latest.ID(), "a") || !m.Replaces(c.b.ID(), "b") || c.sentinel.Replaces(m.ID(), "a") || !m.Shard(1).Fenced() {
			t.Errorf("%s: the nodes cannot go on to the recovered map, or can go back", name)
		}
	}
}

func TestARecoveryIsOutdatedOnlyByANodeThatItHasHeard(t *testing.T) {
	old := pairInSync()
	later := commit(old, "t", note)
	plan := planFor(t, nil, holds(nodeB, old))
	if m := plan.Map; len(plan.Doubts) != 1 || len(m.Losses) != 1 || !m.Replaces(later.ID(), "a") || m.Replaces(later.ID(), "b") {
		t.Errorf("got the doubts %v and the losses %v", plan.Doubts, m.Losses)
	}
}

func TestAReplicaThatWasLongGoneIsNotMissed(t *testing.T) {
	m := commit(pairInSync(), "t", Change{SetInSync: &SetInSync{ShardVersion{1, 2}, []topology.Member{nodeA}}},
		Change{MarkHealth: &MarkHealth{nodeB, true}})
	if plan := planFor(t, nil, holds(nodeA, m)); len(plan.Doubts) > 0 {
		t.Errorf("got %v", plan.Doubts)
	}
}

func TestCountersPassThoseOfARecoveryThatNobodyKnows(t *testing.T) {
	survey := Survey{Nodes: []topology.Holding{holds(nodeA, pairInSync())}}
	const year = 365 * 24 * time.Hour
	first, _, _ := PlanRecovery(survey, "1", 50*year)
	second, _, _ := PlanRecovery(survey, "2", 50*year+time.Minute)
	if a, b := first.Map, second.Map; b.Epoch <= a.Epoch || b.LastAttempt <= a.LastAttempt || !b.Replaces(a.ID(), "b") || a.LastShard != 1000 {
		t.Errorf("got %+v after %+v", b, a)
	}
}

func TestNothingIsRecoveredBesideALeader(t *testing.T) {
	m := pairInSync()
	if plan := planFor(t, sentinelWith(m, "t"), holds(nodeA, commit(m, "t", note))); !plan.Needless {
		t.Error("a leader is replaced because it has made a map during the survey")
	}
	if plan := planFor(t, sentinelWith(m, "u"), holds(nodeA, commit(m, "t", note))); plan.Needless {
		t.Error("an old copy passes for current")
	}
	led := holds(nodeA, m)
	led.LedBy = "elsewhere"
	if _, _, err := PlanRecovery(Survey{Nodes: []topology.Holding{led}}, "r", 0); err == nil || !strings.Contains(err.Error(), "alive and current") {
		t.Errorf("with a leader that only the nodes reach: %v", err)
	}
}

func TestMapsThatAreUnsoundOrOfTwoClustersAreRefused(t *testing.T) {
	for name, spoil := range map[string]func(*topology.Map){
		"a move of no shard":  func(m *topology.Map) { m.Moves = []topology.Move{{From: 1, To: 9, Attempt: topology.Attempt{ID: 1}}} },
		"a node of no shard":  func(m *topology.Map) { m.Nodes[0].Shard = 9 },
		"an unknown member":   func(m *topology.Map) { m.Shards[0].InSync[0].ID = "z" },
		"a counter too large": func(m *topology.Map) { m.Epoch = 1<<64 - 1 },
	} {
		m := pairInSync().Clone()
		spoil(m)
		if _, _, err := PlanRecovery(Survey{Nodes: []topology.Holding{holds(nodeA, m)}}, "r", 0); !errors.Is(err, ErrNoMap) {
			t.Errorf("%s: %v", name, err)
		}
	}
	other := pairInSync().Clone()
	other.Cluster = "other"
	_, _, err := PlanRecovery(Survey{Nodes: []topology.Holding{holds(nodeA, pairInSync()), holds(nodeB, other)}}, "r", 0)
	if err == nil || !strings.Contains(err.Error(), "several clusters") {
		t.Errorf("got %v", err)
	}
}

// failedOver promotes a node alone, at the end of an empty log.
func failedOver(m *topology.Map, term string, to topology.Member) *topology.Map {
	m = commit(m, term, Change{Fence: &Fence{ShardVersion: versionOf(m.Shard(1))}})
	return commit(m, term, Change{Promote: &Promote{ShardVersion: versionOf(m.Shard(1)), Primary: to, InSync: []topology.Member{to}}})
}

func TestAReplicaTellsOfAPrimaryUnderOtherSentinels(t *testing.T) {
	old := pairInSync()
	one, other := withOption(failedOver(old, "t", nodeB), "t", "1"), failedOver(old, "other", nodeA)
	plan := planFor(t, nil, holds(nodeA, one), holds(nodeB, other))
	if len(plan.Doubts) != 1 || !strings.Contains(plan.Doubts[0].Text, servedOthers) {
		t.Errorf("got %v", plan.Doubts)
	}
}

func TestNodesThatARecoveryDidWithoutDoNotUndoIt(t *testing.T) {
	nodeC := topology.Member{ID: "c", Run: "1"}
	old := commit(pairInSync(), "t", Change{Register: &Register{Member: nodeC, Addr: "c:1"}}).Clone()
	old.Nodes[2].Shard = 1
	recovered := withOption(planFor(t, nil, holds(nodeB, old)).Map, "u", "new")
	cutOff := withOption(old, "t", "old")
	plan := planFor(t, nil, holds(nodeA, cutOff), holds(nodeB, recovered), holds(nodeC, cutOff))
	if got := plan.Map.Settings().Options["maxmemory"].Value; got != "new" {
		t.Errorf("got the option %q from %s", got, plan.Source)
	}
}
