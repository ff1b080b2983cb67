package shard

// stopLimit is how many times down-after a node that is told to stop waits to be relieved of its role.
const stopLimit = 4

// A departure is the time between the request to stop and the stop.
type departure struct {
	deadline   Instant
	neededAt   Instant // by its shard, or by a client
	redirected bool    // a client, since the last Step
}

// Depart is for a request to stop. It reports whether the node must wait for Exit, which comes once the shard and
// the clients can do without it, or it has waited long enough. A second request does not wait.
func (m *Machine) Depart(now Instant, c *Conditions) (wait bool) {
	if m.departure != nil || !m.needed(c) {
		return false
	}
	m.departure = &departure{deadline: now + stopLimit*m.current.DownAfter, neededAt: now}
	return true
}

// needed reports whether the shard would stall if the node stopped now, and the sentinels can prevent that.
func (m *Machine) needed(c *Conditions) bool {
	if m.shard == nil || !m.shard.IsInSync(m.self) || !c.Connected {
		return false
	}
	return len(m.shard.InSync) > 1 || m.primary != nil && m.gate.HasFollower()
}

func (m *Machine) stopping() bool { return m.departure != nil || m.closing }

func (m *Machine) stepDeparture(now Instant, c *Conditions) {
	d := m.departure
	if d == nil {
		return
	}
	if d.redirected || m.needed(c) {
		d.neededAt = now
	}
	d.redirected = false
	if at := min(d.neededAt+m.current.DownAfter/2, d.deadline); now < at {
		m.due = min(m.due, at)
		return
	}
	m.departure = nil
	m.closing = true
	m.do(Exit{})
}
