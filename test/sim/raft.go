package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
)

const (
	sentinels       = 3
	replaceAfter    = 2 // times down-after, which is short so that it happens
	electionTimeout = 250 * time.Millisecond
)

// raft stands for hashicorp/raft. There is one log, a leader needs a majority to add to it, and the others
// learn of that later. It is harsher than Raft in one way: a proposal may be committed long after it
// was made, even after those of a later leader, and more than once.
type raft struct {
	committed      *topology.Map
	index, terms   int
	era            int // rises when the sentinels are restored, after which no earlier proposal can be committed
	voters, spares []string
	leader         *sentinel // nil if there is none
	soundAt        instant   // when the leader last had a majority
}

func (w *world) sentinelHosts() []*host { return w.hosts[:sentinels] }

func (w *world) nodeHosts() []*host { return w.hosts[sentinels:] }

// hasMajority reports whether a sentinel runs, votes, and can talk with most voters.
func (w *world) hasMajority(s *sentinel) bool {
	if s == nil || !s.running() || !slices.Contains(w.raft.voters, s.id) {
		return false
	}
	votes := 0
	for _, h := range w.sentinelHosts() {
		if h.process.running() && slices.Contains(w.raft.voters, h.identity) && w.connects(s.host, h) {
			votes++
		}
	}
	return votes > len(w.raft.voters)/2
}

// stepRaft holds elections, and brings followers up to date.
func (w *world) stepRaft() {
	w.after(w.between(electionTimeout/5, electionTimeout/2), w.stepRaft)
	switch r := &w.raft; {
	case w.hasMajority(r.leader):
		r.soundAt = w.now
		w.replicate()
	case w.now-r.soundAt > w.between(electionTimeout, 3*electionTimeout):
		first := int(w.between(0, sentinels-1))
		for i := range sentinels {
			if w.elect(w.hosts[(first+i)%sentinels].sentinel) {
				break
			}
		}
	}
}

func (w *world) elect(s *sentinel) bool {
	if !w.hasMajority(s) {
		return false
	}
	w.tell("%s leads", s.host.name)
	w.raft.leader = s
	w.raft.soundAt = w.now
	s.planner = planner.Planner{ReplaceAfter: replaceAfter * w.downAfter}
	s.membership = planner.MembershipPlanner{}
	w.raft.terms++
	s.term = fmt.Sprint(w.raft.terms)
	s.learn(w.raft.committed, w.raft.index)
	s.own.opinion = s.detector.Opinion(s.uptime(), s.current)
	return true
}

func (w *world) replicate() {
	r := &w.raft
	m := w.raft.committed
	index := w.raft.index
	for _, h := range w.sentinelHosts() {
		s := h.sentinel
		if s != nil && s.current != m && (slices.Contains(r.voters, s.id) || slices.Contains(r.spares, s.id)) {
			r.leader.post(s.process, func() { s.learn(m, index) })
		}
	}
}

func (s *sentinel) propose(changes []planner.Change) {
	w := s.world
	s.proposing = true
	changes = planner.InTerm(s.current, s.term, changes)
	era := w.raft.era
	w.after(w.latency()+w.between(time.Millisecond, 10*time.Millisecond), func() {
		s.proposing = false
		sound := w.raft.leader == s && w.hasMajority(s)
		if sound {
			w.commit(changes...)
			s.run(func() { s.learn(w.raft.committed, w.raft.index) })
		}
		if !sound && w.oneIn(2) || w.oneIn(20) {
			w.after(w.between(0, 2*w.downAfter), func() {
				if era == w.raft.era {
					w.commit(changes...)
				}
			})
		}
	})
}

func (w *world) commit(changes ...planner.Change) {
	for _, change := range changes {
		w.checkChange(change)
		var err error
		w.raft.committed, err = planner.Apply(w.raft.committed, change)
		if err == nil && w.narrate != nil && !change.Quiet() {
			w.narrate(change.Describe(w.raft.committed))
		}
	}
	w.raft.index++
	w.checkGuarantee()
	for k := range key(keys) {
		w.checkInSyncSet(k)
	}
}

func (s *sentinel) changeMembership(change planner.MembershipChange) {
	if change == (planner.MembershipChange{}) || !s.hasMajority(s) {
		return
	}
	s.tell("%s %s", change.Action, change.ID)
	r := &s.raft
	named := func(id string) bool { return id == change.ID }
	switch change.Action {
	case planner.AddNonvoter:
		r.spares = append(r.spares, change.ID)
	case planner.AddVoter:
		r.voters = append(r.voters, change.ID)
		r.spares = slices.DeleteFunc(r.spares, named)
	case planner.RemoveServer:
		r.voters = slices.DeleteFunc(r.voters, named)
		r.spares = slices.DeleteFunc(r.spares, named)
	case planner.TransferLeadership:
		for _, h := range s.sentinelHosts() {
			if h.identity == change.ID {
				s.elect(h.sentinel)
			}
		}
	}
}
