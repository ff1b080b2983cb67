package migration_test

import (
	"math"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/migration"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/looptest"
)

// A move is an attempt to move the slot of the tag {moves}.
type move struct {
	*looptest.Rig
	from, to       *looptest.Node
	source, target *side
}

// A side is a machine that leads a shard without replicas, and what carries out its part in the move.
type side struct {
	*shard.Machine
	migration.Side
	node       *looptest.Node
	savesCount bool // its machine is told of its snapshots
}

func (s *side) conditions() *shard.Conditions {
	n := s.node
	c := &shard.Conditions{
		History: n.Shipper.History, End: n.Shipper.Ship().Offset, Flushes: n.Engine.Flushes(),
		Written: math.MaxInt64, Synced: math.MaxInt64, KeepsFiles: true,
	}
	if s.savesCount {
		c.Saved = n.Store.Saved()
	}
	return c
}

func (s *side) state() topology.MigrationProgress { return s.Report(s.conditions()).Migration }

func (s *side) paused() bool { return s.Admission().Serving != s.Admission().Owned }

var attempt = topology.Attempt{ID: 1, Slots: slots.Span(slots.Of([]byte("moves")), slots.Of([]byte("moves")))}

func prepare(t *testing.T, targetOptions ...string) *move {
	m := &move{Rig: looptest.New(t)}
	m.from, m.to = m.Node(), m.Node(targetOptions...)
	m.from.Handle(topology.CmdExport, func(c *clients.Client, args [][]byte) { m.source.Side.(*migration.Source).Serve(c, string(args[1])) })
	m.to.Handle("replconf", func(_ *clients.Client, args [][]byte) {
		m.target.Side.(*migration.Target).Mark(string(args[1]), string(args[2]))
	})
	m.from.Start().Shipper.Lead(1)
	m.to.Start().Shipper.Lead(2)
	return m
}

func (m *move) begin(t *testing.T) {
	a, b := topology.Member{ID: "a", Run: "1"}, topology.Member{ID: "b", Run: "1"}
	cluster := &topology.Map{
		DownAfter: time.Second,
		Nodes:     []topology.Node{{Member: a, Shard: 1}, {Member: b, Shard: 2}},
		Shards: []topology.Shard{
			{ID: 1, Epoch: 1, Primary: a, InSync: []topology.Member{a}, Slots: slots.Full()},
			{ID: 2, Epoch: 2, Primary: b, InSync: []topology.Member{b}},
		},
		Moves: []topology.Move{{From: 1, To: 2, Attempt: attempt}},
	}
	m.source, m.target = m.drive(t, m.from, a, cluster), m.drive(t, m.to, b, cluster)
}

func (m *move) drive(t *testing.T, n *looptest.Node, self topology.Member, cluster *topology.Map) *side {
	s := &side{node: n}
	s.Machine = shard.New(self, nil, 0, s.conditions())
	s.Offer(cluster)
	n.EachTurn = func() {
		if s.Side != nil {
			s.Side.Step()
		}
		for _, action := range s.Machine.Step(0, s.conditions()) {
			switch a := action.(type) {
			case shard.StartExport:
				s.Side = migration.NewSource(a.Export, migration.SourceOptions{Engine: n.Engine, Replicas: n.Replicas})
			case shard.StartImport:
				s.Side = migration.NewTarget(t.Context(), a.Import, migration.TargetOptions{
					Engine: n.Engine, Clients: n.Clients, Shipper: n.Shipper, Store: n.Store, Config: n.Config, Mailbox: n.Mailbox,
					Source: peers.Target{Addr: m.from.Addr},
				})
			case shard.SendMarker, shard.Secure, shard.Acknowledge, shard.Digest:
				s.Perform(a)
			case shard.StoreReceipts:
				s.ReceiptsStored()
			case shard.HangUp:
				s.HangUp()
			}
		}
	}
	n.EachTurn()
	return s
}

func TestAMoveCarriesItsSlotsAndPausesOnlyOnceTheTargetHasPersistedThem(t *testing.T) {
	m := prepare(t)
	c := m.from.Dial()
	c.Expect("SET {moves}old 1", "OK")
	c.Expect("SET {stays}old 1", "OK")
	m.begin(t)
	m.Until("the target has saved the snapshot", func() bool { return m.to.Store.Saves > 0 })
	c.Expect("SET {moves}new 2", "OK")
	c.Expect("SET {stays}new 2", "OK")
	if m.source.paused() {
		t.Fatal("the source paused before the target's in-sync set had persisted the slots")
	}

	m.target.savesCount = true
	m.Until("both sides are ready", func() bool { return m.source.state().Ready && m.target.state().Ready })
	if source, target := m.source.state(), m.target.state(); !m.source.paused() || source.Digest != target.Digest {
		t.Errorf("paused: %t; source %+v; target %+v", m.source.paused(), source, target)
	}
	m.to.Dial().Expect("MGET {moves}old {moves}new {stays}old {stays}new", `["1", "2", (nil), (nil)]`)
}

func TestAFlushAtTheTargetFailsBothSides(t *testing.T) {
	m := prepare(t)
	m.from.Dial().Expect("SET {moves}k 1", "OK")
	m.to.Engine.SetSlots(slots.Full().Without(attempt.Slots), attempt.Slots)
	m.begin(t)
	m.Until("the target has the key", func() bool { return m.to.Engine.Usage().Keys == 1 })
	m.to.Dial().Expect("FLUSHALL", "OK")

	m.Until("the source has failed", func() bool { return m.source.state().Failed != "" })
	if why := m.target.state().Failed; why != "the data was flushed" || m.source.paused() {
		t.Errorf("the target failed with %q; paused: %t", why, m.source.paused())
	}
}

func TestATargetWithoutRoomGivesUpAndKeepsNothing(t *testing.T) {
	m := prepare(t, "--maxmemory", "4mb")
	m.from.Dial().Expect("SETRANGE {moves}big 8000000 x", "(integer) 8000001")
	m.begin(t)
	m.Until("the target has failed", func() bool { return m.target.state().Failed != "" })
	if state, keys := m.target.state(), m.to.Engine.Usage().Keys; state.Needs == 0 || keys != 0 {
		t.Errorf("the target reports %+v, and keeps %d keys", state, keys)
	}
}
