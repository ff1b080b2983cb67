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
	replica *node
	online  bool     // records are sent, and no longer kept until a snapshot has been loaded
	spool   []record // until then
}

// A primaryLink is a replica's side of it.
type primaryLink struct {
	*caller
	stream        *replicaStream // while the log comes
	acked, synced replication.Offset
}

// A greeting is a peer's request that waits for this node to catch up with the peer's map.
type greeting struct {
	version uint64
	serve   func()
}

// greet dials another node. serve runs on that node's loop, once it has a map as new as this node's.
func (n *node) greet(id topology.NodeID, serve func(peer *node, e *end)) *end {
	h := n.byNodeID[id]
	version := n.current.Version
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
		if n.current == nil || n.current.Version < g.version {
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

func (n *node) connectToPrimary() {
	role := n.role
	f := new(primaryLink)
	n.primaryLink = f
	f.caller = n.call(func() *end {
		f.stream = nil
		return n.greet(role.Primary.ID, func(primary *node, e *end) {
			e.sendTo(n, func() {
				id, _ := n.At(n.Offset)
				from := n.Offset
				e.peer.sendTo(primary, func() { primary.attach(e, n, role.Epoch, id, from) })
			})
		})
	})
}

// attach answers PSYNC.
func (n *node) attach(e *end, replica *node, epoch replication.Epoch, id string, from replication.Offset) {
	if n.checkReplica(replica.self, epoch) != nil {
		e.close()
		return
	}
	for _, f := range slices.Clone(n.replicas) {
		if f.replica.self == replica.self {
			f.close()
		}
	}
	missed, kept := n.since(from)
	f := &replicaStream{end: e, replica: replica, online: kept && n.Includes(id, from)}
	quorum := n.gate.Quorum
	n.changed = true
	if !shard.Link(quorum, replica.self, f.online) {
		e.close()
		return
	}
	n.replicas = append(n.replicas, f)
	e.onClose = func() {
		n.replicas = slices.DeleteFunc(n.replicas, func(other *replicaStream) bool { return other == f })
		n.changed = true
		quorum.Unlinked(replica.self)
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

func (n *node) ship(r record) {
	for _, f := range n.replicas {
		f.pass(r)
	}
	if n.migration != nil {
		n.migration.export(r)
	}
}

func (f *replicaStream) pass(r record) {
	if f.online {
		f.sendTo(f.replica, func() { f.replica.log(r) })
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
	n.primaryLink.acked = -1
	n.persist()
}

func (n *node) resync(f *replicaStream, snapshot image) {
	if n.Offset > 0 {
		n.tell("%s: discarded its data for a snapshot", n.host.name)
	}
	n.load(n.between(5*time.Millisecond, 100*time.Millisecond), func() {
		n.image = snapshot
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
	l := n.primaryLink
	acked := n.Offset
	synced := n.persisted()
	if n.fsyncAlways {
		acked = min(acked, synced)
	}
	if l.stream == nil || acked == l.acked && synced == l.synced {
		return
	}
	l.acked = acked
	l.synced = synced
	f := l.stream
	primary := l.stream.host.node
	if f.owner.dead {
		f.peer.send(nil) // which draws a reset
		return
	}
	f.peer.sendTo(primary, func() {
		primary.gate.Acked(n.self, acked)
		primary.gate.Persisted(n.self, synced, !n.noAOF)
		f.online = true
		for _, r := range f.spool {
			f.pass(r)
		}
		f.spool = nil
	})
}

// answerHeartbeats keeps the lease's connection, which needs the loop of neither node once it is open.
func (n *node) answerHeartbeats() {
	role := n.role
	term := n.promise.Withdraw()
	link := n.primaryLink
	var began time.Duration
	n.heartbeats = n.call(func() *end {
		if began != 0 && n.clock()-began >= n.downAfter+redialPause { // the log's connection may be dead too
			n.inLoop(func() { link.close() })
		}
		began = n.clock()
		e := n.greet(role.Primary.ID, func(primary *node, e *end) {
			if primary.checkReplica(n.self, role.Epoch) != nil {
				e.close()
				return
			}
			primary.beat(e, n, term)
		})
		e.expect(n.downAfter)
		return e
	})
}

func (n *node) beat(e *end, replica *node, term uint64) {
	const beatsPerLease = 4
	quorum := n.gate.Quorum
	var sent time.Duration
	var send func()
	answered := func() {
		at := sent
		n.inLoop(func() { quorum.Answered(replica.self, at) })
		n.after(n.current.Lease()/beatsPerLease-(n.clock()-sent), send)
	}
	answer := func() {
		if replica.promise.Renew(term, replica.clock()) {
			e.peer.send(answered)
		} else {
			e.peer.close()
		}
	}
	send = func() {
		sent = n.clock()
		if n.leading() && n.gate.Quorum == quorum {
			e.send(answer)
		} else {
			e.close()
		}
	}
	send()
	e.expect(n.downAfter)
}
