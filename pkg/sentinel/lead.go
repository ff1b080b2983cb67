package sentinel

import (
	"context"
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/sentinel/internal/ledger"
	"github.com/slotkv/slotkv/pkg/sentinel/internal/mesh"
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
		if !s.ledger.Leading() {
			continue
		}
		if now := s.ledger.Term(); now != term {
			plans, term = planner.Planner{ReplaceAfter: s.ReplaceAfter}, now
		}
		changes := []planner.Change{{Found: &planner.Found{Cluster: s.store.Cluster(), DownAfter: s.DownAfter, Protocol: topology.Spoken().Oldest}}}
		if m := s.ledger.Map(); m != nil {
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

// view returns the running time, and what this sentinel and the other voters know of a map's nodes.
func (s *sentinel) view(m *topology.Map) (planner.Instant, planner.View) {
	voters := slices.DeleteFunc(s.ledger.Seats(), func(seat planner.Seat) bool { return !seat.Voter })
	var others []planner.Opinion
	peers := s.mesh.Peers()
	for _, peer := range peers {
		if peer.Live() && hasSeat(voters, peer.ID) {
			others = append(others, peer.Opinion)
		}
	}
	now, reports, own := s.nodes.observe(m)
	view := planner.View{Map: m, Reports: reports, Verdicts: own.Join(m, others, len(voters)), SentinelsSpeak: s.groupSpeaks(peers)}
	view.Ahead, view.Superseded = s.nodes.witnesses(m)
	return now, view
}

// groupSpeaks returns the newest protocol that all of the group speak, or 0 if one of them is not heard.
func (s *sentinel) groupSpeaks(peers []mesh.Peer) topology.Protocol {
	newest := topology.Spoken().Newest
	for _, seat := range s.ledger.Seats() {
		i := slices.IndexFunc(peers, func(peer mesh.Peer) bool { return peer.ID == seat.ID && peer.Live() })
		if i >= 0 {
			newest = min(newest, peers[i].Speaks.Newest)
		} else if seat.ID != s.id {
			return 0
		}
	}
	return newest
}

// outdated is View.Outdated, but for a node that is ahead only because a commit has overtaken the view.
func (s *sentinel) outdated(view planner.View) error {
	if view.Ahead == nil || s.ledger.Map().Includes(view.Ahead.Seen) {
		return nil
	}
	return view.Outdated()
}

func (s *sentinel) commit(changes ...planner.Change) ([]ledger.Outcome, error) {
	entry := planner.InTerm(s.ledger.Map(), fmt.Sprint(s.boot, "-", s.ledger.Term()), changes)
	outcomes, err := s.ledger.Propose(entry...)
	if err != nil {
		return nil, err
	}
	outcomes = outcomes[len(entry)-len(changes):]
	for i, outcome := range outcomes {
		if outcome.Err == nil && !changes[i].Quiet() {
			s.Logger.Info(changes[i].Describe(outcome.Map), "map", outcome.Map.Version)
		}
	}
	return outcomes, nil
}
