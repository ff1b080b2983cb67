package planner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// MaxMoves is the most moves in the map; a request for more is refused. A rebalance needs fewer than
// there are shards.
const MaxMoves = MaxNodes

// AddMoves records moves.
type AddMoves topology.AddMoves

func (a *AddMoves) check(m *topology.Map) error {
	if len(a.Moves) == 0 || len(a.Moves)+len(m.Moves) > MaxMoves {
		return fmt.Errorf("give at least one move; at most %d can be under way", MaxMoves)
	}
	var moving slots.Set
	for i := range m.Moves {
		moving = moving.Union(m.Moves[i].Slots)
	}
	for i := range a.Moves {
		if err := checkMove(m, &a.Moves[i], moving); err != nil {
			return err
		}
		moving = moving.Union(a.Moves[i].Slots)
	}
	return nil
}

func checkMove(m *topology.Map, move *topology.Move, moving slots.Set) error {
	for _, id := range []topology.ShardID{move.From, move.To} {
		if m.Shard(id) == nil {
			return fmt.Errorf("there is no shard %d", id)
		}
	}
	foreign := move.Slots.Without(m.Shard(move.From).Slots)
	taken := move.Slots.Intersect(moving)
	switch {
	case move.From == move.To:
		return fmt.Errorf("shard %d is both source and target", move.From)
	case m.Shard(move.To).Retiring:
		return fmt.Errorf("shard %d is being removed", move.To)
	case move.Slots.Len() == 0:
		return errors.New("a move needs at least one slot")
	case move.Attempt != topology.Attempt{} || move.Needs != 0:
		return errors.New("a new move cannot have an attempt")
	case foreign.Len() > 0:
		return fmt.Errorf("shard %d does not own slots %.80s", move.From, foreign)
	case taken.Len() > 0:
		return fmt.Errorf("slots %.80s are in another move", taken)
	}
	return nil
}

func (a *AddMoves) apply(m *topology.Map) { m.Moves = append(m.Moves, a.Moves...) }

func (a *AddMoves) describe(*topology.Map) string {
	total := 0
	for i := range a.Moves {
		total += a.Moves[i].Slots.Len()
	}
	return fmt.Sprintf("slots to move: %d more", total)
}

// StartAttempt begins an attempt at some slots of a move.
type StartAttempt struct {
	From    topology.ShardID `json:"from"`
	To      topology.ShardID `json:"to"`
	Attempt topology.Attempt `json:"attempt"`
}

func (s *StartAttempt) move(m *topology.Map) int {
	return slices.IndexFunc(m.Moves, func(move topology.Move) bool {
		return move.From == s.From && move.To == s.To && s.Attempt.Slots.Without(move.Slots).Len() == 0
	})
}

func (s *StartAttempt) check(m *topology.Map) error {
	if s.Attempt.ID != m.LastAttempt+1 || s.Attempt.Slots.Len() == 0 || s.move(m) < 0 {
		return errOutdated
	}
	for _, id := range []topology.ShardID{s.From, s.To} {
		if shard := m.Shard(id); shard.Fenced() || shard.Handover.ID != 0 || m.ActiveMove(id) != nil {
			return errOutdated
		}
	}
	return nil
}

func (s *StartAttempt) apply(m *topology.Map) {
	m.LastAttempt = s.Attempt.ID
	m.Moves[s.move(m)].Attempt = s.Attempt
	target := m.Shard(s.To)
	target.Shed = target.Shed.Without(s.Attempt.Slots)
}

func (s *StartAttempt) describe(*topology.Map) string {
	return fmt.Sprintf("attempt %d: slots %.80s from shard %d to shard %d", s.Attempt.ID, s.Attempt.Slots, s.From, s.To)
}

// An AttemptRef names the attempt that a change ends.
type AttemptRef struct {
	Attempt topology.AttemptID `json:"attempt"`
}

func (e AttemptRef) move(m *topology.Map) int {
	return slices.IndexFunc(m.Moves, func(move topology.Move) bool { return move.Attempt.ID == e.Attempt })
}

func (e AttemptRef) check(m *topology.Map) error {
	if e.Attempt == 0 || e.move(m) < 0 {
		return errOutdated
	}
	return nil
}

// Flip gives an attempt's slots to its target.
type Flip struct{ AttemptRef }

func (f *Flip) apply(m *topology.Map) {
	i := f.move(m)
	move := &m.Moves[i]
	from := m.Shard(move.From)
	to := m.Shard(move.To)
	moved := move.Attempt.Slots
	from.Slots = from.Slots.Without(moved)
	to.Slots = to.Slots.Union(moved)
	from.Shed = from.Shed.Union(moved)
	move.Slots = move.Slots.Without(moved)
	move.Attempt = topology.Attempt{}
	move.Needs = 0
	if move.Slots.Len() == 0 {
		m.Moves = slices.Delete(m.Moves, i, i+1)
	}
}

func (f *Flip) describe(*topology.Map) string { return fmt.Sprintf("attempt %d: flipped", f.Attempt) }

// AbortAttempt ends an attempt and leaves its slots to be tried again.
type AbortAttempt struct {
	AttemptRef
	Reason string `json:"reason"`
	Needs  int64  `json:"needs,omitempty"` // see topology.Move
}

func (a *AbortAttempt) apply(m *topology.Map) {
	move := &m.Moves[a.move(m)]
	move.Needs = a.Needs
	abort(m, move)
}

func abort(m *topology.Map, move *topology.Move) {
	target := m.Shard(move.To)
	target.Shed = target.Shed.Union(move.Attempt.Slots)
	move.Attempt = topology.Attempt{}
}

func (a *AbortAttempt) describe(*topology.Map) string {
	return fmt.Sprintf("attempt %d: aborted: %s", a.Attempt, a.Reason)
}
