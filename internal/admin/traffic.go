package admin

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// meterWidth is how many nodes a Meter asks at once.
const meterWidth = 32

// housekeeping are the commands that members and tools send all the time. They are no part of the traffic.
var housekeeping = []string{"acl", "client", "cluster", "commandlog", "hello", "hotkeys", "info", "latency", "ping", "psync", "replconf", "slotkv", "slowlog"}

// Traffic is what one primary, or several together, did in each second between two readings.
type Traffic struct {
	Commands     Latencies
	Hits, Misses float64
	Waits        float64 // replies that were held for replicas, the AOF or the lease
	WaitMicros   float64 // for how long, together
}

// Add adds another primary's traffic.
func (t *Traffic) Add(other *Traffic) {
	t.combine(other, func(a, b float64) float64 { return a + b })
}

func (t *Traffic) combine(other *Traffic, with func(a, b float64) float64) {
	for i, count := range other.Commands {
		t.Commands[i] = with(t.Commands[i], count)
	}
	t.Hits = with(t.Hits, other.Hits)
	t.Misses = with(t.Misses, other.Misses)
	t.Waits = with(t.Waits, other.Waits)
	t.WaitMicros = with(t.WaitMicros, other.WaitMicros)
}

// Latencies counts commands by the time that they took to run. Those at i took less than 1024 << i nanoseconds.
type Latencies [28]float64

// Total returns the number of commands.
func (l *Latencies) Total() (total float64) {
	for _, count := range l {
		total += count
	}
	return total
}

// Percentile estimates the time within which so many percent of the commands ran. It is 0 if there were none.
func (l *Latencies) Percentile(percent float64) time.Duration {
	wanted := l.Total() * percent / 100
	var from float64
	for i, count := range l {
		to := math.Ldexp(1024, i)
		if count > 0 && count >= wanted {
			return time.Duration(from + (to-from)*wanted/count)
		}
		wanted -= count
		from = to
	}
	return 0
}

// A Reading is what a Meter has learnt from one primary.
type Reading struct {
	Err               error    // why there is nothing else
	Traffic           *Traffic // nil unless the node was a primary at the reading before too, and has kept its counters
	Memory, MaxMemory int64
	Lag               map[string]int64 // bytes of the log that each replica has yet to acknowledge, by its address
}

// A Meter measures the traffic at the primaries. It keeps a connection to each, and needs no sentinel.
type Meter struct {
	client *Client
	probes map[topology.Member]*probe
}

// A probe is the connection to one primary, and the counters that it last read.
type probe struct {
	node   topology.Node
	conn   *redis.Client
	counts Traffic // since the node started
	at     time.Time
}

// NewMeter returns a Meter that must be closed.
func (c *Client) NewMeter() *Meter { return &Meter{client: c} }

// Close closes the connections.
func (m *Meter) Close() {
	for _, p := range m.probes {
		p.disconnect()
	}
}

// Read asks each primary that is up. Those whose turn has not come when ctx ends have its error.
func (m *Meter) Read(ctx context.Context, status *Status) map[topology.NodeID]Reading {
	current := map[topology.Member]*probe{}
	for _, n := range status.Nodes {
		if n.Role != Primary || n.Report == nil {
			continue
		}
		p := m.probes[n.Node.Member]
		delete(m.probes, n.Node.Member)
		if p == nil {
			p = &probe{node: n.Node}
		}
		current[n.Node.Member] = p
	}
	m.Close()
	m.probes = current

	readings := map[topology.NodeID]Reading{}
	var mu sync.Mutex
	var running sync.WaitGroup
	turns := make(chan struct{}, meterWidth)
	for _, p := range m.probes { // in a random order, so that the same nodes are not always the last
		turns <- struct{}{}
		running.Go(func() {
			reading := p.read(ctx, m.client)
			<-turns
			mu.Lock()
			defer mu.Unlock()
			readings[p.node.ID] = reading
		})
	}
	running.Wait()
	return readings
}

func (p *probe) disconnect() {
	if p.conn != nil {
		_ = p.conn.Close() // Nothing is waiting to be sent.
		p.conn = nil
	}
}

func (p *probe) read(ctx context.Context, c *Client) Reading {
	if err := ctx.Err(); err != nil {
		return Reading{Err: err}
	}
	info, histograms, err := p.ask(ctx, c)
	if err != nil {
		p.disconnect()
		return Reading{Err: err}
	}
	reading, counts := parseInfo(info)
	if strings.Contains(info, "\nrole:slave") { // It has handed over since the status, and its clients have left.
		p.at = time.Time{}
		return reading
	}
	counts.Commands = parseHistograms(histograms)
	now := time.Now()
	if !p.at.IsZero() && counts.Commands.Total() >= p.counts.Commands.Total() {
		rates, seconds := counts, now.Sub(p.at).Seconds()
		rates.combine(&p.counts, func(after, before float64) float64 { return max(after-before, 0) / seconds })
		reading.Traffic = &rates
	}
	p.counts = counts
	p.at = now
	return reading
}

func (p *probe) ask(ctx context.Context, c *Client) (info string, histograms []any, err error) {
	if p.conn == nil {
		p.conn, err = c.reachToSample(ctx, &p.node)
		if err != nil {
			return "", nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	info, err = p.conn.Info(ctx, "memory", "stats", "replication").Result()
	if err != nil {
		return "", nil, err
	}
	histograms, err = p.conn.Do(ctx, "LATENCY", "HISTOGRAM").Slice()
	if redis.HasErrorPrefix(err, "unknown command") {
		err = errors.New("it has renamed LATENCY")
	}
	return info, histograms, err
}

func parseInfo(info string) (reading Reading, counts Traffic) {
	fields := map[string]string{}
	for line := range strings.Lines(info) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		fields[name] = value
	}
	number := func(text string) int64 {
		n, _ := strconv.ParseInt(text, 10, 64) // 0 for a field that is missing
		return n
	}
	reading = Reading{Memory: number(fields["used_memory"]), MaxMemory: number(fields["maxmemory"]), Lag: map[string]int64{}}
	for i := 0; fields[fmt.Sprint("slave", i)] != ""; i++ {
		replica := map[string]string{}
		for pair := range strings.SplitSeq(fields[fmt.Sprint("slave", i)], ",") {
			name, value, _ := strings.Cut(pair, "=")
			replica[name] = value
		}
		if replica["state"] == "online" {
			reading.Lag[net.JoinHostPort(replica["ip"], replica["port"])] = max(number(fields["master_repl_offset"])-number(replica["offset"]), 0)
		}
	}
	return reading, Traffic{
		Hits: float64(number(fields["keyspace_hits"])), Misses: float64(number(fields["keyspace_misses"])),
		Waits: float64(number(fields["gate_waits"])), WaitMicros: float64(number(fields["gate_wait_usec"])),
	}
}

// parseHistograms adds up the reply to LATENCY HISTOGRAM. Each command has steps: a limit in microseconds,
// and how many calls took less.
func parseHistograms(reply []any) (all Latencies) {
	for i := 0; i+1 < len(reply); i += 2 {
		name, _ := reply[i].(string)
		if end := strings.IndexAny(name, "|."); end >= 0 {
			name = name[:end]
		}
		fields, _ := reply[i+1].([]any)
		if len(fields) < 4 || slices.Contains(housekeeping, name) {
			continue
		}
		steps, _ := fields[3].([]any)
		var counted int64
		for j := 0; j+1 < len(steps); j += 2 {
			limit, _ := steps[j].(int64)
			below, _ := steps[j+1].(int64)
			all[min(bits.Len64(uint64(max(limit, 1)))-1, len(all)-1)] += float64(max(below-counted, 0))
			counted = below
		}
	}
	return all
}
