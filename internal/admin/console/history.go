package console

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/cluster/topology"
)

const (
	// keepFor is how far back a history goes. The sampler's pace bounds the entries that this makes.
	keepFor = time.Hour
	// maxMarks bounds the marks. The oldest are forgotten.
	maxMarks = 256
	// maxNamed is the most failovers that one mark names.
	maxNamed = 3
)

// A stamp is when something was sampled, in milliseconds since 1970.
type stamp struct {
	At int64 `json:"at"`
}

func (s stamp) time() int64 { return s.At }

// A history is the entries of the last hour, oldest first.
type history[T interface{ time() int64 }] []T

// with adds an entry. It starts afresh if the clock has been set back.
func (h history[T]) with(entry T) history[T] {
	if len(h.after(entry.time()-1)) > 0 {
		h = nil
	}
	return append(h.after(entry.time()-keepFor.Milliseconds()), entry)
}

func (h history[T]) after(millis int64) history[T] {
	return h[sort.Search(len(h), func(i int) bool { return h[i].time() > millis }):]
}

// A point is the primaries together at one time. What could not be measured is nil.
type point struct {
	stamp
	Commands  *float64 `json:"commands"` // in a second
	P50       *float64 `json:"p50"`      // microseconds, like the next two
	P99       *float64 `json:"p99"`
	Wait      *float64 `json:"wait"`
	HitRate   *float64 `json:"hitRate"` // from 0 to 1
	Memory    *float64 `json:"memory"`
	MaxMemory *float64 `json:"maxMemory"` // if all have one
	Missing   int      `json:"missing"`   // shards whose primary has not answered
}

func pointOf(readings map[topology.NodeID]admin.Reading, shards int, now time.Time) point {
	p := point{stamp: stamp{now.UnixMilli()}, Missing: shards}
	var traffic admin.Traffic
	measured := true
	for _, reading := range readings {
		if reading.Err != nil {
			continue
		}
		p.Missing--
		measured = measured && reading.Traffic != nil
		if measured {
			traffic.Add(reading.Traffic)
		}
	}
	if !measured { // A sum without a new primary would look like an outage.
		traffic = admin.Traffic{}
	}
	commands, reads := traffic.Commands.Total(), traffic.Hits+traffic.Misses
	p.Commands = given(measured && p.Missing < shards, commands)
	p.P50 = given(commands > 0, micros(traffic.Commands.Percentile(50)))
	p.P99 = given(commands > 0, micros(traffic.Commands.Percentile(99)))
	p.Wait = given(commands > 0 && traffic.Waits > 0, traffic.WaitMicros/traffic.Waits)
	p.HitRate = given(reads > 0, traffic.Hits/reads)
	return p
}

// holdings are each shard's last good reading. A shard whose primary does not answer has not lost its data.
type holdings map[topology.ShardID]admin.Reading

func (h holdings) updated(shards []topology.Shard, readings map[topology.NodeID]admin.Reading) holdings {
	next := holdings{}
	for _, shard := range shards {
		reading, known := readings[shard.Primary.ID]
		if !known || reading.Err != nil {
			reading, known = h[shard.ID]
		}
		if known {
			next[shard.ID] = reading
		}
	}
	return next
}

func (h holdings) memory() (used, limit *float64) {
	var memory, maxMemory float64
	limited := len(h) > 0
	for _, reading := range h {
		memory += float64(reading.Memory)
		maxMemory += float64(reading.MaxMemory)
		limited = limited && reading.MaxMemory > 0
	}
	return given(len(h) > 0, memory), given(limited, maxMemory)
}

func given[T any](known bool, value T) *T {
	if !known {
		return nil
	}
	return &value
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// A mark is a failover, or a time in which slots were moving.
type mark struct {
	Kind  string `json:"kind"` // "failover" or "move"
	At    int64  `json:"at"`
	Until int64  `json:"until"`
	Text  string `json:"text"`
}

// marks are found by comparing each map with the one before.
type marks struct {
	all    []mark
	last   *topology.Map
	moving *mark // until a map has no moves
	moved  int   // slots, in that time
}

func (k *marks) note(m *topology.Map, now time.Time) {
	last := k.last
	if last != nil && last.Cluster == m.Cluster && m.Version < last.Version {
		return
	}
	k.last = m
	if last == nil || last.Cluster != m.Cluster {
		return
	}
	at := now.UnixMilli()
	var failovers []string
	moved := 0
	for i := range m.Shards {
		shard := &m.Shards[i]
		before := last.Shard(shard.ID)
		if before == nil {
			continue
		}
		moved += shard.Slots.Without(before.Slots).Len()
		if primary := m.Node(shard.Primary.ID); primary != nil && shard.Primary != before.Primary {
			failovers = append(failovers, fmt.Sprintf("Shard %d: %s took over", shard.ID, legible(primary.Addr)))
		}
	}
	if len(failovers) > maxNamed {
		failovers = []string{fmt.Sprintf("%d shards got another primary", len(failovers))}
	}
	for _, text := range failovers {
		k.add(mark{Kind: "failover", At: at, Until: at, Text: text})
	}
	k.noteMoves(at, moved, len(m.Moves) > 0)
}

func (k *marks) noteMoves(at int64, moved int, running bool) {
	if k.moving == nil && moved == 0 && !running {
		return
	}
	if k.moving == nil {
		k.moving = &mark{Kind: "move", At: at - statusEvery.Milliseconds()}
		k.moved = 0
	}
	k.moved += moved
	k.moving.Until = at
	k.moving.Text = admin.Count(k.moved, "slot") + " moved"
	if !running {
		k.add(*k.moving)
		k.moving = nil
	}
}

func (k *marks) add(m mark) { k.all = append(k.all[max(0, len(k.all)+1-maxMarks):], m) }

func (k *marks) list() []mark {
	if k.moving != nil {
		return append(slices.Clone(k.all), *k.moving)
	}
	return k.all
}

type historyView struct {
	Points []point `json:"points,omitempty"`
	Marks  []mark  `json:"marks,omitempty"`
}

func (s *sampler) historyAfter(millis int64) historyView {
	s.mu.Lock()
	defer s.mu.Unlock()
	return historyView{s.points.after(millis), s.marks.list()}
}
