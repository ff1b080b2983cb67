package clients

import (
	"cmp"
	"slices"
	"time"
)

const (
	// Once the buffers of all clients take this share of their limit, a client with more than
	// scarcePending of unsent output has no further requests executed, and idle buffers are let go.
	scarceShare   = 8
	scarcePending = 64 << 10
	// leastClientLimit keeps a tiny limit from closing the client that would raise it.
	leastClientLimit = 128 << 10
	// Under an automatic limit, the greediest client's output may pass it by this many times the data, which
	// is more than compact data grows by when it is spelt out. The data counts at its peak, since a reply may
	// tell of what has just been deleted.
	outputPerData = 8
)

// A budget holds the buffers of all clients to maxmemory-clients. Other nodes, and clients that have
// asked for NO-EVICT, stand outside it.
type budget struct {
	total     int64
	greediest *Client // or one that was
	scarce    bool

	shedAt   time.Time // the last turn in which a client was closed,
	shedSize int64     // and what it had
}

// Memory returns the bytes in the client's buffers and in its open transaction.
func (c *Client) Memory() int64 {
	return int64(cap(c.queryBuf) + max(cap(c.Session.Reply.Buf), c.growsTo) + c.Session.QueuedBytes())
}

// pendingLimit returns the unsent output past which a client's requests wait.
func (srv *Server) pendingLimit() int {
	if srv.budget.scarce {
		return scarcePending
	}
	return maxPending
}

// throttle is for a running client with much unsent output.
func (srv *Server) throttle(c *Client) {
	srv.charge(c)
	if c.halt == running && c.pending() > srv.pendingLimit() {
		c.halt = throttled
	}
}

// mayGrow is asked in the middle of a command, before a buffer of the client's output grows. If it says no,
// the client has been closed.
func (c *Client) mayGrow(length, capacity int) bool {
	srv := c.server
	if c.closed || c.Trusted {
		return !c.closed
	}
	if hard := c.outputLimit().Hard; hard > 0 && int64(length-c.sent) >= hard {
		srv.closeOverOutputLimit(c)
	} else if srv.config.ClientMemory.Auto && !c.NoEvict && srv.pastAutoLimit(int64(length-c.sent-len(c.input))) {
		srv.evict(c)
	} else {
		c.growsTo = capacity
		srv.charge(c)
		c.growsTo = 0
	}
	return !c.closed
}

func (srv *Server) pastAutoLimit(output int64) bool {
	return output > srv.config.ClientMemoryLimit()+outputPerData*srv.engine.PeakSize()
}

// charge must follow each change to a client's buffers. It may close any client.
func (srv *Server) charge(c *Client) {
	if c.Memory() != c.charged || c.closed {
		srv.recharge(c)
	}
}

func (srv *Server) recharge(c *Client) {
	b, had := &srv.budget, c.charged
	b.count(c)
	limit := srv.config.ClientMemoryLimit()
	b.scarce = limit > 0 && b.total > limit/scarceShare
	if b.scarce && c.charged > had && srv.overBudget(limit) {
		// Closed clients keep their buffers to the end of the turn, so one of their size must not take their place.
		if b.shedAt.Equal(srv.Now) && c.charged >= b.shedSize/2 && c != b.greediest {
			srv.evict(c)
		} else {
			srv.shed(limit)
		}
	}
}

func (b *budget) count(c *Client) {
	b.total -= c.charged
	c.charged = 0
	if !c.closed && !c.Trusted && !c.NoEvict {
		c.charged = c.Memory()
	}
	b.total += c.charged
	if b.greediest == nil || c.charged > b.greediest.charged {
		b.greediest = c
	} else if b.greediest == c && c.closed {
		b.greediest = nil
	}
}

// overBudget leaves the greediest client out of an automatic limit, so that nobody has to raise that
// for one big request or reply.
func (srv *Server) overBudget(limit int64) bool {
	total := srv.budget.total
	if srv.config.ClientMemory.Auto && srv.budget.greediest != nil {
		total -= srv.budget.greediest.charged
	}
	return total > max(limit, leastClientLimit)
}

// shed lets idle buffers go, and then closes clients, the greediest first, until the rest fit.
func (srv *Server) shed(limit int64) {
	clients := srv.Clients()
	for _, c := range clients {
		c.dropIdleBuffers(0)
		srv.budget.count(c)
	}
	slices.SortStableFunc(clients, func(a, b *Client) int { return cmp.Compare(b.charged, a.charged) })
	for _, c := range clients {
		srv.budget.greediest = c
		if !srv.overBudget(limit) {
			break
		}
		srv.budget.shedAt, srv.budget.shedSize = srv.Now, c.charged
		srv.evict(c)
	}
}

func (srv *Server) evict(c *Client) {
	srv.log.Warn("closed the greediest client, as all together are over maxmemory-clients", "client", c.Addr, "bytes", c.charged)
	srv.Stats.Evicted++
	c.Close()
	srv.budget.count(c)
}

// dropIdleBuffers lets go of the empty buffers that are larger than keep.
func (c *Client) dropIdleBuffers(keep int) {
	if out := &c.Session.Reply.Buf; len(*out) == 0 && cap(*out) > keep {
		*out = nil
	}
	if len(c.queryBuf) == 0 && cap(c.queryBuf) > keep {
		c.queryBuf = nil
	}
}

// SetNoEvict takes the client out of the budget for all clients' buffers, or puts it back.
func (c *Client) SetNoEvict(on bool) {
	c.NoEvict = on
	c.server.budget.count(c)
}

// Memory returns the bytes in the buffers of ordinary clients, and in those of other nodes.
func (srv *Server) Memory() (clients, peers int64) {
	clients = int64(srv.pool.bytes)
	for _, c := range srv.bySocket {
		switch {
		case c == nil:
		case c.Trusted:
			peers += c.Memory()
		default:
			clients += c.Memory()
		}
	}
	return clients, peers
}

const (
	largestPooled = 256 << 10
	poolBytes     = 8 << 20 // of all together; a further buffer stays with its client
)

// A bufferPool holds empty output buffers, which clients borrow from a request until its reply has been sent. So
// there are only as many as one turn needs, they stay in cache, and a new connection need not grow its own.
type bufferPool struct {
	buffers [][]byte
	bytes   int
	used    time.Time
}

// lend passes over clients that get output without asking: they are better off keeping a buffer.
func (srv *Server) lend(c *Client) {
	s, out := &srv.pool, &c.Session.Reply.Buf
	c.borrows = !c.Trusted && !c.listens() && !srv.budget.scarce
	if !c.borrows {
		return
	}
	s.used = srv.Now
	if last := len(s.buffers) - 1; last >= 0 && cap(*out) == 0 {
		*out, s.buffers[last] = s.buffers[last], nil
		s.buffers, s.bytes = s.buffers[:last], s.bytes-cap(*out)
	}
}

// takeBack is for a client whose output has all been sent.
func (srv *Server) takeBack(c *Client) {
	s, out := &srv.pool, &c.Session.Reply.Buf
	if size := cap(*out); c.borrows && size > 0 && size <= largestPooled && s.bytes+size <= poolBytes {
		s.buffers, s.bytes, *out = append(s.buffers, *out), s.bytes+size, nil
	}
	c.borrows = false
}
