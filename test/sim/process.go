package sim

import (
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// maxDrift is how far a clock's rate may be from the true one, in thousandths. Two clocks then differ by
// nearly the 5% that the lease allows for.
const maxDrift = 25

// A host is a machine for one node or one sentinel. It outlasts their processes.
type host struct {
	name, addr string
	rate       time.Duration // of its clock, in thousandths
	runs       int
	process    *process  // nil while none runs
	node       *node     // the process, if this is a node's host
	sentinel   *sentinel // or else

	identity string // that a sentinel has stored
	disk     disk
	backup   disk // an earlier copy

	copyOf    topology.NodeID // whose folder it has, if not its own
	maxMemory int64
	mapsStuck bool // its node does not get to store any map
}

// A process does nothing while it is frozen, and nothing more once it is dead.
type process struct {
	*world
	host         *host
	dead, frozen bool
	missed       []func() // while frozen
	ends         []*end   // that are open
}

func (w *world) newProcess(h *host) *process {
	h.runs++
	h.process = &process{world: w, host: h}
	return h.process
}

// clock reads the host's clock, which goes on while the process is frozen.
func (p *process) clock() time.Duration { return p.now * p.host.rate / 1000 }

func (p *process) run(do func()) {
	switch {
	case p.dead:
	case p.frozen:
		p.missed = append(p.missed, do)
	default:
		do()
	}
}

// after goes by the host's clock.
func (p *process) after(d time.Duration, do func()) {
	p.queue.push(p.now+max(d, 0)*1000/p.host.rate+1, p, do)
}

func (p *process) every(period time.Duration, do func()) {
	var tick func()
	tick = func() {
		do()
		p.after(period, tick)
	}
	p.after(p.between(period/10, period), tick)
}

// thaw catches up in a random order, as goroutines do.
func (p *process) thaw() {
	missed := p.missed
	p.frozen = false
	p.missed = nil
	for _, do := range missed {
		p.after(p.between(0, time.Millisecond), do)
	}
}

// die ends the process. Its peers are told, unless the whole machine has stopped.
func (p *process) die(silently bool) {
	p.dead = true
	p.host.process = nil
	p.host.node = nil
	p.host.sentinel = nil
	for _, e := range slices.Clone(p.ends) {
		if silently || p.oneIn(2) { // as after a reset, what was under way is lost
			e.peer.inbox = nil
		}
		e.drop(!silently)
	}
}

func (p *process) running() bool { return p != nil && !p.dead && !p.frozen }
