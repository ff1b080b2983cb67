package decide

import (
	"maps"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/topology"
)

// An Instant is the time since some fixed start.
type Instant = time.Duration

// A View is what a sentinel knows at one instant.
type View struct {
	Map      *topology.Map
	Reports  map[topology.NodeID]*topology.Report // the latest of each node that is still heard
	Verdicts map[topology.NodeID]Verdict          // of the sentinels together
}

// report returns a member's report if it is heard and not down, or nil.
func (v View) report(member topology.Member) *topology.Report {
	report := v.Reports[member.ID]
	if report == nil || report.Member != member || !isCurrent(v.Map, member) || v.Map.Node(member.ID).Down {
		return nil
	}
	return report
}

// A Planner decides for the leader. It remembers only how long attempts have taken, so a new leader
// starts with the zero value.
type Planner struct {
	attempts map[topology.AttemptID]progress
	retryAt  map[route]Instant
}

// A step is a View whose map moves on with each proposal, so that later decisions build on earlier ones.
type step struct {
	View
	now     Instant
	changes []Change
}

func (s *step) propose(c Change) {
	if next, err := Apply(s.Map, c); err == nil {
		s.Map, s.changes = next, append(s.changes, c)
	}
}

// Step returns the changes to propose, in order. Call it whenever the view has news, and every TickEvery.
func (p *Planner) Step(now Instant, v View) []Change {
	s := &step{View: v, now: now}
	s.register()
	s.mark()
	for i := range s.Map.Shards {
		s.tend(&s.Map.Shards[i])
	}
	p.endAttempts(s)
	p.startAttempts(s)
	return s.changes
}

// IsNews reports whether Step should see a report at once, given the node's previous one.
func IsNews(prev, next *topology.Report) bool {
	return prev == nil || prev.Member != next.Member || prev.Loading != next.Loading || prev.Stuck != next.Stuck ||
		prev.DiskFault != next.DiskFault || prev.Standing != next.Standing ||
		prev.Wish.Version != next.Wish.Version || !slices.Equal(prev.Wish.InSync, next.Wish.InSync) ||
		prev.Transfer.Attempt != next.Transfer.Attempt || prev.Transfer.Ready != next.Transfer.Ready ||
		prev.Transfer.Failed != next.Transfer.Failed
}

func (s *step) register() {
	for _, id := range slices.Sorted(maps.Keys(s.Reports)) {
		report, node := s.Reports[id], s.Map.Node(id)
		known := node != nil && node.Run == report.Run && node.Addr == report.Addr && node.Outside == report.Outside
		if !known && Admit(s.Map, report) == nil {
			s.propose(Change{Register: registration(s.Map, report)})
		}
	}
}

func (s *step) mark() {
	for _, node := range s.Map.Nodes {
		if verdict := s.Verdicts[node.ID]; verdict != Unknown && node.Down != (verdict == Down) {
			s.propose(Change{Mark: &Mark{Member: node.Member, Down: verdict == Down}})
		}
	}
}

func (s *step) tend(shard *topology.Shard) {
	if shard.Fenced() {
		if promote, _ := s.elect(shard); promote != nil {
			s.propose(Change{Promote: promote})
		}
	} else if reason := s.reasonToFence(shard); reason != "" {
		s.propose(Change{Fence: &Fence{Swap: swap(shard), Reason: reason}})
	} else if report := s.report(shard.Primary); report != nil && report.Wish.Version == shard.Version {
		s.propose(Change{Grant: &Grant{Swap: swap(shard), InSync: report.Wish.InSync}})
	}
}
