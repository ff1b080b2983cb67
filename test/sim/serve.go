package sim

import (
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A command increments a key or reads it. Clients reach every node, and at once, which leaves a stale
// reply the least room.
type command struct {
	key    key
	writes bool
	floor  *value // the newest that any client knew when it was sent
	since  instant
	done   func(outcome string) // may be nil

	result *value
	needs  replication.Offset
}

func (c *command) end(format string, args ...any) {
	if c.done != nil {
		c.done(fmt.Sprintf(format, args...))
	}
}

func (w *world) send(n *node, c *command) {
	c.floor = w.oracle.known[c.key]
	n.run(func() {
		n.inLoop(func() {
			c.since = n.now
			n.waiting = append(n.waiting, c)
		})
	})
}

// A gateState is what the commit gate lets through.
type gateState struct {
	safe   replication.Offset
	leased bool
}

func (n *node) pass() gateState {
	policy := n.receipts.InForce()
	if n.without == receiptCheck {
		policy = topology.AckPolicy{}
	}
	safe, leaseEnd := n.gate.Pass(n.conditions(), policy)
	return gateState{safe: safe, leased: n.clock() < leaseEnd || n.without == lease}
}

// serveGate does the work that the gate waits for: it syncs the disk, and stores the receipt.
func (n *node) serveGate() {
	if n.leading() && n.gate.Abandons(n.conditions()) {
		n.closeUnreleased()
	}
	if n.leading() && n.syncsAlways() && n.host.disk.synced.Stamp != n.Stamp {
		n.persist()
	}
	n.keepReceipt()
}

func (n *node) pauses(k key) bool {
	return n.migration != nil && n.migration.Holds() && n.migration.moves(k)
}

// serves reports whether the node would run a read of a key.
func (n *node) serves(k key) bool {
	return n.leading() && n.shard.Slots.Has(k.slot()) && !n.pauses(k) && n.yield.Admits(n.shard, false) && n.pass().leased
}

func (n *node) retry() {
	n.waiting = slices.DeleteFunc(n.waiting, func(c *command) bool {
		if n.current == nil {
			c.end("CLUSTERDOWN")
			return true
		}
		switch owner := n.current.Owner(c.key.slot()); {
		case n.serves(c.key) && n.yield.Admits(n.shard, c.writes):
			n.execute(c)
		case !n.pauses(c.key) && !owner.Fenced() && (owner.Primary.ID != n.self.ID || n.registration.Superseded) && owner.Handover.To != n.self:
			c.end("MOVED to %s", n.byNodeID[owner.Primary.ID].name)
		case n.now-c.since > 2*n.downAfter:
			c.end("CLUSTERDOWN")
		default:
			return false
		}
		return true
	})
}

func (n *node) execute(c *command) {
	n.checkOneWriter(n, c.key)
	if c.writes && n.diskFault {
		c.end("MISCONF")
		return
	}
	if _, sound := n.gate.Counted(); c.writes && sound < n.minReplicas {
		c.end("NOREPLICAS")
		return
	}
	if old := n.values[c.key]; c.writes {
		n.log(record{key: c.key, value: &value{old, old.writes() + 1}})
	}
	c.result = n.values[c.key]
	c.needs = n.lastWrite[c.key]
	n.unreleased = append(n.unreleased, c)
}

// dependOnAll makes reads of every key wait for the whole log.
func (n *node) dependOnAll() {
	for k := range n.lastWrite {
		n.lastWrite[k] = n.Offset
	}
}

func (n *node) release() {
	if len(n.unreleased) == 0 {
		return
	}
	g := n.pass()
	n.unreleased = slices.DeleteFunc(n.unreleased, func(c *command) bool {
		if !g.leased || c.needs > g.safe {
			return false
		}
		n.checkReply(n, c)
		if c.done != nil {
			c.end("%d", c.result.writes())
		}
		return true
	})
}

func (n *node) closeUnreleased() {
	for _, c := range n.unreleased {
		c.end("the connection is closed")
	}
	n.unreleased = nil
}
