package planner

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// roomWait is how long a move waits for room while no slots are moving, before it is given up. A shard
// takes a few seconds to free the slots that it has given away.
const roomWait = 5 * time.Second

// room returns the bytes that every in-sync member of a shard can take in. A cache makes room by evicting.
func (v View) room(id topology.ShardID) int64 {
	room := int64(math.MaxInt64)
	for _, member := range v.Map.Shard(id).InSync {
		if report := v.report(member); report != nil && !v.Map.Cache {
			room = min(room, topology.Room(report.Memory, report.MaxMemory))
		}
	}
	return room
}

// size estimates the bytes in some slots of a shard, as if all of its slots were alike. The target itself
// gives up an attempt that proves larger.
func (v View) size(id topology.ShardID, set slots.Set) int64 {
	shard := v.Map.Shard(id)
	report := v.report(shard.Primary)
	if report == nil || report.Keys == 0 {
		return 0
	}
	return report.Memory / int64(max(shard.Slots.Len(), 1)) * int64(set.Len())
}

func noRoom(target topology.ShardID, room, size int64) string {
	const mib = 1 << 20
	return fmt.Sprintf("shard %d has room for %.1f MiB, and the slots take %.1f MiB or more; raise its maxmemory, or delete keys",
		target, float64(max(room, 0))/mib, float64(size)/mib)
}

// lacksRoom says why a move's target cannot take the next attempt, or returns "".
func (v View) lacksRoom(move *topology.Move) string {
	room := v.room(move.To)
	size := max(v.size(move.From, firstSlots(move.Slots)), move.Needs+move.Needs/10)
	if size > 0 && size > room {
		return noRoom(move.To, room, size)
	}
	return ""
}

// giveUpMovesWithoutRoom ends the moves that have no prospect of room, since they would stand in the way of all others.
func (p *Planner) giveUpMovesWithoutRoom(s *step) {
	if slices.ContainsFunc(s.Map.Moves, func(move topology.Move) bool { return move.Attempt.ID != 0 }) {
		return
	}
	moves := slices.Clone(s.Map.Moves)
	for i := range moves {
		move := &moves[i]
		if why := s.lacksRoom(move); why != "" && p.withoutRoom.lasted(route{move.From, move.To}, s.now) >= roomWait {
			s.propose(Change{GiveUpMove: &GiveUpMove{From: move.From, To: move.To, Slots: move.Slots, Reason: why}})
		}
	}
}

// GiveUpMove takes a move that has no attempt out of the map. Its slots stay where they are, and so does their shard.
type GiveUpMove struct {
	From   topology.ShardID `json:"from"`
	To     topology.ShardID `json:"to"`
	Slots  slots.Set        `json:"slots"`
	Reason string           `json:"reason"`
}

func (g *GiveUpMove) matches(move topology.Move) bool {
	return move.From == g.From && move.To == g.To && move.Slots == g.Slots && move.Attempt.ID == 0
}

func (g *GiveUpMove) check(m *topology.Map) error {
	if !slices.ContainsFunc(m.Moves, g.matches) {
		return errOutdated
	}
	return nil
}

func (g *GiveUpMove) apply(m *topology.Map) {
	m.Moves = slices.DeleteFunc(m.Moves, g.matches)
	m.Shard(g.From).Retiring = false
	m.Pinned = m.Pinned.Without(g.Slots)
}

func (g *GiveUpMove) describe(*topology.Map) string {
	return fmt.Sprintf("gave up moving slots %.80s from shard %d to shard %d: %s", g.Slots, g.From, g.To, g.Reason)
}

// checkRoom says which target of some sound moves would be too full once they, and those under way, are done.
func (v View) checkRoom(moves []topology.Move) error {
	gains := make(map[topology.ShardID]int64)
	for _, move := range slices.Concat(v.Map.Moves, moves) {
		size := v.size(move.From, move.Slots)
		gains[move.From] -= size
		gains[move.To] += size
	}
	for i := range moves {
		target := moves[i].To
		if gain, room := gains[target], v.room(target); gain > 0 && gain > room {
			return fmt.Errorf("nothing was moved: %s", noRoom(target, room, gain))
		}
	}
	return nil
}

// NewMoves turns a request into a change.
func NewMoves(v View, request AddMoves) (Change, error) {
	if err := request.check(v.Map); err != nil {
		return Change{}, err
	}
	return Change{AddMoves: &request}, v.checkRoom(request.Moves)
}

// NewRetireShard turns a request into a change.
func NewRetireShard(v View, request RetireShard) (Change, error) {
	if err := request.check(v.Map); err != nil {
		return Change{}, err
	}
	return Change{RetireShard: &request}, v.checkRoom(request.Moves)
}
