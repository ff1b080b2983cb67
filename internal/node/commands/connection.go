package commands

import (
	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/status"
	"github.com/slotkv/slotkv/internal/platform/release"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

type connectionCommands struct {
	engine *engine.Engine
	config *config.Config
	access *clients.Access
	status *status.Collector
}

func (h *connectionCommands) table() []engine.HostCommand {
	const greeting = anytime | engine.Fast | engine.NoAuth
	return ofConnection([]engine.HostCommand{
		{Name: "hello", Arity: -1, Flags: greeting, Run: h.hello,
			Syntax: "[protover [AUTH username password] [SETNAME clientname]]", Summary: "Chooses the protocol version, and describes the node."},
		{Name: "auth", Arity: -2, Flags: greeting, Run: h.auth,
			Syntax: "[username] password", Summary: "Makes the connection a user's."},
		{Name: trust.CmdProve, Arity: -1, Flags: greeting | engine.NoMulti, Run: h.prove,
			Syntax: "[nonce proof]", Summary: "Between nodes: proves the cluster's secret."},
		{Name: "quit", Arity: -1, Flags: greeting | engine.Immediate | engine.Subscribed, Run: quit,
			Summary: "Closes the connection."},
		{Name: "reset", Arity: 1, Flags: greeting | engine.Immediate | engine.Subscribed, Run: h.reset,
			Summary: "Makes the connection as new."},
		{Name: "readonly", Arity: 1, Flags: engine.Loading | engine.Stale | engine.Fast, Run: setReadOnly(true),
			Summary: "Lets a replica in a cluster answer the connection's reads, which may then be stale."},
		{Name: "readwrite", Arity: 1, Flags: engine.Loading | engine.Stale | engine.Fast, Run: setReadOnly(false),
			Summary: "Undoes READONLY."},
		{Name: "asking", Arity: 1, Flags: engine.Fast, Run: h.asking,
			Summary: "Has no effect, since slots move without ASK redirects."},
	})
}

// HELLO [protover [AUTH username password] [SETNAME clientname]]
func (h *connectionCommands) hello(s *engine.Session, args [][]byte) error {
	c := clients.Of(s)
	hello := resp.Hello{RESP3: s.Reply.RESP3, Name: c.Name}
	if err := hello.Parse(args[1:]); err != nil {
		return err
	}
	if hello.LogsIn {
		if err := h.access.LogIn(c, hello.User, hello.Password); err != nil {
			return err
		}
	}
	if c.Unauthenticated() {
		return engine.Error("NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> " +
			"option can be used to authenticate the client and select the RESP protocol version at the same time")
	}
	s.Reply.RESP3 = hello.RESP3
	c.Name = hello.Name
	role := h.status.Role()
	s.Reply.Hello(release.RedisVersion, c.ID, role.Mode(), choose(role.Primary, "master", "replica"), h.config.Zone, status.Filters)
	return nil
}

// AUTH [username] password
func (h *connectionCommands) auth(s *engine.Session, args [][]byte) error {
	name := []byte(acl.DefaultName)
	switch {
	case len(args) > 3:
		return engine.ErrSyntax
	case len(args) == 3:
		name = args[1]
	case h.access.Users.Default.NoPass:
		return engine.Error("ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
	}
	s.Reply.OK()
	return h.access.LogIn(clients.Of(s), name, args[len(args)-1])
}

// SLOTKV.PROVE [nonce proof]
func (h *connectionCommands) prove(s *engine.Session, args [][]byte) error {
	reply, err := h.access.Prove(clients.Of(s), args[1:])
	if err != nil {
		return err
	}
	s.Reply.Status(reply)
	return nil
}

func quit(s *engine.Session, _ [][]byte) error {
	s.Reply.OK()
	clients.Of(s).Finish()
	return nil
}

func (h *connectionCommands) reset(s *engine.Session, _ [][]byte) error {
	c := clients.Of(s)
	h.engine.Reset(s)
	h.access.LogOut(c)
	c.Name = ""
	c.ReadOnly = false
	c.Mute = 0
	c.Monitor = false
	s.Reply.Status("RESET")
	return nil
}

func setReadOnly(on bool) func(*engine.Session, [][]byte) error {
	return func(s *engine.Session, _ [][]byte) error {
		clients.Of(s).ReadOnly = on
		s.Reply.OK()
		return nil
	}
}

func (h *connectionCommands) asking(s *engine.Session, _ [][]byte) error {
	if !h.status.Role().Sharded {
		return errNoCluster
	}
	s.Reply.OK()
	return nil
}
