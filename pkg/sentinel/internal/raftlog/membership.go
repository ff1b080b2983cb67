package raftlog

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/slotkv/slotkv/internal/cluster/planner"
)

// Bootstrap starts a new cluster with the given voters. Only one of them may call it; the others call
// Store.Join when it asks for their votes.
func (l *Log) Bootstrap(voters []string) error {
	if err := l.store.Join(Group{Cluster: newID()}, voters); err != nil {
		return err
	}
	l.storeFirstConfiguration()
	return nil
}

func (l *Log) storeFirstConfiguration() {
	var group raft.Configuration
	for _, id := range l.store.Identity().Founders {
		group.Servers = append(group.Servers, raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)})
	}
	if len(group.Servers) == 0 {
		return
	}
	if err := l.await(l.raft.BootstrapCluster(group)); err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
		l.fsm.fail(fmt.Errorf("founding the cluster: %w", err))
	}
}

// Servers returns the Raft configuration as this sentinel knows it, with only ID, InGroup and Voter set.
func (l *Log) Servers() (servers []planner.RaftServer) {
	for _, server := range l.raft.GetConfiguration().Configuration().Servers {
		servers = append(servers, planner.RaftServer{ID: string(server.ID), InGroup: true, Voter: server.Suffrage == raft.Voter})
	}
	return servers
}

// ChangeMembership carries out a change of the group.
func (l *Log) ChangeMembership(change planner.MembershipChange) error {
	id := raft.ServerID(change.ID)
	addr := raft.ServerAddress(change.ID)
	switch change.Action {
	case planner.AddNonvoter:
		return l.await(l.raft.AddNonvoter(id, addr, 0, callTimeout))
	case planner.AddVoter:
		return l.await(l.raft.AddVoter(id, addr, 0, callTimeout))
	case planner.RemoveServer:
		return l.await(l.raft.RemoveServer(id, 0, callTimeout))
	case planner.TransferLeadership:
		return l.await(l.raft.LeadershipTransferToServer(id, addr))
	}
	panic("no handler for " + change.Action)
}
