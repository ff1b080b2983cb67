package node

import (
	"fmt"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/node/migration"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// gate reads the clock, so it must come after the commands whose replies it judges.
func (n *node) gate() replication.Gate {
	if n.cluster == nil {
		return replication.Gate{Safe: min(n.engine.Log.End(), n.store.Safe()), Leased: true}
	}
	return n.cluster.machine.Gate(peers.Now(), n.conditions())
}

// conditions returns a value that is good until the next call.
func (n *node) conditions() *shard.Conditions {
	cl, files, cfg := n.cluster, n.store, n.config
	c := &cl.conditions
	*c = shard.Conditions{
		History: n.shipper.History, End: n.engine.Log.End(), Flushes: n.engine.Flushes(),
		Loading: files.Loading, Closing: n.admission.closing || n.stopped, Connected: cl.links != nil && cl.links.Connected(),
		Written: files.Progress.Written, Synced: files.Progress.Synced, Logs: files.Logs() && !files.Incomplete,
		DiskFault: files.Progress.Err != nil, Saved: files.Saved(), Saves: files.Saves, KeepsFiles: files.KeepsFiles(), StoredMap: cl.storedMap,
		InUse: n.engine.Stats.Commands != cl.commands || n.clients.Holding() || n.engine.TrackingUsage().Sessions > 0,
		Async: cfg.Durability != config.Replicated, MinReplicas: cfg.MinReplicasToWrite, StallAfter: cfg.BusyDownAfter,
	}
	switch cfg.AppendFsync {
	case config.FsyncAlways:
		c.Fsync = shard.Always
	case config.FsyncNo:
		c.Fsync = shard.Never
	}
	if n.leading {
		c.Worked = time.Since(n.clients.Now)
	} else if n.following() && !n.admission.congested {
		c.LinkQuiet = n.clients.Now.Sub(n.link.Client().Active)
	}
	return c
}

// stepMachine does all that the machine asks, and returns the gate for this turn's replies. The log must have been shipped.
func (n *node) stepMachine() replication.Gate {
	cl := n.cluster
	if cl.wasLoading && !n.store.Loading { // The AOF could not be switched meanwhile.
		cl.settings.RetryOptions()
	}
	cl.wasLoading = n.store.Loading
	if cl.migration != nil {
		n.engine.Log.Safe = n.gate().Safe
		if cl.migration.Step() {
			n.timers.within(0)
		}
	}
	for {
		now, conditions := peers.Now(), n.conditions()
		cl.commands = n.engine.Stats.Commands
		actions := cl.machine.Step(now, conditions)
		if len(actions) == 0 {
			n.timers.within(cl.machine.Due() - now)
			return cl.machine.Gate(now, conditions)
		}
		for _, action := range actions {
			n.perform(action)
		}
		n.shipper.Ship()
		n.store.Poll()
	}
}

func (n *node) perform(action shard.Action) {
	cl := n.cluster
	switch a := action.(type) {
	case shard.Resign:
		n.resign(a)
	case shard.Detach:
		n.detach()
	case shard.Lead:
		n.lead(a.History)
	case shard.Follow:
		n.followPrimary(a)
	case shard.Unlink:
		n.unlink(a.Replica)
	case shard.Remapped:
		n.remapped(a)

	case shard.Readmit:
		n.updateAdmission()
	case shard.GiveUp:
		n.giveUp(a.Last)
	case shard.Invalidate:
		n.engine.Invalidate(slots.Full())
	case shard.Delete:
		n.deleteSlots(a.Slots)
	case shard.SyncEach:
		n.store.SyncAlways(a.On)
	case shard.StoreReceipts:
		cl.folder.KeepReceipts(a.Earlier, a.Own, func() { n.mailbox.Post(cl.machine.ReceiptsStored) })

	case shard.Beat:
		cl.beat()
	case shard.Redial:
		n.log.Warn("the connection to the primary has gone silent; making another")
		n.link.Disconnect()
	case shard.ReportLate:
		n.log.Warn("a replica is late or silent, and leaves the in-sync set until it keeps up", "replica", a.Replica.ID)
	case shard.Announce:
		cl.nextReport = time.Time{}
	case shard.Exit:
		then := cl.departure.then
		cl.departure = nil
		then()

	case shard.StartExport:
		cl.migration = migration.NewSource(a.Export, migration.SourceOptions{Engine: n.engine, Replicas: n.replicas})
	case shard.StartImport:
		n.renewClaim() // before it drops slots that it may just have given away
		cl.migration = migration.NewTarget(n.ctx, a.Import, migration.TargetOptions{
			Engine: n.engine, Clients: n.clients, Shipper: n.shipper, Store: n.store, Config: n.config, Mailbox: n.mailbox,
			Source: peers.TargetOf(cl.machine.Map(), cl.machine.Self(), a.Source, 0),
		})
	case shard.SendMarker, shard.Secure, shard.Acknowledge, shard.Digest:
		cl.migration.Perform(a)
		n.timers.within(0)
	case shard.HangUp:
		cl.migration.HangUp()
		if a.Ended {
			cl.migration = nil
		}
	default:
		panic(fmt.Sprintf("the node cannot perform %T", a))
	}
}

// giveUp closes the clients whose replies a gate holds: the outcome of their commands is unknown.
func (n *node) giveUp(last replication.Gate) {
	n.clients.Flush(last)
	n.clients.CloseUnreleased()
}

func (n *node) deleteSlots(set slots.Set) {
	used := n.engine.UsedSlots(set)
	if used != (slots.Set{}) {
		n.engine.Drop(used)
	}
}
