package shard

import (
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

// pauseLag is how little the target must have left to apply when the source pauses the slots.
const pauseLag = 256 << 10

// A Migration is how far a primary has got with an attempt to move slots.
//
//	source: copying --Pause-----> holding --Digested, Confirm--> ready
//	target: copying --CaughtUp--> holding --Digested, Confirm--> ready
//
// Only a side that is copying can fail. After that the flip may be under way, and only the map can free it.
//
// What the source has in its files, the target must have in its own before the flip. So the source asks
// it to file the snapshot, and again what came before each snapshot of the source's, and pauses only once it
// has. A target without an AOF thus writes its snapshot while the slots are still served.
type Migration struct {
	ID topology.AttemptID

	holds, digested, ready bool
	digest                 uint64
	failure                string
	room                   int64 // that was too little

	asked, filed replication.Offset // of the slots' log: what the target is to file, and has
	needs        replication.Offset // the target's own log has that, or in the end all of the slots, up to here
	files        bool               // a target without an AOF must save the end too
}

// Copying reports whether the side has neither failed nor begun to hold.
func (t *Migration) Copying() bool { return !t.holds && t.failure == "" }

// Holds reports whether commands for the attempt's slots, and flushes, must wait for its end.
func (t *Migration) Holds() bool { return t.holds }

// Fail asks for an abort.
func (t *Migration) Fail(reason string) {
	if t.Copying() {
		t.failure = reason
	}
}

// Overflow asks for an abort, because the slots take more than the room that the target had.
func (t *Migration) Overflow(room int64) {
	if t.Copying() {
		t.failure, t.room = "the target has no room for the slots", max(room, 1)
	}
}

// Ask is for a source that has asked the target to file the slots' log up to an offset.
func (t *Migration) Ask(sent replication.Offset) { t.asked = sent }

// Asked is for a target that has been asked so, has applied that much, and whose own log then ends at end.
func (t *Migration) Asked(applied, end replication.Offset) {
	if t.Copying() {
		t.asked, t.needs = applied, end
	}
}

// Durable says whether the whole in-sync set has the log up to an offset, as Gate.Durable does.
type Durable func(offset replication.Offset, files bool) bool

// Filed returns how much of the slots' log a target has filed, and whether that has just risen.
func (t *Migration) Filed(durable Durable) (filed replication.Offset, news bool) {
	news = t.Copying() && t.filed < t.asked && durable(t.needs, true)
	if news {
		t.filed = t.asked
	}
	return t.filed, news
}

// Pause is for a source whose target has the snapshot, lags by so much of the log, and has filed so much. It
// reports whether the source has just paused the slots, and must tell the target that their log has ended.
func (t *Migration) Pause(lag, filed replication.Offset) bool {
	if !t.Copying() || lag > pauseLag || filed < t.asked {
		return false
	}
	t.holds = true
	return true
}

// CaughtUp is for a target that has applied the slots' last record, and whose own log then ends at end.
// With files, the source has an AOF with records that the target has not been asked to file.
func (t *Migration) CaughtUp(end replication.Offset, files bool) {
	if t.Copying() {
		t.holds, t.needs, t.files = true, end, files
	}
}

// Digested is for a side that holds, and has summed up its copy of the slots.
func (t *Migration) Digested(sum uint64) { t.digested, t.digest = true, sum }

// Confirm reports whether a side has just become ready. A source passes nil.
func (t *Migration) Confirm(durable Durable) bool {
	if !t.digested || t.ready || durable != nil && !durable(t.needs, t.files) {
		return false
	}
	t.ready = true
	return true
}

// Report returns what to tell the sentinels, given a number that rises as long as the side gets anywhere.
func (t *Migration) Report(progress int64) topology.MigrationProgress {
	return topology.MigrationProgress{Attempt: t.ID, Bytes: progress, Ready: t.ready, Digest: t.digest, Failed: t.failure, Needs: t.room}
}
