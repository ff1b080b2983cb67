package sim

import (
	"time"

	"github.com/slotkv/slotkv/internal/cluster/footprint"
	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A migration carries out a machine's side of an attempt to move slots: an export, or an import.
type migration struct {
	*shard.Migration
	export   *shard.Export
	imported *shard.Import

	node     *node
	link     *end       // nil until the target has called
	peer     *migration // at the target, once the snapshot has come
	progress int64

	online bool     // the target has loaded the snapshot
	spool  []func() // what it is sent then
}

func (n *node) startImport(a shard.StartImport) {
	s := &migration{Migration: &a.Migration, node: n, imported: a.Import}
	n.migration = s
	n.drop(&s.Slots)
	a.Begin(n.room())
	s.link = n.greet(a.Source, func(source *node, e *end) { source.serveExport(e, s) })
	s.link.onClose = func() { s.Fail("the connection to the source broke") }
}

func (n *node) room() int64 { return topology.Room(n.memory(), n.host.maxMemory) }

func (s *migration) hasKeys() bool {
	for _, k := range keysIn(&s.Slots) {
		if s.node.values[k] != nil {
			return true
		}
	}
	return false
}

func (n *node) serveExport(e *end, target *migration) {
	s := n.migration
	if s == nil || s.export == nil || s.ID != target.ID || !s.export.Accept() {
		e.close()
		return
	}
	s.link = e
	s.peer = target
	e.onClose = func() { s.Fail(topology.TargetGone) }
	s.export.Begin(s.hasKeys())
	values := n.values
	n.after(n.between(20*time.Millisecond, 150*time.Millisecond), func() {
		e.sendTo(target.node, func() {
			target.peer = s
			for _, k := range keysIn(&s.Slots) {
				if values[k] != nil {
					target.node.write(record{key: k, value: values[k]})
				}
			}
			target.applied()
		})
	})
}

// applied must follow each piece that a target takes in.
func (s *migration) applied() {
	s.acknowledge()
	if s.imported.Overflows(s.node.room(), s.hasKeys) {
		s.link.close()
		s.node.drop(&s.Slots)
	}
}

func (s *migration) acknowledge() {
	source, ack := s.peer, s.imported.Ack()
	s.progress++
	s.link.sendTo(source.node, func() {
		source.export.Acked(ack)
		source.progress++
		source.online = true
		for _, receive := range source.spool {
			source.link.sendTo(s.node, receive)
		}
		source.spool = nil
	})
}

// sift is for each unit that a node writes.
func (s *migration) sift(written *footprint.Unit, unit []record) {
	if s.export == nil || s.link == nil || !written.Concerns(&s.Slots) {
		return
	}
	for _, r := range unit {
		if (footprint.Record{Slot: r.key.slot(), Keyed: !r.keyless}).Fate(&s.Slots) != footprint.Copy {
			continue
		}
		s.send(true, func() {
			if s.node.lossyMoves {
				s.node.lossyMoves = false
				s.node.oracle.spoiled = append(s.node.oracle.spoiled, s.ID)
			} else {
				s.peer.node.write(r)
			}
		})
	}
}

// send adds a record or a marker to the log of the slots. apply is what the target does with it.
func (s *migration) send(data bool, apply func()) {
	target := s.peer
	receive := func() {
		apply()
		target.imported.Applied(recordSize)
		target.applied()
	}
	s.export.Sent(recordSize, data)
	if s.online {
		s.link.sendTo(target.node, receive)
	} else {
		s.spool = append(s.spool, receive)
	}
}

func (s *migration) perform(action shard.Action) {
	n := s.node
	switch a := action.(type) {
	case shard.SendMarker:
		if a.Marker != shard.Persist {
			n.tell("%s: paused the slots", n.host.name)
		}
		s.send(false, func() { s.peer.imported.Marked(a.Marker) })
	case shard.Secure:
		n.log(record{keyless: true, syncs: true, saves: a.Files})
	case shard.Acknowledge:
		s.acknowledge()
	case shard.Digest:
		var sum uint64
		for _, k := range keysIn(&s.Slots) {
			sum = sum*1_000_003 + uint64(n.values[k].writes())
		}
		s.Digested(sum)
	case shard.HangUp:
		s.link.close()
		if a.Ended {
			n.migration = nil
		}
	}
}

// drop removes the keys of some slots.
func (n *node) drop(set *slots.Set) {
	for _, k := range keysIn(set) {
		if n.values[k] != nil {
			n.write(record{key: k})
		}
	}
}
