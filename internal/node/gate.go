package node

import (
	"math"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/pkg/replication"
)

// gate reads the clock, so it must come after the commands whose replies it judges.
func (n *node) gate() clients.Gate {
	cl := n.cluster
	if cl == nil || !n.leading {
		return clients.Gate{Safe: min(n.engine.Log.End(), n.store.Safe()), Leased: true}
	}
	conditions := n.conditions()
	safe, leaseEnd := cl.gate.Pass(&conditions, cl.receipts.InForce())
	return clients.Gate{Safe: safe, Leased: leaseEnd == math.MaxInt64 || peers.Now() < leaseEnd}
}

func (n *node) conditions() shard.Conditions {
	files, cfg := n.store, n.config
	c := shard.Conditions{
		End: n.engine.Log.End(), Written: files.Progress.Written, Synced: files.Progress.Synced, Logs: files.Logs() && !files.Incomplete,
		Async: cfg.Durability != config.Replicated, MinReplicas: cfg.MinReplicasToWrite,
	}
	switch cfg.AppendFsync {
	case config.FsyncAlways:
		c.Fsync = shard.Always
	case config.FsyncNo:
		c.Fsync = shard.Never
	}
	return c
}

// durable implements shard.Durable.
func (n *node) durable(offset replication.Offset, files bool) bool {
	conditions := n.conditions()
	return n.cluster.gate.Durable(&conditions, n.store.Saved(), offset, files)
}

// openReceipts returns when the run's first policy is on the disk.
func (n *node) openReceipts() {
	cl, conditions := n.cluster, n.conditions()
	conditions.Logs = n.config.AppendOnly // once it has loaded
	cl.receipts = shard.NewReceipts(cl.folder.Receipts, &conditions)
	stored := make(chan struct{})
	cl.folder.KeepReceipts(cl.receipts.Earlier, topology.Receipt{Run: cl.self.Run, AckPolicy: cl.receipts.InForce()}, func() { close(stored) })
	<-stored
}

// serveGate does what a member's gate is waiting for. It must follow the turn's replies.
func (n *node) serveGate() {
	cl, conditions := n.cluster, n.conditions()
	n.store.SyncAlways(n.leading && cl.gate.Syncs(&conditions))
	if n.leading && cl.gate.Abandons(&conditions) {
		n.updateAdmission()
		n.clients.CloseUnreleased()
		n.timers.within(0)
	}
	if n.store.Loading {
		return
	}
	if policy, due := cl.receipts.Next(cl.gate, &conditions); due {
		receipt := topology.Receipt{Run: cl.self.Run, AckPolicy: policy}
		cl.folder.KeepReceipts(cl.receipts.Earlier, receipt, func() { n.mailbox.Post(cl.receipts.Stored) })
	}
}

// leaveReceipt is for a member that will acknowledge nothing more.
func (n *node) leaveReceipt() {
	cl, conditions := n.cluster, n.conditions()
	defer cl.folder.Close()
	if n.store.Loading || n.shipper.History.ID == "" {
		return
	}
	final := n.shipper.History.Reached(conditions.End)
	if n.leading {
		final = cl.gate.Committed(&conditions)
	}
	cl.folder.KeepReceipts(cl.receipts.Earlier, topology.Receipt{Run: cl.self.Run, Final: &final}, nil)
}
