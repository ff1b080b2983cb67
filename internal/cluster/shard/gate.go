package shard

import (
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A commitGate decides how much of its log a primary may show, during one epoch. A write passes once
//
//   - every counted replica has it, and those are at least min-replicas-to-write;
//   - the AOF has it: synced under appendfsync always, or if no replica is in sync in a shard that has some;
//   - it is where the run's receipt says that it would be.
type commitGate struct {
	*replication.Quorum[topology.Member]
	history replication.History

	hasReplicas, cache bool

	released       replication.Offset // never falls
	covered        replication.Offset // no receipt need cover the log up to here, since the high-water mark does
	tooFewReplicas bool               // it counts fewer than MinReplicas, and has given up the writes that were waiting
}

// newCommitGate returns the gate of a primary that has just begun a history. observe must follow.
func newCommitGate(quorum *replication.Quorum[topology.Member], begun replication.History) *commitGate {
	return &commitGate{Quorum: quorum, history: begun, covered: begun.Fork}
}

// observe takes in what a map says of the primary's shard, and returns the linked members that it no longer has.
func (g *commitGate) observe(m *topology.Map, shard *topology.Shard) (former []topology.Member) {
	record := replication.Record[topology.Member]{Version: shard.Version, InSync: shard.InSync}
	for i := range m.Nodes {
		node := &m.Nodes[i]
		if node.Shard != shard.ID || node.ID == shard.Primary.ID {
			continue
		}
		record.Replicas = append(record.Replicas, node.Member)
		if node.Dismissed() {
			record.Dismissed = append(record.Dismissed, node.Member)
		}
	}
	g.hasReplicas = len(record.Replicas) > 0
	g.cache = m.Cache
	return g.Observe(record)
}

// alone reports whether no replica is in sync. It is true from before the map has the primary alone
// in the in-sync set until after it no longer has.
func (g *commitGate) alone() bool {
	_, inSync := g.Counted()
	return inSync == 0
}

// syncs reports whether writes wait for the AOF to be synced, which must then be done at once.
func (g *commitGate) syncs(c *Conditions) bool {
	return c.Fsync == Always || c.Logs && c.Fsync == EverySecond && g.hasReplicas && !g.cache && g.alone()
}

// pass returns how much of the log replies may show, and until when they may be sent. policy is what the
// run's receipt may say at present.
func (g *commitGate) pass(c *Conditions, policy topology.AckPolicy) (safe replication.Offset, leaseEnd replication.Instant) {
	safe, leaseEnd = g.Committed(c.End)
	if c.Async {
		safe = c.End
	}
	safe = min(safe, c.logged(g.syncs(c)))
	if g.cache { // It never waits for a receipt, since nobody has to acknowledge its losses.
		policy = topology.AckPolicy{}
	}
	written, synced := c.inFiles()
	if policy.Written {
		safe = min(safe, max(g.covered, written))
	}
	if policy.Synced || policy.SyncedAlone && g.alone() {
		safe = min(safe, max(g.covered, synced))
	}
	if g.tooFewReplicas || !g.tooFew(c) {
		g.released = max(g.released, safe)
		g.covered = max(g.covered, safe)
	}
	return g.released, leaseEnd
}

// logged returns how far the AOF has got.
func (c *Conditions) logged(synced bool) replication.Offset {
	if synced {
		return c.Synced
	}
	return c.Written
}

// inFiles returns how much of the log outlasts the process, and how much the machine.
func (c *Conditions) inFiles() (written, synced replication.Offset) {
	if !c.Logs {
		return 0, 0
	}
	return c.Written, c.Synced
}

func (g *commitGate) tooFew(c *Conditions) bool {
	counted, _ := g.Counted()
	return counted < c.MinReplicas
}

// abandons reports whether the primary has just come to count too few replicas. It must then admit no
// further write, and close the clients whose replies are waiting. After that, reads pass again.
func (g *commitGate) abandons(c *Conditions) bool {
	was := g.tooFewReplicas
	g.tooFewReplicas = g.tooFew(c)
	return g.tooFewReplicas && !was
}

// reported returns what to report as acknowledged. g may be nil.
func (g *commitGate) reported(c *Conditions) replication.Position {
	if g == nil {
		return replication.Position{}
	}
	offset := g.released
	if c.Async { // Its failovers lose writes by design, and do not wait for them.
		offset, _ = g.Committed(offset)
	}
	if offset < g.history.Fork { // The promotion has put what it inherited on record.
		return replication.Position{}
	}
	return g.history.Reached(offset)
}

// durable reports whether the primary and all that it counts have the log up to an offset: synced to
// the AOF where there is one, and with files set in a snapshot elsewhere. It must have passed the gate
// too, like a client's write, or the receipt could deny a loss of it.
func (g *commitGate) durable(c *Conditions, offset replication.Offset, files bool) bool {
	committed, _ := g.Committed(offset)
	own := c.Synced >= offset && (c.Logs || !files || c.Saved >= offset)
	return committed >= offset && g.released >= offset && own && g.HavePersisted(offset, files)
}
