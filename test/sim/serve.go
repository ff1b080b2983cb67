package sim

import (
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A command increments a key or reads it. Clients reach every node, and at once, which leaves a stale
// reply the least room.
type command struct {
	key    key
	writes bool
	// loadsLibrary makes a write a transaction that also has a record with no key.
	loadsLibrary bool
	floor        *value // the newest that any client knew when it was sent
	since        instant
	done         func(outcome string) // may be nil

	result   *value
	needs    replication.Offset
	loggedTo replication.Offset // by a write. Its key tells less, since the slot may move away before the reply leaves.
	released bool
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
			if !n.offer(c) {
				n.waiting = append(n.waiting, c)
			}
		})
	})
}

var refusals = map[shard.Verdict]string{
	shard.Loading: "LOADING", shard.ClusterDown: "CLUSTERDOWN", shard.Unserved: "CLUSTERDOWN", shard.PrimaryDown: "MASTERDOWN",
	shard.ReadOnly: "READONLY", shard.NoReplicas: "NOREPLICAS", shard.CannotLog: "MISCONF",
}

func (n *node) request(c *command) shard.Request {
	return shard.Request{
		Slot: c.key.slot(), Keyed: true, Reads: true, Writes: c.writes,
		HeldFor: n.now - c.since, Now: n.clock(), Loading: n.loading, Following: n.following(),
	}
}

func (n *node) verdict(c *command) shard.Verdict {
	if a := n.machine.Admission(); a.Open && a.Serving.Has(c.key.slot()) {
		return shard.Run
	}
	return n.machine.Route(n.request(c))
}

// offer reports whether a command has run or been turned away, and not held.
func (n *node) offer(c *command) bool {
	switch verdict := n.verdict(c); {
	case verdict == shard.Hold:
		return false
	case verdict == shard.Moved:
		c.end("MOVED to %s", n.byNodeID[n.machine.Redirect(n.request(c)).ID].name)
	case verdict != shard.Run:
		c.end("%s", refusals[verdict])
	case n.unsharded && !c.writes && !n.machine.Leading(): // a replica's reads are promised nothing
		c.end("%d, at a replica", n.values[c.key].writes())
	default:
		n.execute(c)
	}
	return true
}

// serves reports whether the node would run a read of a key, and could reply.
func (n *node) serves(k key) bool {
	return n.machine.Admission().Serving.Has(k.slot()) && n.gate().Leased && n.verdict(&command{key: k, since: n.now}) == shard.Run
}

func (n *node) execute(c *command) {
	if n.gate().Leased { // The admission is that of the last turn. If the lease has ended since, the gate holds the reply.
		n.checkOneWriter(n, c.key)
	}
	if old := n.values[c.key]; c.writes {
		unit := []record{{key: c.key, value: &value{previous: old, count: old.writes() + 1}}}
		if c.loadsLibrary {
			unit = append(unit, record{keyless: true})
		}
		n.write(unit...)
		c.loggedTo = n.Offset
	}
	c.result = n.values[c.key]
	c.needs = n.lastWrites.Needs(c.key.slot())
	n.used = true
	n.unreleased = append(n.unreleased, c)
}

func (n *node) release(gate replication.Gate) {
	n.unreleased = slices.DeleteFunc(n.unreleased, func(c *command) bool {
		if !gate.Passes(c.needs, true) {
			return false
		}
		c.released = true
		n.checkReply(n, c)
		if c.done != nil {
			c.end("%d", c.result.writes())
		}
		return true
	})
}

func (n *node) giveUp(last replication.Gate) {
	n.release(last)
	n.closeUnreleased()
}

func (n *node) closeUnreleased() {
	for _, c := range n.unreleased {
		c.end("the connection is closed")
	}
	n.unreleased = nil
}
