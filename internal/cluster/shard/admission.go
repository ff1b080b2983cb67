package shard

import (
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// An Admission lets most commands run after a look at one flag and one bit. The rest need Route.
type Admission struct {
	Open    bool      // any command may run in the slots being served, unless it flushes
	Serving slots.Set // the slots that this node is the primary of, and has not paused
	Owned   slots.Set // those of its shard

	Frozen bool // a primary must add nothing to its log, not even for a key that has expired
	TooFew bool // a primary has fewer replicas in sync than min-replicas-to-write
}

// admissionState is all that the Admission, and the verdict on a held command, depend on.
type admissionState struct {
	current                   *topology.Map
	paused, unrecorded        *slots.Set
	leading, leased, yielded  bool
	frozen, tooFew, cannotLog bool
}

// held returns the sets of slots whose commands must wait. Either may be nil.
func (s *admissionState) held() [2]*slots.Set { return [2]*slots.Set{s.paused, s.unrecorded} }

// Admission returns a value that changes with each Readmit.
func (m *Machine) Admission() *Admission { return &m.admission }

func (m *Machine) readmit(c *Conditions) {
	s := admissionState{current: m.current, leading: m.primary != nil}
	if s.leading {
		s.leased = m.primary.leased
		s.yielded = m.hasYielded()
		s.frozen = m.logEnded(c)
		s.tooFew = m.InSyncReplicas() < c.MinReplicas
		s.cannotLog = c.DiskFault
		s.unrecorded = m.unrecorded(c)
	}
	if m.move != nil && m.move.shared().holds {
		s.paused = &m.move.shared().Slots
	}
	old := m.admitted
	if s == old {
		return
	}
	m.admitted = s
	a := &m.admission
	a.Open = s.leased && !s.frozen && !s.tooFew
	a.Frozen = s.frozen
	a.TooFew = s.tooFew
	if s.current != old.current || s.paused != old.paused || s.unrecorded != old.unrecorded || s.leading != old.leading {
		a.Owned = m.owned()
		a.Serving = a.Owned
		if !s.leading {
			a.Serving = slots.Set{}
		}
		for _, held := range s.held() {
			if held != nil {
				a.Serving = a.Serving.Without(*held)
			}
		}
	}
	m.do(Readmit{})
}

// A Request is a command that Route is asked about, and the state of the node that changes between two Steps.
type Request struct {
	Slot  slots.Slot
	Keyed bool // it has keys, or channels, in Slot

	Reads, Writes bool // data
	Flushes       bool // it writes, and names no key
	Publishes     bool
	PubSub        bool // it is about channels only

	ReadOnly bool          // its client accepts a replica's data
	HeldFor  time.Duration // so far

	Now       Instant // only a primary needs it
	Loading   bool
	Following bool // the node is connected to its primary, and has its data
}

// A Verdict says what becomes of a command.
type Verdict uint8

// Those after Moved are errors, and have their names.
const (
	Run Verdict = iota
	Hold
	Moved // to the primary of its slot

	Loading
	ClusterDown
	Unserved
	PrimaryDown
	ReadOnly
	NoReplicas
	CannotLog
)

// Route decides on a command that the Admission has not let through.
func (m *Machine) Route(r Request) Verdict {
	verdict := m.place(r)
	switch s := &m.admitted; {
	case verdict == Hold && r.HeldFor > m.patience() && m.current.Sharded():
		return ClusterDown
	case verdict == Hold && r.HeldFor > m.patience():
		return PrimaryDown
	case verdict != Run || !r.Writes:
		return verdict
	case r.Loading:
		return Loading
	case !s.leading:
		return ReadOnly
	case s.cannotLog:
		return CannotLog
	case s.tooFew:
		return NoReplicas
	}
	return Run
}

// place returns Run if this node is the place for a command.
func (m *Machine) place(r Request) Verdict {
	switch {
	case !r.Reads && !r.Writes && !r.Keyed && (!r.Publishes || m.primary == nil && m.Sharded()):
		return Run
	case m.current == nil && r.Loading:
		return Loading
	case m.current == nil:
		return ClusterDown
	case m.current.Sharded():
		return m.placeSharded(r)
	}
	return m.placeUnsharded(r)
}

func (m *Machine) placeSharded(r Request) Verdict {
	for _, held := range m.admitted.held() {
		if held != nil && (r.Flushes || r.Keyed && held.Has(r.Slot)) {
			return Hold
		}
	}
	owner := m.shard
	if r.Keyed {
		owner = m.current.Owner(r.Slot)
		if owner == nil {
			return Unserved
		}
	}
	onlyReads := !r.Writes && !r.Publishes
	switch {
	case owner == nil: // a node without a role shows no keys
		return Run
	case owner != m.shard:
	case m.primary != nil:
		return m.placeAtPrimary(r)
	case m.handover().To == m.self:
		return Hold
	case !r.Keyed && r.Reads && m.deposed && !r.Loading: // its clients take it for the primary, and nothing redirects them
		return Hold
	case !r.Keyed && m.role.Addr != "", onlyReads && (r.ReadOnly && m.holdsShard(r) || r.PubSub):
		return Run
	}
	if m.awaitsPrimary(owner) {
		return Hold
	}
	if m.departure != nil {
		m.departure.redirected = true
	}
	return Moved
}

func (m *Machine) placeUnsharded(r Request) Verdict {
	switch shard := m.current.Owner(0); {
	case m.primary != nil:
		return m.placeAtPrimary(r)
	case !r.Reads && !r.Writes && m.handover().To != m.self:
		return Run
	case r.Loading:
		return Loading
	case shard == nil || m.awaitsPrimary(shard) || shard.Handover.To == m.self:
		return Hold
	case r.Writes:
		return ReadOnly
	case m.shard == nil || !m.holdsShard(r):
		return PrimaryDown
	}
	return Run
}

func (m *Machine) placeAtPrimary(r Request) Verdict {
	if !m.primary.leased && r.Now >= m.primary.expectsUntil {
		m.primary.asked = true
		return Hold
	}
	if m.hasYielded() || m.handover().ID != 0 && (r.Writes || r.Publishes) {
		return Hold
	}
	return Run
}

// Redirect returns the node that a command has been Moved to.
func (m *Machine) Redirect(r Request) *topology.Node {
	owner := m.shard
	if r.Keyed {
		owner = m.current.Owner(r.Slot)
	}
	return m.current.Node(owner.Primary.ID)
}

// awaitsPrimary reports whether a shard has no primary to send clients to: none, or an earlier run of this node.
func (m *Machine) awaitsPrimary(shard *topology.Shard) bool {
	return shard.Fenced() || shard.Primary.ID == m.self.ID && !m.registration.superseded
}

// holdsShard reports whether a replica has its shard's data, if perhaps not the latest.
func (m *Machine) holdsShard(r Request) bool { return r.Following || m.shard.IsInSync(m.self) }

// patience is how long a command waits for its shard to be able to serve. It outlasts a handover that stalls.
func (m *Machine) patience() time.Duration {
	if m.handover().ID != 0 {
		return (2 + topology.HandoverLimit) * m.current.DownAfter
	}
	return 2 * m.current.DownAfter
}
