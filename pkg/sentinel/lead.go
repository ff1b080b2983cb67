package sentinel

import (
	"context"
	"slices"

	"github.com/slotkv/slotkv/internal/decide"
	"github.com/slotkv/slotkv/internal/topology"
	"github.com/slotkv/slotkv/pkg/sentinel/internal/ledger"
)

// lead commits what the planner decides, whenever this sentinel is the leader. All that one step decides
// goes into one entry, so shards fail over side by side.
func (s *sentinel) lead(ctx context.Context) {
	var planner decide.Planner
	var term uint64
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
			planner, term = decide.Planner{ReplaceAfter: s.ReplaceAfter}, now
		}
		changes := []decide.Change{{Found: &decide.Found{Cluster: s.store.Cluster(), DownAfter: s.DownAfter}}}
		if m := s.ledger.Map(); m != nil {
			changes = planner.Step(s.view(m))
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
func (s *sentinel) view(m *topology.Map) (decide.Instant, decide.View) {
	voters := slices.DeleteFunc(s.ledger.Seats(), func(seat decide.Seat) bool { return !seat.Voter })
	var others []decide.Opinion
	for _, peer := range s.mesh.Peers() {
		if peer.Live() && hasSeat(voters, peer.ID) {
			others = append(others, peer.Opinion)
		}
	}
	now, reports, own := s.nodes.observe(m)
	return now, decide.View{Map: m, Reports: reports, Verdicts: own.Join(m, others, len(voters))}
}

func (s *sentinel) commit(changes ...decide.Change) ([]ledger.Outcome, error) {
	outcomes, err := s.ledger.Propose(changes...)
	for i, outcome := range outcomes {
		if outcome.Err == nil {
			s.Logger.Info(changes[i].Describe(outcome.Map), "map", outcome.Map.Version)
		}
	}
	return outcomes, err
}
