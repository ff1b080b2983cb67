package sentinel

import (
	"context"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/release"
)

// probedStatus probes the other sentinels first, so that one that has only just stopped shows as down.
func (s *sentinel) probedStatus([]byte) (any, error) {
	s.gossip.Probe(context.Background())
	return s.status(nil)
}

// status names a leader only if it is this sentinel, so that no other view passes for the leader's.
func (s *sentinel) status([]byte) (any, error) {
	leading := s.raft.Leading()
	m := s.raft.Map()
	status := topology.Status{Map: m, Expected: s.Sentinels, Sentinels: []topology.SentinelStatus{{
		ID: s.id, Addr: s.gossip.Addr(), Up: true, Leader: leading, Build: release.Build(),
		Voter: slices.Contains(s.raft.Servers(), planner.RaftServer{ID: s.id, InGroup: true, Voter: true}),
	}}}
	builds := map[string]string{}
	for _, peer := range s.gossip.Peers() {
		builds[peer.ID] = peer.Build
	}
	for _, server := range s.otherServers(0) {
		if server.InGroup || server.Live {
			status.Sentinels = append(status.Sentinels, topology.SentinelStatus{
				ID: server.ID, Addr: s.addrOf(server.ID), Up: server.Live, Voter: server.Voter, Build: builds[server.ID],
			})
		}
	}
	slices.SortStableFunc(status.Sentinels, func(a, b topology.SentinelStatus) int { return strings.Compare(a.Addr, b.Addr) })
	if existing := s.bootstrap.existing.Load(); existing != nil && (m == nil || m.LastShard == 0) && existing.cluster != s.store.Cluster() {
		status.Forgotten = existing.text
	}
	if m == nil {
		return status, nil
	}
	_, view := s.view(m)
	status.Nodes = s.nodes.health(m)
	status.Waiting = view.Waiting()
	status.Stalled = view.Stalled()
	status.Options = m.Settings().Options
	if err := s.outdated(view); err != nil && leading {
		status.Outdated = err.Error()
	}
	for _, node := range m.Nodes {
		if leading && node.Down {
			status.Nodes[node.ID] = topology.Health{Report: status.Nodes[node.ID].Report}
		}
	}
	return status, nil
}

func (s *sentinel) events([]byte) (any, error) { return s.raft.Events(), nil }
