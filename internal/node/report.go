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

// tendCluster must be called in each turn, after the log has been shipped.
func (n *node) tendCluster() {
	cl := n.cluster
	if cl.side != nil {
		if n.stopping() {
			cl.side.Fail("a node is stopping")
		}
		if cl.side.Tend() {
			n.timers.within(0)
		}
		if state := cl.side.State(); state.Ready != cl.reported.Migration.Ready || state.Failed != cl.reported.Migration.Failed {
			cl.nextCheck = time.Time{}
		}
	}
	if n.stopping() != cl.reported.Stopping {
		cl.nextCheck = time.Time{}
	}
	n.tendHandover()
	period := cl.checkEvery()
	if n.timers.resting && n.door.leased && cl.side == nil && cl.departure == nil {
		period *= 2
	}
	if due(&cl.nextCheck, n.Front.Now, period) {
		if tick := n.timers.tick; tick.Before(cl.nextCheck) { // so that an idle loop wakes once for both
			cl.nextCheck = tick
		}
		n.tendDeparture()
		n.abandonUnlogged()
		report := n.report()
		cl.links.Report(report, report.IsNews(&cl.reported), n.Config.BusyDownAfter)
		cl.reported = report
	}
	n.timers.within(cl.nextCheck.Sub(n.Front.Now))
}

func (n *node) report() topology.Report {
	cl, files, usage := n.cluster, n.hub.Store, n.Engine.Usage()
	r := topology.Report{
		Member: cl.self, Outside: n.Config.OutsideAddr, HTTPPort: n.Config.HTTPPort, Loading: files.Loading, Keys: usage.Keys, Memory: usage.Memory,
		Libraries: usage.Libraries, Zone: n.Config.Zone, Stopping: n.stopping(), Yielded: uint64(cl.yield), MaxMemory: n.Config.MaxMemory,
	}
	r.Closed = n.closed()
	cl.tenure.Describe(&r)
	conditions := n.conditions()
	r.Committed, r.Logs = cl.gate.Committed(&conditions), conditions.Logs
	if files.Progress.Err != nil {
		r.DiskFault = files.Progress.Err.Error()
	}
	if n.hub.History.ID != "" {
		r.Position = n.Engine.Log.Stamp(n.hub.History).Position()
	}
	if cl.current != nil {
		r.MapVersion = cl.current.Version
	}
	if cl.side != nil {
		r.Migration = cl.side.State()
	}
	switch {
	case n.leading:
		r.InSyncRequest = topology.InSyncRequest(cl.gate.Step(peers.Now(), n.Engine.Log.End()))
		r.Refusal = n.refusal(usage.Memory)
	case !files.Loading:
		var wait time.Duration
		r.Standing, wait = shard.Standing(cl.current, cl.shard, cl.promise, peers.Now())
		if wait > 0 {
			cl.nextCheck = n.Front.Now.Add(min(wait, cl.checkEvery()))
		}
	}
	if r.Standing != 0 {
		r.Receipts = cl.receipts.Earlier
	}
	return r
}

// refusal says why a primary that takes so much memory refuses writes, or returns "".
func (n *node) refusal(memory int64) string {
	switch cfg := n.Config; {
	case cfg.MaxMemory > 0 && memory > cfg.MaxMemory && n.Engine.Memory().OutOfMemory:
		return "its primary is over maxmemory, and can evict nothing; raise that, delete keys, or add a shard"
	case n.door.unsavable:
		return "its primary cannot save a snapshot (stop-writes-on-bgsave-error); its log says why"
	case n.door.tooFew && len(n.cluster.shard.InSync) <= cfg.MinReplicasToWrite:
		return "it has fewer replicas in sync than min-replicas-to-write"
	}
	return ""
}
