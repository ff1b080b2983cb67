package chaos

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	maxFaults = 4                       // in a round
	window    = 1500 * time.Millisecond // in which they begin
	maxLength = 3 * time.Second
	moveSlots = 4 * bandSlots
)

// A plan is the faults of one round. They gather around the shard that has the band, so that they meet.
type plan struct {
	*run
	shard    *topology.Shard
	steps    []step
	taken    []*Server // by a fault that stops or freezes them
	commands sync.WaitGroup
}

type step struct {
	at   time.Duration
	what string
	do   func()
}

// A fault adds its steps to the plan.
type fault func(from, to time.Duration)

// harm plans a round's faults and carries them out. It returns when all have ended.
func (r *run) harm() {
	if r.random.IntN(16) == 0 && r.canOutdateSentinels() {
		r.outdateSentinels()
		return
	}
	p := &plan{run: r, shard: r.settled.Map.Owner(r.band.First)}
	defer p.commands.Wait()
	if r.random.IntN(5) == 0 {
		p.amnesia()
	}
	if r.random.IntN(4) == 0 {
		p.schedule(p.outage)
	}
	for range 1 + r.random.IntN(maxFaults) {
		p.schedule(p.anyFault())
	}
	slices.SortStableFunc(p.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	began := time.Now()
	for _, s := range p.steps {
		time.Sleep(s.at - time.Since(began))
		r.log(s.what)
		s.do()
	}
}

func (p *plan) anyFault() fault {
	faults := []fault{p.kill, p.kill, p.kill, p.restart, p.freeze, p.freeze, p.move, p.move, p.rebalance, p.failover, p.failover}
	if p.Partitions {
		faults = append(faults, p.isolate, p.isolate, p.cutOne, p.cutOne)
	}
	if p.nftables {
		flows := []fault{p.cutReplication, p.cutLease, p.cutSentinelLink, p.cutMove}
		faults = append(faults, choose(p.random, flows...), choose(p.random, flows...))
	}
	return choose(p.random, faults...)
}

func (p *plan) schedule(f fault) {
	from := window/4 + p.upTo(window)
	f(from, from+p.upTo(maxLength)>>p.random.IntN(3))
}

func (r *run) upTo(limit time.Duration) time.Duration {
	return time.Duration(r.random.Int64N(int64(limit)))
}

func choose[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (p *plan) add(at time.Duration, kind string, whom any, do func()) {
	p.steps = append(p.steps, step{at, fmt.Sprint(kind, " ", whom), do})
}

// begin adds the first step of a fault, and counts it.
func (p *plan) begin(at time.Duration, kind string, whom any, do func()) {
	p.faults[kind]++
	p.add(at, kind, whom, do)
}

func (r *run) servers() []*Server { return slices.Concat(r.Nodes, r.Sentinels) }

func (p *plan) primary() *Server { return p.primaryOf(p.shard) }

// replica returns the primary if there is none.
func (p *plan) replica() *Server {
	members := p.members(p.shard.ID)
	if len(members) > 1 {
		members = slices.DeleteFunc(members, func(s *Server) bool { return s == p.primary() })
	}
	return choose(p.random, members...)
}

// otherShard returns the plan's own if there is none.
func (p *plan) otherShard() *topology.Shard {
	shards := slices.Clone(p.settled.Map.Shards)
	if len(shards) > 1 {
		shards = slices.DeleteFunc(shards, func(s topology.Shard) bool { return s.ID == p.shard.ID })
	}
	return &shards[p.random.IntN(len(shards))]
}

func (p *plan) victim() *Server {
	member := choose(p.random, p.members(p.shard.ID)...)
	return choose(p.random, p.primary(), p.primary(), member, member, p.leader(p.settled), choose(p.random, p.servers()...))
}

// together does something to each of some servers at once.
func together(servers []*Server, do func(*Server)) {
	var running sync.WaitGroup
	for _, s := range servers {
		running.Go(func() { do(s) })
	}
	running.Wait()
}

// interrupt does something to a server that no other fault of the round stops, and undoes it.
func (p *plan) interrupt(s *Server, from, to time.Duration, kind string, do, undo func(*Server)) {
	if slices.Contains(p.taken, s) {
		return
	}
	p.taken = append(p.taken, s)
	p.begin(from, kind, s.Addr, func() { do(s) })
	p.add(to, "resume", s.Addr, func() { undo(s) })
}

func (p *plan) kill(from, to time.Duration) {
	s := p.victim()
	if slices.Contains(p.Nodes, s) && !slices.Contains(p.taken, s) {
		p.killed = append(p.killed, s)
	}
	p.interrupt(s, from, to, "kill", (*Server).Kill, p.copyAndStart)
}

func (p *plan) restart(from, to time.Duration) {
	p.interrupt(p.victim(), from, to, "stop", (*Server).Stop, p.copyAndStart)
}

func (p *plan) freeze(from, to time.Duration) {
	p.interrupt(p.victim(), from, to, "freeze", (*Server).Freeze, (*Server).Thaw)
}

// outage moves the band, and meanwhile stops or kills all nodes of the source or of the target. Only
// amnesia is planned before it, and that has started its node again by then.
func (p *plan) outage(from, to time.Duration) {
	target := p.otherShard()
	side, shard := "source", p.shard.ID
	if p.random.IntN(2) == 0 {
		side, shard = "target", target.ID
	}
	nodes, delay := p.members(shard), p.upTo(100*time.Millisecond)>>p.random.IntN(4)
	how, end := "stop", (*Server).Stop
	starting := slices.ContainsFunc(nodes, func(s *Server) bool { return slices.Contains(p.taken, s) })
	if starting || p.random.IntN(2) == 0 { // a process that has only just started cannot stop cleanly
		how, end = "kill", (*Server).Kill
		p.killed = append(p.killed, nodes...)
	}
	p.taken = append(p.taken, nodes...)

	from, to = from+window/4, to+window/4
	p.moveTo(from+window/4, to+window/4, target)
	p.begin(from, how+" whole "+side, shard, func() {
		if p.awaitAttempt(shard) {
			p.faults["whole shards hit in a move"]++
		}
		time.Sleep(delay)
		together(nodes, end)
	})
	for _, s := range nodes {
		p.add(to+p.upTo(window/2), "resume", s.Addr, func() { p.copyAndStart(s) })
	}
}

// awaitAttempt reports whether a shard has begun to copy slots. Other faults may keep it from that.
func (p *plan) awaitAttempt(shard topology.ShardID) bool {
	for began := time.Now(); time.Since(began) < window/2; time.Sleep(2 * time.Millisecond) {
		status, ok := p.status()
		if ok && status.Map.ActiveMove(shard) != nil {
			return true
		}
	}
	return false
}

func (p *plan) move(from, to time.Duration) { p.moveTo(from, to, p.otherShard()) }

// moveTo gives a shard the band and the slots around it. It takes no shard's last slots, since a shard
// that has none gets another's libraries with its next.
func (p *plan) moveTo(from, to time.Duration, target *topology.Shard) {
	first := p.band.First / moveSlots * moveSlots
	moved := slots.Span(first, first+moveSlots-1)
	if slices.ContainsFunc(p.settled.Map.Shards, func(s topology.Shard) bool { return s.Slots.Without(moved).Len() == 0 }) {
		return
	}
	p.operate(from, to, "move", "--yes", "--slots", moved.String(), "--to", fmt.Sprint(target.ID))
}

func (p *plan) failover(from, to time.Duration) {
	p.operate(from, to, "failover", fmt.Sprint(p.shard.ID))
}

func (p *plan) rebalance(from, to time.Duration) {
	p.operate(from, to, "rebalance", "--reset", "--yes")
}

// operate starts clusterctl a little before from, and kills it if it has not finished in time. The other
// faults may make it fail.
func (p *plan) operate(from, to time.Duration, args ...string) {
	p.begin(from-window/4, args[0], strings.Join(args[1:], " "), func() {
		p.commands.Go(func() {
			ctx, cancel := context.WithTimeout(p.t.Context(), to-from+window/4)
			defer cancel()
			_, err := p.ctl(ctx, args...)
			if err != nil && ctx.Err() == nil {
				p.t.Log(err)
			}
		})
	})
}
