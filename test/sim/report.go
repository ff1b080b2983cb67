package sim

import (
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// sentinelSilence is when a node dials a sentinel again.
const sentinelSilence = 3 * time.Second

type sentinelLink struct {
	*caller
	hear func(*topology.Report) // at the sentinel, on this connection
}

func (n *node) receiveMap(m *topology.Map) {
	if (n.newest == nil || m.Version > n.newest.Version) && m.Replaces(n.seen(), n.self.ID) {
		n.newest = m
		n.storeMap(m)
		n.inLoop(func() { n.machine.Offer(m) })
	}
}

// renewReport sends the new report at once if it has news.
func (n *node) renewReport() {
	r := n.machine.Report(n.conditions())
	r.Cluster = "sim"
	r.Speaks = topology.Spoken()
	r.Addr = n.host.addr
	r.Seen = n.seen()
	if m := n.held(); m != nil {
		r.Recovered = m.Recovery.First.Version
	}
	r.Memory = n.memory()
	r.MaxMemory = n.host.maxMemory
	if r.Memory > 0 {
		r.Keys = 1
	}
	if n.diskFault {
		r.DiskFault = "the disk is full"
	}
	if n.migration != nil {
		r.Migration.Bytes = n.migration.progress
	}
	n.reportDue = false
	n.reportedAt = n.clock()
	old := n.reported
	news := r.IsNews(old)
	if news {
		n.narrateReport(&r)
	}
	if news || r.Position != old.Position || r.MaxMemory != old.MaxMemory || r.Committed != old.Committed || r.Seen != old.Seen || r.Migration != old.Migration {
		n.reported = new(r)
	}
	if news {
		n.sendReport()
	}
}

func (n *node) narrateReport(r *topology.Report) {
	old := n.reported
	if r.Candidacy != old.Candidacy && r.Candidacy != 0 {
		n.tell("%s: stands, with %d records of epoch %d", n.host.name, r.Position.Offset/recordSize, r.Position.Epoch)
	}
	if r.Yielded != old.Yielded {
		n.tell("%s: drained and yielded", n.host.name)
	}
	if r.Migration.Ready && !old.Migration.Ready && n.migration.imported != nil {
		n.tell("%s: its in-sync set has the slots", n.host.name)
	}
}

func (n *node) callSentinel(to *host) {
	l := new(sentinelLink)
	n.sentinels = append(n.sentinels, l)
	l.caller = n.call(func() *end {
		var s *sentinel
		var accepted *link
		first := n.reported
		l.hear = func(report *topology.Report) { s.hear(accepted, report) }
		e := n.dial(to, func(e *end) {
			s = to.sentinel
			accepted = to.sentinel.accept(e, n)
			s.hear(accepted, first)
		})
		e.expect(sentinelSilence)
		return e
	})
}

// sendReport needs no turn of the loop.
func (n *node) sendReport() {
	report := n.reported
	if n.clock()-n.reportedAt > busyDownAfter {
		stuck := *report
		stuck.Stuck = true
		report = &stuck
	}
	for _, l := range n.sentinels {
		hear := l.hear
		n.measure(l.peer.owner, report)
		l.send(func() { hear(report) })
	}
}
