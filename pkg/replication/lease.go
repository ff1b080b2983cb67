package replication

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// An Instant is a reading of a clock that never jumps and that runs while the process or its machine is
// suspended. Only differences between the Instants of one process mean anything.
type Instant = time.Duration

// Never is later than any Instant.
const Never Instant = math.MaxInt64

// Timing is the cluster's two settings, from which all timers between a primary and its replicas follow.
type Timing struct {
	Lease, DownAfter time.Duration
}

// LongestLease returns the most that a heartbeat may ask for. A node that starts must suppose that its last run
// has just promised as much.
func (t Timing) LongestLease() time.Duration { return t.DownAfter / 2 }

const (
	// While the lease is wanted, beatsPerLease heartbeats are sent in its time. Otherwise, beatsPerDownAfter in that of down-after.
	beatsPerLease, beatsPerDownAfter = 3, 4
	// tripsPerLease makes the lease longer on a slow network, where it would else have run out before it began.
	tripsPerLease = 4
)

// A Heartbeat is what a primary sends on the lease's connection. The replica sends it back.
type Heartbeat struct {
	Lease time.Duration // that it asks for; zero while nothing needs one
	End   Offset        // of the primary's log, or Unconfirmed
}

// Unconfirmed is the End of a heartbeat to a replica for which the primary has no stream of its log, or which is
// not counted and owes an acknowledgement.
const Unconfirmed Offset = math.MaxInt64

// An Answer is what a primary learns when a heartbeat has come back.
type Answer struct {
	At       Instant
	LeaseEnd Instant       // until when the primary may serve, as far as this replica is concerned
	Trip     time.Duration // the usual round trip
	// Urgent says that the primary may be waiting for this answer.
	Urgent bool
}

// A cue is what a Quorum tells all Pulses of one replica. The newest need not be the live one: the request for
// a connection that the replica has given up may come late.
type cue struct {
	wanted atomic.Bool // the lease
	end    atomic.Int64
}

// A Pulse is a primary's side of one lease connection, on which one heartbeat at a time is under way. Its methods
// are for the goroutine that sends them, which need not be the one that has the Quorum.
type Pulse struct {
	timing Timing
	*cue

	sent, leaseEnd Instant
	asked          time.Duration
	trip, lastTrip time.Duration
}

// Send returns the heartbeat to send now.
func (p *Pulse) Send(now Instant) Heartbeat {
	p.sent = now
	p.asked = 0
	if p.wanted.Load() {
		p.asked = min(max(p.timing.Lease, tripsPerLease*max(p.trip, p.lastTrip)), p.timing.LongestLease())
	}
	return Heartbeat{Lease: p.asked, End: Offset(p.end.Load())}
}

// Answered says that the heartbeat has come back. The lease counts from when it was sent, and allows for
// clocks whose rates differ by 5%.
func (p *Pulse) Answered(now Instant) Answer {
	first := p.trip == 0
	urgent := first || p.asked > 0 && now >= p.leaseEnd
	p.lastTrip = max(now-p.sent, 1)
	if first {
		p.trip = p.lastTrip
	}
	p.trip = smooth(p.trip, p.lastTrip)
	p.leaseEnd = max(p.leaseEnd, p.sent+p.asked-p.asked/20)
	return Answer{At: now, LeaseEnd: p.leaseEnd, Trip: p.trip, Urgent: urgent}
}

// Pause returns how long the next heartbeat can wait, unless the lease comes to be wanted meanwhile.
func (p *Pulse) Pause(now Instant) time.Duration {
	switch {
	case !p.wanted.Load():
		return p.sent + p.timing.DownAfter/beatsPerDownAfter - now
	case p.asked == 0:
		return 0
	}
	return p.sent + p.timing.Lease/beatsPerLease - now
}

// A Promise is a replica's side of the lease: after answering a heartbeat, it will not become a candidate
// for as long as that has asked. It is safe for concurrent use.
type Promise struct {
	mu       sync.Mutex
	started  Instant
	answered Instant // the latest heartbeat; never falls
	until    Instant // never falls
	term     uint64  // rises with each change of primary, so that a late heartbeat of the last one gets no answer
	contact  Contact
}

// A Contact is what a replica knows of its primary from the heartbeats.
type Contact struct {
	End  Offset // as the last one had it
	Lost bool   // their connection has failed, and no other has brought one yet
}

// NewPromise returns the promise of a process that has started now, and whose last run may have just answered.
func NewPromise(now Instant) *Promise { return &Promise{started: now} }

// Withdraw ends the current term, in which one primary was answered, and returns the next.
func (p *Promise) Withdraw() (term uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.term++
	p.contact = Contact{}
	return p.term
}

// Renew reports whether a heartbeat that came before now may be answered in a term.
func (p *Promise) Renew(term uint64, now Instant, beat Heartbeat) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if term != p.term {
		return false
	}
	p.answered = max(p.answered, now)
	p.until = max(p.until, now+beat.Lease)
	p.contact = Contact{End: beat.End}
	return true
}

// Lose says that a term's connection has failed, or could not be made.
func (p *Promise) Lose(term uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if term == p.term {
		p.contact.Lost = true
	}
}

// Contact returns what is known of the current term's primary.
func (p *Promise) Contact() Contact {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.contact
}

// Ends returns when no lease that this node gave can still be running.
func (p *Promise) Ends(t Timing) Instant {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(p.started+t.LongestLease(), min(p.until, p.answered+t.LongestLease()))
}
