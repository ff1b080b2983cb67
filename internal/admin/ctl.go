// Package admin carries out clusterctl's commands. It keeps no state: the sentinels record each change
// and see it through, so a command may be interrupted at any point.
package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

const (
	pollEvery = 100 * time.Millisecond
	// sayEvery is the least time between two lines about one wait.
	sayEvery = time.Second
	// maxListed is the most names that a message lists; it counts the rest.
	maxListed = 6
)

var errTimeout = errors.New("gave up")

// A Ctl runs commands against one cluster, one at a time.
type Ctl struct {
	Addrs    []string // the sentinels' host:port
	Access   Access
	Timeout  time.Duration // for each wait
	In       io.Reader     // answers to questions
	Out      io.Writer     // results
	Err      io.Writer     // what a command waits for
	Terminal bool          // whether Out can be redrawn

	current int // the index in Addrs of the sentinel to ask first
}

func (c *Ctl) printf(format string, args ...any) { fmt.Fprintf(c.Out, format, args...) }

// A wait paces a polling loop, says what the loop waits for, and ends it after the timeout.
type wait struct {
	log     io.Writer
	timeout time.Duration
	since   time.Time
	said    string
	saidAt  time.Time
}

func (c *Ctl) newWait() *wait { return &wait{log: c.Err, timeout: c.Timeout, since: time.Now()} }

// progressed gives the wait its whole timeout again.
func (w *wait) progressed() { w.since = time.Now() }

// announce says what the loop waits for, if that is news, and pauses.
func (w *wait) announce(ctx context.Context, what string) error {
	if what != w.said && time.Since(w.saidAt) >= sayEvery && ctx.Err() == nil {
		fmt.Fprintf(w.log, "Waiting for %s\n", what)
		w.said, w.saidAt = what, time.Now()
	}
	return w.pause(ctx, what)
}

func (w *wait) pause(ctx context.Context, what string) error {
	if ctx.Err() == nil && time.Since(w.since) >= w.timeout {
		return fmt.Errorf("%w after %s (--timeout) of waiting for %s", errTimeout, w.timeout, what)
	}
	return sleep(ctx, pollEvery)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// await polls until the leader gives a status in which nothing is missing.
func (c *Ctl) await(ctx context.Context, missing func(*topology.Status) string) (*topology.Status, error) {
	for w := c.newWait(); ; {
		status, err := c.leaderStatus(ctx, w)
		if err != nil {
			return nil, err
		}
		what := missing(status)
		if what == "" {
			return status, nil
		}
		if err := w.announce(ctx, what); err != nil {
			return nil, err
		}
	}
}

// count returns "1 node" or "2 nodes".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func list(names []string) string {
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return strings.Join(names, ", ")
}
