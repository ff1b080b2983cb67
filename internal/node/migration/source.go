package migration

import (
	"strconv"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/replicas"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A Source sends a snapshot of the slots, and their log.
type Source struct {
	side
	export   *shard.Export
	replicas *replicas.Set
	stream   *replicas.Stream
	waited   int64 // turns spent waiting for another snapshot, which is no stall
}

// SourceOptions are what a Source works with.
type SourceOptions struct {
	Engine   *engine.Engine
	Replicas *replicas.Set // makes the stream to the target
}

// NewSource returns a Source that waits for the target to call.
func NewSource(export *shard.Export, o SourceOptions) *Source {
	return &Source{side: side{migration: &export.Migration, engine: o.Engine}, export: export, replicas: o.Replicas}
}

// Serve starts to send to the running command's client, and reports whether that is the first to ask for this attempt.
func (s *Source) Serve(client *clients.Client, attempt string) bool {
	if attempt != strconv.FormatUint(uint64(s.export.ID), 10) || !s.export.Accept() {
		return false
	}
	s.stream = s.replicas.NewStream(client, func() {
		s.export.Fail(topology.TargetGone)
		s.engine.Log.Export(slots.Set{})
	})
	s.stream.OnAck = s.export.Acked
	s.stream.Snapshot(s.export.Slots, func(replication.Stamp) string {
		s.engine.Log.Export(s.export.Slots)
		s.export.Begin(s.hasKeys())
		return "CUT"
	})
	return true
}

// Step implements Side.
func (s *Source) Step() bool {
	if s.stream != nil && !s.stream.Client.Closed() {
		s.sendLog()
		if !s.stream.Begun() {
			s.waited++
		}
		s.stream.Advance()
	}
	return s.stepDigest()
}

func (s *Source) sendLog() {
	records := s.engine.Log.TakeExport()
	s.export.Sent(replication.Offset(len(records)), len(records) > 0)
	s.stream.Send(records)
}

// Perform implements Side.
func (s *Source) Perform(action shard.Action) {
	switch a := action.(type) {
	case shard.Digest:
		s.startDigest()
	case shard.SendMarker:
		s.sendLog()
		var record resp.Writer
		record.Strings("REPLCONF", markers[a.Marker][0], markers[a.Marker][1])
		s.export.Sent(replication.Offset(len(record.Buf)), false)
		s.stream.Send(record.Buf)
	}
}

// Congested implements Side.
func (s *Source) Congested() bool { return s.stream != nil && s.stream.Congested() }

// Progress implements Side.
func (s *Source) Progress() int64 {
	if s.stream == nil {
		return 0
	}
	return s.waited + s.stream.Progress()
}

// HangUp implements Side.
func (s *Source) HangUp() {
	if s.stream != nil {
		s.stream.Client.Close()
	}
}
