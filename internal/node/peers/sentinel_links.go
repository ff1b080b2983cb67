package peers

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/platform/release"
	"github.com/slotkv/slotkv/pkg/replication"
)

const (
	silence     = 3 * topology.OffsetsEvery // of a sentinel, after which the node dials it again
	maxMapItems = 1 << 16                   // nodes, shards or moves; a map with more is refused
)

// JoinOptions say how a node joins.
type JoinOptions struct {
	Dir       string
	Identity  Identity
	Held      topology.Copy // the newest that an earlier run has had
	Sentinels []string
	// Host is what the node announces. If it is empty, that is its own address on the way to a sentinel.
	Host, Port string
	Log        *slog.Logger
	// OnMap gets each map that is newer than the last, from any goroutine.
	OnMap func(*topology.Map)
}

// SentinelLinks are a node's connections to the sentinels. Heartbeats leave from their goroutines, so a busy
// loop is not taken for a dead one.
type SentinelLinks struct {
	options JoinOptions
	ctx     context.Context
	beat    *time.Ticker
	open    atomic.Int32 // connections

	mu         sync.Mutex
	report     topology.Report
	stuckAfter time.Time
	offsets    topology.Offsets
	dialers    map[string]*dialer // by address

	adopting sync.Mutex // not mu, so that the loop never waits for the disk
	version  uint64
}

// Join starts to report, beginning with the given report, until ctx ends.
func Join(ctx context.Context, options JoinOptions, first topology.Report) *SentinelLinks {
	l := &SentinelLinks{options: options, report: first, offsets: topology.Offsets{}, beat: time.NewTicker(topology.ReportEvery)}
	l.ctx, l.dialers = ctx, map[string]*dialer{}
	l.mu.Lock()
	for _, addr := range options.Sentinels {
		l.dial(addr)
	}
	l.mu.Unlock()
	go func() { // One timer serves all the links, since waking up is most of what an idle node does.
		defer l.beat.Stop()
		for {
			select {
			case <-l.beat.C:
				l.sendNow()
			case <-ctx.Done():
				return
			}
		}
	}()
	return l
}

func (l *SentinelLinks) sendNow() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, d := range l.dialers {
		select {
		case d.news <- struct{}{}:
		default:
		}
	}
}

// Offset returns the log offset that the sentinels last told of a node.
func (l *SentinelLinks) Offset(id topology.NodeID) replication.Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.offsets[id]
}

// Report replaces the report, and with urgent has it sent at once. Unless another comes within
// stuckAfter, the node reports itself stuck.
func (l *SentinelLinks) Report(report topology.Report, urgent bool, stuckAfter time.Duration) {
	l.mu.Lock()
	l.report, l.stuckAfter = report, time.Now().Add(stuckAfter)
	l.mu.Unlock()
	if urgent {
		l.sendNow()
	}
}

// Connected reports whether the node has a connection to any sentinel.
func (l *SentinelLinks) Connected() bool { return l.open.Load() > 0 }

func (l *SentinelLinks) current(local net.Addr) topology.Report {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.options.Host == "" {
		l.options.Host, _, _ = net.SplitHostPort(local.String())
	}
	report := l.report
	report.Cluster, report.Addr = l.options.Identity.Cluster, l.addr()
	report.Speaks = topology.Spoken()
	report.Build = release.Build()
	report.Seen = l.seen()
	report.Recovered = l.recovered()
	report.Stuck = !l.stuckAfter.IsZero() && time.Now().After(l.stuckAfter)
	return report
}

// addr, seen and recovered need l.mu, for which l.adopting will do with the last two.
func (l *SentinelLinks) addr() string { return net.JoinHostPort(l.options.Host, l.options.Port) }

func (l *SentinelLinks) seen() topology.MapID {
	if m := l.options.Held.Map; m != nil {
		return m.ID()
	}
	return topology.MapID{}
}

func (l *SentinelLinks) recovered() uint64 {
	if m := l.options.Held.Map; m != nil {
		return m.Recovery.First.Version
	}
	return 0
}

func (l *SentinelLinks) exchange(ctx context.Context, addr string, d *dialer) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	conn, err := Dial(ctx, Target{Addr: addr}, silence)
	if err != nil {
		return err
	}
	l.open.Add(1)
	defer l.open.Add(-1)
	go func() {
		defer hangUp()
		for ctx.Err() == nil {
			report, err := json.Marshal(l.current(conn.LocalAddr()))
			if err != nil || conn.Send(topology.MsgReport, string(report)) != nil {
				return
			}
			select {
			case <-ctx.Done():
			case <-d.news:
			}
		}
	}()
	defer d.serving.Store(false)
	defer d.decides.Store(false)
	last := received{settings: new(topology.Settings)}
	for stream := resp.NewStream(conn, topology.MaxMessage); ; {
		message, _, err := stream.Next()
		if err == nil {
			err = l.receive(addr, d, message, &last)
		}
		if err != nil {
			return err
		}
	}
}

// received is what a connection has brought last.
type received struct {
	m        *topology.Map
	settings *topology.Settings
}

func (l *SentinelLinks) receive(addr string, d *dialer, message [][]byte, last *received) (err error) {
	if len(message) != 2 {
		return fmt.Errorf("it is no sentinel, or has refused this node: %.200q", bytes.Join(message, []byte(" ")))
	}
	var m *topology.Map
	switch string(message[0]) {
	case topology.MsgMap:
		m = new(topology.Map)
		err = json.Unmarshal(message[1], m)
	case topology.MsgPatch:
		var patch topology.Patch
		if err = json.Unmarshal(message[1], &patch); err == nil {
			m, err = patch.Apply(last.m)
		}
	case topology.MsgSettings:
		last.settings = new(topology.Settings)
		return json.Unmarshal(message[1], last.settings)
	case topology.MsgOffsets:
		return l.takeOffsets(message[1])
	case topology.MsgSentinels:
		var sentinels topology.SentinelAddrs
		if err = json.Unmarshal(message[1], &sentinels); err == nil && last.m != nil { // which shows that it is of this cluster
			l.takeSentinelAddrs(d, sentinels)
		}
		return err
	case topology.MsgSurvey:
		var survey uint64
		if err = json.Unmarshal(message[1], &survey); err == nil {
			l.answerSurvey(l.ctx, addr, survey)
		}
		return err
	case topology.MsgRefused:
		return fmt.Errorf("it has refused this node: %.500s", message[1])
	default:
		return nil
	}
	if err != nil {
		return err
	}
	if m.SettingsVersion != last.settings.Version {
		return fmt.Errorf("map %d has come without its settings", m.Version)
	}
	m.SetSettings(last.settings)
	last.m = m
	err = l.adopt(m)
	l.mu.Lock()
	defer l.mu.Unlock()
	d.serving.Store(err == nil && m.Recovery.First.Version >= l.recovered())
	return err
}

func (l *SentinelLinks) takeOffsets(text []byte) error {
	var offsets topology.Offsets
	err := json.Unmarshal(text, &offsets)
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.offsets) > maxMapItems { // Nodes have come and gone. The offsets of those that are left come round again.
		clear(l.offsets)
	}
	maps.Copy(l.offsets, offsets)
	return err
}

// adopt ties the node to the first cluster that it sees, before it acts on that cluster's map.
func (l *SentinelLinks) adopt(m *topology.Map) error {
	l.adopting.Lock()
	defer l.adopting.Unlock()
	identity := l.options.Identity
	switch {
	case m.Cluster == "" || m.DownAfter <= 0 || max(len(m.Nodes), len(m.Shards), len(m.Moves)) > maxMapItems:
		return fmt.Errorf("map %d is not sound", m.Version)
	case identity.Cluster == "":
		identity.Cluster = m.Cluster
		if err := identity.store(l.options.Dir); err != nil {
			return err
		}
		l.mu.Lock()
		l.options.Identity = identity
		l.mu.Unlock()
	case identity.Cluster != m.Cluster:
		return fmt.Errorf("it belongs to cluster %s, and this node to %s", m.Cluster, identity.Cluster)
	}
	if m.Version <= l.version || !m.Replaces(l.seen(), identity.ID) { // The sentinels learn from the reports if theirs is outdated.
		return nil
	}
	if l.version == 0 {
		l.beat.Reset(min(topology.ReportEvery, max(time.Millisecond, m.DownAfter/topology.ReportsPerDownAfter)))
	}
	l.version = m.Version
	l.mu.Lock()
	l.options.Held = topology.Copy{Map: m, Settings: m.Settings()}
	l.mu.Unlock()
	l.options.OnMap(m)
	return nil
}
