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
	"github.com/slotkv/slotkv/pkg/sentinel/internal/mesh"
)

// Where there is a secret, these bound those who have not proved it. Past one, the connection is closed.
const (
	maxGuestRequest        = 4 << 10          // bytes, besides the password
	unauthenticatedTimeout = 10 * time.Second // to become a guest or a member
)

//nolint:staticcheck // Redis's words
var (
	errNoAuth    = errors.New("NOAUTH Authentication required.")
	errWrongPass = errors.New("WRONGPASS invalid username-password pair or user is disabled.")
)

var errNeedsSecret = errors.New("the cluster's nodes have a password, and without a secret this sentinel would obey anyone; " +
	"start it with the cluster's SLOTKV_CLUSTER_SECRET, or under compose with the cluster's password")

// A standing is what a connection may do.
type standing int

const (
	stranger standing = iota // prove the secret, or give the password
	guest                    // what clients of Redis Sentinel ask
	member                   // anything; without a secret, everyone is
)

// A pass is what a connection has shown.
type pass struct {
	standing  standing
	challenge trust.Challenge
	since     time.Time
	barred    bool // by protected mode, unless it proves the secret
}

func (c Config) credentials() (shown trust.Credentials, err error) {
	files := trust.Files{Cert: c.TLSCertFile, Key: c.TLSKeyFile, CA: c.TLSCACertFile}
	shown.Secret = trust.Secret(c.ClusterSecret)
	switch {
	case c.RequirePass != "" && c.ClusterSecret == "":
		return shown, errors.New("--requirepass needs --cluster-secret, or anyone could still change the cluster")
	case files == trust.Files{}:
	case files.Cert == "" || files.CA == "":
		return shown, errors.New("TLS needs --tls-cert-file, --tls-key-file and --tls-ca-cert-file")
	default:
		shown.Certs, err = trust.LoadCerts(files, cmp.Or(trust.ClientAuth(c.TLSAuthClients), trust.AuthYes))
	}
	return shown, cmp.Or(err, trust.CheckSecret(c.ClusterSecret), trust.CheckSecret(c.RequirePass))
}

// receive prepares a new connection, and reports whether it may stay.
func (s *sentinel) receive(ctx context.Context, c *client) bool {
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
	c.since, c.barred = time.Now(), s.ProtectedMode && !mesh.AddrPort(c.conn.RemoteAddr()).Addr().IsLoopback()
	switch {
	case s.access.Secret != "":
		c.stream.SetLimit(maxGuestRequest + len(s.RequirePass))
	case c.barred:
		c.refuse(errProtected)
		return false
	default:
		c.standing = member
	}
	return true
}

// prove answers trust.CmdProve. An error ends the connection.
func (s *sentinel) prove(c *client, args [][]byte) error {
	reply, proven, err := c.challenge.Answer(s.access.Secret, args[1:])
	if err != nil {
		return s.turnAway(c, err)
	}
	if proven {
		if err := s.admitPeer(c); err != nil {
			return err
		}
		c.stream.SetLimit(topology.MaxMessage)
		c.standing = member
	}
	return c.send([]byte("+" + reply + "\r\n"))
}

func (s *sentinel) turnAway(c *client, why error) error {
	s.refusals.Log(s.Logger, "a peer", c.conn.RemoteAddr().String(), why)
	c.refuse(why.Error())
	return why
}

// screen comes before every other request. An error has been sent, and ends the connection.
func (s *sentinel) screen(c *client, args [][]byte) (err error) {
	switch forMembers := isForMembers(args); {
	case forMembers && c.standing == member:
		return s.admitPeer(c)
	case forMembers:
		return s.turnAway(c, trust.ErrUnproven)
	case c.ticket != nil:
		err = errNoPlace
	case c.standing == member:
	case c.barred:
		err = errors.New(errProtected) //nolint:staticcheck // a reply
	case c.standing == stranger && s.RequirePass == "":
		c.standing = guest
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
	given, wanted := sha256.Sum256(password), sha256.Sum256([]byte(r.RequirePass))
	switch {
	case string(user) != "default", r.RequirePass != "" && subtle.ConstantTimeCompare(given[:], wanted[:]) == 0:
		return errWrongPass
	case r.c.standing == stranger:
		r.c.standing = guest
	}
	return nil
}

// privileged makes a verb need the secret or the password, where there is a secret.
func privileged(v verb) verb {
	return verb{v.least, v.most, func(r request) error {
		if r.c.standing != member && r.RequirePass == "" { // if there is one, a guest has given it
			return errors.New("NOAUTH this needs the cluster-secret, or a sentinel with --requirepass")
		}
		return v.run(r)
	}}
}

// checkSecret refuses to keep the map of a closed cluster without a secret.
func (s *sentinel) checkSecret(m *topology.Map) error {
	if m != nil && s.access.Secret == "" && m.Closed() {
		return errNeedsSecret
	}
	return nil
}
