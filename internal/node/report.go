package node

import (
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/peer"
	"github.com/slotkv/slotkv/internal/topology"
)

// checkEvery is how often a member reviews its replicas and renews its report, if nothing happens.
const checkEvery = 50 * time.Millisecond

// tendCluster must be called in each turn, after the log has been shipped.
func (n *node) tendCluster() {
	cl := n.cluster
	if cl.side != nil {
		cl.side.Tend()
		if state := cl.side.State(); state.Ready != cl.reported.Transfer.Ready || state.Failed != cl.reported.Transfer.Failed {
			cl.nextCheck = time.Time{}
		}
	}
	if due(&cl.nextCheck, n.Front.Now, checkEvery) {
		report := n.report()
		cl.links.Report(report, isNews(cl.reported, report), n.Config.BusyDownAfter)
		cl.reported = report
	}
	n.timers.within(cl.nextCheck.Sub(n.Front.Now))
}

func (n *node) report() topology.Report {
	cl, files, usage := n.cluster, n.hub.Store, n.Engine.Usage()
	r := topology.Report{
		Member: cl.self, Outside: n.Config.OutsideAddr, Loading: files.Loading, Keys: usage.Keys, Memory: usage.Memory,
	}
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
		r.Transfer = cl.side.State()
	}
	switch {
	case n.leading:
		r.Wish = cl.quorum.Step(peer.Now(), n.Engine.Log.End())
	case cl.shard != nil && cl.shard.Fenced() && !files.Loading:
		if left := cl.promise.Ends(cl.current.Lease()) - peer.Now(); left > 0 {
			cl.nextCheck = n.Front.Now.Add(min(left, checkEvery))
		} else {
			r.Standing = cl.shard.Epoch
		}
	}
	return r
}

// isNews reports whether the sentinels may be waiting for a report.
func isNews(old, r topology.Report) bool {
	return old.MapVersion != r.MapVersion || old.Loading != r.Loading || old.DiskFault != r.DiskFault || old.Standing != r.Standing ||
		old.Transfer.Ready != r.Transfer.Ready || old.Transfer.Failed != r.Transfer.Failed ||
		old.Wish.Version != r.Wish.Version || !slices.Equal(old.Wish.InSync, r.Wish.InSync)
}
