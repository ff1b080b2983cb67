package sentinel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

const patience = time.Minute

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

var portsTaken sync.Map

// freePort picks one below those that outgoing connections get, so that it is still free after a restart.
func freePort() int {
	for {
		port := 10000 + rand.IntN(10000)
		if _, taken := portsTaken.LoadOrStore(port, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", loopback(port)); err == nil {
			_ = listener.Close()
			return port
		}
	}
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// A process is a sentinel that can be stopped and started again.
type process struct {
	Config
	t    *testing.T
	stop func()

	mu  sync.Mutex
	log strings.Builder
}

func newProcess(t *testing.T, sentinels int) *process {
	p := &process{t: t}
	p.Config = Config{
		Bind: []string{"127.0.0.1"}, Port: freePort(), Dir: t.TempDir(), Sentinels: sentinels, ProtectedMode: true,
		DownAfter: patience, // so that a busy machine causes no failover
		Logger:    slog.New(slog.NewTextHandler(p, nil)),
		lookup:    func(context.Context, string, string) ([]netip.Addr, error) { return nil, errors.New("no such host") },
	}
	return p
}

func (p *process) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.t.Logf("%s", line)
	return p.log.Write(line)
}

func (p *process) awaitLog(text string) {
	p.t.Helper()
	await(p.t, "the log to say "+text, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return strings.Contains(p.log.String(), text)
	})
}

func (p *process) addr() string { return loopback(p.Port) }

func (p *process) start() *process {
	ctx, cancel := context.WithCancel(context.Background())
	result, config := make(chan error, 1), p.Config
	config.Logger = config.Logger.With("port", p.Port)
	go func() { result <- Run(ctx, config) }()
	p.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-result; err != nil {
			p.t.Errorf("sentinel %s: %v", loopback(config.Port), err)
		}
	})
	p.t.Cleanup(p.stop)
	await(p.t, "a sentinel to start", func() bool { return len(result) > 0 || len(p.status().Sentinels) > 0 })
	return p
}

func (p *process) ask(reply any, words ...any) error {
	client := redis.NewClient(&redis.Options{
		Addr: p.addr(), Dialer: trust.Credentials{Secret: trust.Secret(p.ClusterSecret)}.Dial, MaxRetries: -1, DialerRetries: 1,
		Protocol: 2, DisableIdentity: true, // as clusterctl
	})
	defer client.Close()
	text, err := client.Do(context.Background(), words...).Text()
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text), reply)
}

// status is zero if the sentinel does not answer.
func (p *process) status() (status topology.Status) {
	_ = p.ask(&status, topology.CmdStatus)
	return status
}

// change repeats a request until the map shows it.
func (p *process) change(name string, request any, done func(*topology.Map) bool) {
	p.t.Helper()
	text, _ := json.Marshal(request)
	await(p.t, name, func() bool {
		m := new(topology.Map)
		if err := p.ask(m, name, text); err != nil {
			p.t.Log(err)
			m = p.status().Map
		}
		return m != nil && done(m)
	})
}

// awaitMap returns the leader's map, once it is as wanted.
func (p *process) awaitMap(what string, done func(*topology.Map) bool) (m *topology.Map) {
	p.t.Helper()
	await(p.t, what, func() bool {
		status := p.status()
		m = status.Map
		return leaderOf(status) != "" && m != nil && done(m)
	})
	return m
}

func leaderOf(status topology.Status) string {
	for _, sentinel := range status.Sentinels {
		if sentinel.Leader {
			return sentinel.Addr
		}
	}
	return ""
}

// A group is three sentinels that join each other.
type group []*process

func newGroup(t *testing.T) group {
	g := group{newProcess(t, 3), newProcess(t, 3), newProcess(t, 3)}
	for _, p := range g {
		p.Join = g.addrs()
	}
	return g
}

func (g group) addrs() (addrs []string) {
	for _, p := range g {
		addrs = append(addrs, p.addr())
	}
	return addrs
}

func (g group) start() group {
	for _, p := range g {
		p.start()
	}
	g.awaitWhole()
	return g
}

func (g group) stop() {
	for _, p := range g {
		p.stop()
	}
}

// awaitWhole waits until each sentinel knows a leader, for whom they and no others are live voters.
func (g group) awaitWhole() {
	g[0].t.Helper()
	for _, p := range g {
		await(p.t, "the group to be whole", func() bool {
			status := p.status()
			return leaderOf(status) != "" && status.Map != nil && len(status.Sentinels) == len(g) &&
				!slices.ContainsFunc(status.Sentinels, func(s topology.SentinelStatus) bool {
					return !s.Up || !s.Voter || !slices.Contains(g.addrs(), s.Addr)
				})
		})
	}
}

// resolver answers for "NAME.test" with loopback once it is on, and hangs for any other name.
type resolver struct{ on atomic.Bool }

func (r *resolver) lookup(ctx context.Context, _, host string) ([]netip.Addr, error) {
	switch {
	case !strings.HasSuffix(host, ".test"):
		<-ctx.Done()
		return nil, ctx.Err()
	case !r.on.Load():
		return nil, errors.New("no such host")
	}
	return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
}
