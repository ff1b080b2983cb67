package planner

import (
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

// raiseEvery is how often the high-water marks are committed while nothing else happens to their shards.
const raiseEvery = time.Second

// A Watermark says how far the primary of an epoch has acknowledged writes.
type Watermark struct {
	Shard topology.ShardID     `json:"shard"`
	Epoch replication.Epoch    `json:"epoch"`
	At    replication.Position `json:"at"`
}

func (w Watermark) raises(shard *topology.Shard) bool {
	return shard != nil && shard.PrimaryEpoch == w.Epoch && w.At.Compare(shard.HighWater) > 0
}

// RaiseHighWater lifts the shards' high-water marks.
type RaiseHighWater struct {
	Marks []Watermark `json:"marks"`
}

func (*RaiseHighWater) check(*topology.Map) error { return nil }

func (r *RaiseHighWater) apply(m *topology.Map) {
	for _, mark := range r.Marks {
		if shard := m.Shard(mark.Shard); mark.raises(shard) {
			shard.HighWater = mark.At
		}
	}
}

func (*RaiseHighWater) describe(*topology.Map) string { return "raised the high-water marks" }

// noteMarks remembers what the primaries report, since a report is gone as soon as its node is.
func (p *Planner) noteMarks(s *step) {
	marks := make(map[topology.ShardID]Watermark)
	for i := range s.Map.Shards {
		shard := &s.Map.Shards[i]
		mark := p.marks[shard.ID]
		if report := s.Reports[shard.LastPrimary]; report != nil && shard.IsInSync(report.Member) {
			if mark.Epoch != shard.PrimaryEpoch || report.Committed.Compare(mark.At) > 0 {
				mark = Watermark{shard.ID, shard.PrimaryEpoch, report.Committed}
			}
		}
		if mark.raises(shard) {
			marks[shard.ID] = mark
		}
	}
	p.marks = marks
}

// raiseMarks must come before any change of an in-sync set: what a primary acknowledges after that, its
// receipt covers, and what it has acknowledged before, the mark.
func (p *Planner) raiseMarks(s *step) {
	due := s.now-p.raisedAt >= raiseEvery
	var raise RaiseHighWater
	for i := range s.Map.Shards {
		shard := &s.Map.Shards[i]
		if mark, news := p.marks[shard.ID]; news && (due || !s.steady(shard)) {
			raise.Marks = append(raise.Marks, mark)
		}
	}
	if len(raise.Marks) == 0 {
		return
	}
	if due {
		p.raisedAt = s.now
	}
	s.propose(Change{RaiseHighWater: &raise})
}

// steady reports whether a shard's primary is heard, and nothing is about to change its in-sync set.
func (v View) steady(shard *topology.Shard) bool {
	report := v.report(shard.Primary)
	return report != nil && report.InSyncRequest.Version != shard.Version && shard.Handover.ID == 0
}
