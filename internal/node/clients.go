package node

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/feed"
	"github.com/slotkv/slotkv/internal/front"
	"github.com/slotkv/slotkv/internal/resp"
	"github.com/slotkv/slotkv/pkg/engine"
)

func (n *node) clientCommands() []engine.HostCommand {
	const admin = anytime | engine.Admin
	return []engine.HostCommand{{Name: "client", Arity: -2, Summary: "Describes and controls connections.", Subcommands: []engine.HostCommand{
		{Name: "id", Arity: 2, Flags: anytime, Run: clientID, Summary: "Returns the connection's number."},
		{Name: "getname", Arity: 2, Flags: anytime, Run: clientGetName, Summary: "Returns the connection's name."},
		{Name: "setname", Arity: 3, Flags: anytime, Run: clientSetName, Syntax: "name", Summary: "Names the connection."},
		{Name: "setinfo", Arity: 4, Flags: anytime, Run: clientSetInfo, Syntax: "LIB-NAME name | LIB-VER version",
			Summary: "Says which library is behind the connection."},
		{Name: "info", Arity: 2, Flags: anytime, Run: n.clientInfo, Summary: "Describes the connection."},
		{Name: "reply", Arity: 3, Flags: anytime | engine.NoMulti, Run: clientReply, Syntax: "ON | OFF | SKIP",
			Summary: "Turns the connection's replies on or off, or drops the next."},
		{Name: "list", Arity: -2, Flags: admin, Run: n.clientList, Syntax: "[TYPE type | ID id [id ...]]", Summary: "Describes connections."},
		{Name: "kill", Arity: -3, Flags: admin, Run: n.clientKill,
			Syntax:  "addr | [ID id] [TYPE type] [USER name] [ADDR addr] [LADDR addr] [MAXAGE seconds] [SKIPME yes|no]",
			Summary: "Closes connections."},
		{Name: "unblock", Arity: -3, Flags: admin, Run: n.clientUnblock, Syntax: "id [TIMEOUT | ERROR]", Summary: "Ends a connection's wait for a key."},
		{Name: "pause", Arity: -3, Flags: admin, Run: n.clientPause, Syntax: "timeout [WRITE | ALL]", Summary: "Holds commands for a time."},
		{Name: "unpause", Arity: 2, Flags: admin, Run: n.clientUnpause, Summary: "Ends a pause."},
	}}}
}

func clientID(s *engine.Session, _ [][]byte) error {
	s.Reply.Int(front.Of(s).ID)
	return nil
}

func clientGetName(s *engine.Session, _ [][]byte) error {
	if name := front.Of(s).Name; name != "" {
		s.Reply.String(name)
	} else {
		s.Reply.Null()
	}
	return nil
}

func setName(s *engine.Session, field *string, value []byte, what string) error {
	if err := checkName(value, what); err != nil {
		return err
	}
	*field = string(value)
	s.Reply.OK()
	return nil
}

func clientSetName(s *engine.Session, args [][]byte) error {
	return setName(s, &front.Of(s).Name, args[2], "Client names")
}

func clientSetInfo(s *engine.Session, args [][]byte) error {
	switch c := front.Of(s); {
	case engine.Is(args[2], "lib-name"):
		return setName(s, &c.LibName, args[3], string(args[2]))
	case engine.Is(args[2], "lib-ver"):
		return setName(s, &c.LibVersion, args[3], string(args[2]))
	}
	return engine.Errorf("ERR Unrecognized option '%.128s'", args[2])
}

func clientReply(s *engine.Session, args [][]byte) error {
	switch c := front.Of(s); {
	case engine.Is(args[2], "on"):
		c.Mute = 0
		s.Reply.OK()
	case engine.Is(args[2], "off"):
		c.Mute = -1
	case !engine.Is(args[2], "skip"):
		return engine.ErrSyntax
	case c.Mute >= 0:
		c.Mute++
	}
	return nil
}

// kindOf returns a client's type, in the words of CLIENT LIST TYPE.
func (n *node) kindOf(c *front.Client) string {
	switch {
	case n.link != nil && n.link.Client() == c:
		return "master"
	case slices.ContainsFunc(n.hub.Replicas, func(r *feed.Replica) bool { return r.Client == c }):
		return "replica"
	case c.Session.Subscribed():
		return "pubsub"
	}
	return "normal"
}

func (n *node) clientLine(c *front.Client) string {
	state, now := c.Session.State(), n.Front.Now
	flags := map[string]string{"master": "M", "replica": "S", "pubsub": "P"}[n.kindOf(c)] +
		choose(state.Queued >= 0, "x", "") + choose(c.Waiting(), "b", "") + choose(c.ReadOnly, "r", "")
	input, output := c.Buffered()
	return fmt.Sprintf("id=%d addr=%s laddr=%s fd=%d name=%s age=%d idle=%d flags=%s db=%d sub=%d psub=%d ssub=%d multi=%d watch=%d "+
		"qbuf=%d multi-mem=%d omem=%d tot-mem=%d cmd=%s user=default redir=-1 resp=%d lib-name=%s lib-ver=%s\n",
		c.ID, c.Addr, c.LocalAddr, c.Socket(), c.Name, now.Sub(c.Since)/time.Second, now.Sub(c.Active)/time.Second,
		choose(flags == "", "N", flags), state.DB, state.Channels, state.Patterns, state.ShardChannels, state.Queued, state.Watched,
		input, state.QueuedBytes, output, input+state.QueuedBytes+output, state.LastCommand, protocol(c), c.LibName, c.LibVersion)
}

func (n *node) clientInfo(s *engine.Session, _ [][]byte) error {
	s.Reply.Text(n.clientLine(front.Of(s)))
	return nil
}

// matching returns the clients that pass the filters of CLIENT LIST or CLIENT KILL.
func (n *node) matching(self *front.Client, filters [][]byte, skipSelf bool) ([]*front.Client, error) {
	clients := n.Front.Clients()
	keep := func(match func(*front.Client) bool) {
		clients = slices.DeleteFunc(clients, func(c *front.Client) bool { return !match(c) })
	}
	for ; len(filters) > 1; filters = filters[2:] {
		value := string(filters[1])
		number, isNumber := resp.ParseInt(filters[1])
		switch name, lower := strings.ToLower(string(filters[0])), strings.ToLower(value); {
		case name == "id" && number > 0 && isNumber:
			ids := []int64{number}
			for ; len(filters) > 2; filters = filters[1:] {
				if number, isNumber = resp.ParseInt(filters[2]); !isNumber {
					break
				}
				ids = append(ids, number)
			}
			keep(func(c *front.Client) bool { return slices.Contains(ids, c.ID) })
		case name == "id":
			return nil, engine.Error("ERR client-id should be greater than 0")
		case name == "type":
			kind := strings.NewReplacer("slave", "replica", "primary", "master").Replace(lower)
			if !slices.Contains([]string{"normal", "master", "replica", "pubsub"}, kind) {
				return nil, engine.Errorf("ERR Unknown client type '%.128s'", value)
			}
			keep(func(c *front.Client) bool { return n.kindOf(c) == kind })
		case name == "addr" || name == "laddr":
			keep(func(c *front.Client) bool { return choose(name == "addr", c.Addr, c.LocalAddr) == value })
		case name == "maxage" && number > 0 && isNumber:
			keep(func(c *front.Client) bool { return int64(n.Front.Now.Sub(c.Since)/time.Second) >= number })
		case name == "skipme" && (lower == "yes" || lower == "no"):
			skipSelf = lower == "yes"
		case name != "user":
			return nil, engine.ErrSyntax
		case value != "default":
			return nil, engine.Errorf("ERR No such user '%.128s'", value)
		}
	}
	if len(filters) > 0 {
		return nil, engine.ErrSyntax
	}
	keep(func(c *front.Client) bool { return c != self || !skipSelf })
	return clients, nil
}

func (n *node) clientList(s *engine.Session, args [][]byte) error {
	clients, err := n.matching(front.Of(s), args[2:], false)
	var lines strings.Builder
	for _, c := range clients {
		lines.WriteString(n.clientLine(c))
	}
	s.Reply.Text(lines.String())
	return err
}

func (n *node) clientKill(s *engine.Session, args [][]byte) error {
	self, filters, byAddr := front.Of(s), args[2:], len(args) == 3
	if byAddr {
		filters = [][]byte{[]byte("addr"), args[2]}
	}
	clients, err := n.matching(self, filters, !byAddr)
	switch {
	case err != nil:
		return err
	case !byAddr:
		s.Reply.Count(len(clients))
	case len(clients) == 0:
		return engine.Error("ERR No such client")
	default:
		s.Reply.OK()
	}
	for _, c := range clients {
		choose(c == self, c.Finish, c.Close)()
	}
	return nil
}

func (n *node) clientUnblock(s *engine.Session, args [][]byte) error {
	var reason error
	id, ok := resp.ParseInt(args[2])
	switch {
	case len(args) > 4:
		return engine.ErrSyntax
	case len(args) == 4 && engine.Is(args[3], "error"):
		reason = engine.Error("UNBLOCKED client unblocked via CLIENT UNBLOCK")
	case len(args) == 4 && !engine.Is(args[3], "timeout"):
		return engine.Error("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
	}
	if !ok {
		return engine.ErrNotInteger
	}
	s.Reply.Flag(slices.ContainsFunc(n.Front.Clients(), func(c *front.Client) bool { return c.ID == id && n.Engine.Unblock(c.Session, reason) }))
	return nil
}

func (n *node) clientPause(s *engine.Session, args [][]byte) error {
	all := len(args) == 3 || engine.Is(args[3], "all")
	if len(args) > 4 {
		return engine.ErrSyntax
	}
	if !all && !engine.Is(args[3], "write") {
		return engine.Error("ERR CLIENT PAUSE mode must be WRITE or ALL")
	}
	timeout, err := parseMilliseconds(args[2])
	if err != nil {
		return err
	}
	if until := time.Now().Add(timeout); until.After(n.door.pausedUntil) {
		n.door.pausedUntil = until
	}
	n.door.pausesReads, n.door.open = n.door.pausesReads || all, false
	n.Mailbox.Post(n.refresh) // not now: the rest of a transaction may need to expire keys
	s.Reply.OK()
	return nil
}

func (n *node) clientUnpause(s *engine.Session, _ [][]byte) error {
	n.door.pausedUntil = time.Time{}
	n.refresh()
	s.Reply.OK()
	return nil
}
