package clients

import (
	"net"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients/iothread"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A Client is one connection.
//
//	Session.Reply.Buf:  | sent | may be sent | held, in stretches | not yet looked at |
//	                          sent        released              seen
type Client struct {
	Session *engine.Session
	Profile

	// Consume, if set, gets the input in place of the parser, and returns how much it has used.
	Consume func(input []byte) int
	// OnClose, if set, is called once the connection has ended.
	OnClose func()
	// Trusted spares the connection the limits on buffers and idleness: it is another node's.
	Trusted bool
	// Mute drops the replies to this many requests, or if negative to all.
	Mute int
	// Needed is how much of the log the replies so far have depended on.
	Needed replication.Offset

	server   *Server
	conn     netpoll.Conn
	interest netpoll.Interest
	threaded *iothread.Conn // if another thread reads and writes the socket

	parser   resp.Parser
	room     int    // for the next read
	queryBuf []byte // input that has not been executed
	input    []byte // during a read: all such input, here or in the shared buffer,
	done     int    // of which this much has been executed

	sent, released, seen int
	holds                []hold
	charged              int64 // to the Server's budget
	growsTo              int   // the capacity that its output is about to have
	overSoftSince        time.Time
	servedAt             time.Time // the last Sweep that found it waiting, or sent more than sweptOutput
	sweptOutput          int64

	heldSince time.Time // when the next request was first held

	quota      Quota
	halt       halt
	wasHeld    bool
	touched    bool // is in the Server's list of that name; likewise the next two
	waiting    bool
	resumes    bool
	borrows    bool // its output buffer is to go to the pool
	corked     bool // another goroutine is writing to the socket
	readPaused bool // it is held with so much input that no more is read
	ended      bool // the peer will send no more
	closed     bool
}

// A halt is why a client's requests are not being executed.
type halt uint8

const (
	running   halt = iota
	held           // by the host, until Retry
	blocked        // by the engine
	suspended      // by a command of the host, until Resume
	delayed        // likewise, but only for a moment
	throttled      // until it has taken its output
	yielding       // until the next turn
	closing        // for good
)

// Of returns a session's client, or nil.
func Of(s *engine.Session) *Client {
	c, _ := s.Owner.(*Client)
	return c
}

// Now returns when the current turn of the loop began.
func (c *Client) Now() time.Time { return c.server.Now }

// Socket returns the number of the client's socket.
func (c *Client) Socket() int { return int(c.conn.Socket) }

// Buffered returns the bytes of input that wait to be executed, and of output that wait to be sent.
func (c *Client) Buffered() (input, output int) { return len(c.queryBuf), c.pending() }

func (c *Client) pending() int { return len(c.Session.Reply.Buf) - c.sent }

// Waiting reports whether the client waits in a command.
func (c *Client) Waiting() bool { return c.halt == blocked || c.halt == suspended || c.halt == held }

// HeldFor returns how long the request that is being offered has been held.
func (c *Client) HeldFor() time.Duration {
	if !c.wasHeld {
		return 0
	}
	return c.server.Now.Sub(c.heldSince)
}

// ForgetHold makes HeldFor start again, if the request that is being offered is held once more.
func (c *Client) ForgetHold() { c.wasHeld = false }

// Unauthenticated reports whether the client must authenticate before it does anything else.
func (c *Client) Unauthenticated() bool { return c.parser.Unauthenticated }

// SetUnauthenticated says whether that is so. Such a client has tiny limits on its requests and buffers.
func (c *Client) SetUnauthenticated(is bool) { c.parser.Unauthenticated = is }

// listens reports whether the client gets any amount of output that it has not asked for.
func (c *Client) listens() bool {
	tracking := c.Session.Tracking()
	return c.Session.Subscribed() || c.Monitor || tracking != nil && tracking.Broadcast
}

// Closed reports whether the connection has ended.
func (c *Client) Closed() bool { return c.closed }

// Suspend makes the running command's client wait. Its reply is written later, before Resume.
func (c *Client) Suspend() { c.halt = suspended }

// Delay is Suspend for a reply that comes soon. The client does not count as blocked, and gets the reply
// even if it has closed its side of the connection.
func (c *Client) Delay() { c.halt = delayed }

// Hold is for Consume. The input is offered again after the next Retry.
func (c *Client) Hold() {
	if c.halt != held {
		c.halt = held
		c.server.held = append(c.server.held, c)
	}
}

// Resume sends what has been written to the session outside a command, and goes on with its requests.
func (c *Client) Resume() {
	if c.halt == suspended || c.halt == delayed {
		c.server.resume(c)
	}
	c.Touch()
}

// Touch says that the session has new output.
func (c *Client) Touch() {
	if !c.touched && !c.closed {
		c.touched = true
		c.server.touched = append(c.server.touched, c)
	}
}

// Send adds bytes to the output.
func (c *Client) Send(p []byte) {
	c.Session.Reply.Buf = append(c.Session.Reply.Buf, p...)
	c.Touch()
}

// Finish ends the connection once its output has been sent.
func (c *Client) Finish() {
	c.halt = closing
	c.Touch()
}

// Kick ends a connection because of a command of self, which may be nil. That client first gets its reply.
func (c *Client) Kick(self *Client) {
	if c == self {
		c.Finish()
	} else {
		c.Close()
	}
}

// Close ends the connection now.
func (c *Client) Close() {
	if c.closed {
		return
	}
	srv := c.server
	c.watch(0)
	c.closed, c.halt = true, closing
	if c.threaded != nil {
		c.threaded.Close()
	} else {
		c.conn.Close()
	}
	srv.bySocket[c.conn.Socket] = nil
	srv.counts[c.quota]--
	srv.dead = append(srv.dead, c) // the engine may be in the middle of its command
	if c.OnClose != nil {
		c.OnClose()
	}
}

// Cork stops the loop from writing to the connection, and returns the unsent output and a connection
// through which another goroutine can write instead.
func (c *Client) Cork() (unsent []byte, conn net.Conn, err error) {
	unsent, c.Session.Reply.Buf = c.Session.Reply.Buf[c.sent:], nil
	if c.threaded != nil {
		unsent = append(c.threaded.TakeBack(), unsent...)
	}
	c.sent = 0
	c.released = 0
	c.seen = 0
	c.holds = nil
	c.corked = true
	conn, unsent, err = c.conn.Share(unsent)
	return unsent, conn, err
}

// Detach closes the client, and returns its connection for a goroutine to go on with.
func (c *Client) Detach() (net.Conn, error) {
	detach := c.conn.Detach
	if c.threaded != nil {
		detach = c.threaded.Detach
	}
	conn, err := detach()
	if err == nil {
		c.Close()
	}
	return conn, err
}

// Uncork lets the loop write again.
func (c *Client) Uncork() {
	c.corked = false
	c.Touch()
}

func (c *Client) countInput(n int) {
	c.server.Stats.BytesIn += int64(n)
	c.server.Stats.Reads++
	if c.link != "" {
		c.server.Stats.ReplicationIn += int64(n)
	}
	c.Active = c.server.Now
	c.BytesIn += int64(n)
}

func (c *Client) countOutput(n int) {
	c.server.Stats.BytesOut += int64(n)
	c.server.Stats.Writes++
	if c.link != "" {
		c.server.Stats.ReplicationOut += int64(n)
	}
	c.BytesOut += int64(n)
}

func (c *Client) watch(now netpoll.Interest) bool {
	was := c.interest
	c.interest = now
	return c.server.poller.Watch(c.conn.Socket, was, now) == nil
}

// pauseReading stops reading the connection, so that its sender has to wait, or goes on.
func (c *Client) pauseReading(paused bool) {
	if paused == c.readPaused || c.closed {
		return
	}
	c.readPaused = paused
	if c.threaded != nil {
		c.threaded.PauseReading(paused)
	} else {
		c.want(netpoll.Readable, !paused && !c.ended)
	}
}

func (c *Client) want(what netpoll.Interest, on bool) {
	now := c.interest &^ what
	if on {
		now |= what
	}
	if now != c.interest && c.threaded == nil && !c.watch(now) {
		c.Close()
	}
}
