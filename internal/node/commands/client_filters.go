package commands

import (
	"net"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
)

// clientFlags are the letters that Valkey's filters know. Some never apply here.
const clientFlags = "OSMPxbtRBdcuAUreTiIEN"

type clientFilter func(*clients.Client) bool

// matching returns the clients that pass the filters of CLIENT LIST or CLIENT KILL.
func (h *clientCommands) matching(self *clients.Client, args [][]byte, skipSelf bool) ([]*clients.Client, error) {
	found := h.clients.Clients()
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
			filter, err = h.filter(name, value)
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

func (h *clientCommands) filter(name string, arg []byte) (clientFilter, error) {
	value := string(arg)
	number, isNumber := resp.ParseInt(arg)
	kind := strings.NewReplacer("slave", "replica", "primary", "master").Replace(strings.ToLower(value))
	databases := max(h.engine.Databases(), h.engine.Selectable())
	switch isTime := name == "maxage" || name == "idle"; {
	case name == "type" && !slices.Contains([]string{"normal", "master", "replica", "pubsub"}, kind):
		return nil, engine.Errorf("ERR Unknown client type '%.128s'", value)
	case name == "user" && h.access.Users.Get(value) == nil:
		return nil, engine.Errorf("ERR No such user '%.128s'", value)
	case name == "flags" && strings.Trim(value, clientFlags) != "", name == "capa" && strings.Trim(value, "r") != "":
		return nil, engine.Errorf("ERR Unknown %s found in the provided filter: %.128s", name, value)
	case (isTime || name == "db") && !isNumber:
		return nil, engine.Errorf("ERR %s is not an integer or out of range", choose(isTime, name, "DB"))
	case isTime && number < 1:
		return nil, engine.Errorf("ERR %s should be greater than 0", name)
	case name == "db" && (number < 0 || number >= int64(databases)):
		return nil, engine.Errorf("ERR DB number should be between 0 and %d", databases-1)
	}
	filter := map[string]clientFilter{
		"type":     func(c *clients.Client) bool { return string(c.Kind()) == kind },
		"user":     func(c *clients.Client) bool { return c.User != nil && c.User.Name == value },
		"addr":     func(c *clients.Client) bool { return c.Addr == value },
		"laddr":    func(c *clients.Client) bool { return c.LocalAddr == value },
		"ip":       func(c *clients.Client) bool { return strings.HasPrefix(c.Addr, net.JoinHostPort(value, "")) },
		"name":     func(c *clients.Client) bool { return c.Name == value },
		"lib-name": func(c *clients.Client) bool { return c.LibName == value },
		"lib-ver":  func(c *clients.Client) bool { return c.LibVersion == value },
		"flags":    func(c *clients.Client) bool { return strings.Trim(value, c.Flags()) == "" },
		"capa":     func(c *clients.Client) bool { return strings.Trim(value, c.Capabilities) == "" },
		"db":       func(c *clients.Client) bool { return int64(c.Session.State().DB) == number },
		"maxage":   func(c *clients.Client) bool { return h.clients.SecondsSince(c.Since) >= number },
		"idle":     func(c *clients.Client) bool { return h.clients.SecondsSince(c.Active) >= number },
	}[name]
	if filter == nil {
		return nil, engine.ErrSyntax
	}
	return filter, nil
}
