package node

import (
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/slotkv/slotkv/internal/bind"
	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/front"
)

const (
	errProtected = "DENIED This node is in protected mode, and takes connections only from its own host. " +
		"Give it a password with --requirepass or, if strangers cannot reach its port, start it with --protected-mode no."
	errTooMany = "ERR max number of clients reached"

	acceptPause = 50 * time.Millisecond // after a failure, such as running out of file descriptors
)

type listeners struct {
	main, outside []net.Listener
}

func listen(cfg *config.Config) (l *listeners, err error) {
	l = &listeners{}
	if l.main, err = bind.Listen(cfg.Bind, cfg.Port, cfg.TCPKeepAlive); err == nil && cfg.OutsidePort != 0 {
		l.outside, err = bind.Listen(cfg.Bind, cfg.OutsidePort, cfg.TCPKeepAlive)
	}
	if err != nil {
		l.close()
	}
	return l, err
}

// host returns the address at which the node listens, unless that is any.
func (l *listeners) host() string {
	if ip := l.main[0].Addr().(*net.TCPAddr).IP; !ip.IsUnspecified() {
		return ip.String()
	}
	return ""
}

func (l *listeners) close() {
	bind.Close(l.main)
	bind.Close(l.outside)
}

func (l *listeners) serve(n *node) {
	for _, listener := range l.main {
		go n.accept(listener, false)
	}
	for _, listener := range l.outside {
		go n.accept(listener, true)
	}
}

func (n *node) accept(listener net.Listener, outside bool) {
	for {
		var arrival front.Arrival
		conn, err := listener.Accept()
		if err == nil {
			n.entrance.probe(conn)
			arrival, err = front.Arrive(conn)
		}
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			n.Log.Warn("cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
		default:
			select {
			case n.entrance.arriving <- struct{}{}:
				n.Arrivals.Add(func() { n.greet(arrival, outside) })
				n.Mailbox.Post(n.Arrivals.Run)
			case <-n.ctx.Done():
				arrival.Refuse()
			}
		}
	}
}

func (n *node) greet(arrival front.Arrival, outside bool) {
	c := n.Front.Adopt(arrival, nil)
	n.Mailbox.Post(func() { <-n.entrance.arriving }) // in the next turn, when a refused one has been closed
	c.Outside = outside
	n.logOut(c)
	addr, _ := netip.ParseAddrPort(c.Addr)
	switch {
	case n.Config.ProtectedMode && n.access.users.Open() && !addr.Addr().IsLoopback():
		c.Session.Reply.Error(errProtected)
	case n.Front.Len() > n.Config.MaxClients || c.Socket() > n.entrance.lastSocket:
		c.Session.Reply.Error(errTooMany)
	default:
		n.Front.Stats.Accepted++
		return
	}
	n.Front.Stats.Rejected++
	c.Finish()
}
