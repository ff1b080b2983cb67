// Package mesh connects the sentinels. They find each other through memberlist, send each other a Card
// that says all they have to say, and open streams by id, so that no address has to last.
package mesh

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

const (
	cardEvery = 200 * time.Millisecond // when the card has not changed
	cardLife  = time.Second            // on the receiver's clock
	maxPeers  = 64                     // the cards of further sentinels are dropped
)

// A Card is a sentinel's whole state of mind. Each replaces the last, so a lost one does no harm.
type Card struct {
	Cluster    string          `json:"cluster,omitempty"`  // empty while the sentinel is blank
	Founders   string          `json:"founders,omitempty"` // names those with whom it would found a cluster
	HTTPPort   int             `json:"http_port,omitempty"`
	MapVersion uint64          `json:"map_version"`
	Opinion    planner.Opinion `json:"opinion"`

	Speaks topology.Protocols `json:"speaks"`
}

// A Peer is another sentinel, as its latest card has it.
type Peer struct {
	Card
	ID    string         `json:"id"`
	Boot  string         `json:"boot"`
	Seq   uint64         `json:"seq"`
	Addr  string         `json:"addr"` // as announced, which may be a name
	Route netip.AddrPort `json:"route"`

	heardAt time.Time
}

// Live reports whether the card still counts.
func (p Peer) Live() bool { return p.Silence() < cardLife }

// Silence returns the age of the card.
func (p Peer) Silence() time.Duration { return time.Since(p.heardAt) }

// Options describe a sentinel to its mesh.
type Options struct {
	ID            string
	Cluster       func() string    // empty while the sentinel is blank
	Bound         []netip.AddrPort // where it listens; all have the same port
	AnnounceHost  string
	Seeds         []string // host:port
	Expected      int      // while fewer sentinels are live, the seeds are tried often
	ProtectedMode bool
	Credentials   trust.Credentials
	Lookup        func(ctx context.Context, network, host string) ([]netip.Addr, error)
	OnNews        func() // a peer's card has changed
	Log           *slog.Logger
}

// A Mesh is one sentinel's side of the gossip.
type Mesh struct {
	options   Options
	transport *transport

	starting sync.Mutex // held while list is made, which may wait for the resolver

	mu      sync.Mutex
	list    *memberlist.Memberlist // nil until the first contact shows which address to advertise
	self    Peer
	twinAt  time.Time // when one was last logged
	sentAt  time.Time
	peers   map[string]Peer
	members map[string]string // memberlist's living names, and their addresses
}

// Open binds the gossip's sockets. Run must follow.
func Open(options Options) (*Mesh, error) {
	m := &Mesh{options: options, peers: make(map[string]Peer), members: make(map[string]string)}
	m.self = Peer{ID: options.ID, Boot: rand.Text()[:8], Addr: m.announced(options.Bound[0].Addr())}
	var err error
	m.transport, err = listen(m)
	return m, err
}

// Run gossips until ctx ends, and then frees the sockets.
func (m *Mesh) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	for _, socket := range m.transport.sockets {
		tasks.Go(func() { m.transport.receive(socket) })
	}
	for _, seed := range m.options.Seeds {
		tasks.Go(func() { m.keepJoining(ctx, seed) })
	}
	<-ctx.Done()
	m.starting.Lock()
	if m.list != nil {
		_ = m.list.Shutdown() // It never fails.
	}
	m.transport.close()
	m.starting.Unlock()
	tasks.Wait()
}

func (m *Mesh) port() uint16 { return m.options.Bound[0].Port() }

func (m *Mesh) announced(ip netip.Addr) string {
	return net.JoinHostPort(cmp.Or(m.options.AnnounceHost, ip.String()), strconv.Itoa(int(m.port())))
}

// Addr returns the address that this sentinel announces.
func (m *Mesh) Addr() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.self.Addr
}

// Publish sends the card to every peer if it has changed or is due. It must be called regularly.
func (m *Mesh) Publish(card Card) {
	m.mu.Lock()
	if m.list == nil || card.equal(m.self.Card) && time.Since(m.sentAt) < cardEvery {
		m.mu.Unlock()
		return
	}
	m.self.Card, m.sentAt = card, time.Now()
	m.self.Seq++
	list, self, targets := m.list, m.self, slices.Collect(maps.Values(m.members))
	// Also to those that memberlist has given up, so that a partition is over as soon as it has healed.
	for _, peer := range m.peers {
		targets = append(targets, peer.Route.String())
	}
	m.mu.Unlock()

	message, _ := json.Marshal(self) // Its fields cannot fail.
	slices.Sort(targets)
	for _, target := range slices.Compact(targets) {
		if target != self.Route.String() {
			_ = list.SendToAddress(memberlist.Address{Addr: target}, message) // The next card makes up for it.
		}
	}
}

func (c Card) equal(other Card) bool {
	return c.Cluster == other.Cluster && c.Founders == other.Founders && c.MapVersion == other.MapVersion &&
		c.Opinion.Equal(other.Opinion)
}

func (m *Mesh) hear(message []byte) {
	var peer Peer
	if json.Unmarshal(message, &peer) != nil || peer.ID == "" || !peer.Route.IsValid() {
		return
	}
	peer.heardAt = time.Now()
	m.mu.Lock()
	last, known := m.peers[peer.ID]
	if peer.ID == m.options.ID || known && last.Live() && peer.Boot != last.Boot && peer.Route != last.Route {
		m.noteTwin(peer)
		m.mu.Unlock()
		return
	}
	fresh := (known || len(m.peers) < maxPeers) && (peer.Boot != last.Boot || peer.Seq > last.Seq) && !m.isForeign(peer.Cluster)
	if fresh {
		m.peers[peer.ID] = peer
	}
	m.mu.Unlock()
	if fresh && (!last.Live() || !peer.equal(last.Card)) {
		m.options.OnNews()
	}
}

// noteTwin logs a sentinel that has the id of another which is running, as when a folder has been copied.
// Only the first is given streams, so the two never both vote.
func (m *Mesh) noteTwin(twin Peer) {
	if twin.Boot != m.self.Boot && time.Since(m.twinAt) >= time.Minute {
		m.twinAt = time.Now()
		m.options.Log.Warn("turned away a sentinel", "from", twin.Route, "reason", "another has the same id; a new sentinel needs a --dir of its own")
	}
}

func (m *Mesh) isForeign(cluster string) bool {
	own := m.options.Cluster()
	return own != "" && cluster != "" && cluster != own
}

// Peers returns the sentinels that have been heard and not forgotten, in the order of their ids.
func (m *Mesh) Peers() []Peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.peers), func(a, b Peer) int { return strings.Compare(a.ID, b.ID) })
}

// Forget drops a peer until it is heard again.
func (m *Mesh) Forget(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.peers, id)
}
