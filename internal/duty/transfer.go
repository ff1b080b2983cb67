package duty

import (
	"github.com/slotkv/slotkv/internal/history"
	"github.com/slotkv/slotkv/internal/topology"
)

// pauseLag is how little the target must have left to apply when the source pauses the slots.
const pauseLag = 256 << 10

// A Transfer is how far a primary has got with an attempt to move slots.
//
//	source: copying --Pause-----------------------> ready
//	target: copying --CaughtUp--> holding --Confirm--> ready
//
// Only a side that is copying can fail. After that the flip may be under way, and only the map can free it.
type Transfer struct {
	ID topology.AttemptID

	holds, ready bool
	needs        history.Offset // the target's log has all of the slots up to here
	failure      string
}

// Copying reports whether the side has neither failed nor begun to hold.
func (t *Transfer) Copying() bool { return !t.holds && t.failure == "" }

// Holds reports whether commands for the attempt's slots, and flushes, must wait for its end.
func (t *Transfer) Holds() bool { return t.holds }

// Fail asks for an abort.
func (t *Transfer) Fail(reason string) {
	if t.Copying() {
		t.failure = reason
	}
}

// Pause is for a source whose target has the cut, and lags by so much of the log. It reports whether the
// source has just paused the slots, and must tell the target that their log has ended.
func (t *Transfer) Pause(lag history.Offset) bool {
	if !t.Copying() || lag > pauseLag {
		return false
	}
	t.holds, t.ready = true, true
	return true
}

// CaughtUp is for a target that has applied the slots' last record, and whose own log then ends at end.
func (t *Transfer) CaughtUp(end history.Offset) {
	if t.Copying() {
		t.holds, t.needs = true, end
	}
}

// Confirm reports whether a target has just become ready. durable must say whether the whole in-sync set
// has the log up to an offset, synced to disk where it persists.
func (t *Transfer) Confirm(durable func(history.Offset) bool) bool {
	if !t.holds || t.ready || !durable(t.needs) {
		return false
	}
	t.ready = true
	return true
}

// Report returns what to tell the sentinels, given a number that rises as long as the side gets anywhere.
func (t *Transfer) Report(progress int64) topology.Transfer {
	return topology.Transfer{Attempt: t.ID, Bytes: progress, Ready: t.ready, Failed: t.failure}
}
