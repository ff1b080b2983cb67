package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

// requestTimeout is how long one sentinel has to answer before the next is asked.
const requestTimeout = 3 * time.Second

// A Client runs operations against one cluster, one at a time. It holds no connection, so a view that runs
// several at once makes a Client for each.
type Client struct {
	Addrs   []string // the sentinels' host:port
	Access  Access
	Timeout time.Duration // for each wait
	// OnProgress, if set, is called by the goroutine that runs the operation, which waits for it.
	OnProgress func(Progress)

	current int        // the index in Addrs of the sentinel to ask first
	shared  sync.Mutex // held by the methods that several goroutines may call at once
}

// Access is what lets a Client into a cluster.
type Access struct {
	trust.Credentials
	// User and Password are for a node that does not take the secret. The default user's password
	// is also tried in place of a secret, as clusters of compose and of `clusterctl local` have it.
	User, Password string
}

func (a Access) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	if a.HasSecret() || a.User != "" || a.Password == "" {
		return a.Dial(ctx, network, addr)
	}
	conn, err := trust.Credentials{Secret: trust.Secret(a.Password), Certs: a.Certs}.Dial(ctx, network, addr)
	if _, refused := errors.AsType[trust.Mismatch](err); refused {
		return a.Dial(ctx, network, addr)
	}
	return conn, err
}

// Options are for a connection to a sentinel or node of the cluster, which is open unless it has a secret.
func (a Access) Options() redis.Options { return redis.Options{Dialer: a.dial} }

func (a Access) withLogin() redis.Options {
	return redis.Options{Dialer: a.Dial, Username: a.User, Password: a.Password}
}

// A refusal is an answer that asking again would not change. After any other error, a request may
// or may not have been carried out.
type refusal string

func (r refusal) Error() string { return string(r) }

// IsRefusal reports whether the cluster has given an answer that asking again would not change.
func IsRefusal(err error) bool { return isRefusal(err) }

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
	options.Addr = addr
	options.Protocol = 2
	options.DisableIdentity = true
	options.ContextTimeoutEnabled = true
	options.MaxRetries = cmp.Or(options.MaxRetries, -1)
	options.DialerRetries = 1
	return redis.NewClient(&options)
}

// Ping returns what the node or sentinel at an address answers to PING now.
func (c *Client) Ping(ctx context.Context, addr string) (string, error) {
	reply, err := send(ctx, c.Access.Options(), addr, "PING")
	if redis.HasErrorPrefix(err, "NOAUTH") {
		reply, err = send(ctx, c.Access.withLogin(), addr, "PING")
	}
	if err != nil {
		return "", fmt.Errorf("%s does not answer PING: %w", addr, err)
	}
	return reply, nil
}

// LeaderStatus returns the leader's view. Several goroutines may call it, Map and RecordImport at once.
func (c *Client) LeaderStatus(ctx context.Context) (*topology.Status, error) {
	c.shared.Lock()
	defer c.shared.Unlock()
	return c.leaderStatus(ctx, c.newWait())
}

// Map returns the leader's map.
func (c *Client) Map(ctx context.Context) (*topology.Map, error) {
	status, err := c.LeaderStatus(ctx)
	if err != nil {
		return nil, err
	}
	return status.Map, nil
}

// RecordImport notes in the map that an import begins or has finished.
func (c *Client) RecordImport(ctx context.Context, state topology.ImportState) error {
	c.shared.Lock()
	defer c.shared.Unlock()
	_, err := c.change(ctx, topology.CmdImport, state, never)
	return err
}

// ask sends a command to the current sentinel and decodes its JSON reply.
func (c *Client) ask(ctx context.Context, reply any, words ...any) error {
	addr := c.Addrs[c.current]
	text, err := send(ctx, c.Access.Options(), addr, words...)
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

// askAny asks the sentinels in turn until one answers.
func (c *Client) askAny(ctx context.Context, reply any, command string) (err error) {
	for range c.Addrs {
		if err = c.ask(ctx, reply, command); err == nil {
			break
		}
		c.nextSentinel()
	}
	return err
}

func (c *Client) nextSentinel() { c.current = (c.current + 1) % len(c.Addrs) }

// fetchStatus asks the sentinels in turn until one knows a leader that is not outdated. Failing that, it returns
// an outdated leader's view, or the one with the newest map. The error is a refusal only if all refused.
func (c *Client) fetchStatus(ctx context.Context) (best *topology.Status, failure error) {
	for range c.Addrs {
		status := new(topology.Status)
		switch err := c.ask(ctx, status, topology.CmdStatus); {
		case err != nil:
			if failure == nil || isRefusal(failure) {
				failure = err
			}
		case hasLeader(status) && status.Outdated == "":
			return status, nil
		case best == nil, hasLeader(status) && !hasLeader(best), hasLeader(status) == hasLeader(best) && mapVersion(status) > mapVersion(best):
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
func (c *Client) anyStatus(ctx context.Context, w *wait) (*topology.Status, error) {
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
func (c *Client) leaderStatus(ctx context.Context, w *wait) (*topology.Status, error) {
	for {
		status, err := c.anyStatus(ctx, w)
		if err != nil || hasLeader(status) {
			return status, err
		}
		if err := w.announce(ctx, "the sentinels to elect a leader ("+sentinelsOf(status).String()+")"); err != nil {
			return nil, err
		}
	}
}

// statusFor returns the leader's status, if its map passes a check.
func (c *Client) statusFor(ctx context.Context, check func(*topology.Map) error) (*topology.Status, error) {
	status, err := c.leaderStatus(ctx, c.newWait())
	if err != nil {
		return nil, err
	}
	return status, check(status.Map)
}

// change has the sentinels carry out a request, and returns a map that shows it. They refuse to
// carry out a request twice, so one whose outcome is unknown is sent again; if that is refused,
// applied tells whether the first had gone through.
func (c *Client) change(ctx context.Context, command string, request any, applied func(*topology.Map) bool) (*topology.Map, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	w := c.newWait()
	for repeated := false; ; repeated = true {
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

func (c *Client) confirmChange(ctx context.Context, w *wait, applied func(*topology.Map) bool, refused error) (*topology.Map, error) {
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
