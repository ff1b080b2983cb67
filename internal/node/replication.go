package node

import (
	"time"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/cluster/topology"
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
	n.transfers.term++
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

// ReplicaOfAfterTransaction implements commands.Replication. The option changes at once, for the CONFIG REWRITE
// that Redis Sentinel sends next, and the client's later requests wait for the role.
func (n *node) ReplicaOfAfterTransaction(c *clients.Client, addr string) error {
	if n.store.Loading { // It was not when the command was queued.
		return errLoading
	}
	if n.link != nil {
		n.link.Stop() // so that no loading begins meanwhile
	}
	n.config.ReplicaOf = addr
	c.Delay()
	n.mailbox.Post(func() {
		n.ReplicaOf(n.config.ReplicaOf)
		c.Resume()
	})
	return nil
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
	return n.attachMember(c, id, end)
}

func (n *node) attachMember(c *clients.Client, id string, end replication.Offset) error {
	follower, err := n.follower(c.Peer)
	if err != nil {
		return err
	}
	n.unlink(c.Peer.Member)
	if !follower.Link(n.replicas.CanResume(id, end)) {
		return engine.Error("TRYAGAIN the replica must leave the in-sync set before it discards its data")
	}
	n.replicas.Attach(c, id, end, follower.Unlinked).OnAck = follower.Acked
	return nil
}

func (n *node) unlink(replica topology.Member) {
	for _, r := range n.replicas.All {
		if r.Member == replica {
			r.Client.Close()
		}
	}
}

// follower returns the machine's handle on a peer, or why that is not a replica of this node.
func (n *node) follower(p *clients.Peer) (shard.Follower, error) {
	if p == nil || p.Epoch == 0 {
		return shard.Follower{}, commands.ErrNotPeer
	}
	follower, err := n.cluster.machine.Follower(p.Member, p.Epoch)
	if err != nil {
		return follower, engine.Errorf("ERR %v", err)
	}
	return follower, nil
}

// StartHeartbeats implements commands.Cluster.
func (n *node) StartHeartbeats(c *clients.Client) error {
	follower, err := n.follower(c.Peer)
	if err != nil {
		return err
	}
	conn, err := c.Detach()
	if err != nil {
		return engine.Errorf("ERR %v", err)
	}
	cl, wake := n.cluster, make(chan struct{}, 1)
	cl.senders[wake] = true
	replica, pulse := peers.Wrap(cl.during, conn, cl.machine.Map().DownAfter), follower.NewPulse()
	go func() {
		peers.SendHeartbeats(replica, pulse, wake, func(answer replication.Answer) {
			n.mailbox.Leave(func() { follower.Answered(answer) })
			if answer.Urgent {
				n.mailbox.Wake()
			}
		})
		n.mailbox.Leave(func() { delete(cl.senders, wake) })
	}()
	return nil
}

// beat wakes the senders of heartbeats.
func (cl *cluster) beat() {
	for wake := range cl.senders {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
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
	n.waiters.Add(&replicas.Waiter{Client: c, Replicas: count, Timeout: timeout}, n.admission.frozen)
}

// WaitAOF implements commands.Replication.
func (n *node) WaitAOF(c *clients.Client, local, count int64, timeout time.Duration) {
	n.waiters.Add(&replicas.Waiter{Client: c, OnDisk: true, Local: local, Replicas: count, Timeout: timeout}, n.admission.frozen)
}
