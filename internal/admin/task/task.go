package task

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Sleep waits, and returns the cause if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// Together runs n calls at once. The first error ends the others, and is returned.
func Together(ctx context.Context, n int, run func(ctx context.Context, i int) error) error {
	return Each(ctx, n, n, run)
}

// Each is Together with at most atOnce calls running.
func Each(ctx context.Context, n, atOnce int, run func(ctx context.Context, i int) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var running sync.WaitGroup
	var taken atomic.Int64
	for first := range min(n, atOnce) {
		running.Go(func() {
			for i := first; i < n; i = atOnce + int(taken.Add(1)) - 1 {
				if err := run(ctx, i); err != nil {
					fail(err)
				}
				if ctx.Err() != nil {
					return
				}
			}
		})
	}
	running.Wait()
	return context.Cause(ctx)
}

// EachSecond calls do once a second on a goroutine of its own. When stop returns, no call is running.
func EachSecond(do func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for Sleep(ctx, time.Second) == nil {
			do()
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}
