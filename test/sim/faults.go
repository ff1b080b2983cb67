package sim

import (
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// strike begins one fault, or one command of an operator.
func (s *storm) strike() {
	if s.oneIn(8) {
		s.aim++
	}
	pick(s.world, s.crashOne, s.crashOne, s.crashOne, s.freeze, s.freeze, s.isolate, s.isolate, s.cutOne, s.split,
		s.congest, s.reset, s.hamper, s.moveKeys, s.moveKeys, s.moveKeys, s.handOver, s.handOver, s.reshape)()
}

// until ends a fault after a while.
func (s *storm) until(what string, undo func()) {
	s.ongoing++
	s.after(s.between(0, faultLength*s.downAfter)>>s.random.IntN(3), func() {
		s.tell("%s", what)
		undo()
		s.ongoing--
	})
}

func (s *storm) focus() *topology.Shard {
	shards := s.raft.committed.Shards
	return &shards[s.aim%len(shards)]
}

func (s *storm) victim() *host {
	shard := s.focus()
	primary, member := s.byNodeID[shard.LastPrimary], s.byNodeID[pick(s.world, shard.InSync...).ID]
	return pick(s.world, primary, primary, primary, member, member, s.raft.leader.host, pick(s.world, s.hosts...))
}

func (s *storm) crashOne() {
	h, how := s.victim(), pick(s.world, kill, powerOff, wipe)
	if h.process == nil || h.node != nil && h.node.stopping {
		return
	}
	if h.node != nil && h.node.loses(how) && !s.reckless && !s.hasKeeper(h.node) || h.sentinel != nil && how == wipe && !s.canReplaceSentinel() {
		how = kill
		if h.node != nil && h.node.loses(how) {
			return
		}
	}
	s.tell("%s %s", how, h.name)
	s.crash(h, how)
	s.until("start "+h.name, func() { s.start(h) })
}

// hasKeeper reports whether the promise would hold without a node's data.
func (s *storm) hasKeeper(n *node) bool {
	return !slices.ContainsFunc(s.raft.committed.Shards, func(shard topology.Shard) bool {
		return !slices.ContainsFunc(shard.InSync, func(other topology.Member) bool { return other.ID != n.self.ID && s.keeps(other) })
	})
}

func (s *storm) canReplaceSentinel() bool {
	return !slices.ContainsFunc(s.sentinelHosts(), func(h *host) bool { return !slices.Contains(s.raft.voters, h.identity) })
}

func (s *storm) freeze() {
	if p := s.victim().process; p.running() {
		s.tell("freeze %s", p.host.name)
		p.frozen = true
		s.until("thaw "+p.host.name, p.thaw)
	}
}

func (s *storm) partition(routes []route) {
	var text string
	if s.narrate != nil {
		for _, r := range routes {
			text += " " + r.from.name + ">" + r.to.name
		}
	}
	s.tell("cut%s", text)
	s.block(routes, 1)
	s.until("heal"+text, func() { s.block(routes, -1) })
}

// across returns the routes from some hosts to others.
func across(from, to []*host) (routes []route) {
	for _, a := range from {
		for _, b := range to {
			if a != b {
				routes = append(routes, route{a, b})
			}
		}
	}
	return routes
}

func (s *storm) isolate() {
	one, others := []*host{s.victim()}, pick(s.world, s.hosts, s.hosts, s.sentinelHosts(), s.nodeHosts())
	out, in := across(one, others), across(others, one)
	s.partition(pick(s.world, out, in, slices.Concat(out, in)))
}

func (s *storm) cutOne() { s.partition(across([]*host{s.victim()}, []*host{s.victim()})) }

func (s *storm) split() {
	var sides [2][]*host
	for _, h := range s.hosts {
		side := s.random.IntN(2)
		sides[side] = append(sides[side], h)
	}
	s.partition(slices.Concat(across(sides[0], sides[1]), across(sides[1], sides[0])))
}

func (s *storm) congest() {
	s.tell("congest")
	s.congested = true
	s.until("decongest", func() { s.congested = false })
}

func (s *storm) reset() {
	if p := s.victim().process; p.running() && len(p.ends) > 0 {
		e := pick(s.world, p.ends...)
		s.tell("reset %s>%s", p.host.name, e.peer.host.name)
		e.close()
	}
}

// hamper gives a node a long command, a slow disk or a full one.
func (s *storm) hamper() {
	n := s.victim().node
	switch how := s.random.IntN(3); {
	case n == nil || n.frozen || n.busy:
	case how == 0:
		s.tell("busy %s", n.host.name)
		n.stall(s.between(0, 2*s.downAfter))
	case how == 1:
		s.tell("slow-disk %s", n.host.name)
		n.host.disk.slow = true
		s.until("fast-disk "+n.host.name, func() { n.host.disk.slow = false })
	default:
		s.tell("fill-disk %s", n.host.name)
		n.setDiskFault(true)
		s.until("free-disk "+n.host.name, func() { n.run(func() { n.setDiskFault(false) }) })
	}
}
