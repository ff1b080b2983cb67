package migration_test

import (
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/migration"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/looptest"
)

// A move is an attempt to move the slot of the tag {moves}.
type move struct {
	*looptest.Rig
	from, to *looptest.Node
	source   *migration.Source
	target   *migration.Target
	paused   bool
	durable  bool // what the target is told of its in-sync set
}

var attempt = topology.Attempt{ID: 1, Slots: slots.Span(slots.Of([]byte("moves")), slots.Of([]byte("moves")))}

func prepare(t *testing.T, targetOptions ...string) *move {
	m := &move{Rig: looptest.New(t)}
	m.from, m.to = m.Node(), m.Node(targetOptions...)
	m.from.Handle(topology.CmdExport, func(c *clients.Client, _ [][]byte) { m.source.Serve(c) })
	m.to.Handle("replconf", func(_ *clients.Client, args [][]byte) { m.target.Mark(string(args[1]), string(args[2])) })
	m.from.Start().Shipper.Lead(1)
	m.to.Start().Shipper.Lead(2)
	return m
}

func (m *move) begin(t *testing.T) {
	from, to := m.from, m.to
	m.source = migration.NewSource(attempt, topology.Mode{}, migration.SourceOptions{
		Engine: from.Engine, Store: from.Store, Replicas: from.Replicas, Paused: func() { m.paused = true },
	})
	m.target = migration.NewTarget(t.Context(), attempt, topology.Mode{}, migration.TargetOptions{
		Engine: to.Engine, Clients: to.Clients, Shipper: to.Shipper, Store: to.Store, Config: to.Config, Mailbox: to.Mailbox,
		Source: peers.Target{Addr: from.Addr}, Durable: func(replication.Offset, bool) bool { return m.durable },
	})
	from.EachTurn = func() { m.source.Step() }
	to.EachTurn = func() { m.target.Step() }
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
	if m.paused {
		t.Fatal("the source paused before the target's in-sync set had persisted the slots")
	}

	m.durable = true
	m.Until("both sides are ready", func() bool { return m.source.State().Ready && m.target.State().Ready })
	if source, target := m.source.State(), m.target.State(); !m.paused || source.Digest != target.Digest {
		t.Errorf("paused: %t; source %+v; target %+v", m.paused, source, target)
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

	m.Until("the source has failed", func() bool { return m.source.State().Failed != "" })
	if why := m.target.State().Failed; why != "the data was flushed" || m.paused {
		t.Errorf("the target failed with %q; paused: %t", why, m.paused)
	}
}

func TestATargetWithoutRoomGivesUpAndKeepsNothing(t *testing.T) {
	m := prepare(t, "--maxmemory", "4mb")
	m.from.Dial().Expect("SETRANGE {moves}big 8000000 x", "(integer) 8000001")
	m.begin(t)
	m.Until("the target has failed", func() bool { return m.target.State().Failed != "" })
	if state, keys := m.target.State(), m.to.Engine.Usage().Keys; state.Needs == 0 || keys != 0 {
		t.Errorf("the target reports %+v, and keeps %d keys", state, keys)
	}
}
