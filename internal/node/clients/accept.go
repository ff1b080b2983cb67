package clients

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/platform/netpoll"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

const (
	errProtected = "DENIED This node is in protected mode, and takes connections only from its own host. " +
		"Give it a password with --requirepass or, if strangers cannot reach its port, start it with --protected-mode no."
	errTooMany = "ERR max number of clients reached"

	acceptPause = 50 * time.Millisecond // after a failure, such as running out of file descriptors
)

// An Acceptor takes new connections into a Server, as far as maxclients, protected mode and the process's
// descriptors allow. Only the loop may call its methods.
type Acceptor struct {
	ctx       context.Context
	server    *Server
	access    *Access
	listeners Listeners
	certs     *trust.Certs // nil without TLS
	limits    *descriptorLimits

	// arrivals admit the TLS connections that goroutines have made. Unlike the mailbox they also run while a
	// script is busy. arriving bounds their number.
	arrivals netpoll.Queue
	arriving chan struct{}

	overflowing []*Client // oldest first
	busy        bool      // connections are being accepted from within a script
}

// NewAcceptor returns an Acceptor whose goroutines last until ctx ends or the listeners are closed.
func NewAcceptor(ctx context.Context, access *Access, listeners Listeners, certs *trust.Certs) *Acceptor {
	return &Acceptor{
		ctx: ctx, server: access.server, access: access, listeners: listeners, certs: certs,
		limits: newDescriptorLimits(access.server.config), arriving: make(chan struct{}, maxArriving),
	}
}

// Start begins to accept.
func (a *Acceptor) Start() (err error) {
	for _, l := range a.listeners {
		if l.tls {
			go a.acceptTLS(l)
		} else {
			err = errors.Join(err, a.server.poller.Watch(l.socket, 0, netpoll.Readable))
		}
	}
	return err
}

// AcceptReady accepts from the listeners that have an event.
func (a *Acceptor) AcceptReady(events []netpoll.Event) {
	for _, l := range a.listeners {
		if slices.ContainsFunc(events, func(e netpoll.Event) bool { return e.Socket == l.socket }) {
			a.accept(l)
		}
	}
}

// AcceptAll is for a busy script, during which the poller cannot be asked.
func (a *Acceptor) AcceptAll() {
	a.busy = true
	defer func() { a.busy = false }()
	for _, l := range a.listeners {
		if !l.tls {
			a.accept(l)
		}
	}
	a.arrivals.Run()
}

func (a *Acceptor) accept(l *listener) {
	overflowed := 0
	for range maxAccepts {
		socket, from, err := l.socket.Accept()
		if err != nil && !l.paused {
			a.pauseAccepting(l, err)
		}
		if socket == netpoll.NoSocket {
			return
		}
		c := a.admit(l.accepted(socket, from), l.outside)
		if c.Quota() == OverflowQuota {
			overflowed++
		}
		// Those that were refused are closed in this turn, and the others must be read before newcomers push them out.
		if int(socket) > a.limits.lastPeer || overflowed > cmp.Or(a.limits.overflowPlaces, maxOverflow)/4 {
			return
		}
	}
}

func (a *Acceptor) pauseAccepting(l *listener, why error) {
	a.server.log.Warn("cannot accept a connection", "error", errors.Join(why, a.server.poller.Watch(l.socket, netpoll.Readable, 0)))
	l.paused = true
	a.resumeAcceptingLater(l)
}

func (a *Acceptor) resumeAcceptingLater(l *listener) {
	a.server.After(acceptPause, func() {
		l.paused = a.server.poller.Watch(l.socket, 0, netpoll.Readable) != nil
		if l.paused {
			a.resumeAcceptingLater(l)
		}
	})
}

func (a *Acceptor) admit(arrived arrival, outside bool) *Client {
	c := a.server.adopt(arrived)
	addr, _ := netip.ParseAddrPort(c.Addr)
	c.Outside = outside
	c.Protected = a.server.config.ProtectedMode && a.access.Users.Open() && !c.Unix && !addr.Addr().IsLoopback()
	a.access.LogOut(c)
	switch limits := a.limits; {
	case c.Protected && len(a.server.config.ClusterSecret.All()) == 0:
		a.refuse(c, errProtected)
	case a.server.Count(ClientQuota) >= min(a.server.config.MaxClients, limits.clientPlaces) || c.Socket() > limits.lastClient:
		a.overflow(c)
	default:
		c.SetQuota(ClientQuota)
		a.server.Stats.Accepted++
	}
	return c
}

func (a *Acceptor) refuse(c *Client, reply string) {
	c.Session.Reply.Error(reply)
	a.server.Stats.Rejected++
	c.Finish()
}
