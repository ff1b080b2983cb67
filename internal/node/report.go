package node

import (
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// reportEvery returns how often a member renews its report, if nothing happens.
func (n *node) reportEvery() time.Duration {
	period := 100 * time.Millisecond
	if m := n.cluster.machine.Map(); m != nil {
		period = min(period, m.DownAfter/10)
	}
	if n.timers.resting {
		period *= 2
	}
	return period
}

// renewReport must be called in each turn. It also makes sure that turns come often enough for the machine.
func (n *node) renewReport() {
	cl := n.cluster
	if n.engine.LibrarySum() != cl.reported.LibrarySum { // `clusterctl check` may follow at once
		cl.nextReport = time.Time{}
	}
	if due(&cl.nextReport, n.clients.Now, n.reportEvery()) {
		if tick := n.timers.tick; tick.Before(cl.nextReport) { // so that an idle loop wakes once for both
			cl.nextReport = tick
		}
		report := n.report()
		cl.links.Report(report, report.IsNews(&cl.reported), n.config.BusyDownAfter)
		cl.reported = report
	}
	n.timers.within(cl.nextReport.Sub(n.clients.Now))
}

func (n *node) report() topology.Report {
	cl, st := n.cluster, n.status.Collect()
	r := cl.machine.Report(n.conditions())
	r.Outside = n.config.OutsideAddr
	r.HTTPPort = n.config.HTTPPort
	r.Zone = n.config.Zone
	r.Machine = n.config.Machine
	r.Rejoins = n.config.Rejoin
	r.Options = cl.departures
	r.LibrarySum = n.engine.LibrarySum()
	cl.settings.Describe(&r)
	st.Describe(&r)
	if cl.migration != nil {
		r.Migration.Bytes = cl.migration.Progress()
	}
	if n.leading {
		r.Refusal = n.refusal(st.Usage.Memory)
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
	case n.admission.tooFew && len(n.cluster.machine.Shard().InSync) <= cfg.MinReplicasToWrite:
		return "it has fewer replicas in sync than min-replicas-to-write"
	}
	return ""
}
