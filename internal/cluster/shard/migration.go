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
// it to persist the snapshot, and again what came before each snapshot of the source's, and pauses only once it
// has. A target without an AOF thus writes its snapshot while the slots are still served.
type Migration struct {
	ID topology.AttemptID

	holds, digested, ready bool
	digest                 uint64
	failure                string
	room                   int64 // the bytes that the target had free, if it has failed for want of more

	asked, persisted replication.Offset // of the slots' log: what the target is to persist, and has
	needs            replication.Offset // the target's own log has that, or in the end all of the slots, up to here
	files            bool               // a target without an AOF must save the end too
}

// Copying reports whether the side has neither failed nor begun to hold.
func (m *Migration) Copying() bool { return !m.holds && m.failure == "" }

// Holds reports whether commands for the attempt's slots, and flushes, must wait for its end.
func (m *Migration) Holds() bool { return m.holds }

// Fail asks for an abort.
func (m *Migration) Fail(reason string) {
	if m.Copying() {
		m.failure = reason
	}
}

// Overflow asks for an abort, because the slots take more than the room that the target had.
func (m *Migration) Overflow(room int64) {
	if m.Copying() {
		m.failure = "the target has no room for the slots"
		m.room = max(room, 1)
	}
}

// Ask records that the source has asked the target to persist the slots' log up to an offset.
func (m *Migration) Ask(sent replication.Offset) { m.asked = sent }

// Asked records that request at the target, which has applied that much, and whose own log then ends at end.
func (m *Migration) Asked(applied, end replication.Offset) {
	if m.Copying() {
		m.asked = applied
		m.needs = end
	}
}

// Durable says whether the whole in-sync set has the log up to an offset, as Gate.Durable does.
type Durable func(offset replication.Offset, files bool) bool

// Persisted returns how much of the slots' log a target has persisted, and whether that has just risen.
func (m *Migration) Persisted(durable Durable) (persisted replication.Offset, news bool) {
	news = m.Copying() && m.persisted < m.asked && durable(m.needs, true)
	if news {
		m.persisted = m.asked
	}
	return m.persisted, news
}

// Pause is called by a source whose target has the snapshot, with the target's lag and what it has persisted. It
// reports whether the source has just paused the slots, and must tell the target that their log has ended.
func (m *Migration) Pause(lag, persisted replication.Offset) bool {
	if !m.Copying() || lag > pauseLag || persisted < m.asked {
		return false
	}
	m.holds = true
	return true
}

// CaughtUp records that the target has applied the slots' last record, and that its own log then ends at end.
// With files, the source has an AOF with records that the target has not been asked to persist.
func (m *Migration) CaughtUp(end replication.Offset, files bool) {
	if m.Copying() {
		m.holds = true
		m.needs = end
		m.files = files
	}
}

// Digested records the digest of this side's copy of the slots. The side must hold.
func (m *Migration) Digested(sum uint64) {
	m.digested = true
	m.digest = sum
}

// Confirm reports whether a side has just become ready. A source passes nil.
func (m *Migration) Confirm(durable Durable) bool {
	if !m.digested || m.ready || durable != nil && !durable(m.needs, m.files) {
		return false
	}
	m.ready = true
	return true
}

// Report returns what to tell the sentinels, given a number that rises as long as the side gets anywhere.
func (m *Migration) Report(progress int64) topology.MigrationProgress {
	return topology.MigrationProgress{Attempt: m.ID, Bytes: progress, Ready: m.ready, Digest: m.digest, Failed: m.failure, Needs: m.room}
}
