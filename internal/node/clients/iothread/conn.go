package iothread

import (
	"net"
	"sync/atomic"
	"time"

	"github.com/slotkv/slotkv/internal/platform/netpoll"
)

const (
	// window is how much output a Thread holds for one socket. The rest stays with the loop, whose limits apply.
	window = 128 << 10
	// linger is how long a closed connection may go on sending what it was given.
	linger = 10 * time.Second
)

// A Conn is a socket that a Thread has taken over. To the loop it is like a socket with a larger send buffer.
type Conn struct {
	// Owner is the loop's.
	Owner any

	thread *Thread
	unsent atomic.Int64 // given to Write, and not yet taken by the system

	// The rest is the thread's.
	conn      netpoll.Conn
	interest  netpoll.Interest
	room      int    // for the next read
	rest      []byte // that the system has had no room for
	wantsRoom bool
	failed    bool
	closeBy   time.Time // zero until the loop has closed it
}

// Add takes over a socket, which the loop must have stopped watching.
func (t *Thread) Add(conn netpoll.Conn, owner any) *Conn {
	c := &Conn{Owner: owner, thread: t, conn: conn, room: netpoll.LeastRoom}
	t.stage(order{conn: c, verb: open}, nil)
	return c
}

// Write returns how many bytes it has taken. If not all, a Delivery with no input follows when there is room.
func (c *Conn) Write(p []byte) int {
	n := min(len(p), window-c.Unsent())
	c.unsent.Add(int64(n))
	c.thread.stage(order{conn: c, verb: send, wantsRoom: n < len(p)}, p[:n])
	return n
}

// PauseReading stops the reading of the socket, or goes on with it.
func (c *Conn) PauseReading(paused bool) {
	verb := resumeReads
	if paused {
		verb = pauseReads
	}
	c.thread.stage(order{conn: c, verb: verb}, nil)
}

// Unsent returns how many bytes the connection holds.
func (c *Conn) Unsent() int { return int(c.unsent.Load()) }

// TakeBack waits for the thread, and returns the bytes that it holds and will now not send.
func (c *Conn) TakeBack() (unsent []byte) {
	c.thread.call(func() { unsent = c.discard() })
	return unsent
}

// Detach waits for the thread, and returns the connection for a goroutine to go on with. Close must follow.
func (c *Conn) Detach() (conn net.Conn, err error) {
	c.thread.call(func() {
		conn, err = c.conn.Detach()
		if err == nil {
			c.discard()
			c.watch(netpoll.Readable, false)
		}
	})
	return conn, err
}

// Close ends the connection once what it was given has been sent. Deliveries may still come for it.
func (c *Conn) Close() { c.thread.stage(order{conn: c, verb: end}, nil) }

// The methods below run on the thread's thread.

func (c *Conn) watch(what netpoll.Interest, on bool) {
	was := c.interest
	c.interest &^= what
	if on {
		c.interest |= what
	}
	if err := c.thread.poller.Watch(c.conn.Socket, was, c.interest); err != nil && !c.failed {
		c.fail(err)
	}
}

func (c *Conn) discard() []byte {
	rest := c.rest
	c.rest = nil
	c.unsent.Add(-int64(len(rest)))
	c.watch(netpoll.Writable, false)
	return rest
}

func (c *Conn) fail(err error) {
	c.failed = true
	c.discard()
	c.watch(netpoll.Readable, false)
	c.thread.notices = append(c.thread.notices, Delivery{Conn: c, Err: err})
}

// wrote takes the results of writing p, which is all that was left over if anything was.
func (c *Conn) wrote(p []byte, n int, err error) {
	if err != nil {
		c.fail(err)
		return
	}
	c.unsent.Add(-int64(n))
	if n < len(p) {
		c.rest = append(c.rest[:0], p[n:]...)
		c.watch(netpoll.Writable, true)
		return
	}
	if len(c.rest) > 0 {
		c.rest = nil
		c.watch(netpoll.Writable, false)
	}
	if c.wantsRoom {
		c.wantsRoom = false
		c.thread.notices = append(c.thread.notices, Delivery{Conn: c})
	}
}

// release closes the socket of a connection that the loop has closed, unless it has more to send and time for that.
func (c *Conn) release(now time.Time) bool {
	if len(c.rest) > 0 && now.Before(c.closeBy) {
		return false
	}
	c.failed = true
	c.watch(netpoll.Readable|netpoll.Writable, false)
	c.thread.conns[c.conn.Socket] = nil
	c.conn.Close()
	return true
}
