package node

import (
	"bytes"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

const (
	// anytime are the flags of a command that concerns only its connection.
	anytime = engine.NoScript | engine.Loading | engine.Stale
	// maxName bounds what a client says of itself.
	maxName = 4 << 10
)

func (n *node) connectionCommands() []engine.HostCommand {
	const greeting = anytime | engine.Fast | engine.NoAuth
	return ofConnection([]engine.HostCommand{
		{Name: "hello", Arity: -1, Flags: greeting, Run: n.hello,
			Syntax: "[protover [AUTH username password] [SETNAME clientname]]", Summary: "Chooses the protocol version, and describes the node."},
		{Name: "auth", Arity: -2, Flags: greeting, Run: n.auth,
			Syntax: "[username] password", Summary: "Makes the connection a user's."},
		{Name: trust.CmdProve, Arity: -1, Flags: greeting | engine.NoMulti, Run: n.prove,
			Syntax: "[nonce proof]", Summary: "Between nodes: proves the cluster's secret."},
		{Name: "quit", Arity: -1, Flags: greeting | engine.Immediate | engine.Subscribed, Run: quit,
			Summary: "Closes the connection."},
		{Name: "reset", Arity: 1, Flags: greeting | engine.Immediate | engine.Subscribed, Run: n.reset,
			Summary: "Makes the connection as new."},
		{Name: "readonly", Arity: 1, Flags: engine.Loading | engine.Stale | engine.Fast, Run: setReadOnly(true),
			Summary: "Lets a replica in a cluster answer the connection's reads, which may then be stale."},
		{Name: "readwrite", Arity: 1, Flags: engine.Loading | engine.Stale | engine.Fast, Run: setReadOnly(false),
			Summary: "Undoes READONLY."},
		{Name: "asking", Arity: 1, Flags: engine.Fast, Run: n.asking,
			Summary: "Has no effect, since slots move without ASK redirects."},
	})
}

// ofConnection puts commands into the ACL category of that name.
func ofConnection(commands []engine.HostCommand) []engine.HostCommand {
	for i := range commands {
		commands[i].ACL = engine.Connection
		ofConnection(commands[i].Subcommands)
	}
	return commands
}

// HELLO [protover [AUTH username password] [SETNAME clientname]]
func (n *node) hello(s *engine.Session, args [][]byte) error {
	c, w := clients.Of(s), &s.Reply
	resp3, name := w.RESP3, c.Name
	if len(args) > 1 {
		version, ok := resp.ParseInt(args[1])
		if !ok {
			return engine.Error("ERR Protocol version is not an integer or out of range")
		}
		if version != 2 && version != 3 {
			return engine.Error("NOPROTO unsupported protocol version")
		}
		resp3 = version == 3
	}
	var login [][]byte
	for options := args[min(2, len(args)):]; len(options) > 0; {
		switch {
		case engine.Is(options[0], "auth") && len(options) >= 3:
			login, options = options[1:3], options[3:]
		case engine.Is(options[0], "setname") && len(options) >= 2:
			if err := checkName(options[1], "Client names"); err != nil {
				return err
			}
			name, options = string(options[1]), options[2:]
		default:
			return engine.Errorf("ERR Syntax error in HELLO option '%.128s'", options[0])
		}
	}
	if login != nil {
		if err := n.logIn(c, login[0], login[1]); err != nil {
			return err
		}
	}
	if c.Unauthenticated() {
		return engine.Error("NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> " +
			"option can be used to authenticate the client and select the RESP protocol version at the same time")
	}
	w.RESP3, c.Name = resp3, name
	n.describe(w, c)
	return nil
}

func (n *node) describe(w *resp.Writer, c *clients.Client) {
	text := func(name, value string) {
		w.String(name)
		w.String(value)
	}
	w.Map(7)
	text("server", "redis") // some clients accept no other
	text("version", redisVersion)
	w.String("proto")
	w.Count(protocol(c))
	w.String("id")
	w.Int(c.ID)
	text("mode", n.mode())
	text("role", choose(n.isPrimary(), "master", "replica"))
	w.String("modules")
	w.Array(0)
}

func protocol(c *clients.Client) int { return choose(c.Session.Reply.RESP3, 3, 2) }

func (n *node) mode() string { return choose(n.sharded(), "cluster", "standalone") }

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// checkName refuses what would break a line of CLIENT LIST or INFO.
func checkName(name []byte, what string) error {
	if len(name) > maxName {
		return engine.Errorf("ERR %s cannot be longer than %d bytes.", what, maxName)
	}
	if bytes.ContainsFunc(name, func(r rune) bool { return r < '!' || r > '~' }) {
		return engine.Errorf("ERR %s cannot contain spaces, newlines or special characters.", what)
	}
	return nil
}

func quit(s *engine.Session, _ [][]byte) error {
	s.Reply.OK()
	clients.Of(s).Finish()
	return nil
}

func (n *node) reset(s *engine.Session, _ [][]byte) error {
	c := clients.Of(s)
	n.Engine.Reset(s)
	n.logOut(c)
	c.Name, c.ReadOnly, c.Mute, c.Monitor = "", false, 0, false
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

func (n *node) asking(s *engine.Session, _ [][]byte) error {
	if !n.sharded() {
		return errNoCluster
	}
	s.Reply.OK()
	return nil
}
