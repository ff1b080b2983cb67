package trust

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"
)

const (
	refusalsEvery = time.Minute
	maxRefusals   = 100 // that are logged in that time
)

// Refusals logs who is turned away. Those who are keep trying, so each is logged once in a while.
// Any goroutine may use it.
type Refusals struct {
	mu     sync.Mutex
	since  time.Time
	logged map[string]bool
}

// Log takes the caller's host:port. One who has just hung up, as a check of the port does, is no news.
func (r *Refusals) Log(log *slog.Logger, whom, from string, why error) {
	if errors.Is(why, io.EOF) {
		return
	}
	if failed, ok := errors.AsType[*net.OpError](why); ok {
		why = failed.Err // without the port, which differs each time
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.since) >= refusalsEvery {
		r.since = time.Now()
		r.logged = make(map[string]bool)
	}
	host, _, _ := net.SplitHostPort(from)
	if key := whom + host + why.Error(); !r.logged[key] && len(r.logged) < maxRefusals {
		r.logged[key] = true
		log.Warn("turned away "+whom, "from", host, "reason", why)
	}
}
