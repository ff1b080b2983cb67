package sentinel

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/trust"
	"github.com/slotkv/slotkv/pkg/sentinel/internal/gossip"
)

// Where there is a secret, these bound those who have not proved it. Past one, the connection is closed.
const (
	maxClientRequest       = 4 << 10          // bytes, besides the password
	unauthenticatedTimeout = 10 * time.Second // to send a first request or the password
)

//nolint:staticcheck // Redis's words
var (
	errNoAuth    = errors.New("NOAUTH Authentication required.")
	errWrongPass = errors.New("WRONGPASS invalid username-password pair or user is disabled.")
)

var errNeedsSecret = errors.New("the cluster has a password, and without a secret this sentinel would obey anyone; " +
	"start it with the cluster's SLOTKV_CLUSTER_SECRET, or under compose with the cluster's password")

// An authLevel says what a connection may do.
type authLevel int

const (
	unauthenticated authLevel = iota // may only prove the secret, or give the password
	authClient                       // may send Redis Sentinel's commands
	authPeer                         // may send anything; without a secret, every connection has this level
)

// An authState is how far a connection has authenticated.
type authState struct {
	authLevel authLevel
	challenge trust.Challenge
	since     time.Time
}

func (c Config) credentials() (credentials trust.Credentials, err error) {
	files := trust.Files{Cert: c.TLSCertFile, Key: c.TLSKeyFile, CA: c.TLSCACertFile}
	credentials.Secret = trust.Secret(c.ClusterSecret)
	if c.ClusterSecretFile != "" {
		credentials.Secret, err = trust.OpenSecretFile(c.ClusterSecretFile)
	}
	switch {
	case err != nil:
	case c.RequirePass != "" && !credentials.HasSecret():
		return credentials, errors.New("--requirepass needs --cluster-secret, or anyone could still change the cluster")
	case files == trust.Files{}:
	case files.Cert == "" || files.CA == "":
		return credentials, errors.New("TLS needs --tls-cert-file, --tls-key-file and --tls-ca-cert-file")
	default:
		credentials.Certs, err = trust.LoadCerts(files, cmp.Or(trust.ClientAuth(c.TLSAuthClients), trust.AuthYes))
	}
	return credentials, cmp.Or(err, trust.CheckSecret(c.ClusterSecret), trust.CheckSecret(c.RequirePass))
}

// handshake prepares a new connection, and reports whether it may stay.
func (s *sentinel) handshake(ctx context.Context, c *client) bool {
	if c.ticket != nil && c.ticket.AwaitInput(lobbySilence) != nil {
		s.refuseUnread(c.conn)
		return false
	}
	if s.access.Certs != nil {
		secured, err := s.access.Certs.Accept(ctx, c.conn)
		if err != nil {
			s.refusals.Log(s.Logger, "a TLS client", c.conn.RemoteAddr().String(), err)
			return false
		}
		c.conn = secured
	}
	c.since = time.Now()
	switch {
	case s.access.HasSecret():
		c.stream.SetLimit(maxClientRequest + len(s.RequirePass))
	case s.ProtectedMode && !gossip.AddrPort(c.conn.RemoteAddr()).Addr().IsLoopback():
		c.refuse(errProtected)
		return false
	default:
		c.authLevel = authPeer
	}
	return true
}

// prove answers trust.CmdProve. An error ends the connection.
func (s *sentinel) prove(c *client, args [][]byte) error {
	reply, proven, err := c.challenge.Answer(s.access, args[1:])
	if err != nil {
		return s.rejectPeer(c, err)
	}
	if proven {
		if err := s.admitPeer(c); err != nil {
			return err
		}
		c.stream.SetLimit(topology.MaxMessage)
		c.authLevel = authPeer
	}
	return c.send([]byte("+" + reply + "\r\n"))
}

func (s *sentinel) rejectPeer(c *client, why error) error {
	s.refusals.Log(s.Logger, "a peer", c.conn.RemoteAddr().String(), why)
	c.refuse(why.Error())
	return why
}

// authorize checks that a connection may send a request. An error has been sent, and ends the connection.
func (s *sentinel) authorize(c *client, args [][]byte) (err error) {
	switch forPeers := isPeerCommand(args); {
	case forPeers && c.authLevel == authPeer:
		return s.admitPeer(c)
	case forPeers:
		return s.rejectPeer(c, trust.ErrUnproven)
	case c.ticket != nil:
		err = errFull
	case c.authLevel == authPeer:
	case c.authLevel == unauthenticated && s.RequirePass == "":
		c.authLevel = authClient
	}
	if err != nil {
		c.refuse(err.Error())
	}
	return err
}

// AUTH [default] password
func (r request) auth() error {
	if r.RequirePass == "" && len(r.args) == 1 {
		return errors.New("ERR AUTH <password> called without any password configured for the default user")
	}
	user := []byte("default")
	if len(r.args) == 2 {
		user = r.args[0]
	}
	err := r.logIn(user, r.args[len(r.args)-1])
	if err == nil {
		r.w.OK()
	}
	return err
}

func (r request) logIn(user, password []byte) error {
	given := sha256.Sum256(password)
	wanted := sha256.Sum256([]byte(r.RequirePass))
	switch {
	case string(user) != "default", r.RequirePass != "" && subtle.ConstantTimeCompare(given[:], wanted[:]) == 0:
		return errWrongPass
	case r.c.authLevel == unauthenticated:
		r.c.authLevel = authClient
	}
	return nil
}

// privileged makes a command need the secret or the password, where there is a secret.
func privileged(v clientCommand) clientCommand {
	return clientCommand{v.least, v.most, func(r request) error {
		if r.c.authLevel != authPeer && r.RequirePass == "" { // if there is one, the client has given it
			return errors.New("NOAUTH this needs the cluster-secret, or a sentinel with --requirepass")
		}
		return v.run(r)
	}}
}

// checkSecret refuses to keep the map of a cluster that has a password, unless this sentinel has a secret.
func (s *sentinel) checkSecret(m *topology.Map) error {
	if m != nil && !s.access.HasSecret() && m.Restricted {
		return errNeedsSecret
	}
	return nil
}
