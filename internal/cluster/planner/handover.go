package planner

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// Offer begins a handover, and aborts the shard's attempt.
type Offer struct {
	Swap
	To     topology.Member `json:"to"`
	Reason string          `json:"reason"`
}

func (o *Offer) check(m *topology.Map) error {
	if err := o.compare(m, false); err != nil {
		return err
	}
	if shard := m.Shard(o.Shard); shard.Handover.ID != 0 || o.To == shard.Primary || !shard.IsInSync(o.To) {
		return errOutdated
	}
	return nil
}

func (o *Offer) apply(m *topology.Map) {
	o.bump(m).Handover = topology.Handover{ID: m.Version + 1, To: o.To}
	abortAttempt(m, o.Shard)
}

func (o *Offer) describe(m *topology.Map) string {
	return fmt.Sprintf("shard %d: handing over to %s: %s %s", o.Shard, name(m, o.To.ID), name(m, m.Shard(o.Shard).LastPrimary), o.Reason)
}

// Succeed ends a handover whose primary has yielded, and makes the successor the primary of a new epoch.
type Succeed struct {
	Swap
	InSync []topology.Member `json:"in_sync"`
}

func (s *Succeed) check(m *topology.Map) error {
	if err := s.compare(m, false); err != nil {
		return err
	}
	shard := m.Shard(s.Shard)
	if slices.ContainsFunc(s.InSync, func(member topology.Member) bool { return !shard.IsInSync(member) }) {
		return errors.New("a handover cannot add to the in-sync set")
	}
	return s.checkSet(m, shard.Handover.To, s.InSync)
}

func (s *Succeed) apply(m *topology.Map) {
	m.Epoch++
	shard := s.bump(m)
	to := shard.Handover.To
	shard.Epoch, shard.Primary, shard.LastPrimary, shard.Handover = m.Epoch, to, to.ID, topology.Handover{}
	shard.PrimaryEpoch = m.Epoch
	setInSync(m, shard, s.InSync)
}

func (s *Succeed) describe(m *topology.Map) string {
	shard := m.Shard(s.Shard)
	return fmt.Sprintf("shard %d: %s took over at epoch %d; in sync: %s", s.Shard, name(m, shard.LastPrimary), shard.Epoch, names(m, s.InSync))
}

// Cancel ends a handover, and lets the primary serve again.
type Cancel struct {
	Swap
	Reason string `json:"reason"`
}

func (c *Cancel) check(m *topology.Map) error { return c.compare(m, false) }

func (c *Cancel) apply(m *topology.Map) { c.bump(m).Handover = topology.Handover{} }

func (c *Cancel) describe(*topology.Map) string {
	return fmt.Sprintf("shard %d: handover cancelled: %s", c.Shard, c.Reason)
}

// wantsOut returns why a node that is heard should have no part in its shard, or "".
func wantsOut(node *topology.Node, report *topology.Report) string {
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

// fit returns the members of the in-sync set that are up and want to stay.
func (v View) fit(shard *topology.Shard) []topology.Member {
	return slices.DeleteFunc(slices.Clone(shard.InSync), func(member topology.Member) bool {
		report := v.report(member)
		return report == nil || wantsOut(v.Map.Node(member.ID), report) != ""
	})
}

// successors returns the replicas that a shard can be handed to.
func (v View) successors(shard *topology.Shard) []topology.Member {
	return slices.DeleteFunc(v.fit(shard), func(member topology.Member) bool { return member == shard.Primary })
}

func (p *Planner) tendHandover(s *step, shard *topology.Shard) {
	handover, primary := shard.Handover, s.report(shard.Primary)
	if handover.ID == 0 {
		p.offer(s, shard, primary)
		return
	}
	limit, fit := topology.HandoverLimit*s.Map.DownAfter, s.fit(shard)
	switch took := p.handovers.lasted(handover.ID, s.now); {
	case !slices.Contains(fit, handover.To):
		// A successor that this leader has yet to hear may be well.
		if took >= limit || !shard.IsInSync(handover.To) || !isCurrent(s.Map, handover.To) || s.Map.Node(handover.To.ID).Down || s.report(handover.To) != nil {
			s.propose(Change{Cancel: &Cancel{swap(shard), name(s.Map, handover.To.ID) + " can no longer take over"}})
		}
	case primary != nil && primary.Yielded == handover.ID && s.report(handover.To).MapVersion >= handover.ID:
		s.propose(Change{Succeed: &Succeed{swap(shard), fit}})
	case took >= limit:
		if p.restUntil == nil {
			p.restUntil = make(map[topology.ShardID]Instant)
		}
		maps.DeleteFunc(p.restUntil, func(_ topology.ShardID, until Instant) bool { return until <= s.now })
		p.restUntil[shard.ID] = s.now + limit
		s.propose(Change{Cancel: &Cancel{swap(shard), "it has stalled"}})
	}
}

func (p *Planner) offer(s *step, shard *topology.Shard, primary *topology.Report) {
	if primary == nil || s.now < p.restUntil[shard.ID] {
		return
	}
	if reason := wantsOut(s.Map.Node(primary.ID), primary); reason != "" {
		if successors := s.successors(shard); len(successors) > 0 {
			s.propose(Change{Offer: &Offer{swap(shard), successors[0], reason}})
		}
	}
}

// excuse tells the primaries which replicas to let go. One that cannot log stays while its primary is no better.
func (s *step) excuse() {
	for _, node := range s.Map.Nodes {
		report, reason := s.Reports[node.ID], ""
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
