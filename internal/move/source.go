// Package move is a primary's side of an attempt to move slots: as their source, or as their target.
// Only the loop may use its types.
package move

import (
	"github.com/slotkv/slotkv/internal/duty"
	"github.com/slotkv/slotkv/internal/feed"
	"github.com/slotkv/slotkv/internal/front"
	"github.com/slotkv/slotkv/internal/history"
	"github.com/slotkv/slotkv/internal/loop"
	"github.com/slotkv/slotkv/internal/resp"
	"github.com/slotkv/slotkv/internal/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// Drained is the option of the REPLCONF that ends the log of a move.
	Drained = "drained"
	// Synced is the value of REPLCONF GETACK that asks replicas to sync their AOF too.
	Synced = "synced"
)

// A Side is either end of an attempt.
type Side interface {
	// Tend must be called in each turn, after the log has been shipped.
	Tend()
	// State returns what to report.
	State() topology.Transfer
	// Holds reports whether commands for the attempt's slots, and flushes, must wait for its end.
	Holds() bool
	// End says that the attempt has left the map.
	End()
}

// attempt is what both sides keep.
type attempt struct {
	duty.Transfer
	slots   slots.Set
	env     *loop.Env
	hub     *feed.Hub
	flushes int64
}

func newAttempt(env *loop.Env, hub *feed.Hub, a topology.Attempt) attempt {
	return attempt{Transfer: duty.Transfer{ID: a.ID}, slots: a.Slots, env: env, hub: hub, flushes: env.Engine.Usage().Flushes}
}

// sound reports whether the attempt can still succeed.
func (a *attempt) sound() bool {
	if a.env.Engine.Usage().Flushes != a.flushes {
		a.Fail("the data was flushed")
	}
	return a.Copying() || a.Holds()
}

// A Source sends a cut of the slots and their log. When the target has nearly caught up, it pauses them.
type Source struct {
	attempt
	feed   *feed.Feed
	sent   history.Offset // of the slots' log
	waited int64          // turns spent waiting for another cut, which is no stall
	paused func()
}

// NewSource returns a Source that waits for the target to call. It calls paused when Holds turns true.
func NewSource(env *loop.Env, hub *feed.Hub, a topology.Attempt, paused func()) *Source {
	return &Source{attempt: newAttempt(env, hub, a), paused: paused}
}

// Serve starts to send to the running command's client, and reports whether that is the first to ask.
func (s *Source) Serve(client *front.Client) bool {
	if s.feed != nil {
		return false
	}
	s.feed = feed.New(s.env, s.hub.Cuts, client, func() {
		s.Fail("the connection to the target broke")
		s.env.Engine.Log.Export(slots.Set{})
	})
	s.feed.Cut(s.slots, func(history.Stamp) string {
		s.env.Engine.Log.Export(s.slots)
		return "CUT"
	})
	return true
}

// Tend implements Side.
func (s *Source) Tend() {
	if s.feed == nil || s.feed.Client.Closed() {
		return
	}
	if !s.sound() {
		s.feed.Client.Close()
		return
	}
	records := s.env.Engine.Log.TakeExport()
	s.sent += history.Offset(len(records))
	s.feed.Send(records)
	if !s.feed.Begun() {
		s.waited++
	}
	if s.feed.Online && s.Pause(s.sent-s.feed.Acked) {
		s.paused()
		var marker resp.Writer
		marker.Strings("REPLCONF", Drained, "*")
		s.feed.Send(marker.Buf)
	}
	s.feed.Tend()
}

// State implements Side.
func (s *Source) State() topology.Transfer {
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
