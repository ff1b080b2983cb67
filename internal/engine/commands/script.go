package commands

import (
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/script"
)

const (
	errNoScript engine.Error = "NOSCRIPT No matching script."

	// runsScript are the flags of the commands that run a script, besides those that the script's own imply.
	runsScript = engine.NoScript | engine.Stale
	keysSyntax = " numkeys [key ...] [arg ...]"
)

type scripts struct{ *script.Cache }

func scriptCommands(cache *script.Cache) []engine.Command {
	s := scripts{cache}
	flagsByDigest := func(name []byte) script.Flags {
		if found := s.Find(name); found != nil {
			return found.Flags
		}
		return 0
	}
	commands := append(
		scriptRunners("eval", "script", "a script", s.eval, s.FlagsOf),
		scriptRunners("evalsha", "sha1", "a cached script", s.evalSHA, flagsByDigest)...)
	return append(commands, engine.Command{Name: "script", Arity: -2, ACL: engine.Scripting, Doc: doc("", "Manages cached scripts.", "O(1)"), Subcommands: []engine.Command{
		{Name: "load", Arity: 3, Flags: runsScript, ACL: engine.Scripting, Tips: engine.AllNodes | engine.AllSucceeded, Run: s.load,
			Doc: doc("script", "Caches a script, and answers its SHA-1.", "O(N) in the script's length")},
		{Name: "exists", Arity: -3, Flags: runsScript, ACL: engine.Scripting, Tips: engine.AllShards | engine.AggLogicalAnd, Run: s.exists,
			Doc: doc("sha1 [sha1 ...]", "Says which scripts are cached.", "O(N) in arguments")},
		{Name: "show", Arity: 3, Flags: runsScript, ACL: engine.Scripting, Run: s.show,
			Doc: doc("sha1", "Answers the source of a cached script.", "O(1)")},
		{Name: "flush", Arity: -2, Flags: runsScript, ACL: engine.Scripting, Tips: engine.AllNodes | engine.AllSucceeded, Run: s.flush,
			Doc: doc("[ASYNC | SYNC]", "Empties the cache.", "O(1)")},
		{Name: "kill", Arity: 2, Flags: engine.NoScript | engine.AllowBusy, ACL: engine.Scripting,
			Tips: engine.AllShards | engine.OneSucceeded, Run: kill(false),
			Doc: doc("", "Ends a busy script that has not written.", "O(1)")},
		{Name: "debug", Arity: 3, Flags: engine.NoScript, ACL: engine.Scripting, Run: scriptDebug,
			Doc: doc("NO", "Does nothing: there is no debugger to switch on.", "O(1)")},
	}})
}

// scriptRunners returns a command whose first argument names a program, and its read-only form.
func scriptRunners(name, syntax, what string, run func(*engine.Call) error, flagsOf func([]byte) script.Flags) []engine.Command {
	form := func(name, summary string, flags engine.Flags, use engine.KeyUse) engine.Command {
		return engine.Command{
			Name: name, Arity: -3, Flags: flags, Keys: engine.Keys{Counted: 2}.Use(use), ACL: engine.Scripting, Run: run,
			Doc:     doc(syntax+keysSyntax, summary, "That of the script"),
			Demands: func(args [][]byte) engine.Flags { return flagsOf(args[1]).Demand(flags) },
		}
	}
	return []engine.Command{
		form(name, "Runs "+what+".", runsScript, engine.RW|engine.Access|engine.Update),
		form(name+"_ro", "Runs "+what+", and refuses its writes.", runsScript|engine.ReadOnly, engine.RO|engine.Access),
	}
}

func scriptKeys(c *engine.Call) (int, error) {
	switch keys, err := parseInt(c.Args[2]); {
	case err != nil:
		return 0, err
	case keys < 0:
		return 0, engine.Error("ERR Number of keys can't be negative")
	case keys > int64(len(c.Args)-3):
		return 0, engine.Error("ERR Number of keys can't be greater than number of args")
	default:
		return int(keys), nil
	}
}

// EVAL script numkeys [key ...] [arg ...]
func (s scripts) eval(c *engine.Call) error {
	keys, err := scriptKeys(c)
	if err != nil {
		return err
	}
	program, err := s.Add(c.Args[1], false)
	if err != nil {
		return err
	}
	return program.Run(c, keys)
}

// EVALSHA sha1 numkeys [key ...] [arg ...]
func (s scripts) evalSHA(c *engine.Call) error {
	const digestSize = 40
	program := s.Find(c.Args[1])
	switch keys, err := scriptKeys(c); {
	case err != nil && len(c.Args[1]) == digestSize:
		return err
	case program == nil:
		return errNoScript
	default:
		return program.Run(c, keys)
	}
}

func (s scripts) load(c *engine.Call) error {
	program, err := s.Add(c.Args[2], true)
	if err != nil {
		return err
	}
	c.Reply.Bulk(program.Digest())
	return nil
}

func (s scripts) exists(c *engine.Call) error {
	c.Reply.Array(len(c.Args) - 2)
	for _, name := range c.Args[2:] {
		c.Reply.Flag(s.Find(name) != nil)
	}
	return nil
}

func (s scripts) show(c *engine.Call) error {
	program := s.Find(c.Args[2])
	if program == nil {
		return errNoScript
	}
	c.Reply.String(program.Source)
	return nil
}

func (s scripts) flush(c *engine.Call) error {
	if !isFlushMode(c.Args[2:]) {
		return engine.Error("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
	}
	s.Flush()
	c.Reply.OK()
	return nil
}

// isFlushMode reports whether args are none, SYNC or ASYNC. Go's collector does the freeing either way.
func isFlushMode(args [][]byte) bool {
	return len(args) == 0 || len(args) == 1 && (engine.Is(args[0], "sync") || engine.Is(args[0], "async"))
}

func kill(function bool) func(*engine.Call) error {
	return func(c *engine.Call) error {
		if err := c.Kill(function); err != nil {
			return err
		}
		c.Reply.OK()
		return nil
	}
}

func scriptDebug(c *engine.Call) error {
	if !engine.Is(c.Args[2], "no") {
		return engine.Error("ERR slotkv has no Lua debugger")
	}
	c.Reply.OK()
	return nil
}
