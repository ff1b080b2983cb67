// Package enginetest hosts engines for tests, in process and on a clock that the test moves.
package enginetest

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/commands"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/test/resptest"
)

// A Server is an engine, with its log on, and the least that a host must be. When the test ends it
// checks that emptying the engine frees all its memory.
type Server struct {
	*engine.Engine
	// Gate, if set, answers for Admit.
	Gate func(*engine.Session, engine.Demand) error
	// Forwarded has the channel and message of each call of Published.
	Forwarded []string

	t      testing.TB
	now    time.Time
	memory engine.MemoryLimit
}

// Standalone returns a server with 16 databases.
func Standalone(t testing.TB) *Server { return newServer(t, engine.Options{Databases: 16}) }

// WithDatabases returns a server with fewer, to which a log may add up to 16.
func WithDatabases(t testing.TB, count int) *Server {
	return newServer(t, engine.Options{Databases: count, MaxDatabases: 16})
}

// Sharded returns a server like a member of a sharded cluster. It offers one database, and a log may add up to 16.
func Sharded(t testing.TB) *Server {
	return newServer(t, engine.Options{Databases: 1, MaxDatabases: 16, Sharded: true})
}

func newServer(t testing.TB, options engine.Options) *Server {
	s := &Server{t: t, memory: engine.MemoryLimit{Samples: 5, LogFactor: 10, DecayMinutes: 1}}
	options.Host = s
	var err error
	s.Engine, err = commands.New(options)
	if err != nil {
		t.Fatal(err)
	}
	s.Log.On = true
	s.SetTime(time.Now())
	s.Extend([]engine.HostCommand{{Name: "hello", Arity: 2, Run: hello}, {Name: "config", Arity: 4, Run: s.configSet}})
	t.Cleanup(func() {
		if t.Failed() { // the engine may be in any state
			return
		}
		s.Clear()
		s.ReclaimAll()
		if s.Usage().Memory != 0 {
			t.Errorf("an empty engine holds %d bytes", s.Usage().Memory)
		}
		s.Close()
	})
	return s
}

// Admit asks Gate.
func (s *Server) Admit(session *engine.Session, demand engine.Demand) error {
	if s.Gate == nil {
		return nil
	}
	return s.Gate(session, demand)
}

// Wake counts the call in Client.Wakes.
func (s *Server) Wake(session *engine.Session) { session.Owner.(*Client).Wakes++ }

// Published adds to Forwarded.
func (s *Server) Published(channel, message []byte) {
	s.Forwarded = append(s.Forwarded, string(channel), string(message))
}

// HELLO protocol
func hello(session *engine.Session, args [][]byte) error {
	session.Reply.RESP3 = string(args[1]) == "3"
	session.Reply.OK()
	return nil
}

// CONFIG SET name value
func (s *Server) configSet(session *engine.Session, args [][]byte) error {
	name, value := string(args[2]), string(args[3])
	var limit *int
	for _, option := range s.Limits.Options() {
		if slices.Contains(strings.Fields(option.Names), name) {
			limit = option.Field
		}
	}
	switch n, err := strconv.Atoi(value); {
	case name == "notify-keyspace-events":
		s.SetNotifications(value)
	case name == "maxmemory-policy":
		s.memory.Policy = value
		s.SetMemoryLimit(s.memory)
	case name == "maxmemory" && err == nil:
		s.memory.Bytes = int64(n)
		s.SetMemoryLimit(s.memory)
	case limit != nil && err == nil:
		*limit = n
	default:
		s.t.Fatalf("a test's server cannot set %s to %q", name, value)
	}
	session.Reply.OK()
	return nil
}

// Now returns the server's time.
func (s *Server) Now() time.Time { return s.now }

// SetTime moves the clock, and does nothing else.
func (s *Server) SetTime(now time.Time) {
	s.now = now
	s.Engine.SetTime(now)
}

// Wait moves the clock on, ends the waits whose time is up, and runs a cycle of active expiry to its end.
func (s *Server) Wait(d time.Duration) {
	s.SetTime(s.now.Add(d))
	s.TimeOut()
	for s.Tick(time.Hour); s.Expire(); {
	}
}

// ReclaimAll frees what waits to be freed, and returns how many steps that took.
func (s *Server) ReclaimAll() (steps int) {
	for s.Reclaim() {
		steps++
	}
	return steps
}

// A Client is a session of a Server.
type Client struct {
	*engine.Session
	Wakes  int
	server *Server
}

// Client returns a new client.
func (s *Server) Client() *Client {
	c := &Client{server: s}
	c.Session = s.NewSession(c)
	return c
}

// Send runs a command, and reports false if it was held. It then overwrites the request's bytes, as a
// host's next read would.
func (c *Client) Send(args ...string) bool {
	var frame resp.Writer
	frame.Strings(args...)
	batch := []engine.Request{{Session: c.Session, Frame: frame.Buf}}
	batch[0].Args, _, _ = new(resp.Parser).Next(frame.Buf, make([][]byte, 0, len(args)))
	c.server.Prepare(batch)
	defer clear(frame.Buf)
	return c.server.Execute(&batch[0])
}

// Replies takes the client's output.
func (c *Client) Replies() []resptest.Reply {
	if len(c.Reply.Buf) == 0 {
		return nil
	}
	replies, err := resptest.ReadAll(c.Reply.Buf)
	if err != nil {
		c.server.t.Fatal(err)
	}
	c.Reply.Rewind(0)
	return replies
}

// Do runs a command that has one reply.
func (c *Client) Do(args ...string) resptest.Reply {
	c.server.t.Helper()
	c.Send(args...)
	replies := c.Replies()
	if len(replies) != 1 {
		c.server.t.Fatalf("%.100q got the replies %v", args, replies)
	}
	return replies[0]
}

// Want runs a command, given as words with spaces between, and checks the output as Expect does.
func (c *Client) Want(command string, replies ...string) {
	c.server.t.Helper()
	c.Send(strings.Fields(command)...)
	c.expect(command, replies)
}

// Expect takes the client's output, which must print as given.
func (c *Client) Expect(replies ...string) {
	c.server.t.Helper()
	c.expect("the client", replies)
}

func (c *Client) expect(what string, want []string) {
	c.server.t.Helper()
	var got []string
	for _, reply := range c.Replies() {
		got = append(got, reply.String())
	}
	if got, want := strings.Join(got, "\n"), strings.Join(want, "\n"); got != want {
		c.server.t.Fatalf("%s got:\n%s\nwant:\n%s", what, got, want)
	}
}
