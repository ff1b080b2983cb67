package node

import (
	"strconv"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/migration"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/pkg/slots"
)

// slots returns the slots of the node's shard, and those that a move has paused here.
func (cl *cluster) slots() (owned, paused slots.Set) {
	if cl.shard != nil {
		owned = cl.shard.Slots
	}
	if cl.migration != nil && cl.migration.Holds() {
		paused = cl.attempt.Slots
	}
	return owned, paused
}

func (n *node) followMoves() {
	cl := n.cluster
	var active topology.Move
	if n.leading && cl.current.ActiveMove(cl.shard.ID) != nil {
		active = *cl.current.ActiveMove(cl.shard.ID)
	}
	if active.Attempt.ID == cl.attempt.ID {
		return
	}
	if cl.migration != nil {
		cl.migration.End()
	}
	cl.attempt, cl.migration = active.Attempt, nil
	switch source := cl.current.Shard(active.From); {
	case source == nil || n.stopping():
	case source == cl.shard:
		cl.migration = migration.NewSource(cl.attempt, cl.mode, migration.SourceOptions{
			Engine: n.engine, Store: n.store, Replicas: n.replicas, Paused: n.updateAdmission,
		})
	default:
		cl.migration = migration.NewTarget(n.ctx, cl.attempt, cl.mode, migration.TargetOptions{
			Engine: n.engine, Clients: n.clients, Shipper: n.shipper, Store: n.store, Config: n.config, Mailbox: n.mailbox,
			Source: peers.TargetOf(cl.current, cl.self, source.Primary.ID, 0), Durable: n.durable,
		})
	}
}

// Export implements commands.Cluster.
func (n *node) Export(c *clients.Client, attempt string) bool {
	source, ok := n.cluster.migration.(*migration.Source)
	return ok && attempt == strconv.FormatUint(uint64(source.ID), 10) && source.Serve(c)
}

// deleteShedSlots removes the keys of slots that the shard has shed. It waits for a second sighting, by when
// the replicas too have stopped serving reads of them.
func (n *node) deleteShedSlots() {
	cl := n.cluster
	var shed slots.Set
	if n.leading && !n.admission.diskFault && !n.admission.closing && !n.handingOver() {
		for slot := range shard.SlotsToDelete(cl.current, cl.shard).All() {
			if n.engine.SlotSize(slot) > 0 {
				shed.Add(slot)
			}
		}
	}
	if old := shed.Intersect(cl.shedSeen); old != (slots.Set{}) {
		n.engine.Drop(old)
	}
	cl.shedSeen = shed
}
