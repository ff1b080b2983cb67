package replicas

import "time"

const (
	firstBackoff   = 2 * time.Second
	longestBackoff = 10 * time.Minute
)

// A backoff spaces out the full resyncs that come to nothing. Each costs a Redis a fork and a snapshot, and
// what could not be loaded once is likely to come again.
type backoff struct{ last time.Duration }

// next returns the pause after a failure, before which the log had been followed for so long.
func (b *backoff) next(followed time.Duration) time.Duration {
	if followed > longestBackoff {
		b.last = 0
	}
	b.last = min(max(2*b.last, firstBackoff), longestBackoff)
	return b.last
}

// A wastedSync is a failure after which only another full resync can go on.
type wastedSync struct {
	error
	followed time.Duration
}
