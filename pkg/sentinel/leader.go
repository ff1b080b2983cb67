package sentinel

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/sentinel/internal/gossip"
	"github.com/slotkv/slotkv/pkg/sentinel/internal/raftlog"
)

// lead commits what the planner decides, whenever this sentinel is the leader. All that one step decides
// goes into one entry, so shards fail over side by side.
func (s *sentinel) lead(ctx context.Context) {
	var plans planner.Planner
	var term uint64
	var warned bool
	for {
		select {
		case <-s.leaderNews:
		case <-ctx.Done():
			return
		}
		if !s.raft.Leading() {
			continue
		}
		if now := s.raft.Term(); now != term {
			plans = planner.Planner{ReplaceAfter: s.ReplaceAfter}
			term = now
		}
		var changes []planner.Change
		if m := s.raft.Map(); m == nil {
			changes = s.firstChange()
		} else {
			now, view := s.view(m)
			outdated := s.outdated(view)
			if outdated != nil && !warned {
				s.Logger.Error(outdated.Error())
			}
			warned = outdated != nil
			changes = plans.Step(now, view)
		}
		if len(changes) == 0 {
			continue
		}
		if _, err := s.commit(changes...); err != nil && ctx.Err() == nil {
			s.Logger.Warn("cannot change the map", "error", err)
		}
	}
}

// firstChange returns what gives a new group its map.
func (s *sentinel) firstChange() []planner.Change {
	group := s.store.Group()
	if group.Recovery.Version == 0 {
		return []planner.Change{{Bootstrap: &planner.Bootstrap{Cluster: group.Cluster, DownAfter: s.DownAfter, Lease: s.Lease, Protocol: topology.Spoken().Oldest}}}
	}
	seed, err := s.store.Seed()
	if seed == nil || err != nil {
		s.fail(errors.Join(fmt.Errorf("%s has lost the recovered map; give this sentinel an empty --dir, and run `clusterctl recover` again", s.Dir), err))
		return nil
	}
	return []planner.Change{{Recover: seed}}
}

// view returns the running time, and what this sentinel and the other voters know of a map's nodes.
func (s *sentinel) view(m *topology.Map) (planner.Instant, planner.View) {
	voters := slices.DeleteFunc(s.raft.Servers(), func(server planner.RaftServer) bool { return !server.Voter })
	var others []planner.Opinion
	peers := s.gossip.Peers()
	for _, peer := range peers {
		if peer.Live() && hasServer(voters, peer.ID) {
			others = append(others, peer.Opinion)
		}
	}
	now, reports, own := s.nodes.observe(m)
	view := planner.View{Map: m, Reports: reports, Verdicts: own.Join(m, others, len(voters)), SentinelsSpeak: s.groupSpeaks(peers)}
	view.Ahead, view.Superseded = s.nodes.conflicts(m)
	return now, view
}

// groupSpeaks returns the newest protocol that all of the group speak, or 0 if one of them is not heard.
func (s *sentinel) groupSpeaks(peers []gossip.Peer) topology.Protocol {
	newest := topology.Spoken().Newest
	for _, server := range s.raft.Servers() {
		i := slices.IndexFunc(peers, func(peer gossip.Peer) bool { return peer.ID == server.ID && peer.Live() })
		if i >= 0 {
			newest = min(newest, peers[i].Speaks.Newest)
		} else if server.ID != s.id {
			return 0
		}
	}
	return newest
}

// outdated is View.Outdated, but for a node that is ahead only because a commit has overtaken the view.
func (s *sentinel) outdated(view planner.View) error {
	if view.Ahead == nil || s.raft.Map().Replaces(view.Ahead.Seen, view.Ahead.ID) {
		return nil
	}
	return view.Outdated()
}

func (s *sentinel) isOutdated(m *topology.Map) bool {
	ahead, _ := s.nodes.conflicts(m)
	return s.outdated(planner.View{Map: m, Ahead: ahead}) != nil
}

// term returns the id of this sentinel's latest time as the leader.
func (s *sentinel) term() string { return fmt.Sprint(s.boot, "-", s.raft.Term()) }

func (s *sentinel) commit(changes ...planner.Change) ([]raftlog.Outcome, error) {
	entry := planner.InTerm(s.raft.Map(), s.term(), changes)
	outcomes, err := s.raft.Propose(entry...)
	if err != nil {
		return nil, err
	}
	outcomes = outcomes[len(entry)-len(changes):]
	for i, outcome := range outcomes {
		if outcome.Err == nil && !changes[i].Quiet() {
			s.Logger.Info(outcome.Event.Text, "map", outcome.Event.Version)
		}
	}
	return outcomes, nil
}
