package clients

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/slotkv/slotkv/internal/platform/listen"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

func (a *Acceptor) acceptTLS(l *listener) {
	for {
		conn, err := l.Accept()
		switch {
		case err == nil:
			a.handshake(conn.(*net.TCPConn), l.outside)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			a.server.log.Warn("cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
		}
	}
}

// handshake admits a TLS connection without holding up the next.
func (a *Acceptor) handshake(conn *net.TCPConn, outside bool) {
	from := conn.RemoteAddr().String()
	waiting := a.limits.lobbyFor(conn)
	if waiting == nil {
		a.access.refusals.Log(a.server.log, "a TLS client", from, errors.Join(errors.New("few file descriptors are left"), conn.Close()))
		return
	}
	ticket := waiting.Enter(conn, func() { _ = conn.Close() })
	go func() {
		defer ticket.Leave()
		secured, err := a.secure(conn, ticket)
		if err == nil {
			err = a.bringToLoop(secured, outside)
		}
		if err != nil && !errors.Is(err, context.Canceled) {
			a.access.refusals.Log(a.server.log, "a TLS client", from, err)
		}
	}()
}

// secure closes conn if the handshake fails.
func (a *Acceptor) secure(conn net.Conn, ticket *listen.Ticket) (net.Conn, error) {
	if err := ticket.AwaitInput(trust.HandshakeTimeout); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return a.certs.Accept(a.ctx, conn)
}

// bringToLoop takes a TLS connection to the loop.
func (a *Acceptor) bringToLoop(conn net.Conn, outside bool) error {
	select {
	case a.arriving <- struct{}{}:
	case <-a.ctx.Done():
		return conn.Close()
	}
	arrived, err := arrive(conn)
	if err != nil {
		<-a.arriving
		return err
	}
	a.arrivals.Add(func() {
		a.admit(arrived, outside)
		a.server.mailbox.Post(func() { <-a.arriving }) // in the next turn, when a refused one has been closed
	})
	a.server.mailbox.Post(a.arrivals.Run)
	return nil
}
