package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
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

// watchTerminal keeps the process alive when its terminal closes or the reader of w goes away, and calls
// gone instead. Progress must go to the writer that it returns. Under nohup, a hang-up stays ignored.
func watchTerminal(w io.Writer, gone func()) (watched io.Writer, stop func()) {
	signal.Ignore(syscall.SIGPIPE)
	hangUps := make(chan os.Signal, 1)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(hangUps, syscall.SIGHUP)
	}
	go func() {
		for range hangUps {
			gone()
		}
	}()
	watched = writerFunc(func(p []byte) (int, error) {
		n, err := w.Write(p)
		if errors.Is(err, syscall.EPIPE) {
			gone()
		}
		return n, err
	})
	return watched, func() {
		signal.Stop(hangUps)
		close(hangUps)
	}
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }
