package shard

import (
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// maxReceipts is how many earlier runs a node keeps receipts of.
const maxReceipts = 8

// receipts are a run's part in telling, after a crash, whether acknowledged writes were lost. The run
// keeps a policy on disk that says where it puts each write before acknowledging it. The gate holds it to that,
// so a write that the policy does not cover waits until a weaker one has been stored.
type receipts struct {
	// earlier are those of the runs that an in-sync set may still list, oldest first.
	earlier []topology.Receipt

	stored, storing topology.AckPolicy // they differ while a write to the disk is under way
}

// newReceipts takes those that the node's folder holds, and the options of a run that has just started.
func newReceipts(earlier []topology.Receipt, c *Conditions) *receipts {
	if len(earlier) > maxReceipts { // The oldest was in sync, and the newest may have been.
		earlier = slices.Delete(slices.Clone(earlier), maxReceipts/2, len(earlier)-maxReceipts/2)
	}
	return &receipts{earlier: earlier, stored: c.policy(), storing: c.policy()}
}

// policy returns the strictest policy that a run can adopt before it has acknowledged anything.
func (c *Conditions) policy() topology.AckPolicy {
	return topology.AckPolicy{Written: c.Logs, Synced: c.Logs && c.Fsync == Always, SyncedAlone: true}
}

// observe forgets the earlier runs once the map has this one in sync. shard may be nil.
func (r *receipts) observe(shard *topology.Shard, self topology.Member) {
	if shard != nil && shard.IsInSync(self) {
		r.earlier = nil
	}
}

// inForce returns the strictest policy that the disk may hold, which the gate must keep.
func (r *receipts) inForce() topology.AckPolicy {
	a := r.stored
	b := r.storing
	return topology.AckPolicy{Written: a.Written || b.Written, Synced: a.Synced || b.Synced, SyncedAlone: a.SyncedAlone || b.SyncedAlone}
}

// next returns a policy that must be stored, if there is one. g is the gate of the
// run's time as a primary, or nil if it has had none since it last followed another.
func (r *receipts) next(g *commitGate, c *Conditions) (next topology.AckPolicy, due bool) {
	if r.storing != r.stored {
		return next, false
	}
	next = c.policy()
	if g != nil {
		written, synced := c.inFiles()
		syncs := c.Logs && g.syncs(c)
		next.Written = next.Written && (r.stored.Written || written >= g.released)
		next.Synced = next.Synced && (r.stored.Synced || synced >= g.released)
		next.SyncedAlone = !g.alone() || syncs && synced >= g.released || r.stored.SyncedAlone && (syncs || c.End <= g.covered)
	}
	r.storing = next
	return next, next != r.stored
}

func (m *Machine) storeReceipts(own topology.Receipt) StoreReceipts {
	own.Run = m.self.Run
	return StoreReceipts{Earlier: m.receipts.earlier, Own: own}
}

// FirstReceipts returns what a run stores when it starts.
func (m *Machine) FirstReceipts() StoreReceipts {
	return m.storeReceipts(topology.Receipt{AckPolicy: m.receipts.inForce()})
}

// ReceiptsStored says that the disk has what the last StoreReceipts asked for, or no receipt at all.
func (m *Machine) ReceiptsStored() { m.receipts.stored = m.receipts.storing }

// LastReceipts returns what a run stores once it will acknowledge nothing more, if it has anything to say.
func (m *Machine) LastReceipts(c *Conditions) (last StoreReceipts, due bool) {
	if c.Loading || c.History.ID == "" {
		return last, false
	}
	final := c.History.Reached(c.End)
	if m.primary != nil {
		final = m.gate.reported(c)
	}
	return m.storeReceipts(topology.Receipt{Final: &final}), true
}

// stepFiles asks for the work on the disk that the gate may be waiting for.
func (m *Machine) stepFiles(c *Conditions) {
	if syncs := m.primary != nil && m.gate.syncs(c); syncs != m.syncs {
		m.syncs = syncs
		m.do(SyncEach{syncs})
	}
	if c.Loading {
		return
	}
	if policy, due := m.receipts.next(m.gate, c); due {
		m.do(m.storeReceipts(topology.Receipt{AckPolicy: policy}))
	}
}
