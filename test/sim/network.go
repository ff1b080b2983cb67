package sim

import (
	"slices"
	"time"
)

const (
	dialTimeout = 2 * time.Second
	redialPause = 25 * time.Millisecond
	retransmit  = 200 * time.Millisecond
)

// A route carries packets one way.
type route struct{ from, to *host }

func (w *world) reaches(from, to *host) bool { return len(w.cuts) == 0 || w.cuts[route{from, to}] == 0 }

func (w *world) connects(a, b *host) bool { return w.reaches(a, b) && w.reaches(b, a) }

// block starts a partition of some routes, or with -1 ends it.
func (w *world) block(routes []route, count int) {
	for _, r := range routes {
		w.cuts[r] += count
		if w.cuts[r] == 0 {
			delete(w.cuts, r)
		}
	}
}

func (w *world) latency() time.Duration {
	if w.congested && w.oneIn(6) {
		return w.between(0, w.downAfter)
	}
	return w.between(200*time.Microsecond, 2*time.Millisecond)
}

// post sends a datagram, which may be lost, overtaken or repeated.
func (p *process) post(to *process, receive func()) {
	if p.reaches(p.host, to.host) && (!p.congested || !p.oneIn(6)) {
		to.after(p.latency(), receive)
		if p.congested && p.oneIn(6) {
			to.after(p.between(0, p.downAfter), receive)
		}
	}
}

// An end is one side of a TCP connection. Messages keep their order, and a partition holds them back.
// A message is what its receiver does on reading it.
type end struct {
	owner   *process // nil until the connection has been accepted
	host    *host
	peer    *end
	closed  bool
	dead    bool   // nothing reaches it any more, not even a reset
	onClose func() // may be nil

	inbox   []message
	reading bool // a call of deliver is due
	read    func()
	heardAt instant
}

type message struct {
	due     instant
	receive func()
}

// dial returns at once. accept runs at the process that has the host by the time the packets get through.
func (p *process) dial(to *host, accept func(*end)) *end {
	near := &end{owner: p, host: p.host, heardAt: p.now}
	far := &end{host: to}
	near.peer = far
	near.read = near.deliver
	far.peer = near
	far.read = far.deliver
	far.reading = true
	p.ends = append(p.ends, near)
	began := p.now
	var knock func()
	knock = func() {
		switch {
		case near.closed:
		case p.now-began > dialTimeout:
			p.run(near.close)
		case !p.connects(p.host, to):
			p.world.after(p.between(retransmit, dialTimeout/2), knock)
		case to.process == nil:
			p.run(near.close)
		default:
			far.owner = to.process
			far.heardAt = p.now
			to.process.ends = append(to.process.ends, far)
			far.inbox = slices.Insert(far.inbox, 0, message{p.now, func() { accept(far) }})
			far.owner.after(0, far.read)
		}
	}
	p.world.after(p.latency(), knock)
	return near
}

func (e *end) send(receive func()) {
	switch to := e.peer; {
	case e.closed:
	case to.closed: // its machine answers with a reset
		if e.owner.connects(e.host, to.host) && to.host.process != nil {
			e.enqueue(e.close)
		}
	default:
		to.enqueue(receive)
	}
}

// kill drops all of a connection's packets from now on, as a firewall does that has forgotten it.
func (e *end) kill() {
	for _, side := range []*end{e, e.peer} {
		side.dead = true
		side.inbox = nil
	}
}

func (e *end) enqueue(receive func()) {
	if e.dead {
		return
	}
	p := e.peer.owner
	if p == nil {
		p = e.owner
	}
	due := p.now + p.latency()
	e.inbox = append(e.inbox, message{due, receive})
	if !e.reading {
		e.reading = true
		p.queue.push(due, e.owner, e.read)
	}
}

func (e *end) deliver() {
	p := e.owner
	for ; !e.closed && len(e.inbox) > 0; e.heardAt = p.now {
		next := e.inbox[0]
		if !p.reaches(e.peer.host, e.host) {
			next.due = p.now + p.between(retransmit/4, retransmit*2)
		}
		if next.due > p.now {
			p.queue.push(next.due, p, e.read)
			return
		}
		e.inbox = slices.Delete(e.inbox, 0, 1)
		next.receive()
	}
	e.reading = false
}

// close may be called on nil.
func (e *end) close() {
	if e != nil && !e.closed {
		e.drop(true)
		if e.onClose != nil {
			e.onClose()
		}
	}
}

func (e *end) drop(tellPeer bool) {
	if tellPeer && !e.peer.closed {
		e.peer.enqueue(e.peer.close)
	}
	i := slices.Index(e.owner.ends, e)
	e.closed = true
	e.inbox = nil
	e.owner.ends = slices.Delete(e.owner.ends, i, i+1)
}

// expect closes the connection once nothing has come for a while.
func (e *end) expect(within time.Duration) {
	var look func()
	look = func() {
		if left := e.heardAt + within - e.owner.now; left <= 0 {
			e.close()
		} else if !e.closed {
			e.owner.after(left, look)
		}
	}
	look()
}

// A caller keeps a connection open, by dialling again whenever it has closed.
type caller struct {
	*end
	stopped bool
	broke   func() // called when a connection has ended; may be nil
}

// call runs dial, which returns a new connection, until the caller is stopped.
func (p *process) call(dial func() *end) *caller {
	c := new(caller)
	var again func()
	again = func() {
		if !c.stopped {
			c.end = dial()
			c.onClose = func() {
				if c.broke != nil {
					c.broke()
				}
				p.after(p.between(redialPause, 6*redialPause), again)
			}
		}
	}
	again()
	return c
}

// stop may be called on nil.
func (c *caller) stop() {
	if c != nil {
		c.stopped = true
		c.close()
	}
}
