package node

import (
	"time"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/node/peers"
)

// checkEvery returns how often a member reviews its replicas and renews its report, if nothing happens.
func (cl *cluster) checkEvery() time.Duration {
	const most = 100 * time.Millisecond
	if cl.current == nil {
		return most
	}
	return min(most, cl.current.DownAfter/10)
}

// stepCluster must be called in each turn, after the log has been shipped.
func (n *node) stepCluster() {
	cl := n.cluster
	if cl.migration != nil {
		if n.stopping() {
			cl.migration.Fail("a node is stopping")
		}
		if cl.migration.Step() {
			n.timers.within(0)
		}
		if state := cl.migration.State(); state.Ready != cl.reported.Migration.Ready || state.Failed != cl.reported.Migration.Failed {
			cl.nextCheck = time.Time{}
		}
	}
	if n.stopping() != cl.reported.Stopping {
		cl.nextCheck = time.Time{}
	}
	n.yieldWhenCaughtUp()
	period := cl.checkEvery()
	if n.timers.resting && n.admission.leased && cl.migration == nil && cl.departure == nil {
		period *= 2
	}
	if due(&cl.nextCheck, n.clients.Now, period) {
		if tick := n.timers.tick; tick.Before(cl.nextCheck) { // so that an idle loop wakes once for both
			cl.nextCheck = tick
		}
		n.stopWhenRelieved()
		n.abandonUnlogged()
		report := n.report()
		cl.links.Report(report, report.IsNews(&cl.reported), n.config.BusyDownAfter)
		cl.reported = report
	}
	n.timers.within(cl.nextCheck.Sub(n.clients.Now))
}

func (n *node) report() topology.Report {
	cl, st := n.cluster, n.status.Collect()
	r := topology.Report{
		Member: cl.self, Outside: n.config.OutsideAddr, HTTPPort: n.config.HTTPPort, Zone: n.config.Zone,
		Stopping: n.stopping(), Yielded: uint64(cl.yield), Restricted: n.access.Restricted(),
	}
	st.Describe(&r)
	cl.registration.Describe(&r)
	conditions := n.conditions()
	r.Committed = cl.gate.Committed(&conditions)
	r.Logs = conditions.Logs
	if cl.current != nil {
		r.MapVersion = cl.current.Version
	}
	if cl.migration != nil {
		r.Migration = cl.migration.State()
	}
	switch {
	case n.leading:
		r.InSyncRequest = topology.InSyncRequest(cl.gate.Step(peers.Now(), n.engine.Log.End()))
		r.Refusal = n.refusal(st.Usage.Memory)
	case !st.Files.Loading:
		var wait time.Duration
		r.Candidacy, wait = shard.Candidacy(cl.current, cl.shard, cl.promise, peers.Now())
		if wait > 0 {
			cl.nextCheck = n.clients.Now.Add(min(wait, cl.checkEvery()))
		}
	}
	if r.Candidacy != 0 {
		r.Receipts = cl.receipts.Earlier
	}
	return r
}

// refusal says why a primary that takes so much memory refuses writes, or returns "".
func (n *node) refusal(memory int64) string {
	switch cfg := n.config; {
	case cfg.MaxMemory > 0 && memory > cfg.MaxMemory && n.engine.Memory().OutOfMemory:
		return "its primary is over maxmemory, and can evict nothing; raise that, delete keys, or add a shard"
	case n.admission.unsavable:
		return "its primary cannot save a snapshot (stop-writes-on-bgsave-error); its log says why"
	case n.admission.tooFew && len(n.cluster.shard.InSync) <= cfg.MinReplicasToWrite:
		return "it has fewer replicas in sync than min-replicas-to-write"
	}
	return ""
}
