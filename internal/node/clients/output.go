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

// Flush sends the output that the gate lets through. The gate must have been read after the last
// command was executed.
func (srv *Server) Flush(gate replication.Gate) {
	srv.outbox.release(gate, srv.engine.Log.End())
	if gate != srv.gate {
		srv.gate = gate
		for _, c := range srv.waiting {
			if len(c.holds) > 0 && c.holds[0].passes(gate) {
				c.Touch()
			}
		}
	}
	for done := 0; done < len(srv.touched); { // closing one client may touch another
		some := srv.touched[done:min(done+netpoll.BatchSize, len(srv.touched))]
		srv.flush(some)
		done += len(some)
	}
	clear(srv.touched)
	srv.touched = srv.touched[:0]
	srv.waiting = slices.DeleteFunc(srv.waiting, func(c *Client) bool {
		c.waiting = len(c.holds) > 0 && !c.closed
		return !c.waiting
	})
	for _, c := range srv.dead {
		srv.engine.Reset(c.Session)
		srv.charge(c)
	}
	srv.dead = nil
	for _, r := range srv.threads {
		r.Flush()
	}
}

func (srv *Server) flush(clients []*Client) {
	for _, c := range clients {
		c.touched = false
		if !c.closed {
			srv.release(c)
		}
	}
	srv.send(clients...)
	for _, c := range clients {
		if srv.budget.scarce {
			c.dropIdleBuffers(scarcePending)
		}
		srv.charge(c)
	}
}

func (srv *Server) release(c *Client) {
	s := c.Session
	if len(srv.threads) > 0 && s.Served && c.threaded == nil {
		srv.delegate(c)
	}
	fresh := hold{len(s.Reply.Buf), s.Needs, s.Served, srv.Now}
	c.Needed = max(c.Needed, s.Needs)
	s.Needs = 0
	s.Served = false
	if fresh.end > c.seen {
		c.seen = fresh.end
		if len(c.holds) == 0 && fresh.passes(srv.gate) {
			c.released = fresh.end
			return
		}
		c.holds = append(c.holds, fresh)
	}
	passed := 0
	for ; passed < len(c.holds) && c.holds[passed].passes(srv.gate); passed++ {
		c.released = c.holds[passed].end
		srv.Stats.Gate.add(srv.Now.Sub(c.holds[passed].since))
	}
	c.holds = slices.Delete(c.holds, 0, passed)
	if len(c.holds) > 0 && !c.waiting {
		c.waiting = true
		srv.waiting = append(srv.waiting, c)
	}
}

// send writes the released output of at most netpoll.BatchSize clients.
func (srv *Server) send(clients ...*Client) {
	w := &srv.writes
	for _, c := range clients {
		switch {
		case c.closed || c.corked || c.sent == c.released:
		case c.threaded != nil:
			c.wrote(c.threaded.Write(c.Session.Reply.Buf[c.sent:c.released]))
		default:
			w.Add(c, c.conn, c.Session.Reply.Buf[c.sent:c.released])
		}
	}
	srv.poller.Write(w.Ops)
	for i, c := range w.Owners {
		c.wrote(w.Ops[i].N)
		if w.Ops[i].Err != nil {
			c.Close()
		}
	}
	w.Reset()
	for _, c := range clients {
		if !c.closed {
			srv.afterSend(c)
		}
	}
}

func (c *Client) wrote(n int) {
	c.countOutput(n)
	c.sent += n
}

func (srv *Server) afterSend(c *Client) {
	if c.sent > 0 && c.sent >= c.pending() {
		c.compact()
	}
	c.want(netpoll.Writable, c.sent < c.released && !c.corked)
	pending := c.pending()
	if c.halt == throttled && pending <= srv.pendingLimit()/2 {
		srv.resume(c)
	}
	if pending == 0 {
		srv.takeBack(c)
	}
	switch {
	case c.ended && (c.halt == blocked || c.halt == suspended):
		c.Close()
	case pending > 0:
		srv.limitOutput(c)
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

func (srv *Server) limitOutput(c *Client) {
	limit, pending := c.outputLimit(), int64(c.pending())
	overSoft := limit.Soft > 0 && pending >= limit.Soft
	if !overSoft {
		c.overSoftSince = time.Time{}
	} else if c.overSoftSince.IsZero() {
		c.overSoftSince = srv.Now
	}
	if !c.Trusted && (limit.Hard > 0 && pending >= limit.Hard || overSoft && srv.Now.Sub(c.overSoftSince) > limit.SoftFor) {
		srv.closeOverOutputLimit(c)
	}
}

func (c *Client) outputLimit() config.OutputLimit {
	switch limits := &c.server.config.OutputLimits; {
	case c.Unauthenticated():
		return config.OutputLimit{Hard: unauthenticatedBuffer}
	case c.listens():
		return limits.PubSub
	default:
		return limits.Normal
	}
}

func (srv *Server) closeOverOutputLimit(c *Client) {
	srv.log.Warn("closed a client that is over client-output-buffer-limit", "client", c.Addr)
	srv.Stats.OverOutputLimit++
	c.Close()
}

// sendDirect is a session's SendDirect. It does nothing unless the gate lets all of the output go now.
func (c *Client) sendDirect(value, end []byte) int {
	s, srv := c.Session, c.server
	if len(c.holds) > 0 || c.sent < c.released || c.threaded != nil || c.Mute != 0 || !srv.ReadGate().Passes(s.Needs, true) {
		return 0
	}
	n, _ := c.conn.WriteAll(s.Reply.Buf[c.sent:], value, end) // the next write meets the error again
	c.countOutput(n)
	buffered := min(n, c.pending())
	c.sent += buffered
	c.released, c.seen = c.sent, c.sent
	return n - buffered
}
