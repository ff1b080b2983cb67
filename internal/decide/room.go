package decide

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// crampedRetry is how long a move whose target ran out of room waits before it is tried with no more room
// than before. The slots may have shrunk.
const crampedRetry = time.Minute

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

// cramped says why a move's target cannot take the next attempt, which needs more than tooLittle, or returns "".
func (v View) cramped(move *topology.Move, tooLittle int64) string {
	room, size := v.room(move.To), max(v.size(move.From, firstSlots(move.Slots)), tooLittle+tooLittle/10)
	if size > 0 && size > room {
		return noRoom(move.To, room, size)
	}
	return ""
}

func (p *Planner) hasRoom(s *step, move *topology.Move) bool {
	tooLittle := move.Needs
	if tooLittle > 0 && p.cramped.lasted(route{move.From, move.To}, s.now) >= crampedRetry {
		tooLittle = 0
	}
	return s.cramped(move, tooLittle) == ""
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
