package spool

import "time"

const (
	// patience is how long writes wait for a consumer that gets nowhere, before it is given up.
	patience = time.Second
	// longestLook is the most that counts between two looks. A longer gap is a stall of the loop's own: a slow
	// command, before whose end the consumer had nothing to take, or a freeze of the whole process.
	longestLook = patience / 10
)

// A Stall times how long a consumer has held up writes without getting anywhere.
type Stall struct {
	progress int64
	waited   time.Duration
	lookedAt time.Time // zero if writes were not waiting then
}

// TooLong takes whether writes wait for the consumer, and a number that changes when it gets anywhere.
func (s *Stall) TooLong(now time.Time, holdsUp bool, progress int64) bool {
	switch {
	case !holdsUp:
		*s = Stall{}
	case progress != s.progress || s.lookedAt.IsZero():
		*s = Stall{progress: progress, lookedAt: now}
	default:
		s.waited += min(now.Sub(s.lookedAt), longestLook)
		s.lookedAt = now
	}
	return s.waited > patience
}
