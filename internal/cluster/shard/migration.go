package shard

import (
	"math"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

// pauseLag is how little the target must have left to apply when the source pauses the slots.
const pauseLag = 256 << 10

// A Marker stands in the log of a move, and asks something of the target.
type Marker uint8

// The markers.
const (
	// Persist asks the target's in-sync set to put on disk what it has of the slots.
	Persist Marker = iota + 1
	// Drained ends the log. Those of the set that have an AOF sync it.
	Drained
	// DrainedAndPersist is both. It comes from a source whose AOF has records that no Persist has covered.
	DrainedAndPersist
)

// A Migration is what both sides of an attempt to move slots keep.
//
//	source: copying --the target is close--> holding --Digested-------------------------> ready
//	target: copying --the log has ended----> holding --Digested, its in-sync set has it--> ready
//
// Only a side that is copying can fail. After that the flip may be under way, and only the map can free it.
//
// What the source has in its files, the target must have in its own before the flip. So the source asks
// it to persist the snapshot, and again what came before each snapshot of the source's, and pauses only once it
// has. A target without an AOF thus writes its snapshot while the slots are still served.
type Migration struct {
	topology.Attempt
	cache    bool // the cluster is one, so keys may be evicted and files may be lost
	flushes  int64
	progress topology.MigrationProgress

	holds    bool // commands for the slots, and flushes, must wait for the attempt's end
	digested bool
	digest   uint64
	hungUp   bool

	asked, persisted replication.Offset // of the slots' log: what the target is to persist, and has
}

type side interface {
	shared() *Migration
	step(m *Machine, c *Conditions)
}

func (g *Migration) shared() *Migration { return g }

func (g *Migration) copying() bool { return !g.holds && g.progress.Failed == "" }

// Fail asks for an abort, unless the side has begun to hold.
func (g *Migration) Fail(reason string) {
	if g.copying() {
		g.progress.Failed = reason
	}
}

// Digested takes the digest of this side's copy of the slots.
func (g *Migration) Digested(sum uint64) {
	g.digested = true
	g.digest = sum
}

func (g *Migration) confirm() {
	g.progress.Ready = true
	g.progress.Digest = g.digest
}

// followMoves ends this node's side of an attempt that has left the map, and starts that of a new one.
func (m *Machine) followMoves(c *Conditions) {
	var move *topology.Move
	if m.primary != nil {
		move = m.current.ActiveMove(m.shard.ID)
	}
	if move != nil && move.Attempt.ID == m.attempt {
		return
	}
	m.endMove()
	// An import begins by dropping the slots, which the map in the folder may still give to this shard.
	m.record.defersImport = move != nil && move.To == m.shard.ID && !m.record.stored(c)
	if move == nil || m.record.defersImport {
		return
	}
	m.attempt = move.Attempt.ID
	g := Migration{Attempt: move.Attempt, cache: m.current.Cache, flushes: c.Flushes, progress: topology.MigrationProgress{Attempt: m.attempt}}
	switch source := m.current.Shard(move.From); {
	case source == nil || m.stopping():
	case source == m.shard:
		export := &Export{Migration: g, saves: -1}
		m.move = export
		m.do(StartExport{export})
	default:
		imp := &Import{Migration: g}
		m.move = imp
		m.do(StartImport{imp, source.Primary.ID})
	}
}

func (m *Machine) endMove() {
	if m.move != nil {
		m.do(HangUp{Ended: true})
	}
	m.move = nil
	m.attempt = 0
}

func (m *Machine) stepMove(c *Conditions) {
	g := m.move.shared()
	if m.stopping() {
		g.Fail("a node is stopping")
	}
	if c.Flushes != g.flushes {
		g.Fail("the data was flushed")
	}
	if g.progress.Failed == "" {
		m.move.step(m, c)
	} else if !g.hungUp {
		g.hungUp = true
		m.do(HangUp{})
	}
}

// hold pauses the slots. They are summed up only once nothing can change them, expiry included.
func (m *Machine) hold(g *Migration, c *Conditions) {
	g.holds = true
	m.readmit(c)
	m.do(Digest{})
}

// An Export is the source's side.
type Export struct {
	Migration
	accepted, begun, online bool
	sent, acked             replication.Offset // of the slots' log
	unpersisted             bool               // the target has been sent data since it was last asked to persist
	saves                   int64              // the node's count at the last Step
}

// Accept reports whether a caller is to get the slots. Only the first does, and none after a failure.
func (x *Export) Accept() bool {
	first := !x.accepted && x.copying()
	x.accepted = true
	return first
}

// Begin says that the snapshot's moment has come, and whether the slots had any key then.
func (x *Export) Begin(hasKeys bool) {
	x.begun = true
	x.unpersisted = hasKeys
}

// Sent says that so many bytes of the slots' log have been sent: of records with data, or of a marker.
func (x *Export) Sent(size replication.Offset, data bool) {
	x.sent += size
	x.unpersisted = x.unpersisted || data
}

// Acked takes an acknowledgement of the target's, the first of which says that it has the snapshot.
func (x *Export) Acked(ack replication.Ack) {
	x.online = true
	x.acked = ack.Applied
	x.persisted = ack.Persisted
}

func (x *Export) step(m *Machine, c *Conditions) {
	if x.digested {
		x.confirm()
	}
	if !x.begun || x.holds {
		return
	}
	// It asks after the snapshot, and after each snapshot that is the source's only file.
	due := x.saves < 0 || x.saves != c.Saves && !c.Logs
	x.saves = c.Saves
	if due && x.unpersisted && c.KeepsFiles && !x.cache {
		x.asked = x.sent + 1 // which takes in the marker
		x.unpersisted = false
		m.do(SendMarker{Persist})
	}
	if !x.online || x.sent-x.acked > pauseLag || x.persisted < x.asked {
		return
	}
	m.hold(&x.Migration, c)
	if x.unpersisted && c.Logs && !x.cache {
		m.do(SendMarker{DrainedAndPersist})
	} else {
		m.do(SendMarker{Drained})
	}
}

// An Import is the target's side.
type Import struct {
	Migration
	room    int64 // when it began
	applied replication.Offset
	marker  Marker // that has been applied since the last Step

	needs    replication.Offset // the target's own log has what the last marker covers up to here
	files    bool               // those without an AOF must save that too
	securing bool               // needs is not known until the node has logged its request to the replicas
}

// Begin takes the bytes that the target has free once it has dropped the slots.
func (i *Import) Begin(room int64) { i.room = room }

// Overflows reports whether the attempt has just failed for want of room. The driver asks after each piece that it has
// applied, before any key is evicted or any write refused for it, and then drops the slots at once.
func (i *Import) Overflows(room int64, hasKeys func() bool) bool {
	if i.cache || !i.copying() || room >= 0 || !hasKeys() {
		return false
	}
	i.Fail("the target has no room for the slots")
	i.progress.Needs = max(i.room, 1)
	return true
}

// Applied says that so many more bytes of the slots' log have been applied.
func (i *Import) Applied(size replication.Offset) { i.applied += size }

// Marked takes a marker that has been applied.
func (i *Import) Marked(marker Marker) { i.marker = marker }

// Ack returns what to tell the source.
func (i *Import) Ack() replication.Ack {
	return replication.Ack{Applied: i.applied, Persisted: i.persisted}
}

func (i *Import) step(m *Machine, c *Conditions) {
	if i.securing {
		i.securing = false
		i.needs = c.End
	}
	if i.marker != 0 && i.copying() {
		i.secure(m, c)
	}
	switch {
	case i.copying() && i.persisted < i.asked && m.gate.durable(c, i.needs, true):
		i.persisted = i.asked
		m.do(Acknowledge{})
	case i.digested && !i.progress.Ready && m.gate.durable(c, i.needs, i.files):
		i.confirm()
	}
}

func (i *Import) secure(m *Machine, c *Conditions) {
	i.files = i.marker != Drained
	i.securing = true
	i.needs = math.MaxInt64
	m.do(Secure{Files: i.files})
	if i.marker == Persist {
		i.asked = i.applied
	} else {
		m.hold(&i.Migration, c)
	}
	i.marker = 0
}
