package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// A form is a way to send commands so that they run as one.
type form string

const (
	plain    form = ""      // one command
	multi    form = "MULTI" // and EXEC
	watch    form = "WATCH" // the first command reads the watched key, and the rest follow in a transaction
	script   form = "EVAL"
	function form = "FCALL"
)

// runner is the body of the script and of the function, which run the commands that they are given.
const (
	runner = `local replies = {}
for i, words in ipairs(cjson.decode(ARGV[1])) do replies[i] = redis.call(unpack(words)) end
return replies`
	runnerLibrary name = "runner"
)

// A request is one step of a history.
type request struct {
	form     form
	commands []command
}

func (f form) of(commands ...command) request { return request{f, commands} }

func (r request) writes() bool {
	return slices.ContainsFunc(r.commands, func(c command) bool { return c.writes })
}

// model changes the state, and returns the texts of the reply.
func (r request) model(s *state) []string {
	texts := make([]string, len(r.commands))
	for i, c := range r.commands {
		texts[i] = c.model(s)
	}
	return texts
}

func (r request) String() string {
	lines := make([]string, len(r.commands))
	for i, c := range r.commands {
		lines[i] = strings.Join(c.words, " ")
	}
	return strings.TrimSpace(string(r.form) + " " + strings.Join(lines, "; "))
}

// A reply has a text for each command of the request.
type reply struct {
	texts   []string
	unknown bool   // the request may have run, or may yet
	origin  string // which node answered, and when
}

// earliest returns the first moment at which a request can have taken effect. A time-out's nil says that
// there was nothing when the time was up, or nearly so: the server's clock is coarser than ours.
func (r request) earliest(got reply, called, returned time.Duration) time.Duration {
	timeout := r.commands[0].timeout
	if got.unknown || got.texts[0] != "" || returned < called+timeout {
		return called
	}
	return called + timeout*3/4
}

var (
	errNotRun   = errors.New("the transaction has not run")
	errSlowLoad = errors.New("FUNCTION LOAD timeout")
)

// mayHaveRun reports whether a request that has failed can have had an effect.
func mayHaveRun(err error) bool {
	_, refused := errors.AsType[redis.Error](err)
	failure, ok := errors.AsType[*net.OpError](err)
	return !refused && !errors.Is(err, errNotRun) && (!ok || failure.Op != "dial")
}

// send sends the request once. The key is one of those that it uses.
func (r request) send(node *redis.Client, key string) (reply, error) {
	values, err := r.exchange(context.Background(), node, key)
	if err != nil {
		return reply{}, err
	}
	texts := make([]string, len(r.commands))
	for i, value := range values {
		// A node that is frozen while it loads a library gives that up, and runs the other commands.
		if failure, ok := value.(error); ok && strings.Contains(failure.Error(), errSlowLoad.Error()) {
			return reply{}, errSlowLoad
		}
		digest := r.commands[i].digest
		if digest == nil {
			digest = flatten
		}
		texts[i] = digest(value)
	}
	return reply{texts: texts}, nil
}

// exchange returns a value for each command.
func (r request) exchange(ctx context.Context, node *redis.Client, key string) (values []any, err error) {
	switch r.form {
	case plain:
		value, err := result(node.Do(ctx, r.commands[0].args()...))
		return []any{value}, err
	case multi:
		return transact(ctx, node.Pipeline(), r.commands)
	case watch:
		err = node.Watch(ctx, func(tx *redis.Tx) error {
			watched, err := result(tx.Do(ctx, r.commands[0].args()...))
			if err != nil {
				return err
			}
			time.Sleep(meanPause / 4) // so that others get in between
			values, err = transact(ctx, tx.Pipeline(), r.commands[1:])
			values = slices.Insert(values, 0, watched)
			return err
		}, key)
		return values, err
	case script:
		return node.Do(ctx, "EVAL", runner, 1, key, r.encode()).Slice()
	default:
		return node.Do(ctx, "FCALL", string(runnerLibrary), 1, key, r.encode()).Slice()
	}
}

func (r request) encode() []byte {
	var all [][]string
	for _, c := range r.commands {
		all = append(all, c.words)
	}
	text, _ := json.Marshal(all) // strings cannot fail
	return text
}

func (c command) args() []any {
	args := make([]any, len(c.words))
	for i, word := range c.words {
		args[i] = word
	}
	return args
}

// result takes a nil for a value.
func result(cmd *redis.Cmd) (any, error) {
	if errors.Is(cmd.Err(), redis.Nil) {
		return nil, nil
	}
	return cmd.Result()
}

func transact(ctx context.Context, pipe redis.Pipeliner, commands []command) ([]any, error) {
	pipe.Do(ctx, "MULTI")
	for _, c := range commands {
		pipe.Do(ctx, c.args()...)
	}
	exec := pipe.Do(ctx, "EXEC")
	_, firstErr := pipe.Exec(ctx)
	switch {
	case errors.Is(exec.Err(), redis.Nil):
		return nil, errNotRun
	case redis.HasErrorPrefix(exec.Err(), "EXECABORT"):
		return nil, firstErr // which may be a redirect
	}
	return exec.Slice()
}
