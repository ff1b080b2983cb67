package sentinel

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/platform/trust"
	"github.com/slotkv/slotkv/pkg/sentinel/internal/gossip"
)

const (
	idleTimeout = maxDownAfter + time.Minute // a connection that neither sends nor reads for this long is closed
	acceptPause = 50 * time.Millisecond      // after a failure, such as a lack of descriptors

	errTooMany   = "ERR max number of clients reached"
	errProtected = "DENIED This sentinel is in protected mode, and takes connections only from its own host. " +
		"Give the cluster a secret or, on a network that you trust, start it with --protected-mode no."
)

// A client is a connection that speaks RESP.
type client struct {
	conn   net.Conn
	stream *resp.Stream
	session
	authState
	admission
}

// Read feeds the stream from conn, which a TLS handshake replaces.
func (c *client) Read(p []byte) (int, error) { return c.conn.Read(p) }

// deadline is when a read or write that starts now fails.
func (c *client) deadline() time.Time {
	switch {
	case c.ticket != nil:
		return c.since.Add(lobbyTimeout)
	case c.authLevel == unauthenticated:
		return c.since.Add(unauthenticatedTimeout)
	}
	return time.Now().Add(idleTimeout)
}

func (c *client) next() ([][]byte, error) {
	var deadline time.Time
	if c.subscriptions() == 0 {
		deadline = c.deadline()
	}
	_ = c.conn.SetReadDeadline(deadline) // If it fails, so does the read.
	args, _, err := c.stream.Next()
	return args, err
}

func (c *client) send(message []byte) error {
	_ = c.conn.SetWriteDeadline(c.deadline()) // If it fails, so does the write.
	_, err := c.conn.Write(message)
	return err
}

// refuse sends an error before the connection is closed.
func (c *client) refuse(text string) { _ = c.send(errorReply(text)) }

func errorReply(text string) []byte {
	var w resp.Writer
	w.Error(text)
	return w.Buf
}

func isCommand(args [][]byte, name string) bool { return strings.EqualFold(string(args[0]), name) }

// accept serves a listener until ctx ends.
func (s *sentinel) accept(ctx context.Context, listener net.Listener) {
	var clients sync.WaitGroup
	defer clients.Wait()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for ctx.Err() == nil {
		conn, err := listener.Accept()
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		c := &client{conn: conn, admission: s.admit(conn.(*net.TCPConn))}
		c.stream = resp.NewStream(c, topology.MaxMessage)
		clients.Go(func() {
			defer c.releaseQuota()
			defer func() { _ = c.conn.Close() }()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			s.serve(ctx, c)
		})
	}
}

func (s *sentinel) serve(ctx context.Context, c *client) {
	if !s.handshake(ctx, c) {
		return
	}
	c.id = s.lastClientID.Add(1)
	defer s.subscribers.remove(c)
	for {
		args, err := c.next()
		if err != nil {
			c.explain(err)
			return
		}
		if !s.dispatch(ctx, c, args) {
			return
		}
	}
}

// explain tells a client why its request could not be read, if that is of use to it.
func (c *client) explain(err error) {
	if bad, ok := errors.AsType[resp.ProtocolError](err); ok {
		c.refuse(bad.Error())
	}
	if c.ticket != nil && errors.Is(err, os.ErrDeadlineExceeded) {
		c.releaseQuota() // which gives the write a deadline of its own
		c.refuse(errTooMany)
	}
}

// dispatch handles one request, and reports whether to read another. The first request of a node or of
// another sentinel takes over the connection until it closes.
func (s *sentinel) dispatch(ctx context.Context, c *client, args [][]byte) bool {
	switch {
	case isCommand(args, "POST"), isCommand(args, "Host:"): // A web page must not reach a sentinel through a browser.
		return false
	case isCommand(args, "QUIT"):
		_ = c.send([]byte("+OK\r\n"))
		return false
	case isCommand(args, trust.CmdProve) && c.inbox == nil: // a subscriber's output has another writer
		return s.prove(c, args) == nil
	case c.ticket != nil && isCommand(args, "HELLO"): // clusterctl's library sends it first, and goes on after an error
		c.refuse(errTooMany)
		return true
	}
	if err := s.authorize(c, args); err != nil {
		return false
	}
	switch {
	case isCommand(args, topology.MsgReport):
		s.serveNode(c, args)
		return false
	case isCommand(args, gossip.CmdPeer) && len(args) == 2:
		s.servePeer(ctx, c, args[1])
		return false
	}
	return s.answer(ctx, c, args) == nil
}

func (s *sentinel) servePeer(ctx context.Context, c *client, argument []byte) {
	greeting, err := s.gossip.CheckGreeting(argument)
	if err == nil && greeting.Purpose == gossip.ForRaft {
		err = s.store.Join(greeting.Group, nil)
	}
	if err != nil {
		s.refusals.Log(s.Logger, "a sentinel", c.conn.RemoteAddr().String(), err)
		c.refuse("ERR " + err.Error())
		return
	}
	if c.send([]byte("+"+s.id+"\r\n")) != nil {
		return
	}
	switch greeting.Purpose {
	case gossip.ForRaft:
		lend(ctx, c.conn, s.raft.Serve)
	case gossip.ForGossip:
		lend(ctx, c.conn, func(conn net.Conn) error { return s.gossip.Serve(ctx, conn) })
	case gossip.ForCommand, gossip.ForRecovery:
		if args, err := c.next(); err == nil {
			_ = c.send(s.execute(ctx, args, false)) // The connection closes either way.
		}
	}
}

// lend hands a connection to Raft or memberlist, and waits until that has closed it.
func lend(ctx context.Context, conn net.Conn, borrow func(net.Conn) error) {
	ctx, giveBack := context.WithCancel(ctx)
	defer giveBack()
	if conn.SetDeadline(time.Time{}) == nil && borrow(loan{conn, giveBack}) == nil {
		<-ctx.Done()
	}
}

type loan struct {
	net.Conn
	giveBack func()
}

func (l loan) Close() error {
	l.giveBack()
	return l.Conn.Close()
}
