package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

// requestTimeout is how long one sentinel has to answer before the next is asked.
const requestTimeout = 3 * time.Second

// A refusal is an answer that asking again would not change. After any other error, a request may
// or may not have been carried out.
type refusal string

func (r refusal) Error() string { return string(r) }

func isRefusal(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}

// send runs one command, once, on a connection of its own: a pool would remember failed dials
// and be slow to notice a sentinel that has just started.
func send(ctx context.Context, options redis.Options, addr string, words ...any) (string, error) {
	client := connect(options, addr)
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })() // go-redis heeds deadlines, but not Ctrl-C.
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return client.Do(ctx, words...).Text()
}

func connect(options redis.Options, addr string) *redis.Client {
	options.Addr, options.Protocol, options.DisableIdentity, options.ContextTimeoutEnabled = addr, 2, true, true
	options.MaxRetries, options.DialerRetries = -1, 1
	return redis.NewClient(&options)
}

// Ping succeeds if the node or sentinel at each address answers PING now.
func (c *Ctl) Ping(ctx context.Context) error {
	for _, addr := range c.Addrs {
		reply, err := send(ctx, c.Access.options(), addr, "PING")
		if redis.HasErrorPrefix(err, "NOAUTH") {
			reply, err = send(ctx, c.Access.withLogin(), addr, "PING")
		}
		if err != nil {
			return fmt.Errorf("%s does not answer PING: %w", addr, err)
		}
		c.printf("%s\n", reply)
	}
	return nil
}

// ask sends a command to the current sentinel and decodes its JSON reply.
func (c *Ctl) ask(ctx context.Context, reply any, words ...any) error {
	addr := c.Addrs[c.current]
	text, err := send(ctx, c.Access.options(), addr, words...)
	_, answered := errors.AsType[redis.Error](err)
	_, mismatch := errors.AsType[trust.Mismatch](err)
	switch {
	case redis.HasErrorPrefix(err, "unknown command"):
		return refusal(addr + " is not a slotkv sentinel; give --addr a sentinel's host:port, not a data node's")
	case mismatch, answered && !redis.HasErrorPrefix(err, "TRYAGAIN"):
		return refusal(fmt.Sprintf("%s refused: %v", addr, err))
	case err != nil:
		return fmt.Errorf("%s: %w", addr, err)
	}
	if err := json.Unmarshal([]byte(text), reply); err != nil {
		return refusal(fmt.Sprintf("cannot read the reply of %s (%v); use the clusterctl that came with it", addr, err))
	}
	return nil
}

func (c *Ctl) nextSentinel() { c.current = (c.current + 1) % len(c.Addrs) }

// fetchStatus asks the sentinels in turn until one knows a leader. Failing that, it returns the view
// with the newest map. The error is a refusal only if all refused.
func (c *Ctl) fetchStatus(ctx context.Context) (best *topology.Status, failure error) {
	for range c.Addrs {
		status := new(topology.Status)
		switch err := c.ask(ctx, status, topology.CmdStatus); {
		case err != nil:
			if failure == nil || isRefusal(failure) {
				failure = err
			}
		case hasLeader(status):
			return status, nil
		case best == nil || mapVersion(status) > mapVersion(best):
			best = status
		}
		c.nextSentinel()
	}
	if best != nil {
		return best, nil
	}
	return nil, failure
}

// anyStatus waits until a sentinel answers.
func (c *Ctl) anyStatus(ctx context.Context, w *wait) (*topology.Status, error) {
	for {
		status, err := c.fetchStatus(ctx)
		if err == nil || isRefusal(err) {
			return status, err
		}
		what := fmt.Sprintf("a sentinel (%v); check --addr, or start a cluster with `clusterctl local`", err)
		if err := w.announce(ctx, what); err != nil {
			return nil, err
		}
	}
}

// leaderStatus waits for a status that has a map and comes from the leader.
func (c *Ctl) leaderStatus(ctx context.Context, w *wait) (*topology.Status, error) {
	for {
		status, err := c.anyStatus(ctx, w)
		if err != nil || hasLeader(status) {
			return status, err
		}
		if err := w.announce(ctx, "the sentinels to elect a leader ("+sentinelsUp(status)+")"); err != nil {
			return nil, err
		}
	}
}

// change has the sentinels carry out a request, and returns a map that shows it. They refuse to
// carry out a request twice, so one whose outcome is unknown is sent again; if that is refused,
// applied tells whether the first had gone through.
func (c *Ctl) change(ctx context.Context, command string, request any, applied func(*topology.Map) bool) (*topology.Map, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	for w, repeated := c.newWait(), false; ; repeated = true {
		changed := new(topology.Map)
		err := c.ask(ctx, changed, command, body)
		switch {
		case err == nil:
			return changed, nil
		case isRefusal(err) && !repeated:
			return nil, err
		case isRefusal(err):
			return c.confirmChange(ctx, w, applied, err)
		}
		c.nextSentinel()
		if err := w.announce(ctx, fmt.Sprintf("the sentinels to confirm the change (%v)", err)); err != nil {
			return nil, unknownOutcome(err)
		}
		if _, err := c.leaderStatus(ctx, w); err != nil { // This also skips addresses that are not sentinels.
			return nil, unknownOutcome(err)
		}
	}
}

func (c *Ctl) confirmChange(ctx context.Context, w *wait, applied func(*topology.Map) bool, refused error) (*topology.Map, error) {
	status, err := c.leaderStatus(ctx, w)
	if err != nil {
		return nil, unknownOutcome(err)
	}
	if !applied(status.Map) {
		return nil, refused
	}
	return status.Map, nil
}

func unknownOutcome(err error) error {
	return fmt.Errorf("%w; `clusterctl status` shows whether the change was made", err)
}

func hasLeader(status *topology.Status) bool {
	return status.Map != nil && slices.ContainsFunc(status.Sentinels, func(s topology.SentinelStatus) bool { return s.Leader })
}

func mapVersion(status *topology.Status) uint64 {
	if status.Map == nil {
		return 0
	}
	return status.Map.Version
}

func sentinelsUp(status *topology.Status) string {
	up := 0
	for _, sentinel := range status.Sentinels {
		if sentinel.Up {
			up++
		}
	}
	return fmt.Sprintf("%d of %d up", up, max(status.Expected, len(status.Sentinels)))
}
