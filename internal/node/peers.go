package node

import (
	"errors"
	"slices"
	"strconv"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/migration"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/pkg/replication"
)

const (
	errNoCluster engine.Error = "ERR This instance has cluster support disabled"
	errNoPeer    engine.Error = "ERR only the nodes of this cluster may send this command"
)

// A greeting is a peer's hello that waits for this node to catch up with the peer's map.
type greeting struct {
	client  *clients.Client
	cluster string
	version uint64
	member  topology.Member
	epoch   replication.Epoch
}

func (n *node) peerCommands() []engine.HostCommand {
	const flags = engine.Admin | engine.NoScript | engine.Loading | engine.Stale | engine.NoMulti
	return []engine.HostCommand{
		{Name: peers.CmdHello, Arity: peers.HelloArity, Flags: flags, Run: n.peerHello,
			Syntax: "cluster receiver sender run epoch version", Summary: "Between nodes: says who is calling whom."},
		{Name: peers.CmdLease, Arity: 1, Flags: flags, Run: n.peerLease,
			Summary: "Between nodes: starts a primary's heartbeats."},
		{Name: peers.CmdExport, Arity: 2, Flags: flags, Run: n.peerExport,
			Syntax: "attempt", Summary: "Between nodes: starts the stream of slots that are moving."},
		{Name: peers.CmdPublish, Arity: 3, Flags: flags, Run: n.peerPublish,
			Syntax: "channel message", Summary: "Between nodes: passes on a published message."},
	}
}

func (n *node) peerHello(s *engine.Session, args [][]byte) error {
	epoch, epochErr := strconv.ParseUint(string(args[5]), 10, 64)
	version, versionErr := strconv.ParseUint(string(args[6]), 10, 64)
	switch {
	case n.cluster == nil:
		return errNoCluster
	case errors.Join(epochErr, versionErr) != nil:
		return engine.ErrNotInteger
	case string(args[2]) != string(n.cluster.self.ID):
		return engine.Errorf("ERR this is node %s, not %.40s", n.cluster.self.ID, args[2])
	}
	c := clients.Of(s)
	c.Suspend()
	n.cluster.greeted = append(n.cluster.greeted, greeting{
		client: c, cluster: string(args[1]), version: version, epoch: replication.Epoch(epoch),
		member: topology.Member{ID: topology.NodeID(args[3]), Run: topology.RunID(args[4])},
	})
	n.answerGreetings()
	return nil
}

func (n *node) answerGreetings() {
	m := n.cluster.current
	n.cluster.greeted = slices.DeleteFunc(n.cluster.greeted, func(g greeting) bool {
		switch c := g.client; {
		case c.Closed():
			return true
		case m == nil || m.Cluster == g.cluster && m.Version < g.version:
			return false
		case m.Cluster != g.cluster:
			c.Session.Reply.Error("ERR this node belongs to cluster " + m.Cluster)
		default:
			p := peerOf(c)
			p.Member, p.Epoch, c.Trusted = g.member, g.epoch, true
			n.admitPeer(c)
			c.Session.Reply.OK()
		}
		g.client.Resume()
		return true
	})
}

// checkReplica returns why a peer is not a replica of this node.
func (n *node) checkReplica(p *clients.Peer) error {
	if p == nil || p.Epoch == 0 {
		return errNoPeer
	}
	cl := n.cluster
	if err := shard.CheckReplica(cl.current, cl.shard, cl.self, p.Member, p.Epoch); err != nil {
		return engine.Errorf("ERR %v", err)
	}
	return nil
}

func (n *node) peerLease(s *engine.Session, _ [][]byte) error {
	c := clients.Of(s)
	if err := n.checkReplica(c.Peer); err != nil {
		return err
	}
	conn, err := c.Detach()
	if err != nil {
		return engine.Errorf("ERR %v", err)
	}
	cl, member := n.cluster, c.Peer.Member
	quorum, lease := cl.gate.Quorum, cl.current.Lease()
	var leaseEnd replication.Instant
	go peers.Beat(peers.Wrap(cl.during, conn, cl.current.DownAfter), lease, func(sent replication.Instant) {
		n.Mailbox.Leave(func() { quorum.Answered(member, sent) })
		if peers.Now() >= leaseEnd { // only then can a reply be waiting for this
			n.Mailbox.Wake()
		}
		leaseEnd = replication.LeaseEnd(sent, lease)
	})
	return nil
}

func (n *node) peerExport(s *engine.Session, args [][]byte) error {
	c := clients.Of(s)
	if c.Peer == nil || c.Peer.Member.ID == "" {
		return errNoPeer
	}
	source, ok := n.cluster.side.(*migration.Source)
	if !ok || string(args[1]) != strconv.FormatUint(uint64(source.ID), 10) || !source.Serve(c) {
		return engine.Errorf("ERR this node has no attempt %.20s to serve", args[1])
	}
	return nil
}

func (n *node) peerPublish(s *engine.Session, args [][]byte) error {
	p := clients.Of(s).Peer
	if p == nil || p.Member.ID == "" {
		return errNoPeer
	}
	if n.vet(p) {
		n.Engine.Publish(args[1], args[2])
	}
	return nil
}
