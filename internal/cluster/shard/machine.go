package shard

import (
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// An Instant is a reading of the lease's clock.
type Instant = replication.Instant

// An Fsync is a value of appendfsync.
type Fsync uint8

// The values.
const (
	EverySecond Fsync = iota
	Always
	Never
)

// Conditions are all that a Machine knows of its node's log, files, clients and options.
type Conditions struct {
	History replication.History // zero if the node has no data of any shard
	End     replication.Offset  // of the log, all of which has been shipped
	Worked  time.Duration       // on the commands since the last Step
	Flushes int64               // that have removed keys of slots being imported
	Loading bool
	Closing bool // it has stopped serving, in order to exit

	// Written and Synced are how far the AOF has got. Without one they are past any offset.
	Written, Synced replication.Offset
	Logs            bool               // a restart would load the AOF
	DiskFault       bool               // the AOF cannot be written
	Saved           replication.Offset // by this run's last snapshot
	Saves           int64              // how many it has written
	KeepsFiles      bool               // a restart would find some of the data
	StoredMap       uint64             // the version of the last map that this run has written to its folder, or failed to

	// InUse says that a command has run since the last Step, a reply is held, or a client caches keys.
	InUse bool
	// LinkQuiet is how long a replica has been connected to its primary and reading, with nothing to read.
	LinkQuiet time.Duration
	Connected bool // to any sentinel

	Fsync       Fsync
	Async       bool // replies do not wait for replicas
	MinReplicas int
	StallAfter  time.Duration // busy-down-after
}

// A Machine is one run of a node, as a member of a cluster. Only one goroutine may use it.
type Machine struct {
	self         topology.Member
	promise      *replication.Promise
	registration registration
	receipts     *receipts
	record       record

	newest  *topology.Map   // that has come
	current *topology.Map   // that it has acted on; nil at first
	shard   *topology.Shard // this run's, in current; nil if it has none
	role    Role

	// gate is that of its last time as a primary. It is nil once the node follows another.
	gate    *commitGate
	primary *primary // nil unless it leads
	replica replica
	yielded uint64 // the id of the last handover for which it has stopped serving
	deposed bool   // it has led, and has not been in sync since
	syncs   bool   // as SyncEach last had it

	attempt   topology.AttemptID
	move      side // nil if it takes no part in the attempt
	departure *departure
	closing   bool

	admission Admission
	admitted  admissionState // that admission was derived from
	announced news

	actions []Action
	due     Instant
}

// New returns the machine of a run that has started now, given the receipts in its folder. The run must
// not report to the sentinels before it has stored FirstReceipts.
func New(self topology.Member, earlier []topology.Receipt, now Instant, c *Conditions) *Machine {
	m := &Machine{self: self, promise: replication.NewPromise(now)}
	m.registration = newRegistration(earlier)
	m.receipts = newReceipts(earlier, c)
	return m
}

// Offer takes a map that is newer than the last. The next Step acts on it, unless the node is loading.
func (m *Machine) Offer(newest *topology.Map) { m.newest = newest }

// Step returns what the node must do, which is valid until the next call. The driver does that in order, and calls
// again with fresh conditions until nothing is left. It must do so after anything has happened, before it sends
// replies, and at the latest when Due says. A few times in down-after is often enough for the slower timers.
func (m *Machine) Step(now Instant, c *Conditions) []Action {
	clear(m.actions)
	m.actions = m.actions[:0]
	m.due = replication.Never
	m.closing = c.Closing
	if m.newest != m.current && !c.Loading {
		m.followMap(now, c)
		return m.actions
	}
	if m.record.defersImport && m.record.stored(c) {
		m.followMoves(c)
		if len(m.actions) > 0 {
			return m.actions
		}
	}
	if m.primary != nil {
		m.stepPrimary(now, c)
	} else {
		m.stepReplica(now, c)
	}
	m.stepFiles(c)
	m.stepDeparture(now, c)
	m.readmit(c)
	m.announce(c)
	return m.actions
}

func (m *Machine) do(a Action) { m.actions = append(m.actions, a) }

// Due returns when Step must be called even if nothing happens, or replication.Never.
func (m *Machine) Due() Instant { return m.due }

// Self returns the run.
func (m *Machine) Self() topology.Member { return m.self }

// Map returns the map that the node has acted on, or nil.
func (m *Machine) Map() *topology.Map { return m.current }

// Shard returns this run's shard in that map, or nil.
func (m *Machine) Shard() *topology.Shard { return m.shard }

// Role returns what that map asks of it.
func (m *Machine) Role() Role { return m.role }

// Leading reports whether it is a primary.
func (m *Machine) Leading() bool { return m.primary != nil }

// Sharded reports whether the node behaves like one of Redis Cluster, as it does until a map says otherwise.
func (m *Machine) Sharded() bool { return m.newest == nil || m.newest.Sharded() }

// Promise returns the replica's side of the lease, which other goroutines may use.
func (m *Machine) Promise() *replication.Promise { return m.promise }

func (m *Machine) owned() slots.Set {
	if m.shard == nil {
		return slots.Set{}
	}
	return m.shard.Slots
}

func (m *Machine) handover() topology.Handover {
	if m.shard == nil {
		return topology.Handover{}
	}
	return m.shard.Handover
}
