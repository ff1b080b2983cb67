package clients

import (
	"fmt"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

const (
	errNoAuth    engine.Error = "NOAUTH Authentication required."
	errWrongPass engine.Error = "WRONGPASS invalid username-password pair or user is disabled."
)

// Access is who may use a node: its users, and what each connection has proved. Only the loop may use it.
type Access struct {
	// Users is nil until LoadUsers. Enforce must follow each change to them.
	Users *acl.Users
	// Denials is what ACL LOG shows.
	Denials acl.Log

	server   *Server
	password string                // requirepass, as it was last given to the default user
	shared   bool                  // the users are the cluster's
	givenOut map[trust.Secret]bool // the cluster's secrets that the default user has had for a password
	refusals trust.Refusals
}

// NewAccess returns the Access to a Server. LoadUsers must follow.
func NewAccess(server *Server) *Access {
	return &Access{server: server, givenOut: map[trust.Secret]bool{}}
}

// LoadUsers takes the users from the options or from aclfile. The engine must have all its commands by
// now, since rules name them.
func (a *Access) LoadUsers() (err error) {
	cfg, log := a.server.config, a.server.log
	a.Users = acl.New(a.server.engine.Catalog())
	a.Users.Check = a.checkUser
	a.Configure()
	before := a.Users.Default.String()
	definitions := cfg.Users
	if cfg.ACLFile != "" {
		definitions, err = acl.ReadFile(cfg.ACLFile)
	}
	var change acl.Change
	if err == nil {
		change, err = a.Users.PlanReplace(definitions)
	}
	a.Users.Apply(change)
	switch {
	case err != nil:
		return fmt.Errorf("cannot load the users: %w", err)
	case cfg.RequirePass != "" && a.Users.Default.String() != before:
		log.Warn("requirepass has no effect, since the user default has rules of its own")
	case cfg.ACLFile != "" && a.Users.Open():
		log.Warn("aclfile leaves the user default without a password, so anyone may log in")
	}
	return a.checkUser(a.Users.Default)
}

// Configure applies requirepass and acl-pubsub-default.
func (a *Access) Configure() {
	cfg := a.server.config
	a.Users.AllChannels = cfg.ACLAllChannels
	if a.shared && !a.Users.Default.HasPassword(cfg.RequirePass) { // CONFIG GET and REWRITE must not give one that is revoked.
		cfg.RequirePass = ""
	}
	if !a.shared && cfg.RequirePass != a.password {
		a.password = cfg.RequirePass
		a.Users.RequirePassword(a.password)
		a.Enforce(nil)
	}
}

// Share says that the users are the cluster's from now on. They then change only through Change.
func (a *Access) Share() { a.shared = true }

// Shared reports whether that is so.
func (a *Access) Shared() bool { return a.shared }

// A UserEdit is a client's command to change the users.
type UserEdit struct {
	Client *Client
	Words  []string // of the command
	// Plan may be called more than once. repeat says that the same words have lately changed the users.
	Plan func(users *acl.Users, repeat bool) (acl.Change, error)
	Done func(acl.Change, error)
}

// Change makes a change of the cluster's. Enforce must yet be called for asker, who may be nil, once it has its reply.
func (a *Access) Change(change acl.Change, asker *Client) {
	a.Users.Apply(change)
	a.Configure()
	for _, c := range a.server.Clients() {
		if c != asker {
			a.enforceOn(c, nil)
		}
	}
}

// CloseUsers closes all connections that are subject to the users.
func (a *Access) CloseUsers() {
	for _, c := range a.server.Clients() {
		if c.User != nil && c.Authenticated && !c.Trusted {
			c.Close()
		}
	}
}

// CheckConfig is for a CONFIG SET that would change the options so.
func (a *Access) CheckConfig(changed *config.Config) error {
	if a.shared || changed.RequirePass == a.password {
		return nil
	}
	if err := a.checkUser(a.Users.WithPassword(changed.RequirePass)); err != nil {
		return engine.Errorf("ERR CONFIG SET failed (possibly related to argument 'requirepass') - %v", err)
	}
	return nil
}

// UsersToFile returns the users' definitions, unless an aclfile has them, and whether requirepass says all there is.
func (a *Access) UsersToFile() (users string, plain bool) {
	if a.server.config.ACLFile != "" {
		return "", false
	}
	fresh := acl.New(a.server.engine.Catalog())
	fresh.RequirePassword(a.server.config.RequirePass)
	users = a.Users.File()
	return users, users == fresh.File()
}

// LogOut gives a connection the rights of a new one.
func (a *Access) LogOut(c *Client) {
	c.User, c.Authenticated = a.Users.Default, a.Users.Open()
	a.guard(c)
}

// LogIn makes a connection a user's, if the password is right.
func (a *Access) LogIn(c *Client, name, password []byte) error {
	user := a.Users.Authenticate(string(name), string(password))
	if user == nil {
		a.noteDenial(c, acl.Denial{Reason: acl.DeniedAuth, Context: acl.TopLevel, Object: "AUTH", Username: string(name)})
		return errWrongPass
	}
	c.User, c.Authenticated = user, true
	a.guard(c)
	return nil
}

// guard makes the engine and the parser treat a connection as its User and Authenticated say.
//
// A connection whose User is nil is exempt from all rules and from rename-command, and no change to the users touches it. Those
// that this node has dialled are so, and those that have proved the cluster's secret.
func (a *Access) guard(c *Client) {
	overflow := c.Quota() == OverflowQuota
	unauthenticated := c.User != nil && (c.Protected || !c.Authenticated && !a.Users.Open())
	c.SetUnauthenticated(unauthenticated || overflow)
	c.Session.OwnNames = c.User == nil
	switch {
	case overflow:
		c.Session.Guard = refuseOverflow
	case unauthenticated && c.Protected:
		c.Session.Guard = refuseProtected
	case unauthenticated:
		c.Session.Guard = refuseUnauthenticated
	case c.User == nil || c.User.Unrestricted():
		c.Session.Guard = nil
	default:
		c.Session.Guard = func(r *acl.Request) error { return a.permit(c, r) }
	}
}

func refuseUnauthenticated(r *acl.Request) error {
	if r != nil && r.Command.NoAuth {
		return nil
	}
	return errNoAuth
}

// refuseProtected guards a connection that protected mode has let in only to prove the secret.
func refuseProtected(r *acl.Request) error {
	if r != nil && r.Command.Name == trust.CmdProve {
		return nil
	}
	return engine.Error(errProtected)
}

// refuseOverflow guards a connection that has opened as a peer, and has yet to turn out one.
func refuseOverflow(r *acl.Request) error {
	if r != nil && (r.Command.Name == trust.CmdProve || r.Command.Name == topology.CmdHello) {
		return nil
	}
	return engine.Error(errTooMany)
}

func (a *Access) permit(c *Client, r *acl.Request) error {
	if r == nil {
		return nil
	}
	verdict := c.User.Check(r)
	if verdict.Reason == acl.Allowed {
		return nil
	}
	if r.Context != acl.Inquiry {
		a.noteDenial(c, acl.Denial{Reason: verdict.Reason, Context: r.Context, Object: verdict.Object, Username: c.User.Name})
	}
	return &acl.Refusal{Verdict: verdict, User: c.User, Context: r.Context}
}

func (a *Access) noteDenial(c *Client, d acl.Denial) {
	a.Denials.Add(d, c.Describe(), a.server.Now, a.server.config.ACLLogLength)
}

// Enforce must follow each change to the users. It closes the connections whose user is gone or may no
// longer hear their channels; self, which may be nil, first gets its reply.
func (a *Access) Enforce(self *Client) {
	for _, c := range a.server.Clients() {
		a.enforceOn(c, self)
	}
}

func (a *Access) enforceOn(c, self *Client) {
	if c.User == nil {
		return
	}
	allowed := a.Users.Get(c.User.Name) == c.User
	c.Session.Topics(func(name string, isPattern bool) { allowed = allowed && c.User.MayListen(name, isPattern) })
	a.guard(c)
	if !allowed {
		c.Kick(self)
	}
}
