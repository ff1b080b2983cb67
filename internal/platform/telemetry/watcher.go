package telemetry

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	renewEvery = time.Second
	freshFor   = 100 * time.Millisecond // so that however many ask, the owner is disturbed no more often
	patience   = 200 * time.Millisecond // for the owner, before the last snapshot must do
)

// A Watcher keeps a recent snapshot of what another goroutine owns, so that nobody need wait for that one.
type Watcher[T any] struct {
	latest atomic.Pointer[snapshot[T]]
	wanted chan struct{}
}

type snapshot[T any] struct {
	value    T
	at       time.Time
	replaced chan struct{}
}

// NewWatcher returns a Watcher that starts with a snapshot.
func NewWatcher[T any](first T) *Watcher[T] {
	w := &Watcher[T]{wanted: make(chan struct{}, 1)}
	w.latest.Store(&snapshot[T]{first, time.Now(), make(chan struct{})})
	return w
}

// Run renews the snapshot until ctx ends or take fails. That may wait for the owner as long as it must.
func (w *Watcher[T]) Run(ctx context.Context, take func() (T, error)) {
	for {
		select {
		case <-time.After(renewEvery):
		case <-w.wanted:
		case <-ctx.Done():
			return
		}
		value, err := take()
		if err != nil {
			return
		}
		select {
		case <-w.wanted: // by one who gets this snapshot
		default:
		}
		close(w.latest.Swap(&snapshot[T]{value, time.Now(), make(chan struct{})}).replaced)
	}
}

// Last returns the last snapshot, which must not be changed.
func (w *Watcher[T]) Last() *T { return &w.latest.Load().value }

// Fresh returns a new snapshot or, if the owner is busy, the last. It also returns its age.
func (w *Watcher[T]) Fresh() (*T, time.Duration) {
	s := w.latest.Load()
	if time.Since(s.at) >= freshFor {
		select {
		case w.wanted <- struct{}{}:
		default:
		}
		select {
		case <-s.replaced:
			s = w.latest.Load()
		case <-time.After(patience):
		}
	}
	return &s.value, time.Since(s.at)
}
