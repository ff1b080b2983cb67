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
	return int64(cap(c.stash) + max(cap(c.Session.Reply.Buf), c.growsTo) + c.Session.QueuedBytes())
}

// pendingLimit returns the unsent output past which a client's requests wait.
func (f *Front) pendingLimit() int {
	if f.budget.scarce {
		return scarcePending
	}
	return maxPending
}

// throttle is for a running client with much unsent output.
func (f *Front) throttle(c *Client) {
	f.charge(c)
	if c.halt == running && c.pending() > f.pendingLimit() {
		c.halt = throttled
	}
}

// mayGrow is asked in the middle of a command, before a buffer of the client's output grows. If it says no,
// the client has been closed.
func (c *Client) mayGrow(length, capacity int) bool {
	f := c.front
	if c.closed || c.Trusted {
		return !c.closed
	}
	if hard := c.outputLimit().Hard; hard > 0 && int64(length-c.sent) >= hard {
		f.closeOverOutputLimit(c)
	} else if f.config.ClientMemory.Auto && !c.NoEvict && f.pastAllReason(int64(length-c.sent-len(c.input))) {
		f.evict(c)
	} else {
		c.growsTo = capacity
		f.charge(c)
		c.growsTo = 0
	}
	return !c.closed
}

func (f *Front) pastAllReason(output int64) bool {
	return output > f.config.ClientMemoryLimit()+outputPerData*f.engine.PeakSize()
}

// charge must follow each change to a client's buffers. It may close any client.
func (f *Front) charge(c *Client) {
	if c.Memory() != c.charged || c.closed {
		f.recharge(c)
	}
}

func (f *Front) recharge(c *Client) {
	b, had := &f.budget, c.charged
	b.count(c)
	limit := f.config.ClientMemoryLimit()
	b.scarce = limit > 0 && b.total > limit/scarceShare
	if b.scarce && c.charged > had && f.overBudget(limit) {
		// Closed clients keep their buffers to the end of the turn, so one of their size must not take their place.
		if b.shedAt.Equal(f.Now) && c.charged >= b.shedSize/2 && c != b.greediest {
			f.evict(c)
		} else {
			f.shed(limit)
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
func (f *Front) overBudget(limit int64) bool {
	total := f.budget.total
	if f.config.ClientMemory.Auto && f.budget.greediest != nil {
		total -= f.budget.greediest.charged
	}
	return total > max(limit, leastClientLimit)
}

// shed lets idle buffers go, and then closes clients, the greediest first, until the rest fit.
func (f *Front) shed(limit int64) {
	clients := f.Clients()
	for _, c := range clients {
		c.dropIdleBuffers(0)
		f.budget.count(c)
	}
	slices.SortStableFunc(clients, func(a, b *Client) int { return cmp.Compare(b.charged, a.charged) })
	for _, c := range clients {
		f.budget.greediest = c
		if !f.overBudget(limit) {
			break
		}
		f.budget.shedAt, f.budget.shedSize = f.Now, c.charged
		f.evict(c)
	}
}

func (f *Front) evict(c *Client) {
	f.log.Warn("closed the greediest client, as all together are over maxmemory-clients", "client", c.Addr, "bytes", c.charged)
	f.Stats.Evicted++
	c.Close()
	f.budget.count(c)
}

// dropIdleBuffers lets go of the empty buffers that are larger than keep.
func (c *Client) dropIdleBuffers(keep int) {
	if out := &c.Session.Reply.Buf; len(*out) == 0 && cap(*out) > keep {
		*out = nil
	}
	if len(c.stash) == 0 && cap(c.stash) > keep {
		c.stash = nil
	}
}

// SetNoEvict takes the client out of the budget for all clients' buffers, or puts it back.
func (c *Client) SetNoEvict(on bool) {
	c.NoEvict = on
	c.front.budget.count(c)
}

// Memory returns the bytes in the buffers of ordinary clients, and in those of other nodes.
func (f *Front) Memory() (clients, peers int64) {
	clients = int64(f.spares.bytes)
	for _, c := range f.bySocket {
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
