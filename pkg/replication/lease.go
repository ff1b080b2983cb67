package replication

import (
	"sync"
	"time"
)

// An Instant is a reading of a clock that never jumps and that runs while the process or its machine is
// suspended. Only differences between the Instants of one process mean anything.
type Instant = time.Duration

// LeaseEnd returns until when a primary may serve because a replica has answered a heartbeat that was
// sent at the given time. It allows for clocks whose rates differ by 5%.
func LeaseEnd(sent Instant, lease time.Duration) Instant { return sent + lease - lease/20 }

// A Promise is a replica's side of the lease: after answering a heartbeat, it will not become a candidate
// until a lease has passed. It is safe for concurrent use.
type Promise struct {
	mu       sync.Mutex
	answered Instant // the latest heartbeat; never falls
	term     uint64  // rises with each change of primary, so that a late heartbeat of the last one gets no answer
}

// NewPromise returns the promise of a process that has started now, and whose last run may have just answered.
func NewPromise(now Instant) *Promise { return &Promise{answered: now} }

// Withdraw ends the current term, in which one primary was answered, and returns the next.
func (p *Promise) Withdraw() (term uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.term++
	return p.term
}

// Renew reports whether a heartbeat that came before now may be answered in a term.
func (p *Promise) Renew(term uint64, now Instant) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if term == p.term {
		p.answered = max(p.answered, now)
	}
	return term == p.term
}

// Ends returns when no lease that this node gave can still be running.
func (p *Promise) Ends(lease time.Duration) Instant {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.answered + lease
}
