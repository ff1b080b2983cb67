package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// The timing of the sentinels' gossip.
const (
	publishEvery = 200 * time.Millisecond
	stateTTL     = time.Second
)

// A sentinel drives package planner as pkg/sentinel does.
type sentinel struct {
	*process
	id      string
	started time.Duration
	current *topology.Map // nil until Raft has given it one
	index   int           // of the entry that made it
	term    string        // its last as the leader

	awake    planner.Clock
	detector planner.Detector
	links    []*link
	latest   map[topology.NodeID]*link // that brought a node's last report, while that is open
	hasNews  bool

	own   gossipState
	peers []gossipState // the latest of each other sentinel

	planner    planner.Planner
	membership planner.MembershipPlanner
	reports    map[topology.NodeID]*topology.Report
	proposing  bool
}

// A link is a node's connection.
type link struct {
	*end
	node   *node
	opened bool // by a report that was accepted
}

// A gossipState is what a sentinel tells the others.
type gossipState struct {
	id         string
	number     int
	opinion    planner.Opinion
	mapVersion uint64
	at         time.Duration // when it was sent or received, by the holder's clock
}

func (w *world) startSentinel(h *host) {
	if h.identity == "" {
		h.identity = fmt.Sprint(h.name, "/", h.runs+1)
	}
	s := &sentinel{
		process: w.newProcess(h), id: h.identity, detector: planner.Detector{DownAfter: w.downAfter},
		latest: map[topology.NodeID]*link{}, reports: map[topology.NodeID]*topology.Report{},
	}
	h.sentinel = s
	s.started = s.clock()
	s.own.number = h.runs << 32
	s.every(planner.TickEvery, s.watch)
	s.every(2*planner.TickEvery, s.manageMembership)
	s.every(topology.OffsetsEvery, s.sendOffsets)
}

func (s *sentinel) uptime() planner.Instant { return s.awake.Read(s.clock() - s.started) }

func (s *sentinel) accept(e *end, from *node) *link {
	l := &link{end: e, node: from}
	id := from.self.ID
	e.onClose = func() {
		s.links = slices.DeleteFunc(s.links, func(other *link) bool { return other == l })
		if s.latest[id] == l {
			delete(s.latest, id)
			s.detector.Closed(s.uptime(), id)
			s.wake()
		}
	}
	return l
}

func (s *sentinel) hear(l *link, report *topology.Report) {
	now := s.uptime()
	last, heard := s.detector.Latest(now, report.ID)
	var refusal error
	if s.current != nil && (last != report || report.Registered && !l.opened) {
		refusal = planner.Admit(s.current, report)
	}
	if errors.Is(refusal, planner.ErrSuperseded) {
		s.detector.HearSuperseded(report)
		s.sendMap(l)
	}
	if refusal != nil || heard && last.Run != report.Run {
		l.close()
		return
	}
	if !l.opened {
		l.opened = true
		s.links = append(s.links, l)
		s.sendMap(l)
	}
	s.latest[report.ID] = l
	s.detector.Hear(now, report)
	if !heard || last != report && planner.IsNews(last, report) {
		s.wake()
	}
}

func (s *sentinel) sendMap(l *link) {
	if m, n := s.current, l.node; m != nil {
		s.measure(n.process, m)
		l.send(func() { n.receiveMap(m) })
	}
}

func (s *sentinel) sendOffsets() {
	offsets := topology.Offsets{} // which no node acts on, so only their size matters
	if s.meter != nil {
		for _, node := range s.current.Nodes[:min(len(s.current.Nodes), topology.OffsetsAtOnce)] {
			offsets[node.ID] = 0
		}
	}
	for _, l := range s.links {
		s.measure(l.node.process, offsets)
		l.send(func() {})
	}
}

func (p *process) measure(to *process, message any) {
	if p.meter != nil {
		p.meter(p, to, message)
	}
}

// learn takes in a map that Raft has committed.
func (s *sentinel) learn(m *topology.Map, index int) {
	if s.current != nil && index <= s.index {
		return
	}
	news := s.current == nil || m.Version > s.current.Version
	s.current = m
	s.index = index
	if news {
		for _, l := range s.links {
			s.sendMap(l)
		}
	}
	s.wake()
}

func (s *sentinel) wake() {
	if !s.hasNews {
		s.hasNews = true
		s.after(s.between(time.Millisecond, 3*time.Millisecond), s.watch)
	}
}

func (s *sentinel) watch() {
	s.hasNews = false
	now := s.uptime()
	next := gossipState{id: s.id, number: s.own.number + 1, at: s.clock()}
	if s.current != nil {
		next.opinion = s.detector.Opinion(now, s.current)
		next.mapVersion = s.current.Version
	}
	if !next.opinion.Equal(s.own.opinion) || next.mapVersion != s.own.mapVersion || next.at-s.own.at >= publishEvery {
		s.own = next
		for _, h := range s.sentinelHosts() {
			if peer := h.sentinel; peer != nil && peer != s {
				s.measure(peer.process, next.opinion)
				s.post(peer.process, func() { peer.receiveState(next) })
			}
		}
	}
	if s.raft.leader == s && !s.proposing {
		if changes := s.planner.Step(now, s.view(now)); len(changes) > 0 {
			s.propose(changes)
		}
	}
}

func (s *sentinel) receiveState(c gossipState) {
	i := slices.IndexFunc(s.peers, func(held gossipState) bool { return held.id == c.id })
	if i < 0 {
		i = len(s.peers)
		s.peers = append(s.peers, gossipState{})
	}
	if old := s.peers[i]; c.number > old.number {
		c.at = s.clock()
		s.peers[i] = c
		if !c.opinion.Equal(old.opinion) {
			s.wake()
		}
	}
}

func (s *sentinel) view(now planner.Instant) planner.View {
	var others []planner.Opinion
	for _, c := range s.peers {
		if s.clock()-c.at < stateTTL && slices.Contains(s.raft.voters, c.id) {
			others = append(others, c.opinion)
		}
	}
	clear(s.reports)
	for id := range s.latest {
		if report, heard := s.detector.Latest(now, id); heard {
			s.reports[id] = report
		}
	}
	return planner.View{
		Map: s.current, Reports: s.reports, Verdicts: s.own.opinion.Join(s.current, others, len(s.raft.voters)),
		Ahead: s.detector.Ahead(s.current), Superseded: s.detector.Superseded(s.current),
	}
}

func (s *sentinel) manageMembership() {
	if s.raft.leader != s {
		return
	}
	var servers []planner.RaftServer
	server := func(id string) planner.RaftServer {
		voter := slices.Contains(s.raft.voters, id)
		return planner.RaftServer{ID: id, Voter: voter, InGroup: voter || slices.Contains(s.raft.spares, id), Silence: s.clock() - s.started}
	}
	for _, c := range s.peers {
		heard := server(c.id)
		heard.Silence = s.clock() - c.at
		heard.CaughtUp = c.mapVersion >= s.current.Version
		heard.Hears = c.opinion.Hears()
		heard.Live = heard.Silence < stateTTL
		servers = append(servers, heard)
	}
	for _, id := range slices.Concat(s.raft.voters, s.raft.spares) {
		if id != s.id && !slices.ContainsFunc(s.peers, func(c gossipState) bool { return c.id == id }) {
			servers = append(servers, server(id))
		}
	}
	s.changeMembership(s.membership.Step(s.uptime(), planner.RaftServer{ID: s.id, Hears: s.own.opinion.Hears()}, servers, sentinels))
}
