package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// maxListedLoad bounds each of a Load's lists of keys and commands.
const maxListedLoad = 100

// A Load is what clients have asked of the cluster between two samples, and what it holds at the second.
type Load struct {
	At time.Time `json:"at"`
	// Seconds have passed since the sample before. The first has 0, and no rates and no hot keys.
	Seconds float64 `json:"seconds"`

	Total  Usage       `json:"total"`
	Shards []ShardLoad `json:"shards"` // in the map's order
	// Slots has every slot, by its number. A view picks from them, as HotSlots does, or sums them up.
	Slots []SlotLoad `json:"-"`

	HotKeys []HotKey      `json:"hot_keys"`      // the hottest first
	BigKeys []BigKey      `json:"big_keys"`      // the biggest first
	Slow    []SlowCommand `json:"slow_commands"` // the latest first, from before the last sample too
	// Searching is set while a primary has yet to search much of its data, so that BigKeys may lack some.
	Searching bool `json:"searching"`
	// Silent are the nodes whose figures are missing from the above.
	Silent []SilentNode `json:"silent_nodes"`
}

// Rates are for one second, at a primary and its replicas together.
type Rates struct {
	Commands float64 `json:"commands_per_second"`
	CPU      float64 `json:"cpu"` // seconds spent in commands, so 1 is a whole core
	BytesIn  float64 `json:"bytes_in_per_second"`
	BytesOut float64 `json:"bytes_out_per_second"`
}

// These are about the seconds that it takes a node to receive and answer a request, outside the command itself.
const (
	workPerCommand = 2e-6
	workPerByte    = 0.5e-9
)

// Work is the one number by which load is ranked and balanced: an estimate of the cores that it keeps busy.
func (r Rates) Work() float64 {
	return r.CPU + r.Commands*workPerCommand + (r.BytesIn+r.BytesOut)*workPerByte
}

func (r *Rates) add(other Rates) {
	r.Commands += other.Commands
	r.CPU += other.CPU
	r.BytesIn += other.BytesIn
	r.BytesOut += other.BytesOut
}

// Usage is the load of some slots, and what their primaries hold of them in all databases.
type Usage struct {
	Rates
	Share  float64 `json:"share"` // of the cluster's Work, from 0 to 1
	Keys   int64   `json:"keys"`
	Memory int64   `json:"memory"` // bytes
}

func (u *Usage) add(other Usage) {
	u.Rates.add(other.Rates)
	u.Share += other.Share
	u.Keys += other.Keys
	u.Memory += other.Memory
}

// A SlotLoad is the usage of a slot, whichever nodes have served it.
type SlotLoad struct {
	Slot  slots.Slot       `json:"slot"`
	Shard topology.ShardID `json:"shard"` // its owner now, or 0
	Usage
}

// A ShardLoad is the usage of the slots that a shard owns now.
type ShardLoad struct {
	Shard topology.ShardID `json:"shard"`
	Usage
}

// A Key says which key is meant, and where it is.
type Key struct {
	Name Text `json:"key"`
	// Omitted counts the bytes that are missing from the end of a long Name.
	Omitted int              `json:"omitted_bytes,omitempty"`
	DB      int              `json:"db"`
	Slot    slots.Slot       `json:"slot"`
	Shard   topology.ShardID `json:"shard"`
}

// String returns the name in quotes, and the database unless that is 0.
func (k Key) String() string {
	text := k.Name.Quoted()
	if k.Omitted > 0 {
		text += fmt.Sprintf("... (%d more bytes)", k.Omitted)
	}
	if k.DB != 0 {
		text += fmt.Sprintf(" in database %d", k.DB)
	}
	return text
}

// A HotKey is a key, or a shard channel, with its part of the load.
type HotKey struct {
	Key
	Rates
	Share float64 `json:"share"` // of the cluster's Work, from 0 to 1
}

// A BigKey is a key with the bytes that it takes.
type BigKey struct {
	Key
	Type   string `json:"type"`
	Memory int64  `json:"memory"`
}

// A SlowCommand is an entry of a node's slow log, which shortens long requests and hides secrets.
type SlowCommand struct {
	At           time.Time        `json:"at"`
	Microseconds int64            `json:"microseconds"`
	Args         []Text           `json:"args"`
	Node         string           `json:"node"` // its address
	Shard        topology.ShardID `json:"shard"`
	Client       Text             `json:"client"` // its address
	ClientName   Text             `json:"client_name"`
}

// A SilentNode is a member of a shard that gave no figures.
type SilentNode struct {
	Node  string           `json:"node"` // its address
	Shard topology.ShardID `json:"shard"`
	Why   Text             `json:"why"`
}

// HotSlots returns up to count of the slots that have any load, the hottest first.
func (l *Load) HotSlots(count int) []SlotLoad {
	hot := slices.DeleteFunc(slices.Clone(l.Slots), func(slot SlotLoad) bool { return slot.Share == 0 })
	return greatest(hot, count, func(slot SlotLoad) float64 { return slot.Share })
}

// greatest sorts items, the greatest first, and returns up to count of them. JSON shows the result as a list even if it is empty.
func greatest[T any, N cmp.Ordered](items []T, count int, size func(T) N) []T {
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(size(b), size(a)) })
	return append([]T{}, items[:min(count, len(items))]...)
}

// MeasureLoad returns the load of the time from now until a window has passed. It needs no leader among the sentinels.
func (c *Client) MeasureLoad(ctx context.Context, window time.Duration) (*Load, error) {
	sampler := c.NewLoadSampler()
	defer sampler.Close()
	var load *Load
	for _, pause := range []time.Duration{0, window} {
		if err := sleep(ctx, pause); err != nil {
			return nil, err
		}
		status, err := c.Status(ctx)
		if err != nil {
			return nil, err
		}
		if err := checkCreated(status.View.Map); err != nil {
			return nil, err
		}
		load = sampler.Sample(ctx, status)
	}
	return load, context.Cause(ctx)
}
