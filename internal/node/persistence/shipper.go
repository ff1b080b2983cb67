package persistence

import (
	"log/slog"
	"slices"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A Sink takes the log. The AOF is one, and the replicas with their backlog are another.
type Sink interface {
	// Append adds records, which end at the given offset.
	Append(records []byte, end replication.Offset)
	// SetHistory says that the log goes on in another history.
	SetHistory(at replication.Stamp)
	// Congested reports whether so much waits that nothing should be added.
	Congested() bool
}

// A Shipper takes the log from the engine and passes it to its sinks. Only the loop may use it.
type Shipper struct {
	// History is zero while the log is not kept: a standalone node starts when the AOF or a replica needs it.
	History replication.History
	// Snapshots begins each snapshot at a point up to which the log has been shipped.
	Snapshots *Snapshotter

	log   *engine.Log
	sinks []Sink
}

// NewShipper returns a Shipper with no history and no sinks.
func NewShipper(e *engine.Engine, cfg *config.Config, logger *slog.Logger) *Shipper {
	s := &Shipper{log: &e.Log}
	s.Snapshots = &Snapshotter{engine: e, config: cfg, logger: logger, shipper: s}
	return s
}

// AddSink has the log from now on passed to a sink too.
func (s *Shipper) AddSink(sink Sink) { s.sinks = append(s.sinks, sink) }

// Ship passes on what the engine has logged, and returns where the log then ends.
func (s *Shipper) Ship() replication.Stamp {
	for records := s.log.Take(); len(records) > 0; records = s.log.Take() {
		for _, sink := range s.sinks {
			sink.Append(records, s.log.Taken())
		}
	}
	return s.log.Stamp(s.History)
}

// Congested reports whether the log must not grow until a sink or a snapshot has caught up.
func (s *Shipper) Congested() bool {
	return s.Snapshots.Congested() || slices.ContainsFunc(s.sinks, Sink.Congested)
}

// Restart says that the engine's data has been replaced by data that stands at the given position.
func (s *Shipper) Restart(at replication.Stamp) {
	s.History = at.History
	s.log.Restart(at.Offset, at.DB)
}

// Adopt makes the log go on in another history.
func (s *Shipper) Adopt(next replication.History) {
	at := s.Ship()
	if next == at.History {
		return
	}
	s.History = next
	at.History = next
	for _, sink := range s.sinks {
		sink.SetHistory(at)
	}
}

// Lead starts a history in which this node writes the log.
func (s *Shipper) Lead(epoch replication.Epoch) { s.Begin(s.History.Branch(epoch, s.Ship().Offset)) }

// Begin is Lead for a history that has been branched from the present one, at the log's end.
func (s *Shipper) Begin(next replication.History) {
	s.Adopt(next)
	s.log.On = true
	s.log.DependOnAll()
}
