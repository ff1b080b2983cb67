package sim

import (
	"slices"
	"strconv"

	"github.com/slotkv/slotkv/internal/topology"
)

// An oracle knows all that clients have been told. Since a value names the writes that it contains, the
// replies are linearizable exactly if they lie on one chain, and none is older than what was known when
// its command was sent.
type oracle struct {
	known   [keys]*value // the newest in any reply
	replies int
	// void says that the faults have gone beyond the promise: no member of some in-sync set has kept its
	// memory or its log. From then on data may be lost, and the other checks go on.
	void bool
}

// judge checks a reply that is leaving a node.
func (w *world) judge(n *node, c *command) {
	known := &w.oracle.known[c.key]
	switch w.oracle.replies++; {
	case w.oracle.void:
	case !c.result.contains(c.floor) && !c.writes:
		w.fail("stale read: %s says that key %d has had %d writes, without all %d that were known", n.host.name, c.key, c.result.writes(), c.floor.writes())
	case c.writes && !c.result.previous.contains(c.floor), !c.result.contains(*known) && !(*known).contains(c.result):
		w.fail("lost write: %s says that key %d has had %d writes, without all %d that are known", n.host.name, c.key, c.result.writes(), (*known).writes())
	case c.result.writes() > (*known).writes():
		*known = c.result
	}
}

// checkOneWriter is for when a node is about to execute a command. A frozen node counts, as it may thaw at any time.
func (w *world) checkOneWriter(n *node, k key) {
	for _, h := range w.hosts {
		if other := h.node; other != nil && other != n && other.serves(k) {
			w.fail("two writers: %s and %s both serve key %d", n.host.name, h.name, k)
		}
	}
}

// keeps reports whether a member's memory or disk has all that it has acknowledged.
func (w *world) keeps(member topology.Member) bool {
	run, _ := strconv.Atoi(string(member.Run))
	return run > w.byNodeID[member.ID].disk.lostUpTo
}

// checkPromise must follow each loss of data, and each change of the map.
func (w *world) checkPromise() {
	shards := w.raft.committed.Shards
	for i := range shards {
		if !w.oracle.void && !slices.ContainsFunc(shards[i].InSync, w.keeps) {
			w.oracle.void = true
			w.tell("the promise is void: no member of shard %d's in-sync set has kept its data", shards[i].ID)
		}
	}
}

// flaw returns "" if nothing is left for the cluster to do, and otherwise says what is.
func (w *world) flaw() string {
	m := w.raft.committed
	if len(m.Moves) > 0 {
		return "slots are still moving"
	}
	for i := range m.Nodes {
		known := &m.Nodes[i]
		h, shard := w.byNodeID[known.ID], m.Shard(known.Shard)
		switch n := h.node; {
		case n == nil || n.current != m || known.Down || n.self != known.Member:
			return h.name + " is not up to date"
		case known.Retiring || shard != nil && shard.Retiring:
			return h.name + " has not been let go"
		case shard == nil:
		case shard.Fenced() || !shard.IsInSync(n.self):
			return h.name + " is not in sync"
		case n.leading() && !n.gate().leased:
			return h.name + " has no lease"
		}
	}
	return ""
}
