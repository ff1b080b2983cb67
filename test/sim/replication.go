package sim

import (
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A replicaStream is a primary's side of a replica's link.
type replicaStream struct {
	*end
	replica  *node
	follower shard.Follower
	online   bool     // records are sent, and no longer kept until a snapshot has been loaded
	spool    []record // until then
}

// A primaryLink is a replica's side of it.
type primaryLink struct {
	*caller
	stream   *replicaStream  // while the log comes
	ack      replication.Ack // the last that was sent
	activeAt time.Duration   // when something last came
}

// A greeting is a peer's request that waits for this node to catch up with the peer's map.
type greeting struct {
	version uint64
	serve   func()
}

// greet dials another node. serve runs on that node's loop, once it has a map as new as this node's.
func (n *node) greet(id topology.NodeID, serve func(peer *node, e *end)) *end {
	h := n.byNodeID[id]
	version := n.machine.Map().Version
	return n.dial(h, func(e *end) {
		peer := h.node
		peer.inLoop(func() {
			peer.greeted = append(peer.greeted, greeting{version, func() {
				if !e.closed {
					serve(peer, e)
				}
			}})
			peer.answerGreetings()
		})
	})
}

func (n *node) answerGreetings() {
	n.greeted = slices.DeleteFunc(n.greeted, func(g greeting) bool {
		if !n.machine.Knows(g.version) {
			return false
		}
		g.serve()
		return true
	})
}

// sendTo is send for what the receiver's loop reads.
func (e *end) sendTo(n *node, receive func()) {
	e.send(func() {
		n.inLoop(func() {
			if !e.peer.closed {
				receive()
			}
		})
	})
}

func (n *node) detach() {
	n.heartbeats.stop()
	if n.primaryLink != nil {
		n.primaryLink.stop()
	}
	for len(n.replicas) > 0 {
		n.replicas[0].close()
	}
	for _, s := range n.senders {
		s.close()
	}
	n.primaryLink = nil
	n.heartbeats = nil
}

func (n *node) unlink(replica topology.Member) {
	for _, f := range slices.Clone(n.replicas) {
		if f.replica.self == replica {
			f.close()
		}
	}
}

func (n *node) following() bool { return n.primaryLink != nil && n.primaryLink.stream != nil }

func (n *node) connectToPrimary(role shard.Role) {
	f := new(primaryLink)
	n.primaryLink = f
	f.caller = n.call(func() *end {
		return n.greet(role.Primary.ID, func(primary *node, e *end) {
			e.sendTo(n, func() {
				id, _ := n.At(n.Offset)
				from := n.Offset
				e.peer.sendTo(primary, func() { primary.attach(e, n, role.Epoch, id, from) })
			})
		})
	})
	f.broke = func() { f.stream = nil }
}

// attach answers PSYNC.
func (n *node) attach(e *end, replica *node, epoch replication.Epoch, id string, from replication.Offset) {
	follower, err := n.machine.Follower(replica.self, epoch)
	if err != nil {
		e.close()
		return
	}
	n.unlink(replica.self)
	missed, kept := n.since(from)
	f := &replicaStream{end: e, replica: replica, follower: follower, online: kept && n.Includes(id, from)}
	if !follower.Link(f.online) {
		e.close()
		return
	}
	n.replicas = append(n.replicas, f)
	e.onClose = func() {
		n.replicas = slices.DeleteFunc(n.replicas, func(other *replicaStream) bool { return other == f })
		follower.Unlinked()
		n.after(0, func() { n.inLoop(nil) })
	}
	if image := n.image; f.online {
		e.sendTo(replica, func() { replica.resume(f, image.History) })
		for _, r := range missed {
			f.pass(r)
		}
	} else {
		n.after(n.between(5*time.Millisecond, 200*time.Millisecond), func() { e.sendTo(replica, func() { replica.resync(f, image) }) })
	}
}

func (n *node) replay(r record) {
	r.value.markCopied()
	n.primaryLink.activeAt = n.clock()
	n.log(r)
}

func (f *replicaStream) pass(r record) {
	if f.online {
		f.sendTo(f.replica, func() { f.replica.replay(r) })
	} else {
		f.spool = append(f.spool, r)
	}
}

func (n *node) resume(f *replicaStream, next replication.History) {
	if f.online && next != n.History {
		n.tell("%s: resumed the log", n.host.name)
	}
	n.History = next
	n.primaryLink.stream = f
	n.primaryLink.ack.Applied = -1
	n.primaryLink.activeAt = n.clock()
	n.persist()
}

func (n *node) resync(f *replicaStream, snapshot image) {
	if n.Offset > 0 {
		n.tell("%s: discarded its data for a snapshot", n.host.name)
	}
	n.load(n.between(5*time.Millisecond, 100*time.Millisecond), func() {
		n.image = snapshot
		for _, v := range n.values {
			v.markCopied()
		}
		n.tail = nil
		n.host.disk.written = snapshot
		n.host.disk.synced = snapshot
		n.saved = 0
		n.snapshotsLoaded++
		if !f.peer.closed {
			n.resume(f, snapshot.History)
		}
	})
}

// acknowledge tells the primary what a replica holds, if that is news.
func (n *node) acknowledge() {
	if !n.following() {
		return
	}
	l := n.primaryLink
	ack := replication.NewAck(n.Offset, n.host.disk.synced.Offset, n.saved, !n.noAOF, n.fsyncAlways)
	if ack == l.ack {
		return
	}
	l.ack = ack
	f := l.stream
	primary := l.stream.host.node
	if f.owner.dead {
		f.peer.send(nil) // which draws a reset
		return
	}
	f.peer.sendTo(primary, func() {
		f.follower.Acked(ack)
		f.online = true
		for _, r := range f.spool {
			f.pass(r)
		}
		f.spool = nil
	})
}
