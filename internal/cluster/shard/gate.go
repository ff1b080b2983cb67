package shard

import (
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

// An Fsync is a value of appendfsync.
type Fsync uint8

// The values.
const (
	EverySecond Fsync = iota
	Always
	Never
)

// Conditions are a node's options, and the state of its log, as far as the gate depends on them.
type Conditions struct {
	End replication.Offset // of the log
	// Written and Synced are how far the AOF has got. Without one they are past any offset.
	Written, Synced replication.Offset
	Logs            bool // a restart would load the AOF
	Fsync           Fsync

	Async       bool // replies do not wait for replicas
	MinReplicas int
}

// A Gate decides how much of its log a primary may show, during one epoch. A write passes once
//
//   - every counted replica has it, and those are at least min-replicas-to-write;
//   - the AOF has it: synced under appendfsync always, or if no replica is in sync in a shard that has some;
//   - it is where the run's receipt says that it would be.
type Gate struct {
	*replication.Quorum[topology.Member]
	history replication.History

	hasReplicas, cache bool

	released       replication.Offset // never falls
	covered        replication.Offset // no receipt need cover the log up to here, since the high-water mark does
	tooFewReplicas bool               // it counts fewer than MinReplicas, and has given up the writes that were waiting
}

// NewGate returns the gate of a primary that has just begun a history. Observe must follow.
func NewGate(quorum *replication.Quorum[topology.Member], begun replication.History) *Gate {
	return &Gate{Quorum: quorum, history: begun, covered: begun.Fork}
}

// Observe takes in what a map says of the primary's shard.
func (g *Gate) Observe(m *topology.Map, shard *topology.Shard) {
	var dismissed []topology.Member
	g.hasReplicas = false
	g.cache = m.Cache
	for i := range m.Nodes {
		node := &m.Nodes[i]
		if node.Shard != shard.ID || node.ID == shard.Primary.ID {
			continue
		}
		g.hasReplicas = true
		if node.Dismissed() {
			dismissed = append(dismissed, node.Member)
		}
	}
	g.Quorum.Observe(shard.Version, shard.InSync)
	g.Dismiss(dismissed)
}

// alone reports whether no replica is in sync. It is true from before the map has the primary alone
// in the in-sync set until after it no longer has.
func (g *Gate) alone() bool {
	_, inSync := g.Counted()
	return inSync == 0
}

// Syncs reports whether writes wait for the AOF to be synced, which must then be done at once.
func (g *Gate) Syncs(c *Conditions) bool {
	return c.Fsync == Always || c.Logs && c.Fsync == EverySecond && g.hasReplicas && !g.cache && g.alone()
}

// Pass returns how much of the log replies may show, and until when they may be sent. policy is what the
// run's receipt may say at present.
func (g *Gate) Pass(c *Conditions, policy topology.AckPolicy) (safe replication.Offset, leaseEnd replication.Instant) {
	safe, leaseEnd = g.Gate(c.End)
	if c.Async {
		safe = c.End
	}
	if g.Syncs(c) {
		safe = min(safe, c.Synced)
	} else {
		safe = min(safe, c.Written)
	}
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

// inFiles returns how much of the log outlasts the process, and how much the machine.
func (c *Conditions) inFiles() (written, synced replication.Offset) {
	if !c.Logs {
		return 0, 0
	}
	return c.Written, c.Synced
}

func (g *Gate) tooFew(c *Conditions) bool {
	counted, _ := g.Counted()
	return counted < c.MinReplicas
}

// Abandons reports whether the primary has just come to count too few replicas. It must then admit no
// further write, and close the clients whose replies are waiting. After that, reads pass again.
func (g *Gate) Abandons(c *Conditions) bool {
	was := g.tooFewReplicas
	g.tooFewReplicas = g.tooFew(c)
	return g.tooFewReplicas && !was
}

// Committed returns what to report as acknowledged. g may be nil.
func (g *Gate) Committed(c *Conditions) replication.Position {
	if g == nil {
		return replication.Position{}
	}
	offset := g.released
	if c.Async { // Its failovers lose writes by design, and do not wait for them.
		offset, _ = g.Gate(offset)
	}
	if offset < g.history.Fork { // The promotion has put what it inherited on record.
		return replication.Position{}
	}
	return g.history.Reached(offset)
}

// Durable reports whether the primary and all that it counts have the log up to an offset: synced to
// the AOF where there is one, and with files set in a snapshot elsewhere. saved is the primary's last snapshot.
func (g *Gate) Durable(c *Conditions, saved, offset replication.Offset, files bool) bool {
	committed, _ := g.Gate(offset)
	own := c.Synced >= offset && (c.Logs || !files || saved >= offset)
	return committed >= offset && own && g.HavePersisted(offset, files)
}
