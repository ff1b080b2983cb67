package sentinel

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/datadir"
	"github.com/slotkv/slotkv/internal/platform/listen"
	"github.com/slotkv/slotkv/internal/platform/release"
	"github.com/slotkv/slotkv/internal/platform/trust"
	"github.com/slotkv/slotkv/pkg/sentinel/internal/gossip"
	"github.com/slotkv/slotkv/pkg/sentinel/internal/raftlog"
)

const keepAlive = 15 * time.Second

// A sentinel wires the parts together. Each part has its own lock, and these fields do not change once it serves.
type sentinel struct {
	Config
	id      string // lasts as long as raft.db
	boot    string // random, and new at each start
	started time.Time
	fail    func(error) // stops the sentinel

	store      *raftlog.Store
	raft       *raftlog.Log
	raftOpen   atomic.Bool // gossip starts first
	gossip     *gossip.Pool
	bootstrap  bootstrapState
	recovery   recoveryState
	nodes      *nodes
	mapAtStart *topology.Map // the last of the previous run, or nil; see lastKnown

	access       trust.Credentials
	quotas       *quotas
	refusals     trust.Refusals
	subscribers  subscribers
	lastClientID atomic.Int64

	news, leaderNews signal // wake watch and lead
}

// A signal wakes one goroutine. Those that come while it is busy count as one.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Run serves until ctx ends, and then returns nil. An error means that the sentinel could not start,
// or could not keep its state.
func Run(ctx context.Context, config Config) error {
	config = config.withDefaults()
	if err := config.check(); err != nil {
		return err
	}
	credentials, err := config.credentials()
	if err != nil {
		return err
	}
	lock, err := datadir.Lock(config.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	for {
		if err := runOnce(ctx, config, credentials); !errors.Is(err, errRenewed) {
			return err
		}
	}
}

// runOnce serves with one identity. A recovery ends it, so that nothing is left of the sentinel's past.
func runOnce(ctx context.Context, config Config, credentials trust.Credentials) error {
	listeners, err := listen.On(config.Bind, config.Port, keepAlive)
	if err != nil {
		return err
	}
	defer listen.Close(listeners)
	store, err := raftlog.OpenStore(config.Dir)
	if err != nil {
		return err
	}
	defer store.Close()
	s := &sentinel{
		Config: config, id: store.Identity().ID, boot: rand.Text()[:12], started: time.Now(), store: store, access: credentials, quotas: newQuotas(config),
		news: make(signal, 1), leaderNews: make(signal, 1),
	}
	return s.run(ctx, listeners)
}

func (s *sentinel) run(parent context.Context, listeners []net.Listener) (err error) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	s.fail = fail
	s.nodes = newNodes(s.DownAfter, s.news.raise)

	if err := s.loadLastMap(); err != nil {
		return err
	}
	s.gossip, err = s.openGossip(listeners)
	if err != nil {
		return err
	}
	tasks.Go(func() { s.gossip.Run(ctx) })
	s.raft, err = raftlog.Open(ctx, s.store, raftlog.Options{
		OnNews: s.news.raise, Fail: fail, Log: s.Logger,
		Dial: func(ctx context.Context, id string, timeout time.Duration) (net.Conn, error) {
			return s.gossip.Dial(ctx, id, gossip.ForRaft, timeout)
		},
	})
	if err != nil {
		return err
	}
	s.raftOpen.Store(true)
	s.Logger.Info("sentinel started", "id", s.id, "addr", s.gossip.Addr(), "dir", s.Dir)
	tasks.Go(s.raft.Run)
	stopHTTP, err := s.serveHTTP()
	if err != nil {
		return err
	}
	defer stopHTTP()
	tasks.Go(func() { s.watch(ctx) })
	tasks.Go(func() { s.lead(ctx) })
	tasks.Go(func() { s.manageMembership(ctx) })
	tasks.Go(func() { s.saveMaps(ctx) })
	if certs := s.access.Certs; certs != nil {
		tasks.Go(func() { certs.Watch(ctx, s.Logger) })
	}
	if file, follows := s.access.Secret.(*trust.SecretFile); follows {
		tasks.Go(func() { file.Watch(ctx, s.Logger, s.gossip.RenewKeys) })
	}
	for _, listener := range listeners {
		tasks.Go(func() { s.accept(ctx, listener) })
	}
	<-ctx.Done()
	if parent.Err() != nil {
		return nil
	}
	return context.Cause(ctx)
}

func (s *sentinel) openGossip(listeners []net.Listener) (*gossip.Pool, error) {
	var bound []netip.AddrPort
	for _, listener := range listeners {
		bound = append(bound, gossip.AddrPort(listener.Addr()))
	}
	seeds := slices.AppendSeq(slices.Clone(s.Join), maps.Values(s.store.Identity().Addrs))
	slices.Sort(seeds)
	return gossip.Open(gossip.Options{
		ID: s.id, Group: s.store.Group, Unformed: func() bool { return s.unformed() != nil }, Bound: bound, AnnounceHost: s.AnnounceHost, Seeds: slices.Compact(seeds),
		Expected: s.Sentinels, ProtectedMode: s.ProtectedMode, Credentials: s.access,
		Lookup: s.lookup, OnNews: s.news.raise, Log: s.Logger,
	})
}

// watch tells the nodes and the other sentinels what this one knows. It never waits for the disk or
// for Raft, since it keeps the clock by which nodes are judged.
func (s *sentinel) watch(ctx context.Context) {
	var once sync.Once
	for tick := time.Tick(planner.TickEvery); ctx.Err() == nil; {
		state := gossip.State{
			Group: s.store.Group(), Followed: s.recovery.followed.Load(), Founders: s.bootstrap.proposal(),
			HTTPPort: s.HTTPPort, Speaks: topology.Spoken(), Build: release.Build(),
		}
		leading := s.raft.Leading() // Only then is the map sure to be the latest.
		m := s.raft.Map()
		if err := s.checkSecret(m); err != nil && leading {
			s.fail(err)
			return
		}
		state.Opinion = s.nodes.refresh(m, leading, s.sentinelAddrs)
		if m != nil {
			state.MapVersion = m.Version
			once.Do(func() { s.warnOfUnusedTiming(m.Timing()) })
		}
		s.gossip.Publish(state)
		s.subscribers.publishChanges(m)
		if s.raft.Leading() {
			s.leaderNews.raise()
		}
		select {
		case <-tick:
		case <-s.news:
		case <-ctx.Done():
		}
	}
}
