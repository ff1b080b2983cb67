package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// Progress is something that has happened during an operation. It is one of the types below.
type Progress interface{ isProgress() }

// Waiting says what an operation waits for. It comes when that changes, at most once a second.
type Waiting struct {
	For string // the words that follow "waiting for"
}

// ShardsAdded says that the sentinels have given the nodes their roles. The replicas have yet to sync.
type ShardsAdded struct{ Shards []NewShard }

// ClusterExists says that there was a cluster already, whose shards are now waited for.
type ClusterExists struct{ Shards int }

// NotServing says that the cluster which existed already was not whole within the timeout.
type NotServing struct{ Err error }

// ReplicaAdded says that the sentinels have given a node its role. It has yet to sync.
type ReplicaAdded struct {
	Shard topology.ShardID
	Node  topology.Node
}

// Reshaping says which step of a ReshapePlan begins.
type Reshaping struct{ Step ReshapeStep }

// MovesStarted says which moves are followed until MovesEnded.
type MovesStarted struct{ Moves []topology.Move }

// MovesAdvanced comes with each look at the moves, even if they stand still.
type MovesAdvanced struct {
	Done []int // how many slots have arrived, for each move of MovesStarted
}

// MovesEnded says that the moves are no longer followed. The operation's result says whether they are done.
type MovesEnded struct{}

func (Waiting) isProgress()       {}
func (ShardsAdded) isProgress()   {}
func (ClusterExists) isProgress() {}
func (NotServing) isProgress()    {}
func (ReplicaAdded) isProgress()  {}
func (Reshaping) isProgress()     {}
func (MovesStarted) isProgress()  {}
func (MovesAdvanced) isProgress() {}
func (MovesEnded) isProgress()    {}

func (c *Client) report(progress Progress) {
	if c.OnProgress != nil {
		c.OnProgress(progress)
	}
}

const (
	pollEvery = 100 * time.Millisecond
	// announceEvery is the least time between two reports about one wait.
	announceEvery = time.Second
)

// NoWait is the Timeout of a Client that fails at once with what it would wait for.
const NoWait time.Duration = -1

var errTimeout = errors.New("gave up")

// A wait paces a polling loop, reports what the loop waits for, and ends it after the timeout.
type wait struct {
	client      *Client
	since       time.Time
	announced   string
	announcedAt time.Time
}

func (c *Client) newWait() *wait { return &wait{client: c, since: time.Now()} }

// progressed gives the wait its whole timeout again.
func (w *wait) progressed() { w.since = time.Now() }

// announce reports what the loop waits for, if that has changed, and pauses.
func (w *wait) announce(ctx context.Context, what string) error {
	if what != w.announced && time.Since(w.announcedAt) >= announceEvery && ctx.Err() == nil {
		w.client.report(Waiting{For: what})
		w.announced = what
		w.announcedAt = time.Now()
	}
	return w.pause(ctx, what)
}

func (w *wait) pause(ctx context.Context, what string) error {
	if w.client.Timeout == NoWait {
		return errors.New("waiting for " + what)
	}
	if ctx.Err() == nil && time.Since(w.since) >= w.client.Timeout {
		return fmt.Errorf("%w after %s (--timeout) of waiting for %s", errTimeout, w.client.Timeout, what)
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
func (c *Client) await(ctx context.Context, missing func(*topology.Status) string) (*topology.Status, error) {
	w := c.newWait()
	for {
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

// awaitFrom is await for a map no older than m.
func (c *Client) awaitFrom(ctx context.Context, m *topology.Map, missing func(*topology.Status) string) (*topology.Status, error) {
	return c.await(ctx, func(status *topology.Status) string {
		if status.Map.Version < m.Version {
			return "the sentinels to show the change"
		}
		return missing(status)
	})
}

// carriedOn adds to an error that the change stands.
func carriedOn(err error) error {
	return fmt.Errorf("%w; the sentinels carry on, so follow them with `clusterctl status`", err)
}
