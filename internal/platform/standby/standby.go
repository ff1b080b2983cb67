// Package standby lets a loop make a call that takes microseconds as a rule, and may block for any time.
//
// Handing such a call to another goroutine costs several times what the call does. So the loop makes it
// itself, and a watcher looks in every millisecond. If it finds the same call twice, it goes on as the
// loop, and the goroutine that made the call ends once that returns.
package standby

import (
	"sync"
	"time"
)

const (
	lookEvery = time.Millisecond

	// After a slow call the loop makes none for restRatio times as long, so calls that are slow and yet
	// too brief for the watcher take only a small share of its time.
	slowCall    = 200 * time.Microsecond
	restRatio   = 20
	longestRest = time.Second
)

// A Standby is ready to take a loop over. Only the loop may call its methods.
type Standby struct {
	resume func()

	mu        sync.Mutex
	calls     int64 // that have begun
	covered   int64 // the call that the loop is in, or 0
	watching  bool
	restUntil time.Time
}

// New returns a Standby that takes over by calling resume, which must go on from where Cover was called.
func New(resume func()) *Standby { return &Standby{resume: resume} }

// Ready reports whether calls have been quick lately. If not, the loop should leave them to another goroutine.
func (s *Standby) Ready(now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !now.Before(s.restUntil)
}

// Cover runs call, which must touch nothing of the loop's, and reports whether the caller is still the loop.
// If it is not, it must end and touch nothing either.
func (s *Standby) Cover(call func()) bool {
	id, start := s.begin(), time.Now()
	call()
	took := time.Since(start)

	s.mu.Lock()
	defer s.mu.Unlock()
	if took > slowCall {
		s.restUntil = time.Now().Add(min(restRatio*took, longestRest))
	}
	if s.covered != id {
		return false
	}
	s.covered = 0
	return true
}

func (s *Standby) begin() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls++
	s.covered = s.calls
	if !s.watching {
		s.watching = true
		go s.watch(s.calls)
	}
	return s.calls
}

// watch ends once no call has begun between two looks, so that an idle loop has no watcher.
func (s *Standby) watch(seen int64) {
	for {
		time.Sleep(lookEvery)
		s.mu.Lock()
		if s.calls == seen {
			break
		}
		seen = s.calls
		s.mu.Unlock()
	}
	stuck := s.covered != 0
	s.covered = 0
	s.watching = false
	s.mu.Unlock()
	if stuck {
		s.resume()
	}
}
