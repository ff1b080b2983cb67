package member

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slotkv/slotkv/internal/peer"
	"github.com/slotkv/slotkv/internal/resp"
	"github.com/slotkv/slotkv/internal/topology"
)

const (
	redialPause = 25 * time.Millisecond
	silence     = 6 * topology.OffsetsEvery // of a sentinel, after which the node dials it again
	maxMapItems = 1 << 16                   // nodes, shards or moves; a map with more is refused
)

// Options say how a node joins.
type Options struct {
	Dir       string
	Identity  Identity
	Sentinels []string
	// Host is what the node announces. If it is empty, that is its own address on the way to a sentinel.
	Host, Port string
	Log        *slog.Logger
	// OnMap gets each map that is newer than the last, and OnOffsets all offsets, from any goroutine.
	OnMap     func(*topology.Map)
	OnOffsets func(topology.Offsets)
}

// Links are a node's connections to the sentinels. Heartbeats leave from their goroutines, so a busy
// loop is not taken for a dead one.
type Links struct {
	options Options
	news    []chan struct{}
	open    atomic.Int32 // connections

	mu         sync.Mutex
	report     topology.Report
	stuckAfter time.Time

	adopting sync.Mutex // not mu, so that the loop never waits for the disk
	version  uint64
}

// Join starts to report, beginning with the given report, until ctx ends.
func Join(ctx context.Context, options Options, first topology.Report) *Links {
	l := &Links{options: options, report: first}
	for _, addr := range options.Sentinels {
		news := make(chan struct{}, 1)
		l.news = append(l.news, news)
		go peer.Retry(ctx, redialPause, options.Log.With("sentinel", addr), "cannot reach a sentinel", func() error {
			return l.converse(ctx, addr, news)
		})
	}
	return l
}

// Report replaces the report, and with urgent has it sent at once. Unless another comes within
// stuckAfter, the node reports itself stuck.
func (l *Links) Report(report topology.Report, urgent bool, stuckAfter time.Duration) {
	l.mu.Lock()
	l.report, l.stuckAfter = report, time.Now().Add(stuckAfter)
	l.mu.Unlock()
	for _, news := range l.news {
		if urgent && len(news) == 0 { // only the loop sends
			news <- struct{}{}
		}
	}
}

// Connected reports whether the node has a connection to any sentinel.
func (l *Links) Connected() bool { return l.open.Load() > 0 }

func (l *Links) current(local net.Addr) topology.Report {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.options.Host == "" {
		l.options.Host, _, _ = net.SplitHostPort(local.String())
	}
	report := l.report
	report.Cluster, report.Addr = l.options.Identity.Cluster, net.JoinHostPort(l.options.Host, l.options.Port)
	report.Stuck = !l.stuckAfter.IsZero() && time.Now().After(l.stuckAfter)
	return report
}

func (l *Links) converse(ctx context.Context, addr string, news chan struct{}) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	conn, err := peer.Dial(ctx, peer.Target{Addr: addr}, silence)
	if err != nil {
		return err
	}
	l.open.Add(1)
	defer l.open.Add(-1)
	go func() {
		defer hangUp()
		for tick := time.Tick(topology.ReportEvery); ctx.Err() == nil; {
			report, err := json.Marshal(l.current(conn.LocalAddr()))
			if err != nil || conn.Send(topology.MsgReport, string(report)) != nil {
				return
			}
			select {
			case <-tick:
			case <-news:
			}
		}
	}()
	for stream := resp.NewStream(conn, topology.MaxMessage); ; {
		message, _, err := stream.Next()
		if err == nil {
			err = l.receive(message)
		}
		if err != nil {
			return err
		}
	}
}

func (l *Links) receive(message [][]byte) error {
	if len(message) != 2 {
		return fmt.Errorf("it is no sentinel, or has refused this node: %.200q", message)
	}
	switch string(message[0]) {
	case topology.MsgMap:
		var m topology.Map
		if err := json.Unmarshal(message[1], &m); err != nil {
			return err
		}
		return l.adopt(&m)
	case topology.MsgOffsets:
		var offsets topology.Offsets
		if err := json.Unmarshal(message[1], &offsets); err != nil {
			return err
		}
		l.options.OnOffsets(offsets)
	case topology.MsgRefused:
		return fmt.Errorf("it has refused this node: %.500s", message[1])
	}
	return nil
}

// adopt ties the node to the first cluster that it sees, before it acts on that cluster's map.
func (l *Links) adopt(m *topology.Map) error {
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
	if m.Version > l.version {
		l.version = m.Version
		l.options.OnMap(m)
	}
	return nil
}
