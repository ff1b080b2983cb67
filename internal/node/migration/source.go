package migration

import (
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/persistence"
	"github.com/slotkv/slotkv/internal/node/replicas"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A Source sends a snapshot of the slots and their log. When the target has nearly caught up, it pauses them.
type Source struct {
	attempt
	replicas *replicas.Set
	stream   *replicas.Stream
	sent     replication.Offset // of the slots' log
	waited   int64              // turns spent waiting for another snapshot, which is no stall
	paused   func()

	unpersisted bool  // the target has been sent something since it was last asked to persist
	saves       int64 // the store's count at that time
}

// SourceOptions are what a Source works with.
type SourceOptions struct {
	Engine   *engine.Engine
	Store    *persistence.Store
	Replicas *replicas.Set // makes the stream to the target
	Paused   func()        // called when Holds turns true
}

// NewSource returns a Source that waits for the target to call.
func NewSource(a topology.Attempt, mode topology.Mode, o SourceOptions) *Source {
	return &Source{attempt: newAttempt(o.Engine, o.Store, a, mode), replicas: o.Replicas, saves: -1, paused: o.Paused}
}

// Serve starts to send to the running command's client, and reports whether that is the first to ask.
func (s *Source) Serve(client *clients.Client) bool {
	if s.stream != nil {
		return false
	}
	s.stream = s.replicas.NewStream(client, func() {
		s.Fail(topology.TargetGone)
		s.engine.Log.Export(slots.Set{})
	})
	s.stream.Snapshot(s.slots, func(replication.Stamp) string {
		s.engine.Log.Export(s.slots)
		s.unpersisted = s.hasKeys()
		return "CUT"
	})
	return true
}

// Step implements Side.
func (s *Source) Step() bool {
	switch {
	case s.stream == nil || s.stream.Client.Closed():
	case !s.viable():
		s.stream.Client.Close()
	default:
		s.export()
	}
	more := s.stepDigest()
	s.Confirm(nil)
	return more
}

func (s *Source) export() {
	records := s.engine.Log.TakeExport()
	s.unpersisted = s.unpersisted || len(records) > 0
	s.send(records)
	if !s.stream.Begun() {
		s.waited++
	} else if s.Copying() {
		s.askToPersist()
	}
	if s.stream.Online && s.Pause(s.sent-s.stream.Acked, s.stream.Synced) {
		s.paused()
		if s.unpersisted && s.store.Logs() && !s.cache {
			s.mark(Drained, replicas.GetAckPersisted)
		} else {
			s.mark(Drained, replicas.GetAckSynced)
		}
	}
	s.stream.Advance()
}

// askToPersist does so after the snapshot, and after each snapshot that is the source's only file.
func (s *Source) askToPersist() {
	files := s.store
	due := s.saves < 0 || s.saves != files.Saves && !files.Logs()
	s.saves = files.Saves
	if due && s.unpersisted && files.KeepsFiles() && !s.cache {
		s.mark(Persist, "*")
		s.Ask(s.sent)
		s.unpersisted = false
	}
}

func (s *Source) mark(option, value string) {
	var marker resp.Writer
	marker.Strings("REPLCONF", option, value)
	s.send(marker.Buf)
}

func (s *Source) send(records []byte) {
	s.sent += replication.Offset(len(records))
	s.stream.Send(records)
}

// Congested implements Side.
func (s *Source) Congested() bool { return s.stream != nil && s.stream.Congested() }

// State implements Side.
func (s *Source) State() topology.MigrationProgress {
	if s.stream == nil {
		return s.Report(0)
	}
	return s.Report(s.waited + s.stream.Progress())
}

// End implements Side.
func (s *Source) End() {
	if s.stream != nil {
		s.stream.Client.Close()
	}
}
