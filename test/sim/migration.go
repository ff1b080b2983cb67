package sim

import (
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A migration is a primary's part in an attempt to move slots: as their source, or as their target.
type migration struct {
	shard.Migration
	node *node
	keys []key
	link *end // nil until the target has called

	target          *node // at the source
	sent, acked     replication.Offset
	targetPersisted replication.Offset
	online          bool // the target has loaded the snapshot
	spool           []record

	isTarget bool
	source   *migration // once the snapshot has come
	applied  replication.Offset
}

func (n *node) applyMoves() {
	var active *topology.Move
	if n.leading() {
		active = n.current.ActiveMove(n.shard.ID)
	}
	if n.migration != nil && (active == nil || active.Attempt.ID != n.migration.ID) {
		n.migration.link.close()
		n.migration = nil
	}
	if n.migration != nil || active == nil || n.stopping {
		return
	}
	s := &migration{Migration: shard.Migration{ID: active.Attempt.ID}, node: n, keys: keysIn(&active.Attempt.Slots), isTarget: active.To == n.shard.ID}
	n.migration = s
	if s.isTarget {
		for _, k := range s.keys {
			n.log(record{key: k})
		}
		s.link = n.greet(n.current.Shard(active.From).Primary.ID, func(source *node, e *end) { source.serveExport(e, s) })
		s.link.onClose = s.broke
	}
}

func (s *migration) broke() {
	s.Fail("the connection broke")
	s.node.changed = true
}

func (n *node) serveExport(e *end, target *migration) {
	s := n.migration
	if s == nil || s.ID != target.ID || s.link != nil {
		e.close()
		return
	}
	s.link = e
	s.target = target.node
	e.onClose = s.broke
	values := n.values
	s.ask()
	n.after(n.between(20*time.Millisecond, 150*time.Millisecond), func() {
		e.sendTo(target.node, func() {
			for _, k := range s.keys {
				target.node.log(record{key: k, value: values[k]})
			}
			target.source = s
			target.acknowledge()
		})
	})
}

// ask has the target persist what it has been sent.
func (s *migration) ask() {
	s.send(record{syncs: true, saves: true})
	s.Ask(s.sent)
}

// saveAndAsk is a snapshot by the rules. What a source has saved, its target must too.
func (n *node) saveAndAsk() {
	if n.loading {
		return
	}
	n.save()
	if s := n.migration; s != nil && s.target != nil && s.Copying() {
		s.ask()
	}
}

func (s *migration) acknowledge() {
	source := s.source
	applied := s.applied
	persisted, _ := s.Persisted(s.node.durable)
	s.link.sendTo(source.node, func() {
		source.online = true
		source.acked = applied
		source.targetPersisted = persisted
		for _, r := range source.spool {
			source.pass(r)
		}
		source.spool = nil
	})
}

func (s *migration) moves(k key) bool { return slices.Contains(s.keys, k) }

// export is for each record that the node logs.
func (s *migration) export(r record) {
	if s.target != nil && !r.syncs && s.moves(r.key) {
		s.send(r)
	}
}

func (s *migration) send(r record) {
	s.sent += recordSize
	if s.online {
		s.pass(r)
	} else {
		s.spool = append(s.spool, r)
	}
}

func (s *migration) pass(r record) {
	s.link.sendTo(s.target, func() {
		target := s.target.migration
		if s.node.lossyMoves && !r.syncs {
			s.node.lossyMoves = false
		} else {
			s.target.log(r)
		}
		target.applied += recordSize
		if r.saves {
			target.Asked(target.applied, s.target.Offset)
		}
		target.acknowledge()
	})
}

func (s *migration) digest() {
	var sum uint64
	for _, k := range s.keys {
		sum = sum<<20 + uint64(s.node.values[k].writes())
	}
	s.Digested(sum)
}

func (s *migration) advance() {
	n := s.node
	target := s.target
	if n.stopping && s.Copying() {
		s.Fail("a node is stopping")
		s.link.close()
		n.changed = true
	}
	if s.isTarget {
		if _, news := s.Persisted(n.durable); news {
			s.acknowledge()
		}
		if s.Confirm(n.durable) {
			n.tell("%s: its in-sync set has the slots", n.host.name)
			n.changed = true
		}
	} else if s.online && s.Pause(s.sent-s.acked, s.targetPersisted) {
		n.tell("%s: paused the slots", n.host.name)
		s.digest()
		s.Confirm(nil)
		n.changed = true
		s.link.sendTo(target, func() {
			target.log(record{syncs: true})
			target.migration.CaughtUp(target.Offset, false)
			if target.migration.Holds() {
				target.migration.digest()
			}
		})
	}
}

func (n *node) durable(offset replication.Offset, files bool) bool {
	return n.gate.Durable(n.conditions(), n.saved, offset, files)
}

// deleteShedKeys removes the keys of slots that the shard has shed.
func (n *node) deleteShedKeys() {
	if !n.leading() || n.diskFault || n.shard.Handover.ID != 0 {
		return
	}
	strays := shard.SlotsToDelete(n.current, n.shard)
	for _, k := range keysIn(&strays) {
		if n.values[k] != nil {
			n.log(record{key: k})
		}
	}
}
