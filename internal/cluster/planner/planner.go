package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

// An Instant is the time since some fixed start.
type Instant = time.Duration

// A View is what a sentinel knows at one instant.
type View struct {
	Map      *topology.Map
	Reports  map[topology.NodeID]*topology.Report // the latest of each node that is still heard
	Verdicts map[topology.NodeID]Verdict          // of the sentinels together

	// Superseded are the latest reports of runs that were refused with ErrSuperseded.
	Superseded []*topology.Report
	// Ahead is the report of a node that has had a map which Map does not replace, or nil.
	Ahead *topology.Report
	// SentinelsSpeak is the newest protocol that every sentinel is known to speak.
	SentinelsSpeak topology.Protocol

	// overdue says that the longest lease has passed since the shard in hand got a candidate, so a member that has yet to stand is busy.
	overdue bool
}

// report returns a member's report if it is heard and not down, or nil.
func (v View) report(member topology.Member) *topology.Report {
	report := v.Reports[member.ID]
	if report == nil || report.Member != member || !isCurrent(v.Map, member) || v.Map.Node(member.ID).Down {
		return nil
	}
	return report
}

// A Planner decides for the leader. It remembers only how long things have taken, so a new leader
// starts with a new one.
type Planner struct {
	// ReplaceAfter is how long a replica may be down before a spare takes its place. Zero means never.
	ReplaceAfter time.Duration

	seen, indexed *topology.Map // the last step's map, and the same with an index

	handovers       timers[uint64]
	outages         timers[topology.ShardID]
	elections       timers[replication.Epoch]
	downNodes       timers[topology.NodeID]
	retryHandoverAt map[topology.ShardID]Instant // after a handover was cancelled

	marks    map[topology.ShardID]Watermark // the highest that each primary has reported
	raisedAt Instant

	withoutRoom timers[route]
	attempts    map[topology.AttemptID]progress
	retryAt     map[route]Instant
}

// timers measure how long conditions have held. One that a step does not mention has ended.
type timers[K comparable] struct{ last, since map[K]Instant }

func (s *timers[K]) nextStep() {
	s.last = s.since
	s.since = make(map[K]Instant)
}

// lasted notes that a condition holds, and returns for how long it has.
func (s *timers[K]) lasted(key K, now Instant) time.Duration {
	since, known := s.last[key]
	if !known {
		since = now
	}
	s.since[key] = since
	return now - since
}

// A step is a View whose map moves on with each proposal, so that later decisions build on earlier ones.
// As with any Draft, a loop that proposes changes to a list must range over a copy of it.
type step struct {
	View
	draft   Draft
	now     Instant
	changes []Change
}

// propose adds a change to the step's result, unless its preconditions do not hold.
func (s *step) propose(c Change) {
	if s.draft.Apply(c) == nil {
		s.Map = s.draft.Map
		s.changes = append(s.changes, c)
	}
}

// Step returns the changes to propose, in order. Call it whenever the view has news, and every TickEvery.
func (p *Planner) Step(now Instant, v View) []Change {
	if v.Outdated() != nil {
		return nil
	}
	if v.Map != p.seen {
		p.seen = v.Map
		p.indexed = v.Map.Indexed()
	}
	v.Map = p.indexed
	s := &step{View: v, draft: Draft{Map: v.Map}, now: now}
	p.handovers.nextStep()
	p.outages.nextStep()
	p.elections.nextStep()
	p.downNodes.nextStep()
	p.withoutRoom.nextStep()
	s.upgrade()
	p.noteMarks(s)
	s.register()
	s.markHealth()
	p.raiseMarks(s)
	s.recordLostWrites()
	for i := range s.Map.Shards {
		p.decideRoles(s, &s.Map.Shards[i])
		p.advanceHandover(s, &s.Map.Shards[i])
		p.forceCacheFailover(s, &s.Map.Shards[i])
	}
	s.excuse()
	p.replaceReplicas(s)
	p.endAttempts(s)
	s.dropRetired()
	s.forgetSpares()
	p.startAttempts(s)
	p.giveUpMovesWithoutRoom(s)
	return s.changes
}

// IsNews reports whether Step should see a report at once, given the node's previous one.
func IsNews(prev, next *topology.Report) bool { return prev == nil || next.IsNews(prev) }

// register records the nodes that are new, or differ from the map, in the order of their ids.
func (s *step) register() {
	var news []*topology.Report
	for id, report := range s.Reports {
		node := s.Map.Node(id)
		known := node != nil && node.Run == report.Run && node.Addr == report.Addr && node.Outside == report.Outside && node.Zone == report.Zone &&
			node.Machine == report.Machine
		if !known && !report.Joining {
			news = append(news, report)
		}
	}
	slices.SortFunc(news, func(a, b *topology.Report) int { return cmp.Compare(a.ID, b.ID) })
	for _, report := range news {
		if Admit(s.Map, report) == nil {
			s.propose(Change{Register: registration(s.Map, report)})
		}
	}
}

func (s *step) markHealth() {
	for _, node := range s.Map.Nodes {
		verdict := s.Verdicts[node.ID]
		if verdict == Closed && s.hasOrphan(node) {
			verdict = Down
		}
		if verdict == Up && node.Down || verdict == Down && !node.Down {
			s.propose(Change{MarkHealth: &MarkHealth{Member: node.Member, Down: verdict == Down}})
		}
	}
}

// decideRoles promotes a primary in a fenced shard, fences a shard whose primary has failed, or else grants
// the in-sync set that the primary asks for.
func (p *Planner) decideRoles(s *step, shard *topology.Shard) {
	if shard.Fenced() {
		view := s.View
		ready, _ := view.candidates(shard, shard.InSync)
		view.overdue = len(ready) > 0 && p.elections.lasted(shard.Epoch, s.now) > s.Map.Timing().LongestLease()
		if promote, _ := view.elect(shard); promote != nil {
			s.propose(Change{Promote: promote})
		}
	} else if reason := s.reasonToFence(shard); reason != "" {
		s.propose(Change{Fence: &Fence{ShardVersion: versionOf(shard), Reason: reason}})
	} else if report := s.report(shard.Primary); report != nil && report.InSyncRequest.Version == shard.Version {
		s.propose(Change{SetInSync: &SetInSync{ShardVersion: versionOf(shard), InSync: report.InSyncRequest.InSync}})
	}
}
