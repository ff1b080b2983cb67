package sim

import (
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// injectFault begins one fault, or one command of an operator.
func (s *faultRun) injectFault() {
	if s.oracle.outdated {
		return
	}
	if s.oneIn(8) {
		s.focused++
	}
	pick(s.world, s.crashOne, s.crashOne, s.crashOne, s.freeze, s.freeze, s.isolate, s.isolate, s.cutOne, s.split,
		s.congest, s.reset, s.slowDown, s.moveKeys, s.moveKeys, s.moveKeys, s.handOver, s.handOver, s.reshape, s.rareFault)()
}

func (s *faultRun) rareFault() {
	pick(s.world, s.killFlow, s.killFlow, s.killShard, s.backUp, s.outdateSentinels, s.loseAndRecover, s.spoilMove)()
}

// killFlow makes one of a replica's two connections to its primary drop all packets, for good.
func (s *faultRun) killFlow() {
	n := s.byNodeID[pick(s.world, s.focus().InSync...).ID].node
	if n == nil || !n.following() {
		return
	}
	if s.oneIn(2) {
		s.tell("kill-log-flow %s", n.host.name)
		n.primaryLink.kill()
	} else {
		s.tell("kill-lease-flow %s", n.host.name)
		n.heartbeats.kill()
	}
}

// killShard kills the processes of a whole shard at once, most often while it takes part in a move.
func (s *faultRun) killShard() {
	s.moveKeys()
	shard := s.focus().ID
	s.ongoing++
	s.after(s.between(0, s.downAfter/2), func() {
		s.ongoing--
		for _, node := range s.raft.committed.NodesOf(shard) {
			s.crashHost(s.byNodeID[node.ID], kill)
		}
	})
}

// backUp copies every folder, for a later fault to restore.
func (s *faultRun) backUp() {
	s.backup = s.raft.committed
	for _, h := range s.nodeHosts() {
		h.backup = h.disk
	}
}

// outdateSentinels runs all sentinels on an old copy of their folders for a while. They notice that only from a
// node that has had a newer map, so it waits for a time when all nodes have, and nothing else is wrong.
func (s *faultRun) outdateSentinels() {
	present := s.raft.committed
	if s.ongoing > 0 || s.backup.Version == present.Version || s.unfinished() != "" {
		return
	}
	s.tell("restore-sentinels")
	s.oracle.outdated = true
	s.restoreSentinels(s.backup)
	s.until("put the sentinels' folders back", func() {
		s.restoreSentinels(present)
		s.oracle.outdated = false
	})
}

// loseAndRecover loses all sentinels, most often during a move or a failover, and sometimes kills all nodes with them.
// Sometimes no node has stored the last maps. The operator recovers the cluster once every node runs.
func (s *faultRun) loseAndRecover() {
	pick(s.world, s.moveKeys, s.moveKeys, s.handOver, s.crashOne)()
	runs := func(h *host) bool { return h.process.running() }
	all := func(hosts []*host) bool { return !slices.ContainsFunc(hosts, func(h *host) bool { return !runs(h) }) }
	var operate func()
	operate = func() {
		if !all(s.nodeHosts()) {
			s.after(s.downAfter, operate)
			return
		}
		if !s.recoverCluster(true) { // No node has kept a map, so the sentinels' folders have to turn up.
			for _, h := range s.sentinelHosts() {
				s.start(h)
			}
		}
		s.ongoing--
	}
	stickMaps := func(stuck bool) {
		for _, h := range s.nodeHosts() {
			h.stickMaps(stuck)
		}
	}
	stickMaps(s.oneIn(2))
	s.ongoing++
	s.after(s.between(0, s.downAfter), func() {
		defer stickMaps(false)
		if !all(s.sentinelHosts()) {
			s.ongoing--
			return
		}
		s.tell("lose-sentinels")
		s.loseSentinels()
		if s.oneIn(2) {
			for _, h := range s.nodeHosts() {
				s.crashHost(h, kill)
			}
		}
		s.after(s.between(0, s.downAfter), operate)
	})
}

func (s *faultRun) spoilMove() {
	s.tell("drop-a-moving-record")
	s.lossyMoves = true
	s.moveKeys()
}

// until ends a fault after a while.
func (s *faultRun) until(what string, undo func()) {
	s.ongoing++
	s.after(s.between(0, faultLength*s.downAfter)>>s.random.IntN(3), func() {
		s.tell("%s", what)
		undo()
		s.ongoing--
	})
}

func (s *faultRun) focus() *topology.Shard {
	shards := s.raft.committed.Shards
	return &shards[s.focused%len(shards)]
}

func (s *faultRun) victim() *host {
	shard := s.focus()
	primary := s.byNodeID[shard.LastPrimary]
	member := s.byNodeID[pick(s.world, shard.InSync...).ID]
	leader := s.hosts[0]
	if s.raft.leader != nil {
		leader = s.raft.leader.host
	}
	return pick(s.world, primary, primary, primary, member, member, leader, pick(s.world, s.hosts...))
}

func (s *faultRun) crashOne() {
	h := s.victim()
	how := pick(s.world, kill, powerOff, wipe)
	if how == wipe && h.node != nil && s.oneIn(3) && s.hasOtherCopy(h.node) {
		how = restore
	}
	s.crashHost(h, how)
}

// crashHost crashes a process, less harshly or not at all if that would go beyond the guarantee, and starts it again later.
func (s *faultRun) crashHost(h *host, how crash) {
	if h.process == nil || h.node != nil && h.node.stopped != nil {
		return
	}
	if h.node != nil && h.node.loses(how) && !s.beyondGuarantee && !s.hasOtherCopy(h.node) || h.sentinel != nil && how == wipe && !s.canReplaceSentinel() {
		how = kill
		if h.node != nil && h.node.loses(how) {
			return
		}
	}
	s.tell("%s %s", how, h.name)
	s.crash(h, how)
	s.until("start "+h.name, func() { s.start(h) })
}

// hasOtherCopy reports whether the guarantee would hold without a node's data.
func (s *faultRun) hasOtherCopy(n *node) bool {
	return !slices.ContainsFunc(s.raft.committed.Shards, func(shard topology.Shard) bool {
		return !slices.ContainsFunc(shard.InSync, func(other topology.Member) bool { return other.ID != n.self.ID && s.keeps(other) })
	})
}

func (s *faultRun) canReplaceSentinel() bool {
	return !slices.ContainsFunc(s.sentinelHosts(), func(h *host) bool { return !slices.Contains(s.raft.voters, h.identity) })
}

func (s *faultRun) freeze() {
	if p := s.victim().process; p.running() {
		s.tell("freeze %s", p.host.name)
		p.frozen = true
		s.until("thaw "+p.host.name, p.thaw)
	}
}

func (s *faultRun) partition(routes []route) {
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

func (s *faultRun) isolate() {
	one := []*host{s.victim()}
	others := pick(s.world, s.hosts, s.hosts, s.sentinelHosts(), s.nodeHosts())
	out := across(one, others)
	in := across(others, one)
	s.partition(pick(s.world, out, in, slices.Concat(out, in)))
}

func (s *faultRun) cutOne() { s.partition(across([]*host{s.victim()}, []*host{s.victim()})) }

func (s *faultRun) split() {
	var sides [2][]*host
	for _, h := range s.hosts {
		side := s.random.IntN(2)
		sides[side] = append(sides[side], h)
	}
	s.partition(slices.Concat(across(sides[0], sides[1]), across(sides[1], sides[0])))
}

func (s *faultRun) congest() {
	s.tell("congest")
	s.congested = true
	s.until("decongest", func() { s.congested = false })
}

func (s *faultRun) reset() {
	if p := s.victim().process; p.running() && len(p.ends) > 0 {
		e := pick(s.world, p.ends...)
		s.tell("reset %s>%s", p.host.name, e.peer.host.name)
		e.close()
	}
}

// slowDown gives a node a long command, a slow disk or a full one.
func (s *faultRun) slowDown() {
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
