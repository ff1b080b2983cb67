package sentinel

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// A session is what a client of Redis Sentinel's protocol has set up.
type session struct {
	id   int64
	name string

	// mu orders replies and messages. Only the client's own goroutine changes what it guards.
	mu                 sync.Mutex
	w                  resp.Writer
	channels, patterns []string
	inbox              chan event // nil until it first subscribes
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

// A clientCommand is a command or subcommand of Redis Sentinel's protocol. It takes between least and most arguments.
type clientCommand struct {
	least, most int
	run         func(request) error
}

const anyNumber = 1 << 20

var clientCommands = map[string]clientCommand{
	"PING": {0, 1, request.ping}, "HELLO": {0, 6, request.hello}, "CLIENT": {1, anyNumber, subcommands("client", clientSubcommands)},
	"AUTH": {1, 2, request.auth}, "INFO": {0, anyNumber, request.info}, "ROLE": {0, 0, request.role},
	"SENTINEL":  {1, anyNumber, subcommands("sentinel", sentinelSubcommands)},
	"SUBSCRIBE": {1, anyNumber, subscribe("")}, "UNSUBSCRIBE": {0, anyNumber, unsubscribe("")},
	"PSUBSCRIBE": {1, anyNumber, subscribe("p")}, "PUNSUBSCRIBE": {0, anyNumber, unsubscribe("p")},
}

var clientSubcommands = map[string]clientCommand{
	"SETNAME": {1, 1, request.setName}, "GETNAME": {0, 0, request.getName}, "ID": {0, 0, request.clientID}, "SETINFO": {2, 2, request.setInfo},
	"TRACKING": {1, anyNumber, request.tracking}, "NO-EVICT": {1, 1, request.noEvict},
}

func (v clientCommand) call(name string, r request) error {
	r.args = r.args[1:]
	if len(r.args) < v.least || len(r.args) > v.most {
		return wrongArity(name)
	}
	return v.run(r)
}

func subcommands(parent string, table map[string]clientCommand) func(request) error {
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
	switch v, known := clientCommands[name]; {
	case c.authLevel == unauthenticated && name != "AUTH" && name != "HELLO":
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
