package shard

import (
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// maxReceipts is how many earlier runs a node keeps receipts of.
const maxReceipts = 8

// Receipts are a run's part in telling, after a crash, whether acknowledged writes were lost. The run
// keeps a policy on disk that says where it puts each write before acknowledging it. The gate holds it to that,
// so a write that the policy does not cover waits until a weaker one has been stored.
type Receipts struct {
	// Earlier are those of the runs that an in-sync set may still list, oldest first.
	Earlier []topology.Receipt

	stored, storing topology.AckPolicy // they differ while a write to the disk is under way
}

// NewReceipts takes those that the node's folder holds, and the options of a run that has just started.
// InForce is then its first policy, which must be stored before the run reports to the sentinels.
func NewReceipts(earlier []topology.Receipt, c *Conditions) *Receipts {
	if len(earlier) > maxReceipts { // The oldest was in sync, and the newest may have been.
		earlier = slices.Delete(earlier, maxReceipts/2, len(earlier)-maxReceipts/2)
	}
	return &Receipts{Earlier: earlier, stored: c.policy(), storing: c.policy()}
}

// policy returns the strictest policy that a run can adopt before it has acknowledged anything.
func (c *Conditions) policy() topology.AckPolicy {
	return topology.AckPolicy{Written: c.Logs, Synced: c.Logs && c.Fsync == Always, SyncedAlone: true}
}

// Observe forgets the earlier runs once the map has this one in sync. shard may be nil.
func (r *Receipts) Observe(shard *topology.Shard, self topology.Member) {
	if shard != nil && shard.IsInSync(self) {
		r.Earlier = nil
	}
}

// InForce returns the strictest policy that the disk may hold, which the gate must keep.
func (r *Receipts) InForce() topology.AckPolicy {
	a := r.stored
	b := r.storing
	return topology.AckPolicy{Written: a.Written || b.Written, Synced: a.Synced || b.Synced, SyncedAlone: a.SyncedAlone || b.SyncedAlone}
}

// Next returns a policy that must be stored, if there is one. Stored must follow. g is the gate of the
// run's time as a primary, or nil if it has had none since it last followed another.
func (r *Receipts) Next(g *Gate, c *Conditions) (next topology.AckPolicy, due bool) {
	if r.storing != r.stored {
		return next, false
	}
	next = c.policy()
	if g != nil {
		written, synced := c.inFiles()
		syncs := c.Logs && g.Syncs(c)
		next.Written = next.Written && (r.stored.Written || written >= g.released)
		next.Synced = next.Synced && (r.stored.Synced || synced >= g.released)
		next.SyncedAlone = !g.alone() || syncs && synced >= g.released || r.stored.SyncedAlone && (syncs || c.End <= g.covered)
	}
	r.storing = next
	return next, next != r.stored
}

// Stored says that the disk has the policy that Next returned, or none.
func (r *Receipts) Stored() { r.stored = r.storing }
