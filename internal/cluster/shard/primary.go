package shard

import (
	"errors"
	"fmt"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// giveUpEvery is how often held replies are given up once the shard has been unable to release them for too long.
	giveUpEvery = 100 * time.Millisecond
	// deleteAfter is how long a slot must have been shed before its keys go. By then the replicas too have
	// stopped serving reads of them.
	deleteAfter = time.Second
)

// primary is what a Machine keeps while it leads.
type primary struct {
	request topology.InSyncRequest

	leased     bool
	asked      bool    // a command waits for the lease
	usedAt     Instant // when something last needed it
	wantsLease bool
	// A primary that has let the lease lapse, and has lately heard its replicas, runs commands while it gets the
	// lease back, since the gate holds their replies. It does so until expectsUntil, which is at most expectedBy.
	expectsUntil, expectedBy Instant

	stuck    bool // it lacks the lease that it wants, or cannot log
	giveUpAt Instant

	shed     *slots.Set // at the last look; nil if there were none
	deleteAt Instant
}

// Gate returns which replies may leave. now must have been read after their commands ran.
func (m *Machine) Gate(now Instant, c *Conditions) replication.Gate {
	if m.primary == nil {
		return replication.Gate{Safe: min(c.End, c.logged(c.Fsync == Always)), Leased: true}
	}
	safe, leaseEnd := m.gate.pass(c, m.receipts.inForce())
	return replication.Gate{Safe: safe, Leased: now < leaseEnd}
}

func (m *Machine) stepPrimary(now Instant, c *Conditions) {
	p := m.primary
	m.demandLease(now, c)
	request, due := m.gate.Step(now, replication.Primary{
		End: c.End, Worked: c.Worked, WantsLease: p.wantsLease, Async: c.Async, MinReplicas: c.MinReplicas,
		Stopping: m.stopping(), StallAfter: c.StallAfter,
	})
	p.request = topology.InSyncRequest(request)
	m.due = min(m.due, due)
	for _, replica := range m.gate.Dropped() {
		m.do(ReportLate{replica})
	}

	gate := m.Gate(now, c)
	committed, leaseEnd := m.gate.Committed(c.End)
	if p.wantsLease && gate.Leased {
		m.due = min(m.due, leaseEnd)
	}
	if p.wantsLease && p.leased && !gate.Leased {
		m.do(Invalidate{})
	}
	p.leased = gate.Leased
	p.expectsUntil = m.gate.HeardUntil()
	if p.wantsLease {
		p.expectsUntil = min(p.expectsUntil, p.expectedBy)
	}
	abandons := m.gate.abandons(c)
	if m.outOfPatience(now, c) || abandons {
		m.do(GiveUp{gate})
	}

	// It yields once the replicas have the whole log, and this gate releases every reply. Those that wait
	// for a broken disk are never released.
	drained := committed >= c.End && gate.Leased && (gate.Safe == c.End || c.DiskFault)
	if id := m.handover().ID; id != 0 && drained {
		m.yielded = id
	}
	if m.move != nil {
		m.stepMove(c)
	}
	m.deleteShedSlots(now, c)
}

// demandLease keeps the lease up from when something needs it until nothing has for down-after. A quiet
// primary lets it lapse, which spares it most heartbeats, and the next reply waits for one.
func (m *Machine) demandLease(now Instant, c *Conditions) {
	p := m.primary
	if c.InUse || p.asked || m.handover().ID != 0 {
		p.usedAt = now
	}
	p.asked = false
	wants := now-p.usedAt < m.current.DownAfter
	if wants && !p.wantsLease {
		m.do(Beat{})
		p.expectedBy = now + m.current.Timing().Lease
	}
	p.wantsLease = wants
}

// outOfPatience reports whether the replies that are held have waited long enough for a lease or a broken disk.
func (m *Machine) outOfPatience(now Instant, c *Conditions) bool {
	p := m.primary
	was := p.stuck
	p.stuck = p.wantsLease && !p.leased || c.DiskFault
	if p.stuck && !was {
		p.giveUpAt = now + m.patience()
	}
	if !p.stuck || now < p.giveUpAt {
		return false
	}
	p.giveUpAt = now + giveUpEvery
	return true
}

// hasYielded reports whether the shard's successor may be serving already.
func (m *Machine) hasYielded() bool { return m.yielded != 0 && m.yielded == m.handover().ID }

func (m *Machine) deleteShedSlots(now Instant, c *Conditions) {
	p := m.primary
	if now < p.deleteAt {
		return
	}
	p.deleteAt = now + deleteAfter
	earlier := p.shed
	p.shed = nil
	if m.shard.Shed == (slots.Set{}) || m.logEnded(c) || !m.record.stored(c) {
		return
	}
	p.shed = new(slotsToDelete(m.current, m.shard))
	if earlier != nil {
		m.do(Delete{earlier.Intersect(*p.shed)})
	}
}

// slotsToDelete returns the slots whose keys a primary is to delete. Only the map's record of a flip or an abort
// makes one so: a slot that the map merely gives to another shard may have its only copy here.
func slotsToDelete(m *topology.Map, shard *topology.Shard) slots.Set {
	shed := shard.Shed.Without(shard.Slots)
	if move := m.ActiveMove(shard.ID); move != nil {
		shed = shed.Without(move.Attempt.Slots)
	}
	return shed
}

// logEnded reports whether a primary must add nothing to its log.
func (m *Machine) logEnded(c *Conditions) bool {
	return c.DiskFault || c.Closing || m.handover().ID != 0
}

// InSyncReplicas returns how many replicas a primary has that are in the in-sync set and are to stay there.
func (m *Machine) InSyncReplicas() int {
	if m.primary == nil {
		return 0
	}
	_, inSync := m.gate.Counted()
	return inSync
}

// CanServe reports whether a primary has the lease, or can expect it within a round trip.
func (m *Machine) CanServe() bool { return m.primary != nil && (m.primary.leased || m.gate.HearsAll()) }

// A Follower is a primary's handle on one replica, for one epoch. What it is told after that changes nothing.
type Follower struct {
	quorum *replication.Quorum[topology.Member]
	member topology.Member
}

// Follower returns the handle on a caller that takes this node for the primary of an epoch, or why it is wrong.
func (m *Machine) Follower(caller topology.Member, epoch replication.Epoch) (Follower, error) {
	if m.primary == nil || m.role.Epoch != epoch {
		return Follower{}, fmt.Errorf("this node is not the primary of epoch %d", epoch)
	}
	if node := m.current.Node(caller.ID); node == nil || node.Member != caller || node.Shard != m.shard.ID || node.ID == m.self.ID {
		return Follower{}, errors.New("the caller is no replica of this shard")
	}
	return Follower{m.gate.Quorum, caller}, nil
}

// Link reports whether the replica may have the log now. Any earlier stream to it must have been closed.
func (f Follower) Link(resumes bool) bool { return f.quorum.Link(f.member, resumes) }

// Unlinked says that its stream has ended.
func (f Follower) Unlinked() { f.quorum.Unlinked(f.member) }

// Acked takes an acknowledgement.
func (f Follower) Acked(ack replication.Ack) { f.quorum.Acked(f.member, ack) }

// NewPulse is for a new lease connection.
func (f Follower) NewPulse() *replication.Pulse { return f.quorum.NewPulse(f.member) }

// Answered takes what the Pulse has returned.
func (f Follower) Answered(answer replication.Answer) { f.quorum.Answered(f.member, answer) }
