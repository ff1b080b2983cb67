package planner

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

func commit(m *topology.Map, term string, changes ...Change) *topology.Map {
	for _, change := range InTerm(m, term, changes) {
		m = must(Apply(m, change))
	}
	return m
}

func founded(protocol topology.Protocol) *topology.Map {
	return commit(nil, "", Change{Bootstrap: &Bootstrap{Cluster: "test", DownAfter: time.Second, Protocol: protocol}})
}

var note = Change{Note: &Note{}}

func TestAMapIncludesItsOwnPastAndNoOther(t *testing.T) {
	copied := commit(founded(2), "a", note)
	latest := commit(copied, "a", note, note)
	restored := commit(copied, "b", note, note, note)
	if !latest.Includes(copied.ID()) || !restored.Includes(copied.ID()) || !latest.Includes(latest.ID()) || !copied.Includes(topology.MapID{}) {
		t.Error("a map does not include its own past")
	}
	if copied.Includes(latest.ID()) || restored.Includes(latest.ID()) {
		t.Error("an old copy includes a map that came after it")
	}
	for term := range 2 * topology.MaxTerms {
		latest = commit(latest, fmt.Sprint(term), note)
	}
	if len(latest.Terms) != topology.MaxTerms || !latest.Includes(copied.ID()) {
		t.Errorf("with %d terms, a node that was away for long is taken to be ahead", len(latest.Terms))
	}
}

func TestAProtocolIsTakenUpOnceEveryMemberSpeaksIt(t *testing.T) {
	m, planner := founded(2), new(Planner)
	step := func(sentinels topology.Protocol, id topology.NodeID, run topology.RunID, speaks topology.Protocol) {
		report := &topology.Report{Member: topology.Member{ID: id, Run: run}, Addr: "a:1", Speaks: topology.Protocols{Oldest: 2, Newest: speaks}}
		for range 2 {
			m = commit(m, "a", planner.Step(0, View{Map: m, Reports: map[topology.NodeID]*topology.Report{id: report}, SentinelsSpeak: sentinels})...)
		}
	}
	step(2, "a", "1", 2)
	step(3, "b", "1", 3) // while a, which is not heard, has yet to be upgraded
	step(0, "a", "2", 3) // while a sentinel is down
	if m.Protocol != 2 {
		t.Fatalf("protocol %d shuts a member out", m.Protocol)
	}
	step(3, "a", "2", 3)
	if m.Protocol != 3 {
		t.Fatalf("the protocol is %d", m.Protocol)
	}
	for want, speaks := range map[string]topology.Protocols{"start a newer one": {Oldest: 2, Newest: 2}, "one release at a time": {Oldest: 4, Newest: 5}} {
		report := &topology.Report{Member: topology.Member{ID: "c", Run: "1"}, Addr: "c:1", Speaks: speaks}
		if err := Admit(m, report); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v", speaks, err)
		}
	}
}

func TestAMapOfProtocolOneIsUpgradedAtOnce(t *testing.T) {
	a, b := topology.Member{ID: "a", Run: "1"}, topology.Member{ID: "b", Run: "1"}
	m := commit(founded(0), "a", Change{Register: &Register{Member: a, Addr: "a:1"}}, Change{Register: &Register{Member: b, Addr: "b:1"}},
		Change{AddShards: &AddShards{Shards: [][]topology.Member{{a}, {b}}}})
	m = commit(m, "a", new(Planner).Step(0, View{Map: m})...)
	if first := m.Shard(1); m.Protocol != 2 || first.PrimaryEpoch != 0 || first.Shed != m.Shard(2).Slots {
		t.Errorf("protocol %d, with shard 1 shedding %s since epoch %d", m.Protocol, first.Shed, first.PrimaryEpoch)
	}
}

func TestARunIsSupersededByALaterOneAndNotByAnEarlier(t *testing.T) {
	run := func(id topology.RunID) topology.Member { return topology.Member{ID: "a", Run: id} }
	m := commit(founded(2), "a", Change{Register: &Register{Member: run("2"), Addr: "a:1"}})
	report := &topology.Report{Member: run("2"), Addr: "a:1", Speaks: topology.Spoken(), Seen: m.ID(), Registered: true, Ancestors: []topology.RunID{"1"}}
	for replacement, want := range map[topology.RunID]error{"1": nil, "3": ErrSuperseded} {
		replaced := commit(m, "a", Change{Register: &Register{Member: run(replacement), Addr: "b:1", PrevRun: "2"}})
		if err := Admit(replaced, report); !errors.Is(err, want) {
			t.Errorf("after run %s: got %v, want %v", replacement, err, want)
		}
	}
}
