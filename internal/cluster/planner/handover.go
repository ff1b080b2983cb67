package planner

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// StartHandover begins a handover, and aborts the shard's attempt.
type StartHandover struct {
	ShardVersion
	To     topology.Member `json:"to"`
	Reason string          `json:"reason"`
}

func (o *StartHandover) check(m *topology.Map) error {
	if err := o.compare(m, false); err != nil {
		return err
	}
	if shard := m.Shard(o.Shard); shard.Handover.ID != 0 || o.To == shard.Primary || !shard.IsInSync(o.To) {
		return errOutdated
	}
	return nil
}

func (o *StartHandover) apply(m *topology.Map) {
	o.bump(m).Handover = topology.Handover{ID: m.Version + 1, To: o.To}
	abortAttempt(m, o.Shard)
}

func (o *StartHandover) describe(m *topology.Map) string {
	return fmt.Sprintf("shard %d: handing over to %s: %s %s", o.Shard, name(m, o.To.ID), name(m, m.Shard(o.Shard).LastPrimary), o.Reason)
}

// FinishHandover ends a handover whose primary has yielded, and makes the successor the primary of a new epoch.
type FinishHandover struct {
	ShardVersion
	InSync []topology.Member `json:"in_sync"`
}

func (s *FinishHandover) check(m *topology.Map) error {
	if err := s.compare(m, false); err != nil {
		return err
	}
	shard := m.Shard(s.Shard)
	if slices.ContainsFunc(s.InSync, func(member topology.Member) bool { return !shard.IsInSync(member) }) {
		return errors.New("a handover cannot add to the in-sync set")
	}
	return s.checkSet(m, shard.Handover.To, s.InSync)
}

func (s *FinishHandover) apply(m *topology.Map) {
	m.Epoch++
	shard := s.bump(m)
	to := shard.Handover.To
	shard.Epoch = m.Epoch
	shard.Primary = to
	shard.LastPrimary = to.ID
	shard.Handover = topology.Handover{}
	beginPrimaryEpoch(shard)
	setInSync(m, shard, s.InSync)
}

func (s *FinishHandover) describe(m *topology.Map) string {
	shard := m.Shard(s.Shard)
	return fmt.Sprintf("shard %d: %s took over at epoch %d; in sync: %s", s.Shard, name(m, shard.LastPrimary), shard.Epoch, names(m, s.InSync))
}

// CancelHandover ends a handover, and lets the primary serve again.
type CancelHandover struct {
	ShardVersion
	Reason string `json:"reason"`
}

func (c *CancelHandover) check(m *topology.Map) error { return c.compare(m, false) }

func (c *CancelHandover) apply(m *topology.Map) { c.bump(m).Handover = topology.Handover{} }

func (c *CancelHandover) describe(*topology.Map) string {
	return fmt.Sprintf("shard %d: handover cancelled: %s", c.Shard, c.Reason)
}

// reasonToLeave returns why a node that is heard should leave its in-sync set, or "".
func reasonToLeave(node *topology.Node, report *topology.Report) string {
	switch {
	case report.Stopping:
		return "is stopping"
	case report.DiskFault != "":
		return "has a disk fault"
	case node.Retiring:
		return "is being removed"
	}
	return ""
}

// staying returns the members of the in-sync set that are up and want to stay.
func (v View) staying(shard *topology.Shard) []topology.Member {
	return slices.DeleteFunc(slices.Clone(shard.InSync), func(member topology.Member) bool {
		report := v.report(member)
		return report == nil || reasonToLeave(v.Map.Node(member.ID), report) != ""
	})
}

// successors returns the replicas that a shard can be handed to. Those that are drained come last.
func (v View) successors(shard *topology.Shard) (successors []topology.Member) {
	var drained []topology.Member
	for _, member := range v.staying(shard) {
		switch {
		case member == shard.Primary:
		case v.isDrained(member):
			drained = append(drained, member)
		default:
			successors = append(successors, member)
		}
	}
	return append(successors, drained...)
}

// advanceHandover starts, finishes or cancels a shard's planned failover.
func (p *Planner) advanceHandover(s *step, shard *topology.Shard) {
	handover := shard.Handover
	primary := s.report(shard.Primary)
	if handover.ID == 0 {
		p.startHandover(s, shard, primary)
		return
	}
	limit := topology.HandoverLimit * s.Map.DownAfter
	staying := s.staying(shard)
	switch took := p.handovers.lasted(handover.ID, s.now); {
	case !slices.Contains(staying, handover.To):
		// A successor that this leader has yet to hear may be well.
		if took >= limit || !shard.IsInSync(handover.To) || !isCurrent(s.Map, handover.To) || s.Map.Node(handover.To.ID).Down || s.report(handover.To) != nil {
			s.propose(Change{CancelHandover: &CancelHandover{versionOf(shard), name(s.Map, handover.To.ID) + " can no longer take over"}})
		}
	case primary != nil && primary.Yielded == handover.ID && s.report(handover.To).MapVersion >= handover.ID:
		s.propose(Change{FinishHandover: &FinishHandover{versionOf(shard), staying}})
	case took >= limit:
		if p.retryHandoverAt == nil {
			p.retryHandoverAt = make(map[topology.ShardID]Instant)
		}
		maps.DeleteFunc(p.retryHandoverAt, func(_ topology.ShardID, until Instant) bool { return until <= s.now })
		p.retryHandoverAt[shard.ID] = s.now + limit
		s.propose(Change{CancelHandover: &CancelHandover{versionOf(shard), "it has stalled"}})
	}
}

func (p *Planner) startHandover(s *step, shard *topology.Shard, primary *topology.Report) {
	if primary == nil || s.now < p.retryHandoverAt[shard.ID] {
		return
	}
	reason := reasonToLeave(s.Map.Node(primary.ID), primary)
	if reason == "" && !s.isDrained(shard.Primary) {
		return
	}
	if successors := s.successors(shard); len(successors) > 0 && (reason != "" || !s.isDrained(successors[0])) {
		s.propose(Change{StartHandover: &StartHandover{versionOf(shard), successors[0], cmp.Or(reason, "is drained")}})
	}
}

// excuse marks the nodes that are to leave their in-sync sets. One with a disk fault stays while its primary has one too.
func (s *step) excuse() {
	for _, node := range s.Map.Nodes {
		report := s.Reports[node.ID]
		reason := ""
		if report == nil || report.Member != node.Member || node.Shard == 0 {
			continue
		}
		if report.Stopping {
			reason = "is stopping"
		} else if report.DiskFault != "" {
			if primary := s.report(s.Map.Shard(node.Shard).Primary); node.Excused || primary != nil && primary.DiskFault == "" {
				reason = "has a disk fault"
			}
		}
		if node.Excused != (reason != "") {
			s.propose(Change{Excuse: &Excuse{node.Member, reason}})
		}
	}
}
