package node

import (
	"math"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/duty"
	"github.com/slotkv/slotkv/internal/front"
	"github.com/slotkv/slotkv/internal/history"
	"github.com/slotkv/slotkv/internal/peer"
	"github.com/slotkv/slotkv/internal/topology"
)

// gate reads the clock, so it must come after the commands whose replies it judges.
func (n *node) gate() front.Gate {
	cl := n.cluster
	if cl == nil || !n.leading {
		return front.Gate{Safe: min(n.Engine.Log.End(), n.hub.Store.Safe()), Leased: true}
	}
	conditions := n.conditions()
	safe, leaseEnd := cl.gate.Pass(&conditions, cl.receipts.Binding())
	return front.Gate{Safe: safe, Leased: leaseEnd == math.MaxInt64 || peer.Now() < leaseEnd}
}

func (n *node) conditions() duty.Conditions {
	files, cfg := n.hub.Store, n.Config
	c := duty.Conditions{
		End: n.Engine.Log.End(), Written: files.Progress.Written, Synced: files.Progress.Synced, Logs: files.Logs() && !files.Incomplete,
		Async: cfg.Durability != config.Replicated, MinReplicas: cfg.MinReplicasToWrite,
	}
	switch cfg.AppendFsync {
	case config.FsyncAlways:
		c.Fsync = duty.Always
	case config.FsyncNo:
		c.Fsync = duty.Never
	}
	return c
}

// durable implements duty.Durable.
func (n *node) durable(offset history.Offset, files bool) bool {
	conditions := n.conditions()
	return n.cluster.gate.Durable(&conditions, n.hub.Store.Saved(), offset, files)
}

// openReceipts returns when the run's first pledge is on the disk.
func (n *node) openReceipts() {
	cl, conditions := n.cluster, n.conditions()
	conditions.Logs = n.Config.AppendOnly // once it has loaded
	cl.receipts = duty.NewReceipts(cl.folder.Receipts, &conditions)
	stored := make(chan struct{})
	cl.folder.KeepReceipts(cl.receipts.Earlier, topology.Receipt{Run: cl.self.Run, Pledge: cl.receipts.Binding()}, func() { close(stored) })
	<-stored
}

// serveGate does what a member's gate is waiting for. It must follow the turn's replies.
func (n *node) serveGate() {
	cl, conditions := n.cluster, n.conditions()
	n.hub.Store.SyncAlways(n.leading && cl.gate.Syncs(&conditions))
	if n.leading && cl.gate.Abandons(&conditions) {
		n.refresh()
		n.Front.CloseUnreleased()
		n.timers.within(0)
	}
	if n.hub.Store.Loading {
		return
	}
	if pledge, due := cl.receipts.Next(cl.gate, &conditions); due {
		receipt := topology.Receipt{Run: cl.self.Run, Pledge: pledge}
		cl.folder.KeepReceipts(cl.receipts.Earlier, receipt, func() { n.Mailbox.Post(cl.receipts.Stored) })
	}
}

// leaveReceipt is for a member that will acknowledge nothing more.
func (n *node) leaveReceipt() {
	cl, conditions := n.cluster, n.conditions()
	defer cl.folder.Close()
	if n.hub.Store.Loading || n.hub.History.ID == "" {
		return
	}
	final := n.hub.History.Reached(conditions.End)
	if n.leading {
		final = cl.gate.Committed(&conditions)
	}
	cl.folder.KeepReceipts(cl.receipts.Earlier, topology.Receipt{Run: cl.self.Run, Final: &final}, nil)
}
