package sentinel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
)

var errNoLeader = tryAgain{errors.New("the sentinels have no leader")}

// changes returns a command that reads a request, and commits the change that plan makes of it.
func changes[Request any](plan func(planner.View, Request) (planner.Change, error)) command {
	return command{arity: 2, run: func(s *sentinel, argument []byte) (any, error) {
		var request Request
		if err := readRequest(argument, &request); err != nil {
			return nil, err
		}
		return s.change(func(v planner.View) (planner.Change, error) { return plan(v, request) })
	}}
}

func readRequest(argument []byte, request any) error {
	// A move takes 4 KB once it is read, however short its text, so they are counted first.
	var count struct{ Moves []struct{} }
	_ = json.Unmarshal(argument, &count)
	if len(count.Moves) > planner.MaxMoves {
		return fmt.Errorf("at most %d moves can be under way", planner.MaxMoves)
	}
	if err := json.Unmarshal(argument, request); err != nil {
		return fmt.Errorf("the request cannot be read: %.200w", err)
	}
	return nil
}

func (s *sentinel) change(plan func(planner.View) (planner.Change, error)) (*topology.Map, error) {
	if !s.ledger.Leading() || s.ledger.Map() == nil {
		return nil, errNoLeader
	}
	for {
		_, view := s.view(s.ledger.Map())
		if err := s.outdated(view); err != nil {
			return nil, err
		}
		change, err := plan(view)
		if err == nil {
			_, err = planner.Apply(view.Map, change)
		}
		if err != nil {
			return nil, err
		}
		outcomes, err := s.commit(change)
		if err != nil {
			return nil, tryAgain{err}
		}
		if outcomes[0].Err == nil { // Otherwise another change came first, and this one is planned again.
			return outcomes[0].Map, nil
		}
	}
}

func addShards(v planner.View, request topology.AddShards) (planner.Change, error) {
	if count := len(slices.Concat(request.Shards...)); max(count, len(request.Shards)) > planner.MaxNodes {
		return planner.Change{}, fmt.Errorf("a cluster has at most %d nodes", planner.MaxNodes)
	}
	return planner.NewShards(v, request)
}

func removeNode(_ planner.View, id topology.NodeID) (planner.Change, error) {
	return planner.Change{RetireNode: &planner.RetireNode{Node: id}}, nil
}

func acknowledge(_ planner.View, version uint64) (planner.Change, error) {
	return planner.Change{Acknowledge: &planner.Acknowledge{Version: version}}, nil
}

func recordImport(_ planner.View, request planner.Import) (planner.Change, error) {
	return planner.Change{Import: &request}, nil
}

func (s *sentinel) removeSentinel(argument []byte) (any, error) {
	var id string
	if err := readRequest(argument, &id); err != nil {
		return nil, err
	}
	if !s.ledger.Leading() {
		return nil, errNoLeader
	}
	s.mesh.Probe(context.Background())
	if err := planner.CheckUnseat(append(s.otherSeats(0), planner.Seat{ID: s.id, Seated: true, Voter: true, Live: true}), id); err != nil {
		return nil, err
	}
	if err := s.reseat(planner.Reseat{Action: planner.Remove, ID: id}); err != nil {
		return nil, tryAgain{err}
	}
	return s.ledger.Map(), nil
}
