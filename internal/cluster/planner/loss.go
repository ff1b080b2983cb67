package planner

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

const (
	// raiseEvery is how often the high-water marks are committed while nothing else happens to their shards.
	raiseEvery = time.Second

	// maxInherited is how many promotions a shard remembers, to tell what a superseded primary has added.
	maxInherited = 8

	maxImports = 64   // that are unfinished; another is refused
	maxSource  = 1024 // bytes that describe an import's source
)

// A Watermark says how far the primary of an epoch has acknowledged writes.
type Watermark struct {
	Shard topology.ShardID     `json:"shard"`
	Epoch replication.Epoch    `json:"epoch"`
	At    replication.Position `json:"at"`
}

func (w Watermark) raises(shard *topology.Shard) bool {
	return shard != nil && shard.PrimaryEpoch == w.Epoch && w.At.Compare(shard.HighWater) > 0
}

// Raise lifts the shards' high-water marks.
type Raise struct {
	Marks []Watermark `json:"marks"`
}

func (*Raise) check(*topology.Map) error { return nil }

func (r *Raise) apply(m *topology.Map) {
	for _, mark := range r.Marks {
		if shard := m.Shard(mark.Shard); mark.raises(shard) {
			shard.HighWater = mark.At
		}
	}
}

func (*Raise) describe(*topology.Map) string { return "raised the high-water marks" }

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
	var raise Raise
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
	s.propose(Change{Raise: &raise})
}

// steady reports whether a shard's primary is heard, and nothing is about to change its in-sync set.
func (v View) steady(shard *topology.Shard) bool {
	report := v.report(shard.Primary)
	return report != nil && report.InSyncRequest.Version != shard.Version && shard.Handover.ID == 0
}

// ceiling returns a position beyond which, or beyond the high-water mark, a fenced shard has acknowledged
// nothing, if the receipts of its in-sync set give one.
func (v View) ceiling(shard *topology.Shard) (lowest replication.Position, known bool) {
	bound := func(at replication.Position) {
		if !known || at.Compare(lowest) < 0 {
			lowest, known = at, true
		}
	}
	for _, member := range shard.InSync {
		report := v.Reports[member.ID]
		if report == nil || report.Standing != shard.Epoch {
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

// owed returns what a fenced shard's next primary should hold.
func (v View) owed(shard *topology.Shard) replication.Position {
	if ceiling, _ := v.ceiling(shard); len(survivors(v.Map, shard)) == 0 && ceiling.Compare(shard.HighWater) > 0 {
		return ceiling
	}
	return shard.HighWater
}

// shortfall says what a promotion loses, as the words that follow the shard's name, or returns "".
func (v View) shortfall(shard *topology.Shard, promote *Promote) string {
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
	return "may have lost its last acknowledged writes: no node of its in-sync set has kept its memory, or files that are sure to be complete"
}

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
		loss.Slots, loss.Text = loss.Slots.Union(m.Losses[i].Slots), text+" (and not for the first time)"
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

// Forfeit records that a superseded primary has acknowledged writes which its successor does not have.
type Forfeit struct {
	Shard topology.ShardID     `json:"shard"`
	Addr  string               `json:"addr"`
	At    replication.Position `json:"at"`
	Bytes replication.Offset   `json:"bytes"`
}

func (f *Forfeit) check(m *topology.Map) error {
	kept := inheritedFrom(m.Shard(f.Shard), f.At.Epoch)
	if kept == nil || kept.Offset != f.At.Offset-f.Bytes {
		return errOutdated
	}
	return nil
}

func (f *Forfeit) apply(m *topology.Map) {
	shard := m.Shard(f.Shard)
	*inheritedFrom(shard, f.At.Epoch) = f.At
	recordLoss(m, shard, f.text())
}

func (f *Forfeit) text() string {
	return fmt.Sprintf("has lost %d bytes of writes that the process at %.300q acknowledged after its folder was copied", f.Bytes, f.Addr)
}

func (f *Forfeit) describe(*topology.Map) string {
	return fmt.Sprintf("shard %d %s", f.Shard, f.text())
}

func (s *step) forfeit() {
	for _, report := range s.Superseded {
		shard, at := s.Map.Shard(s.Map.Node(report.ID).Shard), report.Committed
		kept := inheritedFrom(shard, at.Epoch)
		if kept != nil && !shard.Fenced() && at.Offset > kept.Offset {
			s.propose(Change{Forfeit: &Forfeit{shard.ID, report.Addr, at, at.Offset - kept.Offset}})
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

// Import records that an import begins, or has finished.
type Import topology.ImportState

func (i *Import) check(m *topology.Map) error {
	switch {
	case !isWord(i.ID, maxID) || len(i.Source) > maxSource || strings.ContainsFunc(i.Source, unicode.IsControl):
		return fmt.Errorf("an import needs an id of 1 to %d printable characters, and a source of one line of at most %d bytes", maxID, maxSource)
	case !i.Finished && len(m.Imports) >= maxImports:
		return errors.New("too many imports have not finished; look at `clusterctl check`, and then use `clusterctl acknowledge`")
	}
	return nil
}

func (i *Import) apply(m *topology.Map) {
	at := slices.IndexFunc(m.Imports, func(other topology.Import) bool { return other.ID == i.ID })
	switch {
	case i.Finished && at >= 0:
		own := m.Imports[at]
		m.Imports = slices.DeleteFunc(m.Imports, func(other topology.Import) bool { return other.Source == own.Source && other.Version <= own.Version })
	case !i.Finished && at < 0:
		m.Imports = append(m.Imports, topology.Import{ID: i.ID, Source: i.Source, Version: m.Version + 1})
	}
}

func (i *Import) describe(*topology.Map) string {
	if i.Finished {
		return "the import of " + i.Source + " has finished"
	}
	return "an import of " + i.Source + " has begun"
}
