package sentinel

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/platform/release"
)

// PING [message]
func (r request) ping() error {
	switch message := bytes.Join(r.args, nil); {
	case r.c.subscriptions() > 0 && !r.w.RESP3:
		r.w.Bulks([]byte("pong"), message)
	case len(r.args) == 0:
		r.w.Status("PONG")
	default:
		r.w.Bulk(message)
	}
	return nil
}

// HELLO [protover [AUTH default password] [SETNAME name]]
func (r request) hello() error {
	hello := resp.Hello{RESP3: r.w.RESP3, Name: r.c.name}
	if err := hello.Parse(r.args); err != nil {
		return err
	}
	if hello.LogsIn {
		if err := r.logIn(hello.User, hello.Password); err != nil {
			return err
		}
	}
	if r.c.authLevel == unauthenticated {
		return errNoAuth
	}
	r.w.RESP3 = hello.RESP3
	r.c.name = hello.Name
	r.w.Hello(release.RedisVersion, r.c.id, "sentinel", "", "")
	return nil
}

// CLIENT SETNAME name
func (r request) setName() error {
	if err := resp.CheckName(r.args[0], "Client names"); err != nil {
		return err
	}
	r.c.name = string(r.args[0])
	r.w.OK()
	return nil
}

// CLIENT GETNAME
func (r request) getName() error {
	if r.c.name == "" {
		r.w.Null()
	} else {
		r.w.String(r.c.name)
	}
	return nil
}

// CLIENT ID
func (r request) clientID() error {
	r.w.Int(r.c.id)
	return nil
}

// CLIENT SETINFO LIB-NAME | LIB-VER value
//
// Libraries send it on connecting. A sentinel lists no clients, so only the log has it.
func (r request) setInfo() error {
	if !isCommand(r.args, "LIB-NAME") && !isCommand(r.args, "LIB-VER") {
		return fmt.Errorf("ERR Unrecognized option '%.64s'", r.args[0])
	}
	r.Logger.Debug("a client has named its library", "client", r.c.conn.RemoteAddr(), "value", fmt.Sprintf("%.64s", r.args[1]))
	r.w.OK()
	return nil
}

// ROLE
func (r request) role() error {
	r.w.Array(2)
	r.w.String("sentinel")
	if m := r.lastKnown(r.raft.Map()); m == nil || m.Sharded() {
		r.w.Array(0)
	} else {
		r.w.Strings(m.Name)
	}
	return nil
}

// INFO [section ...]
func (r request) info() error {
	server := fmt.Sprintf("redis_version:%s\r\nserver_name:slotkv\r\nredis_mode:sentinel\r\nrun_id:%s\r\ntcp_port:%d\r\nuptime_in_seconds:%d\r\n",
		release.RedisVersion, r.id, r.Port, time.Since(r.started)/time.Second)
	watched := "sentinel_masters:0\r\n"
	if g, _ := r.service(); g != nil {
		watched = "sentinel_masters:1\r\n" + g.summary() + "\r\n"
	}
	var sections []string
	for _, section := range [][2]string{{"Server", server}, {"Sentinel", watched}} {
		wanted := len(r.args) == 0
		for i := range r.args {
			wanted = wanted || isCommand(r.args[i:], section[0]) || isCommand(r.args[i:], "all") ||
				isCommand(r.args[i:], "default") || isCommand(r.args[i:], "everything")
		}
		if wanted {
			sections = append(sections, "# "+section[0]+"\r\n"+section[1])
		}
	}
	r.w.Text(strings.Join(sections, "\r\n"))
	return nil
}

// Libraries such as rueidis set up a connection to a sentinel as they do one to a node, and give up if
// that is refused. On a sentinel these switches have no effect either way.

var errSyntax = errors.New("ERR syntax error")

func isSwitch(args [][]byte) bool { return isCommand(args, "ON") || isCommand(args, "OFF") }

// CLIENT TRACKING ON | OFF [REDIRECT id] [PREFIX prefix ...] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]
//
// A sentinel holds no keys, so no invalidation is ever due.
func (r request) tracking() error {
	if !isSwitch(r.args) {
		return errSyntax
	}
	for options := r.args[1:]; len(options) > 0; options = options[1:] {
		switch option := strings.ToUpper(string(options[0])); {
		case option == "BCAST" || option == "OPTIN" || option == "OPTOUT" || option == "NOLOOP":
		case option == "PREFIX" && len(options) > 1:
			options = options[1:]
		case option == "REDIRECT" && len(options) > 1:
			options = options[1:]
			if _, err := strconv.ParseInt(string(options[0]), 10, 64); err != nil {
				return errors.New("ERR value is not an integer or out of range")
			}
		default:
			return errSyntax
		}
	}
	r.w.OK()
	return nil
}

// CLIENT NO-EVICT ON | OFF
//
// A sentinel has no maxmemory-clients, so it evicts nobody.
func (r request) noEvict() error {
	if !isSwitch(r.args) {
		return errSyntax
	}
	r.w.OK()
	return nil
}
