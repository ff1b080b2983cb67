package chaos

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slotkv/slotkv/internal/topology"
	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/bed"
)

const (
	maxFaults = 4                       // in a round
	window    = 1500 * time.Millisecond // in which they begin
	maxLength = 3 * time.Second
)

// A plan is the faults of one round. They gather around one shard, so that they meet.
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

// harm plans a round's faults and carries them out. It returns when all have ended.
func (r *run) harm() {
	p := &plan{run: r, shard: &r.settled.Map.Shards[r.random.IntN(len(r.settled.Map.Shards))]}
	defer p.commands.Wait()
	faults := []func(from, to time.Duration){p.kill, p.kill, p.kill, p.restart, p.freeze, p.freeze, p.move, p.move, p.rebalance, p.failover, p.failover}
	if r.Partitions {
		faults = append(faults, p.isolate, p.isolate, p.cutOne, p.cutOne)
	}
	if r.random.IntN(8) == 0 {
		p.amnesia()
	}
	for range 1 + r.random.IntN(maxFaults) {
		from := window/4 + time.Duration(r.random.Int64N(int64(window)))
		faults[r.random.IntN(len(faults))](from, from+time.Duration(r.random.Int64N(int64(maxLength)))>>r.random.IntN(3))
	}
	slices.SortStableFunc(p.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	began := time.Now()
	for _, s := range p.steps {
		time.Sleep(s.at - time.Since(began))
		r.t.Log(time.Now().Format("15:04:05.000"), s.what)
		s.do()
	}
}

func (p *plan) add(at time.Duration, kind string, whom any, do func()) {
	p.steps = append(p.steps, step{at, fmt.Sprint(kind, " ", whom), do})
}

func (p *plan) begin(at time.Duration, kind string, whom any, do func()) {
	p.faults[kind]++
	p.add(at, kind, whom, do)
}

func (p *plan) servers() []*Server { return slices.Concat(p.Nodes, p.Sentinels) }

func (p *plan) primary() *Server { return at(p.Nodes, p.settled.Map.Node(p.shard.Primary.ID).Addr) }

func (p *plan) victim() *Server {
	members, all := p.settled.Map.NodesOf(p.shard.ID), p.servers()
	member := at(p.Nodes, members[p.random.IntN(len(members))].Addr)
	choices := []*Server{p.primary(), p.primary(), member, member, p.leader(p.settled), all[p.random.IntN(len(all))]}
	return choices[p.random.IntN(len(choices))]
}

// interrupt does something to a server that no other fault of the round stops, and undoes it.
func (p *plan) interrupt(from, to time.Duration, kind string, do, undo func(Machine)) {
	if s := p.victim(); !slices.Contains(p.taken, s) {
		p.taken = append(p.taken, s)
		p.begin(from, kind, s.Addr, func() { do(s.Machine) })
		p.add(to, "resume", s.Addr, func() { undo(s.Machine) })
	}
}

func (p *plan) kill(from, to time.Duration) {
	p.interrupt(from, to, "kill", Machine.Kill, Machine.Start)
}

func (p *plan) restart(from, to time.Duration) {
	p.interrupt(from, to, "stop", Machine.Stop, Machine.Start)
}

func (p *plan) freeze(from, to time.Duration) {
	p.interrupt(from, to, "freeze", Machine.Freeze, Machine.Thaw)
}

// amnesia restarts the primary without its data. That is within the promise only while another member
// of the in-sync set keeps its memory, so it comes first and spares the shard's other nodes.
func (p *plan) amnesia() {
	primary := p.primary()
	if _, ok := primary.Machine.(Wiper); !ok {
		return
	}
	for _, node := range p.settled.Map.NodesOf(p.shard.ID) {
		p.taken = append(p.taken, at(p.Nodes, node.Addr))
	}
	p.begin(window/4, "amnesia", primary.Addr, func() {
		primary.Kill()
		p.wipeUnlessAlone(primary, p.shard.ID)
		primary.Start()
	})
}

// wipeUnlessAlone allows for a machine so slow that the in-sync set has shrunk with no fault of ours.
func (r *run) wipeUnlessAlone(s *Server, shard topology.ShardID) {
	if status, ok := r.status(); ok && len(status.Map.Shard(shard).InSync) > 1 {
		s.Machine.(Wiper).Wipe()
	}
}

// isolate cuts a server off from all others, in one direction or both. Clients still reach it.
func (p *plan) isolate(from, to time.Duration) {
	s, direction := p.victim(), p.random.IntN(4)
	var links []link
	for _, other := range p.servers() {
		if other != s && direction != 0 {
			links = append(links, link{s, other})
		}
		if other != s && direction != 1 {
			links = append(links, link{other, s})
		}
	}
	p.partition(from, to, []string{"deafen", "mute", "isolate", "isolate"}[direction], s.Addr, links)
}

func (p *plan) cutOne(from, to time.Duration) {
	if a, b := p.victim(), p.victim(); a != b {
		p.partition(from, to, "cut", a.Addr+" to "+b.Addr, []link{{a, b}})
	}
}

// A link carries packets one way.
type link struct{ from, to *Server }

// partition drops packets without a word to their sender, by giving it a wrong hardware address for the receiver.
func (p *plan) partition(from, to time.Duration, kind, whom string, links []link) {
	p.begin(from, kind, whom, func() {
		for _, l := range links {
			if _, ip := l.to.Network(); ip != "" {
				p.neighbours(l.from, "replace "+ip+" lladdr 02:00:00:00:00:00 nud permanent")
			}
		}
	})
	p.add(to+time.Second, "heal", whom, func() {
		for i, l := range links {
			if i == 0 || l.from != links[0].from {
				p.neighbours(l.from, "flush nud permanent")
			}
		}
	})
}

func (p *plan) neighbours(s *Server, command string) {
	if namespace, _ := s.Network(); namespace != "" {
		bed.Must(p.t, shell("nsenter --net=%s ip neighbour %s dev eth0", namespace, command))
	}
}

func shell(format string, args ...any) error {
	line := fmt.Sprintf(format, args...)
	if out, err := exec.Command("sh", "-ec", line).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", line, err, strings.TrimSpace(string(out)))
	}
	return nil
}

// move gives an eighth of the slots, and so most likely some of the round's keys, to any shard.
func (p *plan) move(from, to time.Duration) {
	const count = slots.Count / 8
	first, shards := p.random.IntN(slots.Count-count), p.settled.Map.Shards
	p.operate(from, to, "move", "--yes", "--slots", fmt.Sprint(first, "-", first+count-1), "--to", fmt.Sprint(shards[p.random.IntN(len(shards))].ID))
}

func (p *plan) failover(from, to time.Duration) {
	p.operate(from, to, "failover", fmt.Sprint(p.shard.ID))
}

func (p *plan) rebalance(from, to time.Duration) { p.operate(from, to, "rebalance", "--yes") }

// operate runs clusterctl, and kills it if it has not finished in time. The other faults may make it fail.
func (p *plan) operate(from, to time.Duration, args ...string) {
	p.begin(from-window/4, args[0], strings.Join(args[1:], " "), func() {
		p.commands.Go(func() {
			ctx, cancel := context.WithTimeout(p.t.Context(), to-from+window/4)
			defer cancel()
			if err := p.Ctl(ctx, args...); err != nil && ctx.Err() == nil {
				p.t.Log(err)
			}
		})
	})
}
