package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	attemptSlots = 512                    // the most that one flip pauses and one abort wastes
	stallAfter   = 30 * time.Second       // without progress, an attempt is aborted
	pauseLimit   = 3                      // times down-after that a source stays paused before an abort frees it
	retryPause   = 500 * time.Millisecond // between an abort and the next attempt on that route
)

type route struct{ from, to topology.ShardID }

// progress is what the leader has seen of an attempt.
type progress struct {
	sent, received int64
	movedAt        Instant
	paused         bool
	pausedAt       Instant
	broken         bool
	brokenAt       Instant
}

func (g *progress) observe(now Instant, source, target topology.MigrationProgress) {
	if source.Bytes > g.sent || target.Bytes > g.received {
		g.sent = max(g.sent, source.Bytes)
		g.received = max(g.received, target.Bytes)
		g.movedAt = now
	}
	if source.Ready && !g.paused {
		g.paused = true
		g.pausedAt = now
	}
	if source.Failed == topology.TargetGone && !g.broken {
		g.broken = true
		g.brokenAt = now
	}
}

// migration returns what a shard's primary says of an attempt, which may be nothing.
func (v View) migration(shard topology.ShardID, attempt topology.AttemptID) topology.MigrationProgress {
	if report := v.report(v.Map.Shard(shard).Primary); report != nil && report.Migration.Attempt == attempt {
		return report.Migration
	}
	return topology.MigrationProgress{}
}

func (p *Planner) endAttempts(s *step) {
	if p.retryAt == nil {
		p.retryAt = make(map[route]Instant)
	}
	attempts := make(map[topology.AttemptID]progress)
	moves := slices.Clone(s.Map.Moves)
	for i := range moves {
		move := &moves[i]
		id := moves[i].Attempt.ID
		if id == 0 {
			continue
		}
		seen, known := p.attempts[id]
		if !known {
			seen.movedAt = s.now
		}
		source := s.migration(move.From, id)
		target := s.migration(move.To, id)
		seen.observe(s.now, source, target)
		attempts[id] = seen
		// A target that has no room hangs up before it can report that, and the abort must record what it needs.
		if seen.broken && s.now-seen.brokenAt < s.Map.DownAfter {
			source.Failed = ""
		}

		abort := func(reason string) {
			p.retryAt[route{move.From, move.To}] = s.now + retryPause
			s.propose(Change{AbortAttempt: &AbortAttempt{AttemptRef{id}, reason, target.Needs}})
		}
		switch failed := cmp.Or(target.Failed, source.Failed, s.unsafe(move)); {
		case failed != "":
			abort(fmt.Sprintf("%.200s", failed))
		case source.Ready && target.Ready && source.Digest != target.Digest:
			abort("the target's copy differs from the source's")
		case source.Ready && target.Ready:
			s.propose(Change{Flip: &Flip{AttemptRef{id}}})
		case seen.paused && s.now-seen.pausedAt >= pauseLimit*s.Map.DownAfter:
			abort("the source has been paused for too long")
		case s.now-seen.movedAt >= stallAfter:
			abort("it has stalled")
		}
	}
	p.attempts = attempts
}

func (p *Planner) startAttempts(s *step) {
	maps.DeleteFunc(p.retryAt, func(_ route, at Instant) bool { return at <= s.now })
	for i := range s.Map.Moves {
		move := &s.Map.Moves[i]
		_, backingOff := p.retryAt[route{move.From, move.To}]
		if !backingOff && s.canMove(move.From) && s.canMove(move.To) && s.unsafe(move) == "" && s.lacksRoom(move) == "" {
			attempt := topology.Attempt{ID: s.Map.LastAttempt + 1, Slots: firstSlots(move.Slots)}
			s.propose(Change{StartAttempt: &StartAttempt{From: move.From, To: move.To, Attempt: attempt}})
		}
	}
}

func (v View) canMove(shard topology.ShardID) bool {
	return v.Map.ActiveMove(shard) == nil && v.report(v.Map.Shard(shard).Primary) != nil
}

// unsafe says why a move's slots would be less safe for a flip, or returns "".
func (v View) unsafe(move *topology.Move) string {
	from := v.Map.Shard(move.From)
	to := v.Map.Shard(move.To)
	for _, shard := range []*topology.Shard{from, to} {
		if report := v.report(shard.Primary); report != nil && report.Stopping {
			return name(v.Map, report.ID) + " is stopping"
		}
	}
	target := v.report(to.Primary)
	if target == nil || target.Logs || v.Map.Cache || len(to.InSync) > 1 || len(from.InSync) == 1 {
		return ""
	}
	if len(v.Map.NodesOf(to.ID)) > 1 { // A shard that was made without replicas is meant to have one copy.
		return fmt.Sprintf("shard %d has neither an AOF nor a replica in sync", to.ID)
	}
	return ""
}

// Stalled says, for each move that cannot go on, what it waits for.
func (v View) Stalled() (all []string) {
	for i := range v.Map.Moves {
		move := &v.Map.Moves[i]
		if why := cmp.Or(v.unsafe(move), v.lacksRoom(move)); why != "" && move.Attempt.ID == 0 {
			all = append(all, fmt.Sprintf("the move from shard %d to shard %d waits: %s", move.From, move.To, why))
		}
	}
	return all
}

func firstSlots(set slots.Set) (first slots.Set) {
	count := 0
	for slot := range set.All() {
		first.Add(slot)
		count++
		if count == attemptSlots {
			break
		}
	}
	return first
}
