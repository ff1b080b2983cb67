package sim

import (
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/duty"
	"github.com/slotkv/slotkv/internal/history"
	"github.com/slotkv/slotkv/internal/topology"
)

// A side is a primary's part in an attempt to move slots: as their source, or as their target.
type side struct {
	duty.Transfer
	node *node
	keys []key
	link *end // nil until the target has called

	target      *node // at the source
	sent, acked history.Offset
	online      bool // the target has loaded the cut
	spool       []record

	isTarget bool
	applied  history.Offset
}

func (n *node) followMoves() {
	var active *topology.Move
	if n.leading() {
		active = n.current.ActiveMove(n.shard.ID)
	}
	if n.side != nil && (active == nil || active.Attempt.ID != n.side.ID) {
		n.side.link.close()
		n.side = nil
	}
	if n.side != nil || active == nil {
		return
	}
	s := &side{Transfer: duty.Transfer{ID: active.Attempt.ID}, node: n, keys: keysIn(&active.Attempt.Slots), isTarget: active.To == n.shard.ID}
	if n.side = s; s.isTarget {
		for _, k := range s.keys {
			n.log(record{key: k})
		}
		s.link = n.greet(n.current.Shard(active.From).Primary.ID, func(source *node, e *end) { source.serveExport(e, s) })
		s.link.onClose = s.broke
	}
}

func (s *side) broke() {
	s.Fail("the connection broke")
	s.node.changed = true
}

func (n *node) serveExport(e *end, target *side) {
	s := n.side
	if s == nil || s.ID != target.ID || s.link != nil {
		e.close()
		return
	}
	s.link, s.target, e.onClose = e, target.node, s.broke
	values := n.values
	n.after(n.between(20*time.Millisecond, 150*time.Millisecond), func() {
		e.sendTo(target.node, func() {
			for _, k := range s.keys {
				target.node.log(record{key: k, value: values[k]})
			}
			target.acknowledge(n, s)
		})
	})
}

func (s *side) acknowledge(to *node, source *side) {
	applied := s.applied
	s.link.sendTo(to, func() {
		source.online, source.acked = true, applied
		for _, r := range source.spool {
			source.pass(r)
		}
		source.spool = nil
	})
}

func (s *side) moves(k key) bool { return slices.Contains(s.keys, k) }

// export is for each record that the node logs.
func (s *side) export(r record) {
	if s.target == nil || r.syncs || !s.moves(r.key) {
		return
	}
	if s.sent += recordSize; s.online {
		s.pass(r)
	} else {
		s.spool = append(s.spool, r)
	}
}

func (s *side) pass(r record) {
	s.link.sendTo(s.target, func() {
		s.target.log(r)
		s.target.side.applied += recordSize
		s.target.side.acknowledge(s.node, s)
	})
}

func (s *side) tend() {
	switch n, target := s.node, s.target; {
	case s.isTarget && s.Confirm(n.durable):
		n.tell("%s: its in-sync set has the slots", n.host.name)
		n.changed = true
	case s.online && s.Pause(s.sent-s.acked):
		n.tell("%s: paused the slots", n.host.name)
		n.changed = true
		s.link.sendTo(target, func() {
			target.log(record{syncs: true})
			target.side.CaughtUp(target.Offset)
		})
	}
}

func (n *node) durable(offset history.Offset) bool {
	if committed, _ := n.quorum.Gate(offset); committed < offset || n.host.disk.synced.Offset < offset {
		return false
	}
	for _, f := range n.feeds {
		if f.synced < offset && n.quorum.Counts(f.replica.self) {
			return false
		}
	}
	return true
}

// dropStrays removes the keys of slots that the shard does not own and is not importing.
func (n *node) dropStrays() {
	for k := range key(keys) {
		if n.leading() && !n.diskFault && n.shard.Handover.ID == 0 && n.values[k] != nil && !n.shard.Slots.Has(k.slot()) && (n.side == nil || !n.side.moves(k)) {
			n.log(record{key: k})
		}
	}
}
