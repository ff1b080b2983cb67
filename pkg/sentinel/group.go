package sentinel

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
)

const tendEvery = 100 * time.Millisecond

// tendGroup founds the sentinels' group, keeps it whole, and logs who leads it.
func (s *sentinel) tendGroup(ctx context.Context) {
	var usher planner.Usher
	var logged string
	for tick := time.Tick(tendEvery); ctx.Err() == nil; {
		var state string
		if s.store.Cluster() == "" {
			state = s.tryToFound()
		} else {
			state = s.leadership()
		}
		if state != logged && state != "" {
			logged = state
			s.Logger.Info(state)
		}
		s.rememberPeers()
		if m := s.ledger.Map(); m != nil && s.ledger.Leading() {
			now, _, own := s.nodes.observe(m)
			// A failure is logged, and the usher asks again.
			_ = s.reseat(usher.Step(now, planner.Seat{ID: s.id, Hears: own.Hears()}, s.otherSeats(m.Version), s.Sentinels))
		} else {
			usher = planner.Usher{}
		}
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
}

func (s *sentinel) leadership() string {
	switch leader := s.ledger.Leader(); leader {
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
		return s.mesh.Addr()
	}
	for _, peer := range s.mesh.Peers() {
		if peer.ID == id {
			return peer.Addr
		}
	}
	return s.store.Identity().Addrs[id]
}

// roll lists the other sentinels that are heard.
func (s *sentinel) roll() topology.Roll {
	roll := topology.Roll{Self: s.id, Addrs: make(map[string]string)}
	for _, peer := range s.mesh.Peers() {
		if peer.Live() {
			roll.Addrs[peer.ID] = peer.Addr
		}
	}
	return roll
}

func hasSeat(seats []planner.Seat, id string) bool {
	return slices.ContainsFunc(seats, func(seat planner.Seat) bool { return seat.ID == id })
}

// otherSeats describes every other sentinel that is in the group or has been heard.
func (s *sentinel) otherSeats(mapVersion uint64) []planner.Seat {
	seats := slices.DeleteFunc(s.ledger.Seats(), func(seat planner.Seat) bool { return seat.ID == s.id })
	for i := range seats {
		seats[i].Silence = time.Since(s.started)
	}
	for _, peer := range s.mesh.Peers() {
		i := slices.IndexFunc(seats, func(seat planner.Seat) bool { return seat.ID == peer.ID })
		if i < 0 {
			i, seats = len(seats), append(seats, planner.Seat{ID: peer.ID})
		}
		seat := &seats[i]
		seat.Live, seat.Silence, seat.CaughtUp, seat.Hears = peer.Live(), peer.Silence(), peer.MapVersion >= mapVersion, peer.Opinion.Hears()
	}
	return seats
}

func (s *sentinel) reseat(change planner.Reseat) error {
	if change == (planner.Reseat{}) {
		return nil
	}
	what := fmt.Sprintf("%s %s", change.Action, s.name(change.ID))
	if err := s.ledger.Reseat(change); err != nil {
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
	seats, addrs := s.ledger.Seats(), make(map[string]string)
	for _, seat := range seats {
		if addr := s.addrOf(seat.ID); seat.ID != s.id && addr != "" {
			addrs[seat.ID] = addr
		}
	}
	if err := s.store.Remember(addrs); err != nil {
		s.fail(fmt.Errorf("writing to %s: %w", s.Dir, err))
	}
	for _, peer := range s.mesh.Peers() {
		if peer.Silence() >= planner.ReplaceAfter && !hasSeat(seats, peer.ID) {
			s.mesh.Forget(peer.ID)
		}
	}
}
