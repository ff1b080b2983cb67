package sentinel

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
)

const membershipEvery = 100 * time.Millisecond

// manageMembership founds the Raft group, replaces its dead servers while this sentinel leads, and logs who leads.
func (s *sentinel) manageMembership(ctx context.Context) {
	var membership planner.MembershipPlanner
	var logged string
	for tick := time.Tick(membershipEvery); ctx.Err() == nil; {
		var state string
		if s.store.Cluster() == "" {
			state = s.tryBootstrap()
		} else {
			state = s.leadership()
		}
		if state != logged && state != "" {
			logged = state
			s.Logger.Info(state)
		}
		s.rememberPeers()
		s.followRecoveries()
		if m := s.raft.Map(); m != nil && s.raft.Leading() {
			now, _, own := s.nodes.observe(m)
			// A failure is logged, and the next step proposes the change again.
			_ = s.changeMembership(membership.Step(now, planner.RaftServer{ID: s.id, Hears: own.Hears()}, s.otherServers(m.Version), s.Sentinels))
		} else {
			membership = planner.MembershipPlanner{}
		}
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
}

func (s *sentinel) leadership() string {
	switch leader := s.raft.Leader(); leader {
	case "":
		return "the sentinels have no leader"
	case s.id:
		return "this sentinel leads"
	default:
		return s.name(leader) + " leads"
	}
}

func (s *sentinel) name(id string) string {
	return fmt.Sprintf("sentinel %.8s at %s", id, s.addrOf(id))
}

func (s *sentinel) addrOf(id string) string {
	if id == s.id {
		return s.gossip.Addr()
	}
	for _, peer := range s.gossip.Peers() {
		if peer.ID == id {
			return peer.Addr
		}
	}
	return s.store.Identity().Addrs[id]
}

// sentinelAddrs lists the other sentinels that are heard.
func (s *sentinel) sentinelAddrs() topology.SentinelAddrs {
	addrs := topology.SentinelAddrs{Self: s.id, Addrs: make(map[string]string)}
	for _, peer := range s.gossip.Peers() {
		if peer.Live() {
			addrs.Addrs[peer.ID] = peer.Addr
		}
	}
	return addrs
}

func hasServer(servers []planner.RaftServer, id string) bool {
	return slices.ContainsFunc(servers, func(server planner.RaftServer) bool { return server.ID == id })
}

// otherServers describes every other sentinel that is in the group or has been heard.
func (s *sentinel) otherServers(mapVersion uint64) []planner.RaftServer {
	servers := slices.DeleteFunc(s.raft.Servers(), func(server planner.RaftServer) bool { return server.ID == s.id })
	for i := range servers {
		servers[i].Silence = time.Since(s.started)
	}
	for _, peer := range s.gossip.Peers() {
		i := slices.IndexFunc(servers, func(server planner.RaftServer) bool { return server.ID == peer.ID })
		if i < 0 {
			i = len(servers)
			servers = append(servers, planner.RaftServer{ID: peer.ID})
		}
		server := &servers[i]
		server.Live = peer.Live()
		server.Silence = peer.Silence()
		server.CaughtUp = peer.MapVersion >= mapVersion
		server.Hears = peer.Opinion.Hears()
	}
	return servers
}

func (s *sentinel) changeMembership(change planner.MembershipChange) error {
	if change == (planner.MembershipChange{}) {
		return nil
	}
	what := fmt.Sprintf("%s %s", change.Action, s.name(change.ID))
	if err := s.raft.ChangeMembership(change); err != nil {
		s.Logger.Warn("may not have "+what, "error", err)
		return err
	}
	if _, err := s.commit(planner.Change{Note: &planner.Note{Text: what}}); err != nil { // as after handing over the lead
		s.Logger.Info(what)
	}
	return nil
}

// rememberPeers stores where the group is, so that it can meet again when --join has gone out of date,
// and forgets the sentinels that are neither in it nor heard.
func (s *sentinel) rememberPeers() {
	servers := s.raft.Servers()
	addrs := make(map[string]string)
	for _, server := range servers {
		if addr := s.addrOf(server.ID); server.ID != s.id && addr != "" {
			addrs[server.ID] = addr
		}
	}
	if err := s.store.SaveAddrs(addrs); err != nil {
		s.fail(fmt.Errorf("writing to %s: %w", s.Dir, err))
	}
	for _, peer := range s.gossip.Peers() {
		if peer.Silence() >= planner.ReplaceAfter && !hasServer(servers, peer.ID) {
			s.gossip.Forget(peer.ID)
		}
	}
}
