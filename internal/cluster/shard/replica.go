package shard

import "github.com/slotkv/slotkv/pkg/replication"

// replica is what a Machine keeps while it does not lead.
type replica struct {
	// candidacy and orphaned are as a report has them.
	candidacy, orphaned replication.Epoch

	unheard, starved replication.Deadline
}

func (m *Machine) stepReplica(now Instant, c *Conditions) {
	r := &m.replica
	r.candidacy = 0
	switch {
	case m.shard == nil:
	case !m.shard.Fenced():
		m.watchPrimary(now, c)
	case c.Loading:
	case c.StoredMap < m.current.Recovery.First.Version: // Until then, a restart could make it follow the old sentinels again.
	default:
		m.stand(now)
	}
}

// stand makes the node a candidate in its fenced shard, once no lease that it gave can still be running.
func (m *Machine) stand(now Instant) {
	if ends := m.promise.Ends(m.current.Timing()); now < ends {
		m.due = min(m.due, ends)
		return
	}
	m.replica.candidacy = m.shard.Epoch
}

// watchPrimary notices that the primary has gone, or that the log's connection has died without a word. That
// connection is silent whenever nothing is written, so only the heartbeats can tell.
func (m *Machine) watchPrimary(now Instant, c *Conditions) {
	r, contact, downAfter := &m.replica, m.promise.Contact(), m.current.DownAfter
	r.orphaned = 0
	if contact.Lost {
		r.orphaned = m.role.Epoch
	}
	quiet := c.LinkQuiet > downAfter/2
	unheard := r.unheard.Passed(quiet && contact.Lost, now, downAfter/4, &m.due)
	starved := r.starved.Passed(quiet && contact.End > c.End, now, 2*downAfter, &m.due)
	if unheard || starved {
		r.unheard, r.starved = replication.Deadline{}, replication.Deadline{}
		m.do(Redial{})
	}
}
