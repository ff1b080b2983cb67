package script

import (
	"crypto/sha1"
	"encoding/hex"
	"log/slog"
	"maps"
	"math"
	"strconv"
	"strings"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/lua"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// A Logger gets the messages of redis.log.
type Logger func(level slog.Level, message string)

// stepsPerCommand is the work that a command counts for, so that a few slow ones are noticed too.
const stepsPerCommand = 64

var apiNames = []string{"redis", "server"}

// commonAPI returns what a library can use while it is being loaded, too.
func (r *runner) commonAPI() lua.Members {
	return lua.Members{
		"log":       lua.Func(r.logMessage),
		"LOG_DEBUG": lua.Int(0), "LOG_VERBOSE": lua.Int(1), "LOG_NOTICE": lua.Int(2), "LOG_WARNING": lua.Int(3),
		"REDIS_VERSION": lua.Const("7.4.0"), "REDIS_VERSION_NUM": lua.Int(0x070400), "SERVER_NAME": lua.Const("slotkv"),
	}
}

func (r *runner) openAPI() {
	members := lua.Funcs(map[string]lua.Builtin{
		"call": r.call, "pcall": r.pcall, "setresp": r.setResp, "acl_check_cmd": r.checkCommand,
		"sha1hex": sha1Hex, "error_reply": errorReply, "status_reply": statusReply, "set_repl": setReplication,
		"replicate_commands": func(c lua.Call) int { return c.Return(lua.Bool(true)) },
	})
	maps.Copy(members, r.commonAPI())
	for name, n := range map[string]int{"REPL_NONE": 0, "REPL_AOF": 1, "REPL_REPLICA": 2, "REPL_SLAVE": 2, "REPL_ALL": 3} {
		members[name] = lua.Int(n)
	}
	r.Library(members, apiNames...)
}

func errorValue(c lua.Call, text string) lua.Value {
	return c.Record(lua.ErrorField, c.NewString(text))
}

// insist raises an error as a command would, unless ok.
func insist(c lua.Call, ok bool, complaint string) {
	if !ok {
		c.Raise(errorValue(c, "ERR "+complaint))
	}
}

func raiseIf(c lua.Call, err error) {
	if err != nil {
		c.Raise(errorValue(c, err.Error()))
	}
}

// request turns the arguments of a call into r.args.
func (r *runner) request(c lua.Call) error {
	r.args, r.bytes = r.args[:0], r.bytes[:0]
	for i, count := 1, c.Count(); i <= count; i++ {
		start := len(r.bytes)
		switch v := c.Arg(i); {
		case v.IsString():
			c.Extend(start/2, len(v.Text())/2) // the arguments may take twice what one of them may
			r.bytes = append(r.bytes, v.Text()...)
		case v.IsNumber():
			if whole := lua.Truncate(v.Float()); float64(whole) == v.Float() && whole != math.MinInt64 {
				r.bytes = strconv.AppendInt(r.bytes, whole, 10)
			} else {
				r.bytes = resp.AppendFloat(r.bytes, v.Float())
			}
		default:
			return engine.Error("ERR Command arguments must be strings or integers")
		}
		r.args = append(r.args, r.bytes[start:len(r.bytes):len(r.bytes)])
	}
	if len(r.args) == 0 {
		return engine.Error("ERR Please specify at least one argument for this call")
	}
	return nil
}

func (r *runner) command(c lua.Call) ([]byte, error) {
	c.Spend(stepsPerCommand)
	if err := r.request(c); err != nil {
		return nil, err
	}
	return r.script.Call(r.args)
}

func (r *runner) call(c lua.Call) int {
	reply, err := r.command(c)
	raiseIf(c, err)
	return returnReply(c, reply)
}

func (r *runner) pcall(c lua.Call) int {
	reply, err := r.command(c)
	if err != nil {
		return c.Return(errorValue(c, err.Error()))
	}
	return returnReply(c, reply)
}

func (r *runner) checkCommand(c lua.Call) int {
	raiseIf(c, r.request(c))
	permitted, err := r.script.Permits(r.args)
	raiseIf(c, err)
	return c.Return(lua.Bool(permitted))
}

func (r *runner) setResp(c lua.Call) int {
	insist(c, c.Count() == 1, "server.setresp() requires one argument.")
	version, _ := lua.ToNumber(c.Arg(1))
	insist(c, version == 2 || version == 3, "RESP version must be 2 or 3.")
	r.script.RESP3 = version == 3
	return 0
}

// setReplication takes only REPL_ALL: a write that replicas lacked would be lost in a failover.
func setReplication(c lua.Call) int {
	insist(c, c.Count() == 1, "server.set_repl() requires one argument.")
	flags, _ := lua.ToNumber(c.Arg(1))
	insist(c, flags >= 0 && flags <= 3, "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	insist(c, flags == 3, "slotkv replicates every write, so server.set_repl() takes only REPL_ALL.")
	return 0
}

func (r *runner) logMessage(c lua.Call) int {
	const longest = 1024 // a message is cut off here
	levels := [...]slog.Level{slog.LevelDebug, slog.LevelDebug, slog.LevelInfo, slog.LevelWarn}
	insist(c, c.Count() >= 2, "server.log() requires two arguments or more.")
	level, ok := lua.ToNumber(c.Arg(1))
	insist(c, ok, "First argument must be a number (log level).")
	insist(c, level >= 0 && level < float64(len(levels)), "Invalid log level.")
	var words []string
	for i := 2; i <= c.Count(); i++ {
		if word, ok := lua.ToString(c.Arg(i)); ok {
			words = append(words, word[:min(len(word), longest)])
		}
	}
	message := strings.Join(words, " ")
	r.log(levels[int(level)], strings.Clone(message[:min(len(message), longest)]))
	return 0
}

func sha1Hex(c lua.Call) int {
	insist(c, c.Count() == 1, "wrong number of arguments")
	text, _ := lua.ToString(c.Arg(1))
	c.Extend(0, len(text))
	name := digestOf(text)
	return c.Return(c.NewBytes(name[:]))
}

// A digest is a SHA-1 in lower-case hexadecimal.
type digest [2 * sha1.Size]byte

func digestOf(text string) (d digest) {
	sum := sha1.Sum([]byte(text))
	hex.Encode(d[:], sum[:])
	return d
}

const wrongArguments = "ERR wrong number or type of arguments"

func statusReply(c lua.Call) int {
	if !c.Arg(1).IsString() || c.Count() != 1 {
		return c.Return(errorValue(c, wrongArguments))
	}
	return c.Return(c.Record(okField, c.Arg(1)))
}

func errorReply(c lua.Call) int {
	if !c.Arg(1).IsString() || c.Count() != 1 {
		return c.Return(errorValue(c, wrongArguments))
	}
	text := strings.TrimRight(strings.TrimPrefix(c.String(1), "-"), "\r\n")
	if !strings.Contains(text, " ") { // it has no code
		text = "ERR " + text
	}
	return c.Return(errorValue(c, text))
}
