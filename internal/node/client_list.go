package node

import (
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/replicas"
)

// clientFlags are the letters that Valkey's filters know. Some never apply here.
const clientFlags = "OSMPxbtRBdcuAUreTiIEN"

type flag struct {
	name  string
	isSet bool
}

func namesOf(flags []flag) (names []string) {
	for _, f := range flags {
		if f.isSet {
			names = append(names, f.name)
		}
	}
	return names
}

// kindOf returns a client's type, in the words of CLIENT LIST TYPE.
func (n *node) kindOf(c *clients.Client) string {
	switch {
	case n.link != nil && n.link.Client() == c:
		return "master"
	case slices.ContainsFunc(n.hub.Replicas, func(r *replicas.Replica) bool { return r.Client == c }):
		return "replica"
	case c.Session.Subscribed():
		return "pubsub"
	}
	return "normal"
}

func (n *node) flagsOf(c *clients.Client) string {
	s, kind := c.Session, n.kindOf(c)
	state, t := s.State(), s.Tracking()
	letters := strings.Join(namesOf([]flag{
		{"O", c.Monitor}, {"S", kind == "replica"}, {"M", kind == "master"}, {"P", kind == "pubsub"}, {"x", state.Queued >= 0},
		{"b", c.Waiting()}, {"t", t != nil}, {"R", t != nil && t.Broken}, {"B", t != nil && t.Broadcast}, {"d", state.Dirty},
		{"r", c.ReadOnly}, {"e", c.NoEvict}, {"T", s.NoTouch},
	}), "")
	return choose(letters == "", "N", letters)
}

// clientLine has Valkey's fields. A client has one buffer for output, not a list, and its arguments lie in its input.
func (n *node) clientLine(c *clients.Client) string {
	state := c.Session.State()
	input, output := c.Buffered()
	room := cap(c.Session.Reply.Buf)
	return fmt.Sprintf("id=%d addr=%s laddr=%s fd=%d name=%s age=%d idle=%d flags=%s capa=%s db=%d sub=%d psub=%d ssub=%d multi=%d watch=%d "+
		"qbuf=%d qbuf-free=0 argv-mem=0 multi-mem=%d rbs=%d rbp=%d obl=%d oll=0 omem=%d tot-mem=%d events=%s cmd=%s user=%s redir=%d resp=%d "+
		"lib-name=%s lib-ver=%s tot-net-in=%d tot-net-out=%d tot-cmds=%d",
		c.ID, c.Addr, c.LocalAddr, c.Socket(), c.Name, n.secondsSince(c.Since), n.secondsSince(c.Active), n.flagsOf(c), c.Capabilities,
		state.DB, state.Channels, state.Patterns, state.ShardChannels, state.Queued, state.Watched,
		input, state.QueuedBytes, room, room, output, output, input+state.QueuedBytes+room, choose(output > 0, "rw", "r"),
		state.LastCommand, userName(c), redirectOf(c.Session), protocol(c), c.LibName, c.LibVersion, c.BytesIn, c.BytesOut, c.Commands)
}

func (n *node) clientWithID(id int64) *clients.Client {
	found := n.Front.Clients()
	if i := slices.IndexFunc(found, func(c *clients.Client) bool { return c.ID == id }); i >= 0 {
		return found[i]
	}
	return nil
}

type clientFilter func(*clients.Client) bool

// matching returns the clients that pass the filters of CLIENT LIST or CLIENT KILL.
func (n *node) matching(self *clients.Client, args [][]byte, skipSelf bool) ([]*clients.Client, error) {
	found := n.Front.Clients()
	for len(args) > 0 {
		if len(args) == 1 {
			return nil, engine.ErrSyntax
		}
		name, negated := strings.CutPrefix(strings.ToLower(string(args[0])), "not-")
		var filter clientFilter
		var err error
		switch value := args[1]; {
		case name == "skipme" && !negated && (engine.Is(value, "yes") || engine.Is(value, "no")):
			skipSelf, args = engine.Is(value, "yes"), args[2:]
			continue
		case name == "id":
			filter, args, err = idFilter(args[1:])
		default:
			filter, err = n.filter(name, value)
			args = args[2:]
		}
		if err != nil {
			return nil, err
		}
		found = slices.DeleteFunc(found, func(c *clients.Client) bool { return filter(c) == negated })
	}
	return slices.DeleteFunc(found, func(c *clients.Client) bool { return c == self && skipSelf }), nil
}

// idFilter takes the numbers at the start of args.
func idFilter(args [][]byte) (_ clientFilter, rest [][]byte, _ error) {
	ids := map[int64]bool{}
	for ; len(args) > 0; args = args[1:] {
		id, isNumber := resp.ParseInt(args[0])
		if !isNumber {
			break
		}
		ids[id] = true
		if id < 1 {
			return nil, nil, engine.Error("ERR client-id should be greater than 0")
		}
	}
	if len(ids) == 0 {
		return nil, nil, engine.ErrSyntax
	}
	return func(c *clients.Client) bool { return ids[c.ID] }, args, nil
}

func (n *node) filter(name string, arg []byte) (clientFilter, error) {
	value := string(arg)
	number, isNumber := resp.ParseInt(arg)
	kind := strings.NewReplacer("slave", "replica", "primary", "master").Replace(strings.ToLower(value))
	switch isTime := name == "maxage" || name == "idle"; {
	case name == "type" && !slices.Contains([]string{"normal", "master", "replica", "pubsub"}, kind):
		return nil, engine.Errorf("ERR Unknown client type '%.128s'", value)
	case name == "user" && n.access.users.Get(value) == nil:
		return nil, engine.Errorf("ERR No such user '%.128s'", value)
	case name == "flags" && strings.Trim(value, clientFlags) != "", name == "capa" && strings.Trim(value, "r") != "":
		return nil, engine.Errorf("ERR Unknown %s found in the provided filter: %.128s", name, value)
	case (isTime || name == "db") && !isNumber:
		return nil, engine.Errorf("ERR %s is not an integer or out of range", choose(isTime, name, "DB"))
	case isTime && number < 1:
		return nil, engine.Errorf("ERR %s should be greater than 0", name)
	case name == "db" && (number < 0 || number >= int64(n.Engine.Databases())):
		return nil, engine.Errorf("ERR DB number should be between 0 and %d", n.Engine.Databases()-1)
	}
	filter := map[string]clientFilter{
		"type":     func(c *clients.Client) bool { return n.kindOf(c) == kind },
		"user":     func(c *clients.Client) bool { return c.User != nil && c.User.Name == value },
		"addr":     func(c *clients.Client) bool { return c.Addr == value },
		"laddr":    func(c *clients.Client) bool { return c.LocalAddr == value },
		"ip":       func(c *clients.Client) bool { return strings.HasPrefix(c.Addr, net.JoinHostPort(value, "")) },
		"name":     func(c *clients.Client) bool { return c.Name == value },
		"lib-name": func(c *clients.Client) bool { return c.LibName == value },
		"lib-ver":  func(c *clients.Client) bool { return c.LibVersion == value },
		"flags":    func(c *clients.Client) bool { return strings.Trim(value, n.flagsOf(c)) == "" },
		"capa":     func(c *clients.Client) bool { return strings.Trim(value, c.Capabilities) == "" },
		"db":       func(c *clients.Client) bool { return int64(c.Session.State().DB) == number },
		"maxage":   func(c *clients.Client) bool { return n.secondsSince(c.Since) >= number },
		"idle":     func(c *clients.Client) bool { return n.secondsSince(c.Active) >= number },
	}[name]
	if filter == nil {
		return nil, engine.ErrSyntax
	}
	return filter, nil
}
