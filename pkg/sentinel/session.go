package sentinel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// redisVersion is the level of the commands, which clients go by.
const redisVersion = "7.2.4"

// maxName is the longest name of a client, channel or pattern; a longer one is refused.
const maxName = 1024

// A session is what a client of Redis Sentinel's protocol has set up.
type session struct {
	id   int64
	name string

	// mu orders replies and messages. Only the client's own goroutine changes what it guards.
	mu                 sync.Mutex
	w                  resp.Writer
	channels, patterns []string
	inbox              chan notice // nil until it first subscribes
}

func (s *session) subscriptions() int { return len(s.channels) + len(s.patterns) }

// A request is one command of a client. Its errors are replies, and start with their code.
type request struct {
	*sentinel
	ctx  context.Context
	c    *client
	w    *resp.Writer
	args [][]byte // after the command's name
}

// A verb is a command or subcommand that takes between least and most arguments.
type verb struct {
	least, most int
	run         func(request) error
}

const anyNumber = 1 << 20

var verbs = map[string]verb{
	"PING": {0, 1, request.ping}, "HELLO": {0, 6, request.hello}, "CLIENT": {1, anyNumber, subcommands("client", clientVerbs)},
	"AUTH": {1, 2, request.auth}, "INFO": {0, anyNumber, request.info}, "ROLE": {0, 0, request.role},
	"SENTINEL":  {1, anyNumber, subcommands("sentinel", sentinelVerbs)},
	"SUBSCRIBE": {1, anyNumber, subscribe("")}, "UNSUBSCRIBE": {0, anyNumber, unsubscribe("")},
	"PSUBSCRIBE": {1, anyNumber, subscribe("p")}, "PUNSUBSCRIBE": {0, anyNumber, unsubscribe("p")},
}

var clientVerbs = map[string]verb{
	"SETNAME": {1, 1, request.setName}, "GETNAME": {0, 0, request.getName}, "ID": {0, 0, request.clientID}, "SETINFO": {2, 2, request.setInfo},
	"TRACKING": {1, anyNumber, request.tracking}, "NO-EVICT": {1, 1, request.noEvict},
}

func (v verb) call(name string, r request) error {
	r.args = r.args[1:]
	if len(r.args) < v.least || len(r.args) > v.most {
		return wrongArity(name)
	}
	return v.run(r)
}

func subcommands(parent string, table map[string]verb) func(request) error {
	return func(r request) error {
		v, known := table[strings.ToUpper(string(r.args[0]))]
		if !known {
			return fmt.Errorf("ERR unknown subcommand '%.64s' of '%s'", r.args[0], parent)
		}
		return v.call(parent+"|"+string(r.args[0]), r)
	}
}

// answer runs a client's command and sends the reply.
func (s *sentinel) answer(ctx context.Context, c *client, args [][]byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := strings.ToUpper(string(args[0]))
	switch v, known := verbs[name]; {
	case c.standing == stranger && name != "AUTH" && name != "HELLO":
		c.w.Error(errNoAuth.Error())
	case c.subscriptions() > 0 && !c.w.RESP3 && name != "PING" && !strings.HasSuffix(name, "SUBSCRIBE"):
		c.w.Error(fmt.Sprintf("ERR Can't execute '%.64s': only (P)SUBSCRIBE / (P)UNSUBSCRIBE / PING / QUIT are allowed in this context", strings.ToLower(name)))
	case !known:
		c.w.Buf = s.execute(ctx, args, true)
	default:
		if err := v.call(name, request{s, ctx, c, &c.w, args}); err != nil {
			c.w.Error(err.Error())
		}
	}
	return c.flush()
}

func (c *client) flush() error {
	reply := c.w.Buf
	c.w.Buf = nil
	return c.send(reply)
}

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
	protocol, name := map[bool]string{false: "2", true: "3"}[r.w.RESP3], r.c.name
	if len(r.args) > 0 {
		protocol, r.args = string(r.args[0]), r.args[1:]
	}
	if protocol != "2" && protocol != "3" {
		return errors.New("NOPROTO unsupported protocol version")
	}
	for ; len(r.args) > 0; r.args = r.args[2:] {
		switch {
		case isCommand(r.args, "SETNAME") && len(r.args) >= 2:
			name = string(r.args[1])
		case isCommand(r.args, "AUTH") && len(r.args) >= 3:
			if err := r.logIn(r.args[1], r.args[2]); err != nil {
				return err
			}
			r.args = r.args[1:]
		default:
			return fmt.Errorf("ERR Syntax error in HELLO option '%.64s'", r.args[0])
		}
	}
	if r.c.standing == stranger {
		return errNoAuth
	}
	if err := checkName(name); err != nil {
		return err
	}
	r.w.RESP3, r.c.name = protocol == "3", name
	r.w.Map(6)
	for _, word := range []string{"server", "redis", "version", redisVersion, "proto"} {
		r.w.String(word)
	}
	r.w.Count(int(protocol[0] - '0'))
	r.w.String("id")
	r.w.Int(r.c.id)
	for _, word := range []string{"mode", "sentinel", "modules"} {
		r.w.String(word)
	}
	r.w.Array(0)
	return nil
}

func checkName(name string) error {
	if len(name) > maxName || strings.ContainsFunc(name, func(r rune) bool { return r < '!' || r > '~' }) {
		return errors.New("ERR Client names cannot contain spaces, newlines or special characters.") //nolint:staticcheck // Redis's words
	}
	return nil
}

// CLIENT SETNAME name
func (r request) setName() error {
	if err := checkName(string(r.args[0])); err != nil {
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
	if m := r.lastKnown(r.ledger.Map()); m == nil || m.Sharded() {
		r.w.Array(0)
	} else {
		r.w.Strings(m.Name)
	}
	return nil
}

// INFO [section ...]
func (r request) info() error {
	server := fmt.Sprintf("redis_version:%s\r\nserver_name:slotkv\r\nredis_mode:sentinel\r\nrun_id:%s\r\ntcp_port:%d\r\nuptime_in_seconds:%d\r\n",
		redisVersion, r.id, r.Port, time.Since(r.started)/time.Second)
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
