package commands

import (
	"slices"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
)

type clientCommands struct {
	engine  *engine.Engine
	clients *clients.Server
	access  *clients.Access
	control Control
}

func (h *clientCommands) table() []engine.HostCommand {
	const admin, evenBusy = anytime | engine.Admin, anytime | engine.AllowBusy
	return ofConnection([]engine.HostCommand{{Name: "client", Arity: -2, Flags: engine.KeepsCaching, Summary: "Describes and controls connections.", Subcommands: []engine.HostCommand{
		{Name: "id", Arity: 2, Flags: evenBusy, Run: clientID, Summary: "Returns the connection's number."},
		{Name: "getname", Arity: 2, Flags: evenBusy, Run: clientGetName, Summary: "Returns the connection's name."},
		{Name: "setname", Arity: 3, Flags: evenBusy, Tips: engine.AllNodes | engine.AllSucceeded, Run: clientSetName,
			Syntax: "name", Summary: "Names the connection."},
		{Name: "setinfo", Arity: 4, Flags: evenBusy, Tips: engine.AllNodes | engine.AllSucceeded, Run: clientSetInfo,
			Syntax:  "LIB-NAME name | LIB-VER version",
			Summary: "Says which library is behind the connection."},
		{Name: "info", Arity: 2, Flags: anytime, Run: h.clientInfo, Summary: "Describes the connection."},
		{Name: "reply", Arity: 3, Flags: anytime | engine.NoMulti, Run: clientReply, Syntax: "ON | OFF | SKIP",
			Summary: "Turns the connection's replies on or off, or drops the next."},
		{Name: "list", Arity: -2, Flags: admin, Run: h.clientList, Syntax: "[filter value ...]", Summary: "Describes connections."},
		{Name: "kill", Arity: -3, Flags: admin, Run: h.clientKill,
			Syntax:  "addr | filter value [filter value ...]",
			Summary: "Closes connections."},
		{Name: "unblock", Arity: -3, Flags: admin, Run: h.clientUnblock, Syntax: "id [TIMEOUT | ERROR]", Summary: "Ends a connection's wait for a key."},
		{Name: "pause", Arity: -3, Flags: admin, Run: h.clientPause, Syntax: "timeout [WRITE | ALL]", Summary: "Holds commands for a time."},
		{Name: "no-evict", Arity: 3, Flags: admin, Run: clientNoEvict, Syntax: "ON | OFF", Summary: "Spares the connection from maxmemory-clients."},
		{Name: "unpause", Arity: 2, Flags: admin, Run: h.clientUnpause, Summary: "Ends a pause."},
		{Name: "tracking", Arity: -3, Flags: anytime, Run: h.clientTracking,
			Syntax:  "ON|OFF [REDIRECT id] [PREFIX prefix ...] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
			Summary: "Has the connection told when keys that it may have cached change."},
		{Name: "caching", Arity: 3, Flags: anytime, Run: clientCaching, Syntax: "YES | NO",
			Summary: "Says whether the keys of the next command are tracked."},
		{Name: "getredir", Arity: 2, Flags: evenBusy, Run: clientGetRedir, Summary: "Returns the connection that gets the invalidations."},
		{Name: "trackinginfo", Arity: 2, Flags: anytime, Run: clientTrackingInfo, Summary: "Describes the connection's tracking."},
		{Name: "no-touch", Arity: 3, Flags: evenBusy, Run: clientNoTouch, Syntax: "ON | OFF",
			Summary: "Keeps the connection's commands from counting as uses of their keys."},
		{Name: "capa", Arity: -3, Flags: evenBusy, Run: clientCapa, Syntax: "capability [capability ...]",
			Summary: "Notes what the client understands, for CLIENT LIST."},
	}}})
}

func clientID(s *engine.Session, _ [][]byte) error {
	s.Reply.Int(clients.Of(s).ID)
	return nil
}

func clientGetName(s *engine.Session, _ [][]byte) error {
	if name := clients.Of(s).Name; name != "" {
		s.Reply.String(name)
	} else {
		s.Reply.Null()
	}
	return nil
}

func setName(s *engine.Session, field *string, value []byte, what string) error {
	if err := resp.CheckName(value, what); err != nil {
		return err
	}
	*field = string(value)
	s.Reply.OK()
	return nil
}

func clientSetName(s *engine.Session, args [][]byte) error {
	return setName(s, &clients.Of(s).Name, args[2], "Client names")
}

func clientSetInfo(s *engine.Session, args [][]byte) error {
	switch c := clients.Of(s); {
	case engine.Is(args[2], "lib-name"):
		return setName(s, &c.LibName, args[3], string(args[2]))
	case engine.Is(args[2], "lib-ver"):
		return setName(s, &c.LibVersion, args[3], string(args[2]))
	}
	return engine.Errorf("ERR Unrecognized option '%.128s'", args[2])
}

func clientReply(s *engine.Session, args [][]byte) error {
	switch c := clients.Of(s); {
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

func clientNoTouch(s *engine.Session, args [][]byte) error {
	if !engine.Is(args[2], "on") && !engine.Is(args[2], "off") {
		return engine.ErrSyntax
	}
	s.NoTouch = engine.Is(args[2], "on")
	s.Reply.OK()
	return nil
}

func clientCapa(s *engine.Session, args [][]byte) error {
	if slices.ContainsFunc(args[2:], func(arg []byte) bool { return engine.Is(arg, "redirect") }) {
		clients.Of(s).Capabilities = "r"
	}
	s.Reply.OK()
	return nil
}

func (h *clientCommands) clientInfo(s *engine.Session, _ [][]byte) error {
	s.Reply.Text(clients.Of(s).Describe() + "\n")
	return nil
}

func (h *clientCommands) clientList(s *engine.Session, args [][]byte) error {
	found, err := h.matching(clients.Of(s), args[2:], false)
	var lines strings.Builder
	for _, c := range found {
		lines.WriteString(c.Describe() + "\n")
	}
	s.Reply.Text(lines.String())
	return err
}

func (h *clientCommands) clientKill(s *engine.Session, args [][]byte) error {
	self, filters, byAddr := clients.Of(s), args[2:], len(args) == 3
	if byAddr {
		filters = [][]byte{[]byte("addr"), args[2]}
	}
	found, err := h.matching(self, filters, !byAddr)
	switch {
	case err != nil:
		return err
	case !byAddr:
		s.Reply.Count(len(found))
	case len(found) == 0:
		return engine.Error("ERR No such client")
	default:
		s.Reply.OK()
	}
	for _, c := range found {
		c.Kick(self)
	}
	return nil
}

func (h *clientCommands) clientUnblock(s *engine.Session, args [][]byte) error {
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
	c := h.clients.WithID(id)
	s.Reply.Flag(c != nil && h.engine.Unblock(c.Session, reason))
	return nil
}

func (h *clientCommands) clientPause(s *engine.Session, args [][]byte) error {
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
	h.control.Pause(time.Now().Add(timeout), all)
	s.Reply.OK()
	return nil
}

func (h *clientCommands) clientUnpause(s *engine.Session, _ [][]byte) error {
	h.control.Unpause()
	s.Reply.OK()
	return nil
}

// CLIENT NO-EVICT ON | OFF
func clientNoEvict(s *engine.Session, args [][]byte) error {
	on := engine.Is(args[2], "on")
	if !on && !engine.Is(args[2], "off") {
		return engine.ErrSyntax
	}
	clients.Of(s).SetNoEvict(on)
	s.Reply.OK()
	return nil
}
