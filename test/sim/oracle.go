package sim

import (
	"slices"
	"strconv"
	"strings"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// An oracle knows all that clients have been told. Since a value names the writes that it contains, the
// replies are linearizable exactly if they lie on one chain, and none is older than what was known when
// its command was sent.
type oracle struct {
	known   [keys]*value // the newest in any reply
	replies int
	// void says that the faults have gone beyond the guarantee: no member of some in-sync set has kept its
	// memory or its log. From then on data may be lost, if the map says so, and the other checks go on.
	void bool
	// told says that the map has recorded a loss. harmed says that there was more than kills of nodes with an AOF.
	told, harmed bool
	// misled says that a shard without its data has had its primary's folder restored. The old receipt in that vouches
	// for an old log, so only the high-water mark can tell of the loss. docs/limits.md has this limit.
	misled bool
	// spoiled are the attempts that were made to lose a record.
	spoiled []topology.AttemptID
	// outdated says that the sentinels run on an old copy of their folders.
	outdated bool
}

// checkReply checks a reply that is leaving a node.
func (w *world) checkReply(n *node, c *command) {
	known := &w.oracle.known[c.key]
	w.oracle.replies++
	if c.writes {
		w.checkCopies(n, c)
		w.checkReceipt(n, c)
	}
	defer w.checkInSyncSet(c.key)
	switch {
	case w.oracle.void && (w.oracle.told || w.oracle.misled):
	case w.oracle.void && !c.agrees(*known):
		w.fail("silent loss: %s says that key %d has had %d writes, and the map has no word of a loss", n.host.name, c.key, c.result.writes())
	case !c.result.contains(c.floor) && !c.writes:
		w.fail("stale read: %s says that key %d has had %d writes, without all %d that were known", n.host.name, c.key, c.result.writes(), c.floor.writes())
	case c.writes && !c.result.previous.contains(c.floor), !c.result.contains(*known) && !(*known).contains(c.result):
		w.fail("lost write: %s says that key %d has had %d writes, without all %d that are known", n.host.name, c.key, c.result.writes(), (*known).writes())
	case c.result.writes() > (*known).writes():
		*known = c.result
	}
}

// checkCopies checks where a write is when it is acknowledged.
func (w *world) checkCopies(n *node, c *command) {
	switch {
	case c.result.copied:
	case w.minReplicas > 0:
		w.fail("one copy: %s acknowledges a write that no replica has, despite min-replicas-to-write", n.host.name)
	case !w.noAOF && n.host.disk.synced.Offset < c.loggedTo && len(n.machine.Map().NodesOf(n.machine.Shard().ID)) > 1:
		w.fail("one copy: %s acknowledges a write that is neither at a replica nor synced", n.host.name)
	}
}

// checkReceipt checks that a write is where the receipt in the node's folder says that it would be.
func (w *world) checkReceipt(n *node, c *command) {
	disk := &n.host.disk
	policy := disk.receipts[len(disk.receipts)-1].AckPolicy
	if policy.Written && disk.written.Offset < c.loggedTo ||
		(policy.Synced || policy.SyncedAlone && !c.result.copied) && disk.synced.Offset < c.loggedTo {
		w.fail("false receipt: %s acknowledges a write that is not on its disk, despite %+v", n.host.name, policy)
	}
}

// checkInSyncSet checks that each node that could be promoted has all that clients know of a key. So a loss
// shows before the further faults that would complete it, which few seeds have.
func (w *world) checkInSyncSet(k key) {
	owner := w.raft.committed.Owner(k.slot())
	if owner == nil || owner.KnownUpTo != 0 || w.oracle.void || w.oracle.outdated {
		return
	}
	for _, member := range owner.InSync {
		if n := w.byNodeID[member.ID].node; n != nil && n.self == member && !n.values[k].contains(w.oracle.known[k]) {
			w.fail("not in sync: %s is in the set, and lacks a write to key %d that is known", n.host.name, k)
		}
	}
}

// checkChange is for a change that is about to be committed.
func (w *world) checkChange(c planner.Change) {
	if w.oracle.outdated && !c.Quiet() {
		w.fail("old copy: sentinels that are out of date change the map")
	}
	if abort := c.AbortAttempt; abort != nil && strings.Contains(abort.Reason, "differs") && !slices.Contains(w.oracle.spoiled, abort.Attempt) {
		w.fail("incomplete move: attempt %d has not carried all of its records", abort.Attempt)
	}
}

// agrees reports whether a command's result follows from what was known when it was sent, and fits what is now.
func (c *command) agrees(known *value) bool {
	before := c.result
	if c.writes {
		before = before.previous
	}
	return before.contains(c.floor) && (c.result.contains(known) || known.contains(c.result))
}

// checkOneWriter is for when a node is about to execute a command. A frozen node counts, as it may thaw at any time.
// One that runs on a copy of the other's folder does not: nothing can stop the two until both hear the sentinels.
func (w *world) checkOneWriter(n *node, k key) {
	for _, h := range w.hosts {
		if other := h.node; other != nil && other != n && other.serves(k) && other.self.ID != n.self.ID {
			w.fail("two writers: %s and %s both serve key %d", n.host.name, h.name, k)
		}
	}
}

// keeps reports whether a member's memory or disk has all that it has acknowledged.
func (w *world) keeps(member topology.Member) bool {
	return runOf(member) > w.byNodeID[member.ID].disk.lostUpTo
}

func runOf(member topology.Member) int {
	run, _ := strconv.Atoi(string(member.Run))
	return run
}

// checkGuarantee must follow each loss of data, and each change of the map.
func (w *world) checkGuarantee() {
	if w.oracle.outdated {
		return
	}
	if losses := w.raft.committed.Losses; len(losses) > 0 && !w.oracle.told {
		w.oracle.told = true
		if !w.oracle.harmed {
			w.fail("false alarm: shard %d %s", losses[0].Shard, losses[0].Text)
		}
	}
	shards := w.raft.committed.Shards
	for i := range shards {
		if slices.ContainsFunc(shards[i].InSync, w.keeps) {
			continue
		}
		for _, member := range shards[i].InSync {
			if member.ID == shards[i].LastPrimary && runOf(member) <= w.byNodeID[member.ID].disk.restoredAfter {
				w.oracle.misled = true
			}
		}
		if !w.oracle.void {
			w.oracle.void = true
			w.tell("the promise is void: no member of shard %d's in-sync set has kept its data", shards[i].ID)
		}
	}
}

// unfinished returns "" if nothing is left for the cluster to do, and otherwise says what is.
func (w *world) unfinished() string {
	m := w.raft.committed
	if len(m.Moves) > 0 {
		return "slots are still moving"
	}
	for i := range m.Nodes {
		known := &m.Nodes[i]
		h := w.byNodeID[known.ID]
		shard := m.Shard(known.Shard)
		switch n := h.node; {
		case n == nil || !n.machine.Knows(m.Version) || known.Down || n.self != known.Member:
			return h.name + " is not up to date"
		case known.Retiring || shard != nil && shard.Retiring:
			return h.name + " has not been let go"
		case shard == nil:
		case shard.Fenced() || !shard.IsInSync(n.self):
			return h.name + " is not in sync"
		case n.machine.Leading() && !n.machine.CanServe():
			return h.name + " has no lease"
		}
	}
	return ""
}
