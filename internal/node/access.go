package node

import (
	"fmt"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

const (
	errNoAuth    engine.Error = "NOAUTH Authentication required."
	errWrongPass engine.Error = "WRONGPASS invalid username-password pair or user is disabled."
)

// access is who may use the node, and how the node proves itself to others.
type access struct {
	users    *acl.Users
	log      acl.Log
	password string       // requirepass, as it was last given to the default user
	login    peers.Login  // to the primary of replicaof
	certs    *trust.Certs // nil without TLS
	refusals trust.Refusals

	secretGivenOut bool // the default user has had the cluster's secret for a password
}

// loadUsers must follow Engine.Extend, since rules name commands.
func (n *node) loadUsers() (err error) {
	a, cfg := &n.access, n.Config
	a.users = acl.New(n.Engine.Catalog())
	a.users.Check = n.checkUser
	n.configureAccess()
	before := a.users.Default.String()
	if cfg.ACLFile != "" {
		err = a.users.Load(cfg.ACLFile)
	} else {
		err = a.users.Replace(cfg.Users)
	}
	switch {
	case err != nil:
		return fmt.Errorf("cannot load the users: %w", err)
	case cfg.RequirePass != "" && a.users.Default.String() != before:
		n.Log.Warn("requirepass has no effect, since the user default has rules of its own")
	case cfg.ACLFile != "" && a.users.Open():
		n.Log.Warn("aclfile leaves the user default without a password, so anyone may log in")
	}
	return n.checkUser(a.users.Default)
}

// checkAccess is for a CONFIG SET that would change the options so.
func (n *node) checkAccess(changed *config.Config) error {
	if changed.RequirePass == n.access.password {
		return nil
	}
	if err := n.checkUser(n.access.users.WithPassword(changed.RequirePass)); err != nil {
		return engine.Errorf("ERR CONFIG SET failed (possibly related to argument 'requirepass') - %v", err)
	}
	return nil
}

func (n *node) configureAccess() {
	a, cfg := &n.access, n.Config
	a.users.AllChannels = cfg.ACLAllChannels
	a.login.Set(cfg.PrimaryUser, cfg.PrimaryAuth)
	if cfg.RequirePass != a.password {
		n.requirePassword()
	}
}

func (n *node) requirePassword() {
	n.access.password = n.Config.RequirePass
	n.access.users.RequirePassword(n.access.password)
	n.enforce(nil)
}

// logOut gives a connection the rights of a new one.
func (n *node) logOut(c *clients.Client) {
	c.User, c.Authenticated = n.access.users.Default, n.access.users.Open()
	n.guard(c)
}

// logIn makes a connection a user's, if the password is right.
func (n *node) logIn(c *clients.Client, name, password []byte) error {
	user := n.access.users.Authenticate(string(name), string(password))
	if user == nil {
		n.noteDenial(c, acl.Denial{Reason: acl.DeniedAuth, Context: acl.TopLevel, Object: "AUTH", Username: string(name)})
		return errWrongPass
	}
	c.User, c.Authenticated = user, true
	n.guard(c)
	return nil
}

// guard makes the engine and the parser treat a connection as its User and Authenticated say.
//
// A connection whose User is nil is exempt from all rules, and no change to the users touches it. Those
// that this node has dialled are so, and those that have proved the cluster's secret.
func (n *node) guard(c *clients.Client) {
	overflow := c.Place() == clients.OverflowPlace
	stranger := c.User != nil && (c.Barred || !c.Authenticated && !n.access.users.Open())
	c.SetUnauthenticated(stranger || overflow)
	switch {
	case overflow:
		c.Session.Guard = refuseOverflow
	case stranger && c.Barred:
		c.Session.Guard = refuseBarred
	case stranger:
		c.Session.Guard = refuseUnauthenticated
	case c.User == nil || c.User.Unrestricted():
		c.Session.Guard = nil
	default:
		c.Session.Guard = func(r *acl.Request) error { return n.permit(c, r) }
	}
}

func refuseUnauthenticated(r *acl.Request) error {
	if r != nil && r.Command.NoAuth {
		return nil
	}
	return errNoAuth
}

func (n *node) permit(c *clients.Client, r *acl.Request) error {
	if r == nil {
		return nil
	}
	verdict := c.User.Check(r)
	if verdict.Reason == acl.Allowed {
		return nil
	}
	if r.Context != acl.Inquiry {
		n.noteDenial(c, acl.Denial{Reason: verdict.Reason, Context: r.Context, Object: verdict.Object, Username: c.User.Name})
	}
	return &acl.Refusal{Verdict: verdict, User: c.User, Context: r.Context}
}

func (n *node) noteDenial(c *clients.Client, d acl.Denial) {
	n.access.log.Add(d, n.clientLine(c), n.Front.Now, n.Config.ACLLogLength)
}

// enforce must follow each change to the users. It closes the connections whose user is gone or may no
// longer hear their channels; self, which may be nil, first gets its reply.
func (n *node) enforce(self *clients.Client) {
	for _, c := range n.Front.Clients() {
		if c.User == nil {
			continue
		}
		allowed := n.access.users.Get(c.User.Name) == c.User
		c.Session.Topics(func(name string, isPattern bool) { allowed = allowed && c.User.MayListen(name, isPattern) })
		n.guard(c)
		if !allowed {
			choose(c == self, c.Finish, c.Close)()
		}
	}
}

// AUTH [username] password
func (n *node) auth(s *engine.Session, args [][]byte) error {
	name := []byte(acl.DefaultName)
	switch {
	case len(args) > 3:
		return engine.ErrSyntax
	case len(args) == 3:
		name = args[1]
	case n.access.users.Default.NoPass:
		return engine.Error("ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
	}
	s.Reply.OK()
	return n.logIn(clients.Of(s), name, args[len(args)-1])
}

func userName(c *clients.Client) string {
	if c.User == nil {
		return "(superuser)"
	}
	return c.User.Name
}
