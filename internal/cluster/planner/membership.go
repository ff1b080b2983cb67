package planner

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// ReplaceAfter is how long a sentinel must be silent before it can be removed from the Raft group.
	ReplaceAfter = 3 * time.Second
	// transferAfter is how long another voter must hear more nodes than the leader before the leadership is transferred to it.
	transferAfter = time.Second
	// nonvoterWait is how long a nonvoter waits before a voter is removed for it. If the nonvoter is an old
	// sentinel whose folder was emptied, its old id no longer counts as live by then.
	nonvoterWait = 1500 * time.Millisecond
)

// A RaftServer is a sentinel as the leader sees it.
type RaftServer struct {
	ID       string
	InGroup  bool // it is in the Raft group, and gets the log
	Voter    bool
	Live     bool
	Silence  time.Duration
	CaughtUp bool // it has the leader's map
	Hears    int  // how many nodes are up in its opinion
}

// A MembershipAction is a kind of change to the Raft group.
type MembershipAction string

// The changes to the group. Each reads as a phrase before a sentinel's name.
const (
	AddNonvoter        MembershipAction = "added as a spare"
	AddVoter           MembershipAction = "gave a vote to"
	RemoveServer       MembershipAction = "removed"
	TransferLeadership MembershipAction = "handed the lead to"
)

// A MembershipChange is a change to the group. The zero value means none.
type MembershipChange struct {
	Action MembershipAction
	ID     string
}

// A MembershipPlanner decides, for the leader, who is in the Raft group. A blank sentinel joins as a nonvoter, and
// gets a dead voter's place once it has the map. A new leader starts with the zero value.
type MembershipPlanner struct {
	bestConnected string // the voter that hears the most nodes, if that is more than the leader does
	bestSince     Instant
	nonvoter      string // the next to get a vote
	nonvoterSince Instant
}

// Step returns the next change, given the leader, the other sentinels and the number of voters wanted.
func (p *MembershipPlanner) Step(now Instant, leader RaftServer, others []RaftServer, wanted int) MembershipChange {
	first := func(match func(RaftServer) bool) string {
		if i := slices.IndexFunc(others, match); i >= 0 {
			return others[i].ID
		}
		return ""
	}
	voters := 1
	live := 1
	best := leader
	for _, server := range others {
		if server.Voter {
			voters++
		}
		if server.Voter && server.Live {
			live++
		}
		if server.Voter && server.Live && server.CaughtUp && server.Hears > best.Hears {
			best = server
		}
	}
	if best.ID != p.bestConnected {
		p.bestConnected = best.ID
		p.bestSince = now
	}
	var (
		newcomer     = first(func(s RaftServer) bool { return !s.InGroup && s.Live })
		nonvoter     = first(func(s RaftServer) bool { return s.InGroup && !s.Voter && s.Live && s.CaughtUp })
		deadVoter    = first(func(s RaftServer) bool { return s.Voter && s.Silence >= ReplaceAfter })
		deadNonvoter = first(func(s RaftServer) bool { return s.InGroup && !s.Voter && s.Silence >= ReplaceAfter })
	)
	if nonvoter != p.nonvoter {
		p.nonvoter = nonvoter
		p.nonvoterSince = now
	}
	switch {
	case newcomer != "":
		return MembershipChange{AddNonvoter, newcomer}
	case nonvoter != "" && voters < wanted:
		return MembershipChange{AddVoter, nonvoter}
	case nonvoter != "" && deadVoter != "" && live > (voters-1)/2 && now-p.nonvoterSince >= nonvoterWait:
		// Raft may hear a voter before the gossip does. If that one went, no majority might ever be left.
		return MembershipChange{RemoveServer, deadVoter}
	case deadNonvoter != "":
		return MembershipChange{RemoveServer, deadNonvoter}
	case p.bestConnected != leader.ID && now-p.bestSince >= transferAfter:
		// Only the leader acts on reports, so the shard of a node that it cannot hear would be stuck.
		p.bestSince = now
		return MembershipChange{TransferLeadership, p.bestConnected}
	}
	return MembershipChange{}
}

// CheckRemoveServer says why an operator may not remove a sentinel from the group.
func CheckRemoveServer(servers []RaftServer, id string) error {
	i := slices.IndexFunc(servers, func(server RaftServer) bool { return server.ID == id && server.InGroup })
	if i < 0 {
		return fmt.Errorf("no sentinel has the id %.64q", id)
	}
	var voters, left int
	for _, server := range servers {
		if server.Voter {
			voters++
		}
		if server.Voter && server.Live && server.ID != id {
			left++
		}
	}
	switch {
	case left <= voters/2:
		return fmt.Errorf("without that sentinel only %d of %d would be up, which is no majority; first start a blank one for each that is down", left, voters)
	case servers[i].Live:
		return errors.New("that sentinel is up, and would join again; stop it first")
	}
	return nil
}
