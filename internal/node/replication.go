package node

import (
	"time"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/commands"
	"github.com/slotkv/slotkv/internal/node/migration"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/internal/node/replicas"
	"github.com/slotkv/slotkv/pkg/replication"
)

// standalonePause is how long a standalone replica waits before it dials its primary again.
const standalonePause = 250 * time.Millisecond

const errNoLink engine.Error = "NOMASTERLINK Can't SYNC while not connected with my master"

// ReplicaOf gives a standalone node its role: that of a primary if addr is empty.
func (n *node) ReplicaOf(addr string) {
	n.stopReplicating()
	n.config.ReplicaOf = addr
	n.leading = addr == ""
	if !n.leading {
		n.log.Info("now a replica", "primary", addr)
		n.follow(peers.Target{Addr: addr}, standalonePause)
		for _, c := range n.clients.Clients() {
			n.engine.Unblock(c.Session, engine.Error("UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"))
		}
	} else if n.shipper.History.ID != "" || n.store.Logs() {
		n.shipper.Lead(0)
	}
	n.updateAdmission()
}

func (n *node) follow(primary peers.Target, pause time.Duration) {
	n.replicas.KeepBacklog()
	n.link = replicas.Follow(n.ctx, replicas.LinkOptions{
		Engine: n.engine, Clients: n.clients, Shipper: n.shipper, Store: n.store, Config: n.config, Mailbox: n.mailbox, Logger: n.log,
		Primary: primary, Pause: pause, Port: n.announcedPort(), Hooks: n.loadHooks(), Fatal: n.fail,
	})
}

func (n *node) following() bool { return n.link != nil && n.link.State == replicas.Connected }

// stopReplicating leaves the node neither a primary nor a replica.
func (n *node) stopReplicating() {
	if n.link != nil {
		n.link.Stop()
	}
	n.link = nil
	n.leading = false
	n.engine.Log.On = false
}

// keepLog makes a standalone primary start its log, if nothing has needed one so far.
func (n *node) keepLog() {
	if n.leading && !n.engine.Log.On {
		n.shipper.Lead(0)
	}
}

// Attach implements commands.Replication.
func (n *node) Attach(c *clients.Client, id string, end replication.Offset) error {
	isMember := c.Peer.Epoch != 0
	if !n.leading && (isMember || !n.following()) {
		return errNoLink
	}
	n.keepLog()
	if !isMember {
		n.access.AdmitPeer(c)
		n.replicas.Attach(c, id, end, func() {})
		return nil
	}
	if err := n.checkReplica(c.Peer); err != nil {
		return err
	}
	return n.attachMember(c, id, end)
}

func (n *node) attachMember(c *clients.Client, id string, end replication.Offset) error {
	cl, member := n.cluster, c.Peer.Member
	quorum := cl.gate.Quorum
	for _, r := range n.replicas.All {
		if r.Member == member {
			r.Client.Close()
		}
	}
	unlink := func() {
		quorum.Unlinked(member)
		cl.nextCheck = time.Time{}
	}
	if !shard.Link(quorum, member, n.replicas.CanResume(id, end)) {
		cl.nextCheck = time.Time{}
		return engine.Error("TRYAGAIN the replica must leave the in-sync set before it discards its data")
	}
	r := n.replicas.Attach(c, id, end, unlink)
	r.OnAck = func() {
		quorum.Acked(member, r.Acked)
		quorum.Persisted(member, r.Synced, r.Persists)
	}
	return nil
}

// checkReplica returns why a peer is not a replica of this node.
func (n *node) checkReplica(p *clients.Peer) error {
	if p == nil || p.Epoch == 0 {
		return commands.ErrNotPeer
	}
	cl := n.cluster
	if err := shard.CheckReplica(cl.current, cl.shard, cl.self, p.Member, p.Epoch); err != nil {
		return engine.Errorf("ERR %v", err)
	}
	return nil
}

// StartHeartbeats implements commands.Cluster.
func (n *node) StartHeartbeats(c *clients.Client) error {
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
	go peers.SendHeartbeats(peers.Wrap(cl.during, conn, cl.current.DownAfter), lease, func(sent replication.Instant) {
		n.mailbox.Leave(func() { quorum.Answered(member, sent) })
		if peers.Now() >= leaseEnd { // only then can a reply be waiting for this
			n.mailbox.Wake()
		}
		leaseEnd = replication.LeaseEnd(sent, lease)
	})
	return nil
}

// ReplayReplconf implements commands.Replication.
func (n *node) ReplayReplconf(s *engine.Session, option, value []byte) {
	if target, importing := s.Owner.(*migration.Target); importing {
		target.Mark(string(option), string(value))
	} else if n.link != nil && engine.Is(option, "getack") {
		n.link.GetAck(value)
	}
}

// Wait implements commands.Replication.
func (n *node) Wait(c *clients.Client, count int64, timeout time.Duration) {
	n.waiters.Add(&replicas.Waiter{Client: c, Replicas: count, Timeout: timeout}, n.logEnded())
}

// WaitAOF implements commands.Replication.
func (n *node) WaitAOF(c *clients.Client, local, count int64, timeout time.Duration) {
	n.waiters.Add(&replicas.Waiter{Client: c, OnDisk: true, Local: local, Replicas: count, Timeout: timeout}, n.logEnded())
}

// logEnded reports whether a primary must add nothing more to its log.
func (n *node) logEnded() bool { return n.handingOver() || n.admission.closing }
