package clients

import (
	"cmp"
	"crypto/tls"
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
)

// Stats count the traffic.
type Stats struct {
	Gate Waits

	Accepted, Rejected, BytesIn, BytesOut    int64
	OverInputLimit, OverOutputLimit, Evicted int64
}

// A Front is all connections of a node. Only the loop may use it.
type Front struct {
	Stats Stats
	// Now is when the current turn began.
	Now time.Time
	// ReadGate returns the gate as it is at this moment.
	ReadGate func() Gate

	engine *engine.Engine
	poller *netpoll.Poller
	config *config.Config
	log    *slog.Logger

	bySocket []*Client
	counts   [places]int
	lastID   int64

	reads, writes netpoll.Batch[*Client]

	shared  []byte // holds the input of the clients in reading, up to filled
	filled  int
	args    [][]byte
	batch   []engine.Request
	ends    []int // of each request of the batch, in its client's input
	large   bool  // some of the batch lies in a large buffer
	reading []*Client
	pushes  resp.Writer // of a muted client, during its command

	touched []*Client // have new output, or room for more
	waiting []*Client // have held output
	held    []*Client
	resumes []*Client // have stashed input to go on with
	dead    []*Client
	gate    Gate
	outbox  outbox
	budget  budget
	spares  spares

	relays    []*iothread.Relay
	lastRelay int
	delivered []iothread.Delivery // the rest of the parcel that is being served
}

// New returns a Front with no clients. It reads its limits from cfg whenever it needs them.
func New(e *engine.Engine, poller *netpoll.Poller, cfg *config.Config, log *slog.Logger) *Front {
	return &Front{engine: e, poller: poller, config: cfg, log: log, shared: make([]byte, batchInput+smallInput+readSize), Now: time.Now()}
}

// An Arrival is a connection on its way to the loop.
type Arrival struct {
	socket          netpoll.Socket
	addr, localAddr string
}

// Accepted returns the Arrival of a socket that the loop has accepted.
func Accepted(socket netpoll.Socket, from netip.AddrPort) Arrival {
	return Arrival{socket, from.String(), socket.LocalAddr().String()}
}

// Arrive takes over a connection. Any goroutine may call it.
func Arrive(conn net.Conn) (Arrival, error) {
	a := Arrival{addr: conn.RemoteAddr().String(), localAddr: conn.LocalAddr().String()}
	var err error
	if secured, ok := conn.(*tls.Conn); ok {
		if conn, err = bridged(secured); err != nil {
			return a, err
		}
	}
	a.socket, err = netpoll.Take(conn)
	return a, err
}

// Refuse closes the connection.
func (a Arrival) Refuse() { a.socket.Close() }

// Adopt starts to serve a connection from which the given input has been read already.
func (f *Front) Adopt(a Arrival, input []byte) *Client {
	f.lastID++
	c := &Client{front: f, socket: a.socket, room: netpoll.LeastRoom, stash: slices.Clone(input)}
	c.Profile = Profile{ID: f.lastID, Addr: a.addr, LocalAddr: a.localAddr, Since: f.Now, Active: f.Now}
	c.Session = f.engine.NewSession(c)
	c.Session.SendDirect = c.sendDirect
	c.Session.LimitOutput(c.mayGrow)
	for int(c.socket) >= len(f.bySocket) {
		f.bySocket = append(f.bySocket, nil)
	}
	f.bySocket[c.socket] = c
	f.counts[c.place]++
	if !c.watch(netpoll.Readable) {
		c.Finish()
	} else if len(input) > 0 {
		f.resume(c)
	}
	return c
}

// Clients returns all clients, oldest first.
func (f *Front) Clients() []*Client {
	clients := slices.DeleteFunc(slices.Clone(f.bySocket), func(c *Client) bool { return c == nil })
	slices.SortFunc(clients, func(a, b *Client) int { return cmp.Compare(a.ID, b.ID) })
	return clients
}

// Wake is for the engine's Host.Wake.
func (f *Front) Wake(c *Client) {
	if c.halt == blocked && !c.Session.Blocked() {
		f.resume(c)
	}
	c.Touch()
}

// Retry offers the held requests again.
func (f *Front) Retry() {
	for _, c := range f.held {
		if c.halt == held {
			f.resume(c)
		}
	}
	f.held = nil
}

func (f *Front) resume(c *Client) {
	c.halt = yielding
	if !c.resumes {
		c.resumes = true
		f.resumes = append(f.resumes, c)
	}
}

// Busy reports whether the next turn has work that no socket will announce.
func (f *Front) Busy() bool {
	return len(f.resumes)+len(f.touched)+len(f.dead) > 0 || slices.ContainsFunc(f.relays, (*iothread.Relay).Pending)
}

// Sweep closes idle clients and those too long over their soft limit, and frees idle buffers.
func (f *Front) Sweep() {
	const rest = 2 * time.Second
	if f.Now.Sub(f.spares.used) > rest {
		f.spares = spares{}
	}
	for _, c := range f.bySocket {
		if c == nil {
			continue
		}
		idle := f.Now.Sub(c.Active)
		if idle > rest {
			c.dropIdleBuffers(0)
			f.charge(c)
		}
		if timeout := f.config.Timeout; timeout > 0 && idle > timeout && !c.Trusted && !c.Waiting() && !c.listens() {
			c.Close()
		} else {
			f.limitOutput(c)
		}
	}
}

// Close closes all connections.
func (f *Front) Close() {
	for _, c := range f.Clients() {
		c.Close()
	}
	for _, r := range f.relays {
		r.Stop()
	}
}
