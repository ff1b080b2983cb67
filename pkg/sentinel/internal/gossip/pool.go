package gossip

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
	"github.com/slotkv/slotkv/pkg/sentinel/internal/raftlog"
)

const (
	publishEvery = 200 * time.Millisecond // when the state has not changed
	stateTTL     = time.Second            // on the receiver's clock
	maxPeers     = 64                     // the states of further sentinels are dropped
)

// A State is what one sentinel gossips: its cluster, the version of its map, and the nodes that it suspects.
// Each replaces the last, so a lost one does no harm.
type State struct {
	raftlog.Group
	// Followed says that a node has taken up the map of the group's recovery, and that none is ahead of it.
	Followed bool `json:"followed,omitempty"`

	Founders   string          `json:"founders,omitempty"` // a hash of the first voters that it proposes for a new cluster
	HTTPPort   int             `json:"http_port,omitempty"`
	MapVersion uint64          `json:"map_version"`
	Opinion    planner.Opinion `json:"opinion"`

	Speaks topology.Protocols `json:"speaks"`
	Build  string             `json:"build,omitempty"`
}

// A Peer is another sentinel, as its latest state has it.
type Peer struct {
	State
	ID    string         `json:"id"`
	Boot  string         `json:"boot"`
	Seq   uint64         `json:"seq"`
	Addr  string         `json:"addr"` // as announced, which may be a name
	Route netip.AddrPort `json:"route"`

	heardAt time.Time
}

// Live reports whether the state still counts.
func (p Peer) Live() bool { return p.Silence() < stateTTL }

// Silence returns the age of the state.
func (p Peer) Silence() time.Duration { return time.Since(p.heardAt) }

// Options describe the local sentinel.
type Options struct {
	ID            string
	Group         func() raftlog.Group // zero while the sentinel is blank
	Unformed      func() bool          // its cluster has never had a shard
	Bound         []netip.AddrPort     // where it listens; all have the same port
	AnnounceHost  string
	Seeds         []string // host:port
	Expected      int      // while fewer sentinels are live, the seeds are tried often
	ProtectedMode bool
	Credentials   trust.Credentials
	Lookup        func(ctx context.Context, network, host string) ([]netip.Addr, error)
	OnNews        func() // a peer's state has changed
	Log           *slog.Logger
}

// A Pool is one sentinel's view of the others, and its connections to them.
type Pool struct {
	options   Options
	transport *transport
	keys      *memberlist.Keyring

	starting sync.Mutex // held while list is made, which may wait for the resolver

	mu          sync.Mutex
	list        *memberlist.Memberlist // nil until the first contact shows which address to advertise
	self        Peer
	duplicateAt time.Time // when a duplicate id was last logged
	sentAt      time.Time
	peers       map[string]Peer
	strangers   map[string]Peer   // of other groups
	members     map[string]string // memberlist's living names, and their addresses
}

// Open binds the gossip's sockets. Run must follow.
func Open(options Options) (*Pool, error) {
	p := &Pool{options: options, peers: make(map[string]Peer), strangers: make(map[string]Peer), members: make(map[string]string)}
	p.self = Peer{ID: options.ID, Boot: rand.Text()[:8], Addr: p.announced(options.Bound[0].Addr())}
	p.keys = new(memberlist.Keyring)
	p.RenewKeys()
	var err error
	p.transport, err = listen(p)
	return p, err
}

// RenewKeys makes gossip use the first of the secrets, and accept them all. It puts those in front and removes the
// rest from the end, since memberlist removes any other key in place while it is being read. None of the calls can fail.
func (p *Pool) RenewKeys() {
	secrets := p.options.Credentials.All()
	if len(secrets) == 0 {
		secrets = []trust.Secret{""}
	}
	wanted := map[trust.Secret]bool{}
	for _, secret := range slices.Backward(secrets) {
		wanted[secret] = true
		_ = p.keys.AddKey(secret.GossipKey())
		_ = p.keys.UseKey(secret.GossipKey())
	}
	for _, key := range slices.Backward(p.keys.GetKeys()[len(wanted):]) {
		_ = p.keys.RemoveKey(key)
	}
}

// Run gossips until ctx ends, and then frees the sockets.
func (p *Pool) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	for _, socket := range p.transport.sockets {
		tasks.Go(func() { p.transport.receive(socket) })
	}
	for _, seed := range p.options.Seeds {
		tasks.Go(func() { p.keepJoining(ctx, seed) })
	}
	<-ctx.Done()
	p.starting.Lock()
	if p.list != nil {
		_ = p.list.Shutdown() // It never fails.
	}
	p.transport.close()
	p.starting.Unlock()
	tasks.Wait()
}

func (p *Pool) port() uint16 { return p.options.Bound[0].Port() }

func (p *Pool) announced(ip netip.Addr) string {
	return net.JoinHostPort(cmp.Or(p.options.AnnounceHost, ip.String()), strconv.Itoa(int(p.port())))
}

// Addr returns the address that this sentinel announces.
func (p *Pool) Addr() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.self.Addr
}

// Publish sends the state to every peer if it has changed or is due. It must be called regularly.
func (p *Pool) Publish(state State) {
	p.mu.Lock()
	if p.list == nil || state.equal(p.self.State) && time.Since(p.sentAt) < publishEvery {
		p.mu.Unlock()
		return
	}
	p.self.State = state
	p.sentAt = time.Now()
	p.self.Seq++
	list := p.list
	self := p.self
	targets := slices.Collect(maps.Values(p.members))
	// Also to those that memberlist has given up, so that a partition is over as soon as it has healed.
	for _, peer := range p.peers {
		targets = append(targets, peer.Route.String())
	}
	p.mu.Unlock()

	message, _ := json.Marshal(self) // Its fields cannot fail.
	slices.Sort(targets)
	for _, target := range slices.Compact(targets) {
		if target != self.Route.String() {
			_ = list.SendToAddress(memberlist.Address{Addr: target}, message) // The next state makes up for it.
		}
	}
}

func (c State) equal(other State) bool {
	return c.Group == other.Group && c.Followed == other.Followed && c.Founders == other.Founders && c.MapVersion == other.MapVersion &&
		c.Opinion.Equal(other.Opinion)
}

func (p *Pool) receiveState(message []byte) {
	var peer Peer
	if json.Unmarshal(message, &peer) != nil || peer.ID == "" || !peer.Route.IsValid() {
		return
	}
	peer.heardAt = time.Now()
	p.mu.Lock()
	last, known := p.peers[peer.ID]
	if peer.ID == p.options.ID || known && last.Live() && peer.Boot != last.Boot && peer.Route != last.Route {
		p.logDuplicateID(peer)
		p.mu.Unlock()
		return
	}
	foreign := p.isForeign(peer.Group)
	if foreign {
		maps.DeleteFunc(p.strangers, func(id string, stranger Peer) bool { return id == peer.ID || !stranger.Live() })
		if len(p.strangers) < maxPeers {
			p.strangers[peer.ID] = peer
		}
	}
	fresh := (known || len(p.peers) < maxPeers) && (peer.Boot != last.Boot || peer.Seq > last.Seq) && !foreign
	if fresh {
		p.peers[peer.ID] = peer
	}
	p.mu.Unlock()
	if fresh && (!last.Live() || !peer.equal(last.State)) {
		p.options.OnNews()
	}
}

// logDuplicateID logs a sentinel that has the id of another which is running, as when a folder has been copied.
// Only the first is given streams, so the two never both vote.
func (p *Pool) logDuplicateID(duplicate Peer) {
	if duplicate.Boot != p.self.Boot && time.Since(p.duplicateAt) >= time.Minute {
		p.duplicateAt = time.Now()
		p.options.Log.Warn("turned away a sentinel", "from", duplicate.Route, "reason", "another has the same id; a new sentinel needs a --dir of its own")
	}
}

func (p *Pool) isForeign(group raftlog.Group) bool {
	own := p.options.Group()
	return own.Cluster != "" && group.Cluster != "" && group != own
}

// Strangers returns the sentinels of other groups that have lately been heard. They count only in a recovery.
func (p *Pool) Strangers() []Peer {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.strangers))
}

// Peers returns the sentinels that have been heard and not forgotten, in the order of their ids.
func (p *Pool) Peers() []Peer {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.SortedFunc(maps.Values(p.peers), func(a, b Peer) int { return strings.Compare(a.ID, b.ID) })
}

// Forget drops a peer until it is heard again.
func (p *Pool) Forget(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.peers, id)
}
