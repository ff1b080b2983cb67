package shard

import (
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A Role is what a map asks of a node, which must leave one before it takes another. The zero Role asks nothing.
type Role struct {
	Epoch   replication.Epoch
	Primary topology.Member // zero if the shard is fenced
	Addr    string          // of the primary, if that is another node
}

// roleIn returns a member's shard and role, or neither if the map has none for this run of the node.
func roleIn(m *topology.Map, self topology.Member) (*topology.Shard, Role) {
	me := m.Node(self.ID)
	if me == nil || me.Member != self || m.Shard(me.Shard) == nil {
		return nil, Role{}
	}
	shard := m.Shard(me.Shard)
	r := Role{Epoch: shard.Epoch, Primary: shard.Primary}
	if primary := m.Node(shard.Primary.ID); primary != nil && primary.ID != self.ID {
		r.Addr = primary.Addr
	}
	return shard, r
}

// followMap acts on the newest map. Leaving a role is a Step of its own, so that the next role starts from
// where the log has finally ended.
func (m *Machine) followMap(now Instant, c *Conditions) {
	shard, role := roleIn(m.newest, m.self)
	if role != m.role && m.role != (Role{}) {
		m.leaveRole(now, c)
		return
	}
	before := m.owned()
	m.current = m.newest
	m.shard = shard
	superseded := m.registration.observe(m.current, m.self)
	m.receipts.observe(shard, m.self)
	m.record.observe(m.current.Version, before, m.owned())
	if role != m.role {
		m.takeRole(role, now, c)
	}
	if shard != nil && !shard.Fenced() && shard.IsInSync(m.self) {
		m.deposed = false
	}
	if m.primary != nil {
		for _, former := range m.gate.observe(m.current, shard) {
			m.do(Unlink{former})
		}
	}
	m.followMoves(c)
	m.readmit(c)
	m.do(Remapped{Lost: before.Without(m.owned()), Superseded: superseded})
}

func (m *Machine) leaveRole(now Instant, c *Conditions) {
	m.promise.Withdraw()
	if m.primary != nil {
		m.deposed = true
		m.do(Resign{Last: m.Gate(now, c), CloseClients: !m.Sharded()})
	}
	m.endMove()
	m.do(Detach{})
	m.role = Role{}
	m.primary = nil
	m.replica = replica{}
	m.readmit(c)
}

func (m *Machine) takeRole(role Role, now Instant, c *Conditions) {
	m.role = role
	switch {
	case role.Primary == m.self:
		begun := c.History.Branch(role.Epoch, c.End)
		m.gate = newCommitGate(replication.NewQuorum(m.self, m.current.Timing(), c.End), begun)
		m.primary = &primary{usedAt: now, wantsLease: true}
		m.do(Lead{begun})
	case role.Addr != "":
		m.gate = nil
		m.do(Follow{Role: role, Term: m.promise.Withdraw()})
	}
}

// Knows reports whether the node has acted on a map of this version or a later one. A peer's requests wait for that.
func (m *Machine) Knows(version uint64) bool { return m.current != nil && m.current.Version >= version }

// Registered reports whether the map has this run.
func (m *Machine) Registered() bool { return m.registration.has }

// A registration tracks whether the map has this run of the node, or a later one.
type registration struct {
	ancestors  []topology.RunID // the earlier runs of this folder, which do not supersede this one
	had, has   bool             // this run has been in a map; it is in the latest
	superseded bool             // a run on a copy of the folder has taken the place
}

// newRegistration takes the receipts that the folder held when the run started.
func newRegistration(earlier []topology.Receipt) (r registration) {
	for _, receipt := range earlier {
		r.ancestors = append(r.ancestors, receipt.Run)
	}
	return r
}

// observe takes in a map, and reports whether the run has just been superseded.
func (r *registration) observe(m *topology.Map, self topology.Member) bool {
	node := m.Node(self.ID)
	was := r.superseded
	r.has = node != nil && node.Member == self
	r.had = r.had || r.has
	r.superseded = r.had && !r.has && node != nil && node.Run != "" && !slices.Contains(r.ancestors, node.Run)
	return r.superseded && !was
}
