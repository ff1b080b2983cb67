package ledger

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/slotkv/slotkv/internal/cluster/planner"
)

// Found starts a new cluster with the given voters. Only one of them may call it; the others Enter the
// cluster when it asks for their votes.
func (l *Ledger) Found(voters []string) error {
	if err := l.store.Enter(newID(), voters); err != nil {
		return err
	}
	l.bootstrap()
	return nil
}

func (l *Ledger) bootstrap() {
	var group raft.Configuration
	for _, id := range l.store.Identity().Founders {
		group.Servers = append(group.Servers, raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)})
	}
	if len(group.Servers) == 0 {
		return
	}
	if err := l.await(l.raft.BootstrapCluster(group)); err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
		l.machine.fail(fmt.Errorf("founding the cluster: %w", err))
	}
}

// Seats returns the group as this sentinel knows it, with only ID and Voter set.
func (l *Ledger) Seats() (seats []planner.Seat) {
	for _, server := range l.raft.GetConfiguration().Configuration().Servers {
		seats = append(seats, planner.Seat{ID: string(server.ID), Seated: true, Voter: server.Suffrage == raft.Voter})
	}
	return seats
}

// Reseat carries out a change of the group.
func (l *Ledger) Reseat(change planner.Reseat) error {
	id, addr := raft.ServerID(change.ID), raft.ServerAddress(change.ID)
	switch change.Action {
	case planner.AddSpare:
		return l.await(l.raft.AddNonvoter(id, addr, 0, callTimeout))
	case planner.AddVoter:
		return l.await(l.raft.AddVoter(id, addr, 0, callTimeout))
	case planner.Remove:
		return l.await(l.raft.RemoveServer(id, 0, callTimeout))
	case planner.HandOver:
		return l.await(l.raft.LeadershipTransferToServer(id, addr))
	}
	panic("no handler for " + change.Action)
}
