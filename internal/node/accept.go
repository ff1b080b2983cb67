package node

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
)

const (
	errProtected = "DENIED This node is in protected mode, and takes connections only from its own host. " +
		"Give it a password with --requirepass or, if strangers cannot reach its port, start it with --protected-mode no."
	errTooMany = "ERR max number of clients reached"

	acceptPause = 50 * time.Millisecond // after a failure, such as running out of file descriptors
)

func (n *node) startAccepting() (err error) {
	for _, l := range n.listeners {
		if l.tls {
			go n.acceptTLS(l)
		} else {
			err = errors.Join(err, n.poller.Watch(l.socket, 0, netpoll.Readable))
		}
	}
	return err
}

func (n *node) acceptReady(events []netpoll.Event) {
	for _, l := range n.listeners {
		if slices.ContainsFunc(events, func(e netpoll.Event) bool { return e.Socket == l.socket }) {
			n.accept(l)
		}
	}
}

// acceptAll is for a busy script, during which the poller cannot be asked.
func (n *node) acceptAll() {
	n.entrance.busy = true
	defer func() { n.entrance.busy = false }()
	for _, l := range n.listeners {
		if !l.tls {
			n.accept(l)
		}
	}
	n.Arrivals.Run()
}

func (n *node) accept(l *listener) {
	overflowed := 0
	for range maxAccepts {
		socket, from, err := l.socket.Accept()
		if err != nil && !l.paused {
			n.pauseAccepting(l, err)
		}
		if socket == netpoll.NoSocket {
			return
		}
		c := n.greet(clients.Accepted(socket, from), l.outside)
		if c.Place() == clients.OverflowPlace {
			overflowed++
		}
		// Those that were refused are closed in this turn, and the others must be read before newcomers push them out.
		if int(socket) > n.entrance.lastPeer || overflowed > cmp.Or(n.entrance.overflowPlaces, maxOverflow)/4 {
			return
		}
	}
}

func (n *node) pauseAccepting(l *listener, why error) {
	n.Log.Warn("cannot accept a connection", "error", errors.Join(why, n.poller.Watch(l.socket, netpoll.Readable, 0)))
	l.paused = true
	n.resumeAcceptingLater(l)
}

func (n *node) resumeAcceptingLater(l *listener) {
	time.AfterFunc(acceptPause, func() {
		n.Mailbox.Post(func() {
			l.paused = n.poller.Watch(l.socket, 0, netpoll.Readable) != nil
			if l.paused {
				n.resumeAcceptingLater(l)
			}
		})
	})
}

func (n *node) acceptTLS(l *listener) {
	for {
		conn, err := l.Accept()
		switch {
		case err == nil:
			n.shakeHands(conn.(*net.TCPConn), l.outside)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			n.Log.Warn("cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
		}
	}
}

// arrive takes a TLS connection to the loop.
func (n *node) arrive(conn net.Conn, outside bool) error {
	select {
	case n.entrance.arriving <- struct{}{}:
	case <-n.ctx.Done():
		return conn.Close()
	}
	arrival, err := clients.Arrive(conn)
	if err != nil {
		<-n.entrance.arriving
		return err
	}
	n.Arrivals.Add(func() {
		n.greet(arrival, outside)
		n.Mailbox.Post(func() { <-n.entrance.arriving }) // in the next turn, when a refused one has been closed
	})
	n.Mailbox.Post(n.Arrivals.Run)
	return nil
}

func (n *node) greet(arrival clients.Arrival, outside bool) *clients.Client {
	c := n.Front.Adopt(arrival, nil)
	addr, _ := netip.ParseAddrPort(c.Addr)
	c.Outside, c.Barred = outside, n.Config.ProtectedMode && n.access.users.Open() && !addr.Addr().IsLoopback()
	n.logOut(c)
	switch e := n.entrance; {
	case c.Barred && n.Config.ClusterSecret == "":
		n.refuse(c, errProtected)
	case n.Front.Count(clients.ClientPlace) >= min(n.Config.MaxClients, e.clientPlaces) || c.Socket() > e.lastClient:
		n.overflow(c)
	default:
		c.SetPlace(clients.ClientPlace)
		n.Front.Stats.Accepted++
	}
	return c
}

func (n *node) refuse(c *clients.Client, reply string) {
	c.Session.Reply.Error(reply)
	n.Front.Stats.Rejected++
	c.Finish()
}
