package shard

import (
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

// news is the part of a report that the sentinels may be waiting for.
type news struct {
	state   newsState
	request topology.InSyncRequest
}

type newsState struct {
	current                      *topology.Map
	loading, diskFault, stopping bool
	candidacy, orphaned          replication.Epoch
	yielded                      uint64
	migration                    topology.MigrationProgress
}

func (m *Machine) news(c *Conditions) news {
	n := news{state: newsState{current: m.current, loading: c.Loading, diskFault: c.DiskFault, stopping: m.stopping(), yielded: m.yielded}}
	n.state.orphaned = m.replica.orphaned
	if !c.Loading {
		n.state.candidacy = m.replica.candidacy
	}
	if m.primary != nil {
		n.request = m.primary.request
	}
	if m.move != nil {
		n.state.migration = m.move.shared().progress
	}
	return n
}

func (m *Machine) announce(c *Conditions) {
	n, old := m.news(c), &m.announced
	if n.state != old.state || n.request.Version != old.request.Version || !slices.Equal(n.request.InSync, old.request.InSync) {
		m.announced = n
		m.do(Announce{})
	}
}

// Report returns the machine's share of a report. The driver adds its addresses, its sizes and the texts of its faults.
func (m *Machine) Report(c *Conditions) topology.Report {
	n := m.news(c)
	r := topology.Report{
		Member: m.self, Registered: m.registration.had, Loading: c.Loading, Stopping: n.state.stopping, Logs: c.Logs,
		Committed: m.gate.reported(c), Candidacy: n.state.candidacy, Orphaned: n.state.orphaned, Yielded: m.yielded,
		InSyncRequest: n.request, Migration: n.state.migration,
	}
	if m.registration.had && !m.registration.has {
		r.Ancestors = m.registration.ancestors
	}
	if m.current != nil {
		r.MapVersion = m.current.Version
	}
	if c.History.ID != "" {
		r.Position = replication.Stamp{History: c.History, Offset: c.End}.Position()
	}
	if r.Candidacy != 0 {
		r.Receipts = m.receipts.earlier
	}
	return r
}
