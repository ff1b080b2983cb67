package replication

import "time"

const (
	// tripsAllowed is how many of its usual round trips a replica gets on top of the time that the lease gives it.
	tripsAllowed = 4
	// slowestRate, in bytes a second, gives a replica time for a large write.
	slowestRate = 32 << 20

	// A replica that was dropped for lateness stays out for a while, and until it has been on time for minBackOff.
	// The while doubles with each further drop, unless it has stayed for forgiveAfter.
	minBackOff, maxBackOff = 250 * time.Millisecond, 4 * time.Second
	maxBackOffOfLast       = time.Second // while the shard has no other to fail over to
	forgiveAfter           = 30 * time.Second
)

// spare and last return how late a replica may be: if another has what it owes, and if none has.
// With the default lease they are 50 and 250 ms.
func (t Timing) spare() time.Duration { return t.Lease / 3 }
func (t Timing) last() time.Duration  { return t.Lease * 5 / 3 }

// longestSilence is how long a replica may go without answering a heartbeat, even if nothing waits for that.
func (t Timing) longestSilence() time.Duration { return t.DownAfter * 3 / 4 }

func smooth(usual, sample time.Duration) time.Duration { return usual + (sample-usual)/8 }

func timeToSend(bytes Offset) time.Duration {
	return time.Duration(bytes>>10) * (time.Second / (slowestRate >> 10))
}

// A Deadline times a fault in two halves. The second starts only when the first is seen to be over, so a stall of
// the observer's own, after which the fault may prove to have ended, does not use up both.
type Deadline struct {
	running, halfway bool
	since, halfwayAt Instant
}

// Passed reports whether a fault has lasted for limit. If not, it moves due forward to when it must be asked again.
func (d *Deadline) Passed(fault bool, now Instant, limit time.Duration, due *Instant) bool {
	switch {
	case !fault:
		*d = Deadline{}
		return false
	case !d.running:
		*d = Deadline{running: true, since: now}
	case !d.halfway && now >= d.since+limit/2:
		d.halfway = true
		d.halfwayAt = now
	}
	next := d.since + limit/2
	if d.halfway {
		next = max(d.halfwayAt+limit/2, d.since+limit)
	}
	if d.halfway && now >= next {
		return true
	}
	*due = min(*due, next)
	return false
}

// A debt is the oldest part of the log that a replica has yet to acknowledge.
type debt struct {
	Deadline
	upTo Offset
	// extra is the time that large or slow writes get on top. nextExtra is for those that came after upTo.
	extra, nextExtra time.Duration
	// carried is what was left of an earlier large write's time, in which the replica's disk may still be taking it.
	carried time.Duration
	trip    time.Duration // how long the replica usually takes
}

// update settles the debt if acked covers it, and opens the next. cost is the time that the log's newest part
// should get. A sample counts for no more than longest, so one stall does not make the replica seem slow.
func (d *debt) update(now Instant, acked, end Offset, cost, carried, longest time.Duration) {
	d.nextExtra = max(d.nextExtra, cost)
	if d.running && acked < d.upTo {
		d.extra = max(d.extra, cost)
		return
	}
	if d.running {
		d.trip = smooth(d.trip, min(now-d.since, longest))
	}
	*d = debt{upTo: end, trip: d.trip, carried: carried, extra: max(d.nextExtra, timeToSend(end-acked))}
}

// A probation keeps a replica that is late again and again from pausing the writes each time.
type probation struct {
	backOff                     time.Duration
	lateAt, droppedAt, joinedAt Instant
}

func (p *probation) dropped(now Instant) {
	if now-p.joinedAt > forgiveAfter {
		p.backOff = 0
	}
	p.droppedAt = now
	p.backOff = min(max(2*p.backOff, minBackOff), maxBackOff)
}

func (p *probation) over(now Instant, longest time.Duration) bool {
	return now >= p.lateAt+min(p.backOff, minBackOff) && now >= p.droppedAt+min(p.backOff, longest)
}
