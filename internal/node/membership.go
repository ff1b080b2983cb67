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
	"github.com/slotkv/slotkv/internal/node/settings"
)

// cluster is what a member of a cluster keeps besides.
type cluster struct {
	machine    *shard.Machine
	conditions shard.Conditions
	commands   int64  // that had run at the machine's last step
	storedMap  uint64 // as conditions has it

	links    *peers.SentinelLinks
	folder   *peers.Folder
	settings *settings.Keeper
	bus      peers.Bus
	greeted  []greeting

	during  context.Context // the role
	endRole context.CancelFunc
	senders map[chan struct{}]bool // wake the goroutines that send heartbeats

	claim     *topology.Claim // its latest as a primary
	migration migration.Side  // or nil
	departure *departure      // nil unless it has been told to stop

	departures map[string]string // of the options, for the report
	wasLoading bool              // at the machine's last step
	reported   topology.Report
	nextReport time.Time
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
	cl := &cluster{folder: folder, senders: map[chan struct{}]bool{}}
	cl.during, cl.endRole = context.WithCancel(n.ctx)
	self := topology.Member{ID: identity.ID, Run: topology.RunID(n.runID)}
	cl.settings, err = settings.New(settings.Options{
		Self: self, Config: cfg, Access: n.access, Mailbox: n.mailbox, Logger: n.log,
		Reconfigure: n.reconfigure, Keep: n.keepSettings, OnMap: n.offer, Refuse: n.fail,
		AOFIncomplete: func() bool { return cfg.AppendOnly && (n.store.Incomplete || n.store.Loading) },
		Ask: func(request topology.SetUsers) (outcome topology.UsersOutcome, err error) {
			err = cl.links.Call(topology.CmdSetUsers, request, &outcome)
			return outcome, err
		},
	}, folder.Settings)
	if err != nil {
		folder.Close()
		return err
	}
	n.cluster = cl
	n.configure()

	conditions := n.conditions()
	conditions.Logs = cfg.AppendOnly // once it has loaded
	cl.machine = shard.New(self, folder.Receipts, peers.Now(), conditions)
	first, stored := cl.machine.FirstReceipts(), make(chan struct{})
	folder.KeepReceipts(first.Earlier, first.Own, func() { close(stored) })
	<-stored

	cl.links = peers.Join(n.ctx, peers.JoinOptions{
		Dir: cfg.Dir, Identity: identity, Held: folder.Copy, Sentinels: cfg.Join, Log: n.log,
		Host: cmp.Or(cfg.AnnounceHost, listening), Port: strconv.Itoa(n.announcedPort()),
		OnMap: func(m *topology.Map) {
			n.mailbox.Post(func() {
				folder.KeepMap(m, func() { n.mailbox.Post(func() { cl.storedMap = m.Version }) })
				cl.settings.Take(m)
			})
		},
	}, n.report())
	return nil
}

func (n *node) keepSettings(m *topology.Map) {
	cl := n.cluster
	cl.folder.KeepSettings(m, func() {
		n.mailbox.Post(func() {
			cl.settings.Stored(m.SettingsVersion)
			cl.nextReport = time.Time{}
		})
	})
}

func (n *node) offer(m *topology.Map) {
	n.engine.SetSharded(m.Sharded())
	n.cluster.machine.Offer(m)
	n.cluster.nextReport = time.Time{}
}

// leave is for a member that will acknowledge nothing more.
func (n *node) leave() {
	cl := n.cluster
	if last, due := cl.machine.LastReceipts(n.conditions()); due {
		cl.folder.KeepReceipts(last.Earlier, last.Own, nil)
	}
	cl.folder.Close()
}

func (n *node) announcedPort() int { return cmp.Or(n.config.AnnouncePort, n.config.PeerPort()) }

// sharded reports whether the node behaves like one of Redis Cluster, as a member does until a map says otherwise.
func (n *node) sharded() bool { return n.cluster != nil && n.cluster.machine.Sharded() }

// Membership implements commands.Cluster.
func (n *node) Membership() (commands.Membership, bool) {
	cl := n.cluster
	if cl == nil {
		return commands.Membership{}, false
	}
	return commands.Membership{
		Self: cl.machine.Self(), Map: cl.machine.Map(), Shard: cl.machine.Shard(), Epoch: cl.machine.Role().Epoch, Sharded: n.sharded(),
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
	m := n.cluster.machine.Map()
	n.cluster.greeted = slices.DeleteFunc(n.cluster.greeted, func(g greeting) bool {
		switch c := g.client; {
		case c.Closed():
			return true
		case m == nil || m.Cluster == g.Cluster && !n.cluster.machine.Knows(g.MapVersion):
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

// Export implements commands.Cluster.
func (n *node) Export(c *clients.Client, attempt string) bool {
	source, ok := n.cluster.migration.(*migration.Source)
	return ok && source.Serve(c, attempt)
}
