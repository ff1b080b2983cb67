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

// A port is the listeners of one kind.
type port struct {
	number       int
	tls, outside bool
	listeners    []net.Listener
}

// listeners are the ports that are in use, that for outsiders last.
type listeners []port

func listen(cfg *config.Config) (l listeners, err error) {
	for _, p := range []port{{number: cfg.Port}, {number: cfg.TLSPort, tls: true}, {number: cfg.OutsidePort, tls: cfg.TLSCluster, outside: true}} {
		if p.number == 0 {
			continue
		}
		if p.listeners, err = bind.Listen(cfg.Bind, p.number, cfg.TCPKeepAlive); err != nil {
			l.close()
			return nil, err
		}
		l = append(l, p)
	}
	return l, nil
}

// host returns the address at which the node listens, unless that is any.
func (l listeners) host() string {
	if ip := l[0].listeners[0].Addr().(*net.TCPAddr).IP; !ip.IsUnspecified() {
		return ip.String()
	}
	return ""
}

func (l listeners) close() {
	for _, p := range l {
		bind.Close(p.listeners)
	}
}

func (l listeners) serve(n *node) {
	for _, p := range l {
		for _, listener := range p.listeners {
			go n.accept(listener, p)
		}
	}
}

func (n *node) accept(listener net.Listener, p port) {
	for {
		conn, err := listener.Accept()
		if err == nil {
			if n.entrance.probe(conn); p.tls {
				n.shakeHands(conn, p.outside)
			} else {
				err = n.arrive(conn, p.outside)
			}
		}
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			n.Log.Warn("cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
		}
	}
}

// arrive takes a connection to the loop.
func (n *node) arrive(conn net.Conn, outside bool) error {
	select {
	case n.entrance.arriving <- struct{}{}:
	case <-n.ctx.Done():
		return conn.Close()
	}
	arrival, err := front.Arrive(conn)
	if err != nil {
		<-n.entrance.arriving
		return err
	}
	n.Arrivals.Add(func() { n.greet(arrival, outside) })
	n.Mailbox.Post(n.Arrivals.Run)
	return nil
}

func (n *node) greet(arrival front.Arrival, outside bool) {
	c := n.Front.Adopt(arrival, nil)
	n.Mailbox.Post(func() { <-n.entrance.arriving }) // in the next turn, when a refused one has been closed
	addr, _ := netip.ParseAddrPort(c.Addr)
	c.Outside, c.Barred = outside, n.Config.ProtectedMode && n.access.users.Open() && !addr.Addr().IsLoopback()
	n.logOut(c)
	switch {
	case c.Barred && n.Config.ClusterSecret == "":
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
