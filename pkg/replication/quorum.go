package replication

import (
	"math"
	"slices"
	"time"
)

// An InSyncRequest asks the sentinels for another in-sync set. They grant it only while the shard's record
// has this version. The zero value asks for nothing.
type InSyncRequest[Member comparable] struct {
	Version uint64
	InSync  []Member
}

// joinLag is how far behind a replica may be when writes start to wait for it.
const joinLag = 1 << 20

// A Quorum tracks a primary's replicas during one epoch. It counts a replica, for the commit
// gate and for the lease, from before it asks for it to be in the in-sync set until no request that
// named it can be granted any more. So whatever it has acknowledged, every member of the set holds.
//
// A Member is whatever tells one run of a node from all others.
type Quorum[Member comparable] struct {
	self       Member
	lease      time.Duration
	stallAfter time.Duration
	version    uint64   // of the shard's record
	inSync     []Member // as of that version
	dismissed  []Member
	replicas   []*replica[Member]
	request    InSyncRequest[Member] // the last that Step made
}

type replica[Member comparable] struct {
	member    Member
	linked    bool
	acked     Offset
	hasAcked  bool // on this link
	leaseEnd  Instant
	persisted Offset // what its files hold for good
	logs      bool   // they are an AOF, and not only a snapshot

	counted bool   // true whenever it is in the in-sync set, or a request that names it may still be granted
	leaving bool   // it is counted, and no longer wanted
	needs   Offset // it may be asked for once it has acknowledged this
	namedAt uint64 // the newest version that a request with it has named

	// These start when Step first sees the fault, so that a stall of the primary's own is not held against a replica.
	lapsed, behind stopwatch
}

type stopwatch struct {
	running bool
	since   Instant
}

// exceeds reports whether a fault has been seen for longer than limit.
func (w *stopwatch) exceeds(fault bool, now Instant, limit time.Duration) bool {
	if fault && !w.running {
		w.since = now
	}
	w.running = fault
	return fault && now-w.since > limit
}

// NewQuorum returns the Quorum of a primary that has just been promoted. A replica that answers
// heartbeats, and acknowledges nothing for stallAfter, is dropped. Observe must follow.
func NewQuorum[Member comparable](self Member, lease, stallAfter time.Duration) *Quorum[Member] {
	return &Quorum[Member]{self: self, lease: lease, stallAfter: stallAfter}
}

func (q *Quorum[Member]) find(member Member) *replica[Member] {
	for _, r := range q.replicas {
		if r.member == member {
			return r
		}
	}
	q.replicas = append(q.replicas, &replica[Member]{member: member})
	return q.replicas[len(q.replicas)-1]
}

// Observe takes in the shard's record.
func (q *Quorum[Member]) Observe(version uint64, inSync []Member) {
	q.version = version
	q.inSync = inSync
	for _, member := range inSync {
		if member != q.self {
			q.find(member).counted = true
		}
	}
}

// Dismiss names the replicas that are not wanted in the set. They hold up no write while they leave it.
func (q *Quorum[Member]) Dismiss(members []Member) { q.dismissed = members }

// Linked says that a replica's stream has begun, after Unlinked for any earlier one.
func (q *Quorum[Member]) Linked(member Member) { q.find(member).linked = true }

// Unlinked says that a replica's stream has ended, or that it cannot resume.
func (q *Quorum[Member]) Unlinked(member Member) {
	r := q.find(member)
	r.linked = false
	r.hasAcked = false
	r.leaving = r.counted
}

// Acked says how much of the log a replica holds.
func (q *Quorum[Member]) Acked(member Member, offset Offset) {
	r := q.find(member)
	if offset > r.acked {
		r.behind.running = false
	}
	r.acked = offset
	r.hasAcked = true
}

// Persisted says how much of the log a replica has synced to its AOF or, if it does not log, saved in a snapshot.
func (q *Quorum[Member]) Persisted(member Member, offset Offset, logs bool) {
	r := q.find(member)
	r.persisted = offset
	r.logs = logs
}

// HavePersisted reports whether the counted replicas that log, or with all every one, have persisted up to an offset.
func (q *Quorum[Member]) HavePersisted(offset Offset, all bool) bool {
	return !slices.ContainsFunc(q.replicas, func(r *replica[Member]) bool { return r.counted && (all || r.logs) && r.persisted < offset })
}

// Answered says that a replica has answered the heartbeat that was sent at the given time.
func (q *Quorum[Member]) Answered(member Member, sent Instant) {
	r := q.find(member)
	r.leaseEnd = max(r.leaseEnd, LeaseEnd(sent, q.lease))
}

// Counts reports whether writes wait for a replica. One that is counted must not discard its data.
func (q *Quorum[Member]) Counts(member Member) bool { return q.find(member).counted }

// Counted returns the number of counted replicas, and of those that are in the in-sync set and wanted there.
func (q *Quorum[Member]) Counted() (counted, inSync int) {
	for _, r := range q.replicas {
		if r.counted {
			counted++
			if !r.leaving && slices.Contains(q.inSync, r.member) {
				inSync++
			}
		}
	}
	return counted, inSync
}

// Gate returns how much of a log that ends at end every counted replica holds, and until when they all
// have promised not to become candidates.
func (q *Quorum[Member]) Gate(end Offset) (committed Offset, leaseEnd Instant) {
	committed = end
	leaseEnd = math.MaxInt64
	for _, r := range q.replicas {
		if r.counted {
			committed = min(committed, r.acked)
			leaseEnd = min(leaseEnd, r.leaseEnd)
		}
	}
	return committed, leaseEnd
}

// Step decides whom to count, and returns the request to report, which is zero if there is none.
func (q *Quorum[Member]) Step(now Instant, end Offset) InSyncRequest[Member] {
	wanted := []Member{q.self}
	doubtful := false
	for _, r := range q.replicas {
		q.review(r, now, end)
		switch inSync := slices.Contains(q.inSync, r.member); {
		case r.leaving && !inSync && r.namedAt < q.version:
			r.counted, r.leaving = false, false
		case r.leaving:
			doubtful = true
		case r.counted && (inSync || r.acked >= r.needs):
			wanted = append(wanted, r.member)
		}
	}
	q.replicas = slices.DeleteFunc(q.replicas, func(r *replica[Member]) bool { return !r.counted && !r.linked && r.leaseEnd <= now })
	if !doubtful && len(wanted) == len(q.inSync) {
		return InSyncRequest[Member]{}
	}
	for _, member := range wanted[1:] {
		q.find(member).namedAt = q.version
	}
	if q.request.Version != q.version || !slices.Equal(q.request.InSync, wanted) {
		q.request = InSyncRequest[Member]{Version: q.version, InSync: wanted}
	}
	return q.request
}

// review starts to count a replica that has caught up, and marks one that is silent, stalled or dismissed as leaving.
func (q *Quorum[Member]) review(r *replica[Member], now Instant, end Offset) {
	present := r.linked && r.hasAcked && r.leaseEnd > now
	patience := q.lease / 2
	if r.leaseEnd == 0 { // it was in the set at the promotion, and has yet to learn of that
		patience = 2 * q.lease
	}
	silent := r.lapsed.exceeds(!present, now, patience)
	stalled := r.behind.exceeds(r.acked < end, now, q.stallAfter)
	switch {
	case slices.Contains(q.dismissed, r.member):
		r.leaving = r.counted
	case r.counted:
		r.leaving = r.leaving || silent || stalled
	case present && !stalled && end-r.acked <= joinLag:
		r.counted = true
		r.needs = end
	}
}
