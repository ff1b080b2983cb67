package node

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/internal/platform/listen"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

// loadTrust must come before the node dials or accepts.
func (n *node) loadTrust() (err error) {
	cfg := n.Config
	if cfg.TLSPort != 0 || cfg.DialsTLS() {
		n.access.certs, err = trust.LoadCerts(cfg.TLSFiles, cfg.TLSAuthClients)
		if err != nil {
			return err
		}
		go n.access.certs.Watch(n.ctx, n.Log)
	}
	var shown trust.Credentials
	if cfg.DialsTLS() {
		shown.Certs = n.access.certs
	}
	if len(cfg.Join) > 0 {
		shown.Secret = trust.Secret(cfg.ClusterSecret)
	} else { // the primary of replicaof may be any server
		n.ctx = peers.WithLogin(n.ctx, &n.access.login)
	}
	n.ctx = peers.WithCredentials(n.ctx, shown)
	return nil
}

// reloadTLS is for a CONFIG SET that would change the options so.
func (n *node) reloadTLS(changed *config.Config, pairs [][2]string) (err error) {
	i := slices.IndexFunc(pairs, func(pair [2]string) bool { return strings.HasPrefix(strings.ToLower(pair[0]), "tls-") })
	switch {
	case changed.TLSFiles != n.Config.TLSFiles:
		err = errors.New("can't set protected config; put the new file in place of the old")
	case i >= 0 && n.access.certs != nil:
		_, err = n.access.certs.Reload()
	}
	if err != nil {
		return engine.Errorf("ERR CONFIG SET failed (possibly related to argument '%s') - %v", pairs[i][0], err)
	}
	return nil
}

// SLOTKV.PROVE [nonce proof]
func (n *node) prove(s *engine.Session, args [][]byte) error {
	c := clients.Of(s)
	reply, proven, err := c.Challenge.Answer(trust.Secret(n.Config.ClusterSecret), args[1:])
	if err != nil {
		return n.turnAway(c, err)
	}
	if proven {
		c.User, c.Authenticated = nil, true
		n.admitPeer(c)
	}
	s.Reply.Status(reply)
	return nil
}

func (n *node) turnAway(c *clients.Client, why error) error {
	n.access.refusals.Log(n.Log, "a peer", c.Addr, why)
	return engine.Error(why.Error())
}

// forPeers makes commands need the cluster's secret, if it has one.
func (n *node) forPeers(commands []engine.HostCommand) []engine.HostCommand {
	for i, command := range commands {
		commands[i].Run = func(s *engine.Session, args [][]byte) error {
			if c := clients.Of(s); n.Config.ClusterSecret != "" && c.User != nil {
				return n.turnAway(c, trust.ErrUnproven)
			}
			return command.Run(s, args)
		}
	}
	return commands
}

// refuseBarred guards a connection that protected mode has let in only to prove the secret.
func refuseBarred(r *acl.Request) error {
	if r != nil && r.Command.Name == trust.CmdProve {
		return nil
	}
	return engine.Error(errProtected)
}

// shakeHands admits a TLS connection without holding up the next.
func (n *node) shakeHands(conn *net.TCPConn, outside bool) {
	from := conn.RemoteAddr().String()
	waiting := n.entrance.lobbyFor(conn)
	if waiting == nil {
		n.access.refusals.Log(n.Log, "a TLS client", from, errors.Join(errors.New("few file descriptors are left"), conn.Close()))
		return
	}
	ticket := waiting.Enter(conn, func() { _ = conn.Close() })
	go func() {
		defer ticket.Leave()
		secured, err := n.secure(conn, ticket)
		if err == nil {
			err = n.arrive(secured, outside)
		}
		if err != nil && !errors.Is(err, context.Canceled) {
			n.access.refusals.Log(n.Log, "a TLS client", from, err)
		}
	}()
}

// secure closes conn if the handshake fails.
func (n *node) secure(conn net.Conn, ticket *listen.Ticket) (net.Conn, error) {
	if err := ticket.AwaitInput(trust.HandshakeTimeout); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return n.access.certs.Accept(n.ctx, conn)
}
