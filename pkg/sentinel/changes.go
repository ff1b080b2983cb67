package sentinel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/decide"
	"github.com/slotkv/slotkv/internal/topology"
)

var errNoLeader = tryAgain{errors.New("the sentinels have no leader")}

// changes returns a command that reads a request, and commits the change that plan makes of it.
func changes[Request any](plan func(decide.View, Request) (decide.Change, error)) command {
	return command{arity: 2, run: func(s *sentinel, argument []byte) (any, error) {
		var request Request
		if err := readRequest(argument, &request); err != nil {
			return nil, err
		}
		return s.change(func(v decide.View) (decide.Change, error) { return plan(v, request) })
	}}
}

func readRequest(argument []byte, request any) error {
	// A move takes 4 KB once it is read, however short its text, so they are counted first.
	var count struct{ Moves []struct{} }
	if _ = json.Unmarshal(argument, &count); len(count.Moves) > decide.MaxMoves {
		return fmt.Errorf("at most %d moves can be under way", decide.MaxMoves)
	}
	if err := json.Unmarshal(argument, request); err != nil {
		return fmt.Errorf("the request cannot be read: %.200w", err)
	}
	return nil
}

func (s *sentinel) change(plan func(decide.View) (decide.Change, error)) (*topology.Map, error) {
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
			_, err = decide.Apply(view.Map, change)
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

func addShards(v decide.View, request topology.AddShards) (decide.Change, error) {
	if count := len(slices.Concat(request.Shards...)); max(count, len(request.Shards)) > decide.MaxNodes {
		return decide.Change{}, fmt.Errorf("a cluster has at most %d nodes", decide.MaxNodes)
	}
	return decide.NewShards(v, request)
}

func removeNode(_ decide.View, id topology.NodeID) (decide.Change, error) {
	return decide.Change{RetireNode: &decide.RetireNode{Node: id}}, nil
}

func acknowledge(_ decide.View, version uint64) (decide.Change, error) {
	return decide.Change{Acknowledge: &decide.Acknowledge{Version: version}}, nil
}

func recordImport(_ decide.View, request decide.Import) (decide.Change, error) {
	return decide.Change{Import: &request}, nil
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
	if err := decide.CheckUnseat(append(s.otherSeats(0), decide.Seat{ID: s.id, Seated: true, Voter: true, Live: true}), id); err != nil {
		return nil, err
	}
	if err := s.reseat(decide.Reseat{Action: decide.Remove, ID: id}); err != nil {
		return nil, tryAgain{err}
	}
	return s.ledger.Map(), nil
}
