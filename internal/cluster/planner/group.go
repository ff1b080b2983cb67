package planner

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// ReplaceAfter is how long a sentinel must be silent before it can lose its seat.
	ReplaceAfter = 3 * time.Second
	// handOverAfter is how long another voter must hear more nodes than the leader to take its place.
	handOverAfter = time.Second
	// spareWait is how long a spare waits before a voter makes room for it. By then, the sentinel whose
	// folder was emptied to make the spare no longer counts as live.
	spareWait = 1500 * time.Millisecond
)

// A Seat is a sentinel as the leader sees it.
type Seat struct {
	ID       string
	Seated   bool // it is in the Raft group, and gets the log
	Voter    bool
	Live     bool
	Silence  time.Duration
	CaughtUp bool // it has the leader's map
	Hears    int  // nodes
}

// A SeatAction is a kind of change to the sentinels' group.
type SeatAction string

// The changes to the group. Each reads as a phrase before a sentinel's name.
const (
	AddSpare SeatAction = "added as a spare"
	AddVoter SeatAction = "gave a vote to"
	Remove   SeatAction = "removed"
	HandOver SeatAction = "handed the lead to"
)

// A Reseat is a change to the group. The zero value means none.
type Reseat struct {
	Action SeatAction
	ID     string
}

// An Usher keeps the group whole for its leader. A new leader starts with the zero value.
type Usher struct {
	rival      string // the voter that hears the most nodes, if that is more than the leader does
	rivalSince Instant
	spare      string // the next to get a vote
	spareSince Instant
}

// Step returns the next change, given the leader, the other sentinels and the number of voters wanted.
func (u *Usher) Step(now Instant, leader Seat, others []Seat, wanted int) Reseat {
	first := func(match func(Seat) bool) string {
		if i := slices.IndexFunc(others, match); i >= 0 {
			return others[i].ID
		}
		return ""
	}
	voters, live, keenest := 1, 1, leader
	for _, seat := range others {
		if seat.Voter {
			voters++
		}
		if seat.Voter && seat.Live {
			live++
		}
		if seat.Voter && seat.Live && seat.CaughtUp && seat.Hears > keenest.Hears {
			keenest = seat
		}
	}
	if keenest.ID != u.rival {
		u.rival, u.rivalSince = keenest.ID, now
	}
	var (
		newcomer  = first(func(s Seat) bool { return !s.Seated && s.Live })
		spare     = first(func(s Seat) bool { return s.Seated && !s.Voter && s.Live && s.CaughtUp })
		deadVoter = first(func(s Seat) bool { return s.Voter && s.Silence >= ReplaceAfter })
		deadSpare = first(func(s Seat) bool { return s.Seated && !s.Voter && s.Silence >= ReplaceAfter })
	)
	if spare != u.spare {
		u.spare, u.spareSince = spare, now
	}
	switch {
	case newcomer != "":
		return Reseat{AddSpare, newcomer}
	case spare != "" && voters < wanted:
		return Reseat{AddVoter, spare}
	case spare != "" && deadVoter != "" && live > (voters-1)/2 && now-u.spareSince >= spareWait:
		// Raft may hear a voter before the gossip does. If that one went, no majority might ever be left.
		return Reseat{Remove, deadVoter}
	case deadSpare != "":
		return Reseat{Remove, deadSpare}
	case u.rival != leader.ID && now-u.rivalSince >= handOverAfter:
		// Only the leader acts on reports, so the shard of a node that it cannot hear would be stuck.
		u.rivalSince = now
		return Reseat{HandOver, u.rival}
	}
	return Reseat{}
}

// CheckUnseat says why an operator may not remove a sentinel from the group.
func CheckUnseat(seats []Seat, id string) error {
	i := slices.IndexFunc(seats, func(seat Seat) bool { return seat.ID == id && seat.Seated })
	if i < 0 {
		return fmt.Errorf("no sentinel has the id %.64q", id)
	}
	var voters, left int
	for _, seat := range seats {
		if seat.Voter {
			voters++
		}
		if seat.Voter && seat.Live && seat.ID != id {
			left++
		}
	}
	switch {
	case left <= voters/2:
		return fmt.Errorf("without that sentinel only %d of %d would be up, which is no majority; first start a blank one for each that is down", left, voters)
	case seats[i].Live:
		return errors.New("that sentinel is up, and would join again; stop it first")
	}
	return nil
}
