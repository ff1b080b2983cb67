// Package migration is a primary's side of an attempt to move slots: as their source, or as their target.
// Only the loop may use its types.
package migration

import (
	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/loop"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/replicas"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// Drained is the option of the REPLCONF that ends the log of a move.
	Drained = "drained"
	// File is the option of the REPLCONF that asks the target to file what it has of the slots.
	File = "file"
	// Filed is the value of REPLCONF GETACK or Drained that asks for a snapshot where there is no AOF.
	Filed = "filed"
	// Synced is the value of REPLCONF GETACK that asks replicas to sync their AOF too.
	Synced = "synced"
)

// A Side is either end of an attempt.
type Side interface {
	// Tend must be called in each turn, after the log has been shipped. It reports whether it wants another at once.
	Tend() bool
	// Fail asks for an abort, unless the side has begun to hold.
	Fail(reason string)
	// Congested reports whether writes must wait for the target.
	Congested() bool
	// State returns what to report.
	State() topology.MigrationProgress
	// Holds reports whether commands for the attempt's slots, and flushes, must wait for its end.
	Holds() bool
	// End says that the attempt has left the map.
	End()
}

// attempt is what both sides keep.
type attempt struct {
	shard.Migration
	slots   slots.Set
	env     *loop.Env
	hub     *replicas.Hub
	flushes int64
	cache   bool             // the cluster is one, so keys may be evicted and files may be lost
	digest  *keyspace.Digest // once the side holds
	summed  bool
}

func newAttempt(env *loop.Env, hub *replicas.Hub, a topology.Attempt, mode topology.Mode) attempt {
	return attempt{Migration: shard.Migration{ID: a.ID}, slots: a.Slots, env: env, hub: hub, flushes: env.Engine.Usage().Flushes, cache: mode.Cache}
}

// sound reports whether the attempt can still succeed.
func (a *attempt) sound() bool {
	if a.env.Engine.Usage().Flushes != a.flushes {
		a.Fail("the data was flushed")
	}
	return a.Copying() || a.Holds()
}

// stepDigest does a slice of summing up the slots once they stand still, and reports whether more is left.
func (a *attempt) stepDigest() bool {
	if !a.Holds() || a.summed {
		return false
	}
	if a.digest == nil {
		a.digest = a.env.Engine.Digest(a.slots)
	}
	a.summed = !a.digest.Step()
	if a.summed {
		a.Digested(a.digest.Sum())
	}
	return !a.summed
}

func (a *attempt) hasKeys() bool {
	for slot := range a.slots.All() {
		if a.env.Engine.SlotSize(slot) > 0 {
			return true
		}
	}
	return false
}

// A Source sends a snapshot of the slots and their log. When the target has nearly caught up, it pauses them.
type Source struct {
	attempt
	feed   *replicas.Feed
	sent   replication.Offset // of the slots' log
	waited int64              // turns spent waiting for another snapshot, which is no stall
	paused func()

	unfiled bool  // the target has been sent something since it was last asked to file
	saves   int64 // the store's count at that time
}

// NewSource returns a Source that waits for the target to call. It calls paused when Holds turns true.
func NewSource(env *loop.Env, hub *replicas.Hub, a topology.Attempt, mode topology.Mode, paused func()) *Source {
	return &Source{attempt: newAttempt(env, hub, a, mode), saves: -1, paused: paused}
}

// Serve starts to send to the running command's client, and reports whether that is the first to ask.
func (s *Source) Serve(client *clients.Client) bool {
	if s.feed != nil {
		return false
	}
	s.feed = replicas.New(s.env, s.hub.Cuts, client, func() {
		s.Fail(topology.TargetGone)
		s.env.Engine.Log.Export(slots.Set{})
	})
	s.feed.Snapshot(s.slots, func(replication.Stamp) string {
		s.env.Engine.Log.Export(s.slots)
		s.unfiled = s.hasKeys()
		return "CUT"
	})
	return true
}

// Tend implements Side.
func (s *Source) Tend() bool {
	switch {
	case s.feed == nil || s.feed.Client.Closed():
	case !s.sound():
		s.feed.Client.Close()
	default:
		s.export()
	}
	more := s.stepDigest()
	s.Confirm(nil)
	return more
}

func (s *Source) export() {
	records := s.env.Engine.Log.TakeExport()
	s.unfiled = s.unfiled || len(records) > 0
	s.send(records)
	if !s.feed.Begun() {
		s.waited++
	} else if s.Copying() {
		s.askToFile()
	}
	if s.feed.Online && s.Pause(s.sent-s.feed.Acked, s.feed.Synced) {
		s.paused()
		if s.unfiled && s.hub.Store.Logs() && !s.cache {
			s.mark(Drained, Filed)
		} else {
			s.mark(Drained, Synced)
		}
	}
	s.feed.Tend()
}

// askToFile does so after the snapshot, and after each snapshot that is the source's only file.
func (s *Source) askToFile() {
	files := s.hub.Store
	due := s.saves < 0 || s.saves != files.Saves && !files.Logs()
	s.saves = files.Saves
	if due && s.unfiled && files.KeepsFiles() && !s.cache {
		s.mark(File, "*")
		s.Ask(s.sent)
		s.unfiled = false
	}
}

func (s *Source) mark(option, value string) {
	var marker resp.Writer
	marker.Strings("REPLCONF", option, value)
	s.send(marker.Buf)
}

func (s *Source) send(records []byte) {
	s.sent += replication.Offset(len(records))
	s.feed.Send(records)
}

// Congested implements Side.
func (s *Source) Congested() bool { return s.feed != nil && s.feed.Congested() }

// State implements Side.
func (s *Source) State() topology.MigrationProgress {
	if s.feed == nil {
		return s.Report(0)
	}
	return s.Report(s.waited + s.feed.Progress())
}

// End implements Side.
func (s *Source) End() {
	if s.feed != nil {
		s.feed.Client.Close()
	}
}
