package transfer

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"
)

// together runs n calls at once. The first error ends the others, and is returned.
func together(ctx context.Context, n int, run func(ctx context.Context, i int) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() {
			if err := run(ctx, i); err != nil {
				fail(err)
			}
		})
	}
	running.Wait()
	return context.Cause(ctx)
}

// tell prints a line each second if it has changed, until the result is called.
func tell(w io.Writer, line func() string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var telling sync.WaitGroup
	telling.Go(func() {
		for last := ""; pause(ctx, time.Second) == nil; {
			if next := line(); next != last {
				fmt.Fprintln(w, next)
				last = next
			}
		}
	})
	return func() {
		cancel()
		telling.Wait()
	}
}
