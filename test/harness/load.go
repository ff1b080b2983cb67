package harness

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
)

const (
	loadWriters  = 4
	loadCounters = 50 // of each writer
)

// A Load increments counters without pause, and checks that none ever falls behind what was acknowledged.
type Load struct {
	t      testing.TB
	client redis.Cmdable
	stop   func()
	rounds [loadWriters]atomic.Int64 // without an error

	mu     sync.Mutex
	acked  map[string]int64
	errors []error
}

// StartLoad starts to write.
func StartLoad(t testing.TB, client redis.Cmdable) *Load {
	ctx, cancel := context.WithCancel(context.Background())
	var writers sync.WaitGroup
	l := &Load{t: t, client: client, acked: map[string]int64{}, stop: func() {
		cancel()
		writers.Wait()
	}}
	t.Cleanup(l.stop)
	for w := range loadWriters {
		writers.Go(func() {
			for ctx.Err() == nil {
				clean := true
				for i := 0; i < loadCounters && ctx.Err() == nil; i++ {
					clean = l.increment(fmt.Sprint("counter:", w, ":", i)) && clean
				}
				if clean {
					l.rounds[w].Add(1)
				}
			}
		})
	}
	l.Advance()
	return l
}

func (l *Load) increment(key string) bool {
	value, err := l.client.Incr(context.Background(), key).Result()
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err != nil:
		l.errors = append(l.errors, err)
		return false
	case value <= l.acked[key]:
		l.t.Errorf("a write was lost: %s became %d after %d was acknowledged", key, value, l.acked[key])
	}
	l.acked[key] = value
	return true
}

// Advance waits until every counter has been incremented again.
func (l *Load) Advance() {
	l.t.Helper()
	for w := range l.rounds {
		goal := l.rounds[w].Load() + 2
		Await(l.t, "the writers get on", func() bool { return l.rounds[w].Load() >= goal })
	}
}

// Finish checks each counter once more, stops writing, and returns the errors that the client has seen.
func (l *Load) Finish() []error {
	l.t.Helper()
	l.Advance()
	l.stop()
	return l.errors
}
