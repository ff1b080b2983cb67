// Package looptest lets the parts of internal/node be tested in one process, without the node itself. The
// test's goroutine is the loop: nothing happens between its calls, so it may look at and change any part.
package looptest

import (
	"bufio"
	"log/slog"
	"math"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/commands"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/persistence"
	"github.com/slotkv/slotkv/internal/node/replicas"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/test/resptest"
)

const patience = 30 * time.Second

// A Rig takes the turns of some nodes.
type Rig struct {
	t     *testing.T
	nodes []*Node
}

// New returns a Rig with no nodes.
func New(t *testing.T) *Rig { return &Rig{t: t} }

// Until takes turns until a condition holds, and fails the test if that takes too long.
func (r *Rig) Until(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); {
		if time.Now().After(deadline) {
			r.t.Fatal("waited in vain until " + what)
		}
		r.Turn()
	}
}

// Turn lets each node take one turn.
func (r *Rig) Turn() {
	for _, n := range r.nodes {
		n.turn()
	}
}

// A Node is the parts of a node, with no rule of its own: it admits and releases what the test says.
type Node struct {
	Engine   *engine.Engine
	Config   *config.Config
	Logger   *slog.Logger
	Mailbox  *netpoll.Mailbox
	Clients  *clients.Server
	Access   *clients.Access
	Shipper  *persistence.Shipper
	Store    *persistence.Store
	Replicas *replicas.Set
	Addr     string

	Gate     replication.Gate // open at first
	Refusal  error            // what Admit says of commands that have keys
	EachTurn func()           // runs after the log has been shipped

	rig      *Rig
	poller   *netpoll.Poller
	acceptor *clients.Acceptor
}

// Node returns a node with a folder of its own, unless the options name one. The test may add commands
// to it before Start.
func (r *Rig) Node(options ...string) *Node {
	r.t.Helper()
	cfg, err := config.Load(append([]string{"--bind", "127.0.0.1", "--dir", r.t.TempDir()}, options...), func(string) {})
	r.check(err)
	n := &Node{
		Config: &cfg, Logger: slog.New(slog.DiscardHandler), Gate: replication.Gate{Safe: math.MaxInt64, Leased: true},
		EachTurn: func() {}, rig: r,
	}
	n.Engine, err = commands.New(engine.Options{Databases: cfg.Databases, MaxDatabases: config.MaxDatabases, Host: n})
	r.check(err)
	n.Engine.Log.OnPileUp = func() {}
	n.poller, err = netpoll.NewPoller()
	r.check(err)
	n.Mailbox, err = netpoll.NewMailbox(n.poller)
	r.check(err)
	n.Clients = clients.New(n.Engine, n.poller, n.Mailbox, n.Config, n.Logger)
	n.Clients.ReadGate = func() replication.Gate { return n.Gate }
	r.check(n.Clients.StartIOThreads(cfg.IOThreads - 1))
	n.Access = clients.NewAccess(n.Clients)
	n.Shipper = persistence.NewShipper(n.Engine, n.Config, n.Logger)
	n.Store = persistence.NewStore(persistence.StoreOptions{
		Engine: n.Engine, Config: n.Config, Shipper: n.Shipper, Mailbox: n.Mailbox, Logger: n.Logger,
	})
	n.Replicas = replicas.NewSet(n.Shipper, n.Config, n.Mailbox, n.Logger)
	r.nodes = append(r.nodes, n)
	r.t.Cleanup(n.close)
	return n
}

func (r *Rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// Handle adds a command that stands in for one of the node's.
func (n *Node) Handle(name string, run func(c *clients.Client, args [][]byte)) {
	n.Engine.Extend([]engine.HostCommand{{Name: name, Arity: -1, Flags: engine.Replayable, Run: func(s *engine.Session, args [][]byte) error {
		run(clients.Of(s), args)
		return nil
	}}})
}

// Hooks are the least that must happen around the loading of data.
func (n *Node) Hooks() persistence.LoadHooks {
	return persistence.LoadHooks{
		Before: func() error { return nil },
		After: func(at replication.Stamp) {
			n.Shipper.Restart(at)
			n.Replicas.Backlog.Reset(at.Offset)
		},
	}
}

// Start loads the users and the data, and listens at a free port.
func (n *Node) Start() *Node {
	r := n.rig
	r.t.Helper()
	r.check(n.Access.LoadUsers())
	listeners := n.listen()
	r.t.Cleanup(listeners.Close)
	n.acceptor = clients.NewAcceptor(r.t.Context(), n.Access, listeners, nil)
	r.check(n.acceptor.Start())
	loaded := make(chan error, 1)
	go func() { loaded <- n.Store.Load(n.Hooks()) }()
	r.Until("the data is loaded", func() bool { return len(loaded) > 0 })
	r.check(<-loaded)
	return n
}

// listen tries again if another process takes the port between finding it free and binding it.
func (n *Node) listen() (listeners clients.Listeners) {
	n.rig.Until("a port is free", func() bool {
		probe, err := net.Listen("tcp4", "127.0.0.1:0")
		n.rig.check(err)
		n.Addr = probe.Addr().String()
		n.Config.Port = probe.Addr().(*net.TCPAddr).Port
		n.rig.check(probe.Close())
		listeners, err = clients.Listen(n.Config)
		return err == nil
	})
	return listeners
}

func (n *Node) turn() {
	events := n.Mailbox.Wait(n.poller, time.Millisecond)
	now := time.Now()
	n.Clients.Now = now
	n.Engine.SetTime(now)
	n.Clients.Serve(events)
	if n.acceptor != nil {
		n.acceptor.AcceptReady(events)
	}
	n.Mailbox.Run()
	n.Engine.Log.Safe = min(n.Shipper.Ship().Offset, n.Gate.Safe)
	n.Store.Poll()
	n.Replicas.Advance()
	n.EachTurn()
	n.Clients.Flush(n.Gate)
	n.Shipper.Snapshots.Step(now)
}

func (n *Node) close() {
	n.Clients.Close()
	n.Mailbox.Stop()
	n.rig.check(n.Store.Close())
	n.Shipper.Snapshots.Close()
	n.poller.Close()
	n.rig.check(n.Engine.Close())
}

// Admit implements engine.Host.
func (n *Node) Admit(_ *engine.Session, d engine.Demand) error {
	if d.Keyed {
		return n.Refusal
	}
	return nil
}

// Wake implements engine.Host.
func (n *Node) Wake(s *engine.Session) { n.Clients.Wake(clients.Of(s)) }

// Published implements engine.Host.
func (n *Node) Published(_, _ []byte) {}

// Closed stands for a reply when the node has ended the connection.
const Closed = "(closed)"

// A Conn is a client of a Node.
type Conn struct {
	rig     *Rig
	conn    net.Conn
	replies chan string
}

// Dial connects a client.
func (n *Node) Dial() *Conn {
	conn, err := net.Dial("tcp", n.Addr)
	n.rig.check(err)
	n.rig.t.Cleanup(func() { _ = conn.Close() })
	c := &Conn{rig: n.rig, conn: conn, replies: make(chan string, 1024)}
	go func() {
		for in := bufio.NewReader(conn); ; {
			reply, err := resptest.Read(in)
			if err != nil {
				c.replies <- Closed
				return
			}
			c.replies <- reply.String()
		}
	}()
	return c
}

// Send writes commands, whose words are separated by spaces. They must fit into the socket's buffer.
func (c *Conn) Send(commands ...string) {
	var w resp.Writer
	for _, command := range commands {
		w.Strings(strings.Fields(command)...)
	}
	_, err := c.conn.Write(w.Buf)
	c.rig.check(err)
}

// Next takes turns until a reply has come, and returns it as resptest prints it.
func (c *Conn) Next() string {
	c.rig.t.Helper()
	c.rig.Until("a reply comes", func() bool { return len(c.replies) > 0 })
	return <-c.replies
}

// Do sends a command and returns its reply.
func (c *Conn) Do(command string) string {
	c.rig.t.Helper()
	c.Send(command)
	return c.Next()
}

// Expect fails the test unless a command gets a reply.
func (c *Conn) Expect(command, want string) {
	c.rig.t.Helper()
	c.Send(command)
	c.Receive(want)
}

// Receive fails the test unless the next replies are these.
func (c *Conn) Receive(wants ...string) {
	c.rig.t.Helper()
	for _, want := range wants {
		if got := c.Next(); got != want {
			c.rig.t.Fatalf("got %s, want %s", got, want)
		}
	}
}
