package spool

import "time"

// patience is how long writes wait for a consumer that gets nowhere, before it is given up.
const patience = time.Second

// A Stall times how long a consumer has held up writes without getting anywhere.
type Stall struct {
	progress int64
	since    time.Time
}

// TooLong takes whether writes wait for the consumer, and a number that changes when it gets anywhere.
func (s *Stall) TooLong(now time.Time, holdsUp bool, progress int64) bool {
	if !holdsUp || progress != s.progress || s.since.IsZero() {
		s.progress, s.since = progress, now
	}
	if !holdsUp {
		s.since = time.Time{}
	}
	return holdsUp && now.Sub(s.since) > patience
}
