package clients

import (
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
	"github.com/slotkv/slotkv/pkg/replication"
)

// keptOutput is the largest buffer that a client keeps between replies.
const keptOutput = 2 * maxPending

// A Gate says which replies may leave.
type Gate struct {
	Safe   replication.Offset // how much of the log is where it must be
	Leased bool               // no other node can have become primary
}

// A hold is a stretch of output, up to end, and what it waits for.
type hold struct {
	end    int
	needs  replication.Offset
	served bool // it tells of data
	since  time.Time
}

func (g Gate) passes(h hold) bool { return h.needs <= g.Safe && (g.Leased || !h.served) }

// Flush sends the output that the gate lets through. The gate must have been read after the last
// command was executed.
func (f *Front) Flush(gate Gate) {
	f.outbox.release(gate, f.engine.Log.End())
	if gate != f.gate {
		f.gate = gate
		for _, c := range f.waiting {
			if len(c.holds) > 0 && gate.passes(c.holds[0]) {
				c.Touch()
			}
		}
	}
	for done := 0; done < len(f.touched); { // closing one client may touch another
		some := f.touched[done:min(done+netpoll.BatchSize, len(f.touched))]
		f.flush(some)
		done += len(some)
	}
	clear(f.touched)
	f.touched = f.touched[:0]
	f.waiting = slices.DeleteFunc(f.waiting, func(c *Client) bool {
		c.waiting = len(c.holds) > 0 && !c.closed
		return !c.waiting
	})
	for _, c := range f.dead {
		f.engine.Reset(c.Session)
		f.charge(c)
	}
	f.dead = nil
	for _, r := range f.relays {
		r.Flush()
	}
}

func (f *Front) flush(clients []*Client) {
	for _, c := range clients {
		c.touched = false
		if !c.closed {
			f.release(c)
		}
	}
	f.send(clients...)
	for _, c := range clients {
		if f.budget.scarce {
			c.dropIdleBuffers(scarcePending)
		}
		f.charge(c)
	}
}

func (f *Front) release(c *Client) {
	s := c.Session
	if len(f.relays) > 0 && s.Served && c.line == nil {
		f.delegate(c)
	}
	fresh := hold{len(s.Reply.Buf), s.Needs, s.Served, f.Now}
	c.Needed, s.Needs, s.Served = max(c.Needed, s.Needs), 0, false
	if fresh.end > c.seen {
		c.seen = fresh.end
		if len(c.holds) == 0 && f.gate.passes(fresh) {
			c.released = fresh.end
			return
		}
		c.holds = append(c.holds, fresh)
	}
	passed := 0
	for ; passed < len(c.holds) && f.gate.passes(c.holds[passed]); passed++ {
		c.released = c.holds[passed].end
		f.Stats.Gate.add(f.Now.Sub(c.holds[passed].since))
	}
	c.holds = slices.Delete(c.holds, 0, passed)
	if len(c.holds) > 0 && !c.waiting {
		c.waiting = true
		f.waiting = append(f.waiting, c)
	}
}

// send writes the released output of at most netpoll.BatchSize clients.
func (f *Front) send(clients ...*Client) {
	w := &f.writes
	for _, c := range clients {
		switch {
		case c.closed || c.corked || c.sent == c.released:
		case c.line != nil:
			c.wrote(c.line.Write(c.Session.Reply.Buf[c.sent:c.released]))
		default:
			w.Add(c, c.socket, c.Session.Reply.Buf[c.sent:c.released])
		}
	}
	f.poller.Write(w.Ops)
	for i, c := range w.Owners {
		c.wrote(w.Ops[i].N)
		if w.Ops[i].Err != nil {
			c.Close()
		}
	}
	w.Reset()
	for _, c := range clients {
		if !c.closed {
			f.afterSend(c)
		}
	}
}

func (c *Client) wrote(n int) {
	c.countOutput(n)
	c.sent += n
}

func (f *Front) afterSend(c *Client) {
	if c.sent > 0 && c.sent >= c.pending() {
		c.compact()
	}
	c.want(netpoll.Writable, c.sent < c.released && !c.corked)
	pending := c.pending()
	if c.halt == throttled && pending <= f.pendingLimit()/2 {
		f.resume(c)
	}
	if pending == 0 {
		f.takeBack(c)
	}
	switch {
	case c.ended && (c.halt == blocked || c.halt == suspended):
		c.Close()
	case pending > 0:
		f.limitOutput(c)
	case c.halt == closing || c.ended && c.halt == running:
		c.Close()
	default:
		c.overSoftSince = time.Time{}
	}
}

// compact drops the output that has been sent.
func (c *Client) compact() {
	buf := &c.Session.Reply.Buf
	*buf = (*buf)[:copy(*buf, (*buf)[c.sent:])]
	if len(*buf) == 0 && cap(*buf) > keptOutput {
		*buf = nil
	}
	for i := range c.holds {
		c.holds[i].end -= c.sent
	}
	c.sent, c.released, c.seen = 0, c.released-c.sent, c.seen-c.sent
}

func (f *Front) limitOutput(c *Client) {
	limit, pending := c.outputLimit(), int64(c.pending())
	overSoft := limit.Soft > 0 && pending >= limit.Soft
	if !overSoft {
		c.overSoftSince = time.Time{}
	} else if c.overSoftSince.IsZero() {
		c.overSoftSince = f.Now
	}
	if !c.Trusted && (limit.Hard > 0 && pending >= limit.Hard || overSoft && f.Now.Sub(c.overSoftSince) > limit.SoftFor) {
		f.closeOverOutputLimit(c)
	}
}

func (c *Client) outputLimit() config.OutputLimit {
	switch limits := &c.front.config.OutputLimits; {
	case c.Unauthenticated():
		return config.OutputLimit{Hard: unauthenticatedBuffer}
	case c.listens():
		return limits.PubSub
	default:
		return limits.Normal
	}
}

func (f *Front) closeOverOutputLimit(c *Client) {
	f.log.Warn("closed a client that is over client-output-buffer-limit", "client", c.Addr)
	f.Stats.OverOutputLimit++
	c.Close()
}

// CloseUnreleased closes the clients whose output the last Flush has held: the outcome of their commands is unknown.
// It drops what waits in the outbox too.
func (f *Front) CloseUnreleased() {
	f.outbox = outbox{}
	for _, c := range f.waiting {
		c.Close()
	}
}
