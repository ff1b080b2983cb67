package replication

import (
	"iter"
	"slices"
	"time"
)

// A Gate says which of a primary's replies may leave.
type Gate struct {
	Safe   Offset // how much of the log is where it must be
	Leased bool   // no other node can have become the primary
}

// Passes reports whether a reply may leave that needs the log up to an offset, and perhaps shows data.
func (g Gate) Passes(needs Offset, showsData bool) bool {
	return needs <= g.Safe && (g.Leased || !showsData)
}

// An InSyncRequest asks the sentinels for another in-sync set. They grant it only while the shard's record
// has this version. The zero value asks for nothing.
type InSyncRequest[Member comparable] struct {
	Version uint64
	InSync  []Member
}

// A Record is what the sentinels say of a primary's shard.
type Record[Member comparable] struct {
	Version  uint64
	InSync   []Member
	Replicas []Member
	// Dismissed are the replicas that are not wanted in the set. They hold up no write while they leave it.
	Dismissed []Member
}

// A Primary is the state of the node that a Quorum belongs to.
type Primary struct {
	End         Offset        // of its log
	Worked      time.Duration // on the writes that are new since the last Step; a replica will need as long
	WantsLease  bool
	Async       bool // its replies do not wait for replicas
	MinReplicas int
	Stopping    bool // it wants a successor
	// StallAfter is the most that a replica gets for a write. It gets that whenever dropping it would help no client.
	StallAfter time.Duration
}

// joinLag is how far behind a replica may be when writes start to wait for it.
const joinLag = 1 << 20

// A Quorum tracks a primary's replicas during one epoch. It counts a replica, for the commit
// gate and for the lease, from before it asks for it to be in the in-sync set until no request that
// named it can be granted any more. So whatever it has acknowledged, every member of the set holds.
//
// A Member is whatever tells one run of a node from all others.
type Quorum[Member comparable] struct {
	self     Member
	timing   Timing
	record   Record[Member]
	replicas []*replica[Member]
	end      Offset  // at the last Step
	sentAt   Instant // when the largest of the recent writes has had its time

	wanted  []Member              // a buffer
	dropped []Member              // by the last Step, for being late
	request InSyncRequest[Member] // the last that Step made
}

type replica[Member comparable] struct {
	member          Member
	inSync, welcome bool // by the record

	linked   bool
	ack      Ack
	hasAcked bool // on this link
	cue      cue
	answer   Answer // the latest; zero if there has been none
	settled  bool   // it has both acknowledged and answered, at some time in this epoch

	counted bool   // true whenever it is in the in-sync set, or a request that names it may still be granted
	leaving bool   // it is counted, and no longer wanted
	needs   Offset // it may be asked for once it has acknowledged this
	namedAt uint64 // the newest version that a request with it has named

	debt             debt
	unleased, silent Deadline
	unheard          bool // one of those two has passed
	probation        probation
}

// sound reports whether the replica is in the in-sync set, and is to stay there.
func (r *replica[Member]) sound() bool { return r.inSync && !r.leaving }

// NewQuorum returns the Quorum of a primary that has just been promoted, with its log at end. Observe must follow.
func NewQuorum[Member comparable](self Member, timing Timing, end Offset) *Quorum[Member] {
	return &Quorum[Member]{self: self, timing: timing, end: end}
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

// Observe takes in the shard's record. It returns the linked members that are no replicas any more.
func (q *Quorum[Member]) Observe(record Record[Member]) (former []Member) {
	q.record = record
	for _, member := range slices.Concat(record.InSync, record.Replicas) {
		if member != q.self {
			q.find(member)
		}
	}
	q.replicas = slices.DeleteFunc(q.replicas, func(r *replica[Member]) bool {
		listed := slices.Contains(record.Replicas, r.member)
		r.inSync = slices.Contains(record.InSync, r.member)
		r.welcome = listed && !slices.Contains(record.Dismissed, r.member)
		r.counted = r.counted || r.inSync
		if r.linked && !listed {
			former = append(former, r.member)
		}
		return !listed && !r.counted
	})
	return former
}

// Link reports whether a replica may have the log now, after Unlinked for any earlier stream. One that cannot
// resume would discard its data, so it must first leave the in-sync set; a refusal starts that.
func (q *Quorum[Member]) Link(member Member, resumes bool) bool {
	r := q.find(member)
	if !resumes && r.counted {
		q.Unlinked(member)
		return false
	}
	r.linked = true
	return true
}

// Unlinked says that a replica's stream has ended.
func (q *Quorum[Member]) Unlinked(member Member) {
	r := q.find(member)
	r.linked = false
	r.hasAcked = false
	r.leaving = r.counted
}

// Acked says how much of the log a replica holds.
func (q *Quorum[Member]) Acked(member Member, ack Ack) {
	r := q.find(member)
	r.ack = ack
	r.hasAcked = true
}

// HavePersisted reports whether the counted replicas that log, or with all every one, have persisted up to an offset.
func (q *Quorum[Member]) HavePersisted(offset Offset, all bool) bool {
	return !slices.ContainsFunc(q.replicas, func(r *replica[Member]) bool {
		return r.counted && (all || r.ack.Logs) && r.ack.Persisted < offset
	})
}

// NewPulse is for a replica's new lease connection. The first heartbeat asks for the lease.
func (q *Quorum[Member]) NewPulse(member Member) *Pulse {
	r := q.find(member)
	r.cue.wanted.Store(true)
	return &Pulse{timing: q.timing, cue: &r.cue}
}

// Answered takes what a replica's Pulse has returned.
func (q *Quorum[Member]) Answered(member Member, answer Answer) {
	r := q.find(member)
	answer.LeaseEnd = max(answer.LeaseEnd, r.answer.LeaseEnd)
	r.answer = answer
}

// Counted returns the number of counted replicas, and of those that are in the in-sync set and wanted there.
func (q *Quorum[Member]) Counted() (counted, inSync int) {
	for _, r := range q.replicas {
		if r.counted {
			counted++
		}
		if r.sound() {
			inSync++
		}
	}
	return counted, inSync
}

// HearsAll reports whether every counted replica answers heartbeats, so that the lease can be had on demand.
func (q *Quorum[Member]) HearsAll() bool {
	return !slices.ContainsFunc(q.replicas, func(r *replica[Member]) bool { return r.counted && (r.answer.At == 0 || r.unheard) })
}

// HeardUntil returns when the oldest answer of a counted replica will be too old to say that it is still there.
func (q *Quorum[Member]) HeardUntil() Instant {
	until := Never
	for _, r := range q.replicas {
		if r.counted {
			until = min(until, r.answer.At+q.timing.longestSilence())
		}
	}
	return until
}

// HasFollower reports whether a replica that is welcome in the in-sync set is taking the log, if perhaps from outside it.
func (q *Quorum[Member]) HasFollower() bool {
	return slices.ContainsFunc(q.replicas, func(r *replica[Member]) bool { return r.welcome && r.hasAcked && !r.unheard })
}

// Dropped returns the replicas that the last Step has given up for being late.
func (q *Quorum[Member]) Dropped() []Member { return q.dropped }

// Committed returns how much of a log that ends at end every counted replica holds, and until when they all
// have promised not to become candidates.
func (q *Quorum[Member]) Committed(end Offset) (committed Offset, leaseEnd Instant) {
	committed = end
	leaseEnd = Never
	for _, r := range q.replicas {
		if r.counted {
			committed = min(committed, r.ack.Applied)
			leaseEnd = min(leaseEnd, r.answer.LeaseEnd)
		}
	}
	return committed, leaseEnd
}

// Step decides whom to count. It returns the request to report, which is zero if there is none, and when
// it must be called again even if nothing happens. It allocates only for a new request.
func (q *Quorum[Member]) Step(now Instant, p Primary) (request InSyncRequest[Member], due Instant) {
	var cost time.Duration
	if p.End > q.end {
		sending := min(timeToSend(p.End-q.end), p.StallAfter)
		cost = 2*p.Worked + sending
		q.sentAt = max(q.sentAt, now+sending)
	}
	q.end = p.End
	q.dropped = q.dropped[:0]
	due = Never
	for _, r := range q.replicas {
		r.cuePulses(p)
		q.review(r, now, p, q.late(r, now, p, cost, &due))
	}
	return q.nextRequest(), due
}

func (r *replica[Member]) cuePulses(p Primary) {
	r.cue.wanted.Store(p.WantsLease)
	// A replica outside the set that has the whole log cannot tell by itself that its acknowledgements go nowhere.
	if r.linked && (r.counted || r.hasAcked && r.ack.Applied >= p.End) {
		r.cue.end.Store(int64(p.End))
	} else {
		r.cue.end.Store(int64(Unconfirmed))
	}
}

// others yields the sound replicas other than r.
func (q *Quorum[Member]) others(r *replica[Member]) iter.Seq[*replica[Member]] {
	return func(yield func(*replica[Member]) bool) {
		for _, other := range q.replicas {
			if other != r && other.sound() && !yield(other) {
				return
			}
		}
	}
}

// late reports whether a replica has kept the primary waiting for too long, or would have if it were counted.
func (q *Quorum[Member]) late(r *replica[Member], now Instant, p Primary, cost time.Duration, due *Instant) bool {
	t := q.timing
	r.settled = r.settled || r.hasAcked && r.answer.At != 0
	if !r.settled {
		r.unheard = q.lateToSettle(r, now, due)
		return r.unheard
	}
	// Slow acknowledgements earn a replica more time only as far as the others are as slow.
	usual := r.debt.trip
	for other := range q.others(r) {
		usual = min(usual, other.debt.trip)
	}
	trips := min(tripsAllowed*max(usual, r.answer.Trip), t.DownAfter)
	r.debt.update(now, r.ack.Applied, p.End, cost, max(q.sentAt-now, 0), t.spare()+trips)
	extra := trips + min(r.debt.extra, p.StallAfter)

	forLog, forLease, others := t.last(), t.last(), 0
	for other := range q.others(r) {
		others++
		if other.ack.Applied >= r.debt.upTo {
			forLog = t.spare()
		}
		if other.answer.LeaseEnd > now {
			forLease = t.spare()
		}
	}
	if others < p.MinReplicas {
		forLog, forLease = p.StallAfter, p.StallAfter
	} else if p.Async {
		forLog = p.StallAfter
	}

	behind := r.debt.Passed(r.ack.Applied < r.debt.upTo, now, forLog+max(extra, trips+r.debt.carried), due)
	unleased := r.unleased.Passed(p.WantsLease && r.answer.LeaseEnd <= now, now, forLease+extra, due)
	silent := r.silent.Passed(now-r.answer.At > t.DownAfter/2, now, t.longestSilence()-t.DownAfter/2+extra, due)
	r.unheard = unleased || silent
	return behind || r.unheard
}

// lateToSettle is for a replica that has yet to connect. If it is counted, it was in the set at the promotion.
// Once another has connected, the news has evidently had time to spread.
func (q *Quorum[Member]) lateToSettle(r *replica[Member], now Instant, due *Instant) bool {
	overtaken, trip := false, time.Duration(0)
	for other := range q.others(r) {
		overtaken = overtaken || other.settled
		trip = max(trip, other.answer.Trip)
	}
	silent := r.silent.Passed(r.counted, now, q.timing.DownAfter, due)
	return r.unleased.Passed(r.counted && overtaken, now, q.timing.last()+tripsAllowed*trip, due) || silent
}

// review starts to count a replica that has caught up, and marks one that is late or dismissed as leaving.
func (q *Quorum[Member]) review(r *replica[Member], now Instant, p Primary, late bool) {
	if late {
		r.probation.lateAt = now
	}
	present := r.hasAcked && r.settled && !r.unleased.running && !r.silent.running
	switch {
	case !r.welcome:
		r.leaving = r.counted
	case r.counted && late && !r.leaving:
		r.leaving = true
		r.probation.dropped(now)
		q.dropped = append(q.dropped, r.member)
	case !r.counted && present && !late && q.mayReturn(r, now, p) && p.End-r.ack.Applied <= joinLag:
		r.counted = true
		r.needs = p.End
		r.probation.joinedAt = now
	}
}

// mayReturn reports whether a replica has served its probation, or the shard cannot wait for that.
func (q *Quorum[Member]) mayReturn(r *replica[Member], now Instant, p Primary) bool {
	switch _, inSync := q.Counted(); {
	case inSync < p.MinReplicas, inSync == 0 && p.Stopping:
		return true
	case inSync == 0:
		return r.probation.over(now, maxBackOffOfLast)
	}
	return r.probation.over(now, maxBackOff)
}

// nextRequest stops counting the replicas that no request can put into the set any more, and asks for the rest.
func (q *Quorum[Member]) nextRequest() InSyncRequest[Member] {
	version := q.record.Version
	q.wanted = append(q.wanted[:0], q.self)
	doubtful := false
	for _, r := range q.replicas {
		switch {
		case r.leaving && !r.inSync && r.namedAt < version:
			r.counted, r.leaving = false, false
		case r.leaving:
			doubtful = true
		case r.counted && (r.inSync || r.ack.Applied >= r.needs):
			q.wanted = append(q.wanted, r.member)
		}
	}
	if !doubtful && len(q.wanted) == len(q.record.InSync) {
		return InSyncRequest[Member]{}
	}
	for _, member := range q.wanted[1:] {
		q.find(member).namedAt = version
	}
	if q.request.Version != version || !slices.Equal(q.request.InSync, q.wanted) {
		q.request = InSyncRequest[Member]{Version: version, InSync: slices.Clone(q.wanted)}
	}
	return q.request
}
