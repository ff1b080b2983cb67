package node

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/commands"
	"github.com/slotkv/slotkv/internal/node/migration"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// cluster is what a member of a cluster keeps besides.
type cluster struct {
	self    topology.Member
	links   *peers.SentinelLinks
	folder  *peers.Folder
	bus     peers.Bus
	promise *replication.Promise

	mode         topology.Mode   // of newest
	newest       *topology.Map   // that has come
	current      *topology.Map   // that the node has acted on; nil at first
	shard        *topology.Shard // this run's, in current; nil if it has none
	role         shard.Role
	registration shard.Registration
	endRole      context.CancelFunc
	during       context.Context // the role
	greeted      []greeting

	// gate is that of the node's last time as a primary. It is nil once the node follows another.
	gate     *shard.Gate
	receipts *shard.Receipts

	attempt   topology.Attempt
	migration migration.Side // of the attempt, or nil
	shedSeen  slots.Set      // shed slots that had keys a second ago

	yield     shard.Yield
	loggedAt  time.Time  // when it was last not a primary with a disk fault
	departure *departure // nil unless it has been told to stop

	reported  topology.Report
	nextCheck time.Time // of the report; zero if something may have changed
}

func (n *node) join(listening string) error {
	cfg := n.config
	identity, err := peers.LoadIdentity(cfg.Dir)
	if err != nil {
		return err
	}
	folder, err := peers.OpenFolder(n.disk, cfg.Dir, identity, n.log)
	if err != nil {
		return err
	}
	cl := &cluster{self: topology.Member{ID: identity.ID, Run: topology.RunID(n.runID)}, promise: replication.NewPromise(peers.Now())}
	cl.during, cl.endRole = context.WithCancel(n.ctx)
	cl.folder, cl.registration = folder, shard.NewRegistration(folder.Receipts)
	n.cluster = cl
	n.openReceipts()
	cl.links = peers.Join(n.ctx, peers.JoinOptions{
		Dir: cfg.Dir, Identity: identity, Seen: folder.Seen, Sentinels: cfg.Join, Log: n.log,
		Host: cmp.Or(cfg.AnnounceHost, listening), Port: strconv.Itoa(n.announcedPort()),
		OnMap: func(m *topology.Map) {
			n.mailbox.Post(func() {
				cl.newest, cl.mode = m, m.Mode
				folder.KeepMap(m)
				n.engine.SetSharded(m.Sharded())
				n.followMap()
			})
		},
	}, n.report())
	return nil
}

func (n *node) announcedPort() int { return cmp.Or(n.config.AnnouncePort, n.config.PeerPort()) }

// sharded reports whether the node behaves like one of Redis Cluster, as a member does until a map says otherwise.
func (n *node) sharded() bool { return n.cluster != nil && n.cluster.mode.Sharded() }

// Membership implements commands.Cluster.
func (n *node) Membership() (commands.Membership, bool) {
	cl := n.cluster
	if cl == nil {
		return commands.Membership{}, false
	}
	return commands.Membership{
		Self: cl.self, Map: cl.current, Shard: cl.shard, Epoch: cl.role.Epoch, Sharded: n.sharded(),
		Loading: n.store.Loading, OffsetOf: cl.links.Offset,
	}, true
}

// A greeting is a peer's hello that waits for this node to catch up with the peer's map.
type greeting struct {
	commands.Greeting
	client *clients.Client
}

// Greet implements commands.Cluster.
func (n *node) Greet(c *clients.Client, g commands.Greeting) {
	c.Suspend()
	n.cluster.greeted = append(n.cluster.greeted, greeting{g, c})
	n.answerGreetings()
}

func (n *node) answerGreetings() {
	m := n.cluster.current
	n.cluster.greeted = slices.DeleteFunc(n.cluster.greeted, func(g greeting) bool {
		switch c := g.client; {
		case c.Closed():
			return true
		case m == nil || m.Cluster == g.Cluster && m.Version < g.MapVersion:
			return false
		case m.Cluster != g.Cluster:
			c.Session.Reply.Error("ERR this node belongs to cluster " + m.Cluster)
		default:
			p := c.AsPeer()
			p.Member, p.Epoch = g.Member, g.Epoch
			c.Trusted = true
			n.access.AdmitPeer(c)
			c.Session.Reply.OK()
		}
		g.client.Resume()
		return true
	})
}

// MayPublish implements commands.Cluster. In a cluster with passwords, messages may not come from a node
// that has been kept out, since anyone can publish there.
func (n *node) MayPublish(p *clients.Peer) bool {
	m := n.cluster.current
	if p.Vetted == m.Version {
		return true
	}
	sender := m.Node(p.Member.ID)
	if m.Restricted() && (sender == nil || sender.Member != p.Member || m.Excludes(sender)) {
		return false
	}
	p.Vetted = m.Version
	return true
}
