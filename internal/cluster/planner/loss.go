package planner

import (
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

// maxInherited is how many promotions a shard remembers, to tell what a superseded primary has added.
const maxInherited = 8

// ceiling returns a position beyond which, or beyond the high-water mark, a fenced shard has acknowledged
// nothing, if the receipts of its in-sync set give one.
func (v View) ceiling(shard *topology.Shard) (lowest replication.Position, known bool) {
	bound := func(at replication.Position) {
		if !known || at.Compare(lowest) < 0 {
			lowest = at
			known = true
		}
	}
	for _, member := range shard.InSync {
		report := v.Reports[member.ID]
		if report == nil || report.Candidacy != shard.Epoch {
			continue
		}
		for _, receipt := range report.Receipts {
			switch {
			case receipt.Run != member.Run:
			case receipt.Final != nil:
				bound(*receipt.Final)
			case member.ID == shard.LastPrimary && (receipt.Written || receipt.Synced || receipt.SyncedAlone && len(shard.InSync) == 1):
				bound(report.Position)
			}
		}
	}
	return lowest, known
}

// requiredPosition returns what a fenced shard's next primary should hold.
func (v View) requiredPosition(shard *topology.Shard) replication.Position {
	if ceiling, _ := v.ceiling(shard); len(survivors(v.Map, shard)) == 0 && ceiling.Compare(shard.HighWater) > 0 {
		return ceiling
	}
	return shard.HighWater
}

// describeLoss says what a promotion loses, as the words that follow the shard's name, or returns "".
func (v View) describeLoss(shard *topology.Shard, promote *Promote) string {
	ceiling, known := v.ceiling(shard)
	switch at := promote.Position; {
	case shard.Slots.Len() == 0:
		return ""
	case at.Compare(shard.HighWater) < 0:
		return lost("at least", shard.HighWater, at)
	case shard.IsInSync(promote.Primary):
		return ""
	case known && at.Compare(ceiling) < 0:
		return lost("up to", ceiling, at)
	case known, shard.PrimaryEpoch == 0 && !shard.AcceptsLoss: // the runs of protocol 1 left no receipts
		return ""
	}
	return possibleLoss
}

const possibleLoss = "may have lost its last acknowledged writes: no node of its in-sync set has kept its memory, or files that are sure to be complete"

func lost(howMuch string, had, has replication.Position) string {
	amount := ""
	if had.Offset > has.Offset {
		amount = fmt.Sprintf("%s %d bytes of ", howMuch, had.Offset-has.Offset)
	}
	return fmt.Sprintf("has lost %sacknowledged writes: its log had reached offset %d in epoch %d, and goes on from offset %d in epoch %d",
		amount, had.Offset, had.Epoch, has.Offset, has.Epoch)
}

// recordLoss keeps a loss for an operator to acknowledge. In a cache the event is enough.
func recordLoss(m *topology.Map, shard *topology.Shard, text string) {
	if m.Cache {
		return
	}
	loss := topology.Loss{Shard: shard.ID, Slots: shard.Slots, Text: text, Version: m.Version + 1}
	if i := slices.IndexFunc(m.Losses, func(earlier topology.Loss) bool { return earlier.Shard == shard.ID }); i >= 0 {
		loss.Slots = loss.Slots.Union(m.Losses[i].Slots)
		loss.Text = text + " (and not for the first time)"
		m.Losses = slices.Delete(m.Losses, i, i+1)
	}
	m.Losses = append(m.Losses, loss)
}

// inherit records what a promotion takes over.
func inherit(shard *topology.Shard, at replication.Position) {
	if shard.Inherited != (replication.Position{}) {
		before := slices.Insert(shard.InheritedBefore, 0, shard.Inherited)
		shard.InheritedBefore = before[:min(len(before), maxInherited-1)]
	}
	shard.Inherited = at
}

// inheritedFrom returns the record of how much a shard, which may be nil, has kept of an epoch, or nil.
func inheritedFrom(shard *topology.Shard, epoch replication.Epoch) *replication.Position {
	if shard == nil {
		return nil
	}
	if shard.Inherited.Epoch == epoch {
		return &shard.Inherited
	}
	i := slices.IndexFunc(shard.InheritedBefore, func(at replication.Position) bool { return at.Epoch == epoch })
	if i < 0 {
		return nil
	}
	return &shard.InheritedBefore[i]
}

// RecordLostWrites records that a superseded primary has acknowledged writes which its successor does not have.
type RecordLostWrites struct {
	Shard topology.ShardID     `json:"shard"`
	Addr  string               `json:"addr"`
	At    replication.Position `json:"at"`
	Bytes replication.Offset   `json:"bytes"`
}

func (f *RecordLostWrites) check(m *topology.Map) error {
	kept := inheritedFrom(m.Shard(f.Shard), f.At.Epoch)
	if kept == nil || kept.Offset != f.At.Offset-f.Bytes {
		return errOutdated
	}
	return nil
}

func (f *RecordLostWrites) apply(m *topology.Map) {
	shard := m.Shard(f.Shard)
	*inheritedFrom(shard, f.At.Epoch) = f.At
	recordLoss(m, shard, f.text())
}

func (f *RecordLostWrites) text() string {
	return fmt.Sprintf("has lost %d bytes of writes that the process at %.300q acknowledged after its folder was copied", f.Bytes, f.Addr)
}

func (f *RecordLostWrites) describe(*topology.Map) string {
	return fmt.Sprintf("shard %d %s", f.Shard, f.text())
}

func (s *step) recordLostWrites() {
	for _, report := range s.Superseded {
		shard := s.Map.Shard(s.Map.Node(report.ID).Shard)
		at := report.Committed
		kept := inheritedFrom(shard, at.Epoch)
		if kept != nil && !shard.Fenced() && at.Offset > kept.Offset {
			s.propose(Change{RecordLostWrites: &RecordLostWrites{shard.ID, report.Addr, at, at.Offset - kept.Offset}})
		}
	}
}

// Acknowledge clears the losses and unfinished imports that an operator has seen in some version of the map.
type Acknowledge struct {
	Version uint64 `json:"version"`
}

func (*Acknowledge) check(*topology.Map) error { return nil }

func (a *Acknowledge) apply(m *topology.Map) {
	m.Losses = slices.DeleteFunc(m.Losses, func(loss topology.Loss) bool { return loss.Version <= a.Version })
	m.Imports = slices.DeleteFunc(m.Imports, func(i topology.Import) bool { return i.Version <= a.Version })
}

func (*Acknowledge) describe(*topology.Map) string {
	return "an operator has acknowledged the losses and unfinished imports"
}
