package clients

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients/iothread"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
	"github.com/slotkv/slotkv/pkg/replication"
)

// Stats count the traffic.
type Stats struct {
	Gate  Waits
	Turns int64 // of the loop

	Accepted, Rejected, BytesIn, BytesOut    int64
	Reads, Writes                            int64
	ReplicationIn, ReplicationOut            int64 // of those bytes
	OverInputLimit, OverOutputLimit, Evicted int64
}

// A Server is all connections of a node. Only the loop may use it.
type Server struct {
	Stats Stats
	// Now is when the current turn began.
	Now time.Time
	// ReadGate returns the gate as it is at this moment.
	ReadGate func() replication.Gate

	engine  *engine.Engine
	poller  *netpoll.Poller
	mailbox *netpoll.Mailbox
	config  *config.Config
	log     *slog.Logger

	bySocket []*Client
	counts   [quotas]int
	lastID   int64

	reads, writes netpoll.Batch[*Client]

	shared   []byte // holds the input of the clients in reading, up to filled
	filled   int
	args     [][]byte
	batch    []engine.Request
	ends     []int // of each request of the batch, in its client's input
	large    bool  // some of the batch lies in a large buffer
	reading  []*Client
	busyRoom []byte      // for reads during a busy script, made at the first
	pushes   resp.Writer // of a muted client, during its command

	touched []*Client // have new output, or room for more
	waiting []*Client // have held output
	held    []*Client
	resumes []*Client // have buffered input to go on with
	dead    []*Client
	gate    replication.Gate
	outbox  outbox
	budget  budget
	pool    bufferPool

	threads    []*iothread.Thread
	lastThread int
	delivered  []iothread.Delivery // the rest of the batch that is being served
}

// New returns a Server with no clients. It reads its limits from cfg whenever it needs them.
func New(e *engine.Engine, poller *netpoll.Poller, mailbox *netpoll.Mailbox, cfg *config.Config, log *slog.Logger) *Server {
	return &Server{engine: e, poller: poller, mailbox: mailbox, config: cfg, log: log, shared: make([]byte, batchInput+smallInput+readSize), Now: time.Now()}
}

// An arrival is a connection on its way to the loop.
type arrival struct {
	conn            netpoll.Conn
	unread          []byte // input that has been read already
	addr, localAddr string
	unix            bool
}

// accepted returns the arrival of a socket that the loop has accepted.
func (l *listener) accepted(socket netpoll.Socket, from netip.AddrPort) arrival {
	conn := netpoll.Conn{Socket: socket}
	if l.path != "" {
		return arrival{conn: conn, addr: l.path + ":0", localAddr: l.path + ":0", unix: true}
	}
	return arrival{conn: conn, addr: from.String(), localAddr: socket.LocalAddr().String()}
}

// arrive takes over a connection. Any goroutine may call it.
func arrive(conn net.Conn) (arrival, error) {
	a := arrival{addr: conn.RemoteAddr().String(), localAddr: conn.LocalAddr().String()}
	var err error
	a.conn, a.unread, err = netpoll.Adopt(conn)
	return a, err
}

// TakeOver has the loop serve a connection that a goroutine has made to another node, and from which it has
// read unread already. The loop calls start with the new client unless ctx, which only the loop may cancel,
// has ended by then. TakeOver is for that goroutine, and waits for the loop.
func (srv *Server) TakeOver(ctx context.Context, conn net.Conn, unread []byte, start func(*Client)) error {
	a, err := arrive(conn)
	if err != nil {
		return err
	}
	a.unread = slices.Concat(unread, a.unread)
	return srv.mailbox.Call(func() error {
		if ctx.Err() != nil {
			a.conn.Close()
			return ctx.Err()
		}
		c := srv.adopt(a)
		c.Trusted = true
		start(c)
		return nil
	})
}

// After has the loop call do once d has passed.
func (srv *Server) After(d time.Duration, do func()) *time.Timer {
	return time.AfterFunc(d, func() { srv.mailbox.Post(do) })
}

// SecondsSince returns the whole seconds from t to the start of this turn.
func (srv *Server) SecondsSince(t time.Time) int64 { return int64(srv.Now.Sub(t) / time.Second) }

// WithID returns the client that has an id, or nil.
func (srv *Server) WithID(id int64) *Client {
	for _, c := range srv.bySocket {
		if c != nil && c.ID == id {
			return c
		}
	}
	return nil
}

// adopt starts to serve a connection.
func (srv *Server) adopt(a arrival) *Client {
	srv.lastID++
	c := &Client{server: srv, conn: a.conn, room: netpoll.LeastRoom, queryBuf: a.unread}
	c.Profile = Profile{ID: srv.lastID, Addr: a.addr, LocalAddr: a.localAddr, Unix: a.unix, Since: srv.Now, Active: srv.Now}
	c.Session = srv.engine.NewSession(c)
	c.Session.SendDirect = c.sendDirect
	c.Session.LimitOutput(c.mayGrow)
	for c.Socket() >= len(srv.bySocket) {
		srv.bySocket = append(srv.bySocket, nil)
	}
	srv.bySocket[c.Socket()] = c
	srv.counts[c.quota]++
	if !c.watch(netpoll.Readable) {
		c.Finish()
	} else if len(a.unread) > 0 {
		srv.resume(c)
	}
	return c
}

// Clients returns all clients, oldest first.
func (srv *Server) Clients() []*Client {
	clients := slices.DeleteFunc(slices.Clone(srv.bySocket), func(c *Client) bool { return c == nil })
	slices.SortFunc(clients, func(a, b *Client) int { return cmp.Compare(a.ID, b.ID) })
	return clients
}

// Wake is for the engine's Host.Wake.
func (srv *Server) Wake(c *Client) {
	if c.halt == blocked && !c.Session.Blocked() {
		srv.resume(c)
	}
	c.Touch()
}

// Retry offers the held requests again.
func (srv *Server) Retry() {
	for _, c := range srv.held {
		if c.halt == held {
			srv.resume(c)
		}
	}
	srv.held = nil
}

func (srv *Server) resume(c *Client) {
	c.halt = yielding
	if !c.resumes {
		c.resumes = true
		srv.resumes = append(srv.resumes, c)
	}
}

// Busy reports whether the next turn has work that no socket will announce.
func (srv *Server) Busy() bool {
	return len(srv.resumes)+len(srv.touched)+len(srv.dead) > 0 || slices.ContainsFunc(srv.threads, (*iothread.Thread).Pending)
}

// Sweep closes idle clients and those too long over their soft limit, and frees idle buffers.
func (srv *Server) Sweep() {
	const rest = 2 * time.Second
	if srv.Now.Sub(srv.pool.used) > rest {
		srv.pool = bufferPool{}
	}
	for _, c := range srv.bySocket {
		if c == nil {
			continue
		}
		if srv.Now.Sub(c.Active) > rest {
			c.dropIdleBuffers(0)
			srv.charge(c)
		}
		if timeout, idle := srv.config.Timeout, c.idleFor(); timeout > 0 && idle > timeout && !c.Trusted && !c.listens() {
			c.Close()
		} else {
			srv.limitOutput(c)
		}
	}
}

// idleFor is for each Sweep. A client is not idle while it sends, waits for a reply, or takes one.
func (c *Client) idleFor() time.Duration {
	now := c.server.Now
	if c.Waiting() || len(c.holds) > 0 || c.BytesOut != c.sweptOutput {
		c.servedAt, c.sweptOutput = now, c.BytesOut
	}
	return min(now.Sub(c.Active), now.Sub(c.servedAt))
}

// Close closes all connections.
func (srv *Server) Close() {
	for _, c := range srv.Clients() {
		c.Close()
	}
	for _, r := range srv.threads {
		r.Stop()
	}
}
