// Package script runs EVAL's scripts and FCALL's functions: it keeps them, gives them the table redis,
// and converts between their values and replies.
package script

import (
	"sync"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/lua"
	"github.com/slotkv/slotkv/internal/engine/lualib"
)

// A Program is a compiled script, or a function of a library.
type Program struct {
	Flags Flags

	runner *runner
	body   *lua.Function
	// stateless is set if no run can leave anything behind, so that the next may use the same memory.
	stateless bool
}

// A runner is a VM that has the table redis. Scripts have one, and functions another.
type runner struct {
	*lua.VM
	log      Logger
	chunk    string // what errors call the source
	function bool

	script *engine.Script // while one runs
	args   [][]byte       // of its current command,
	bytes  []byte         // which lie here
}

// ballast is never written, so it takes no memory. A node's Go heap is so small that without it a script that makes
// garbage starts a collection every few milliseconds, which costs a fifth of its time.
var ballast = sync.OnceValue(func() []byte { return make([]byte, 8<<20) })

func newRunner(log Logger, function bool) *runner {
	ballast()
	r := &runner{log: log, chunk: "user_script", function: function}
	if function {
		r.VM = lua.New()
		r.chunk = "user_function"
		r.Lenient = true
	} else {
		r.VM = lua.New("KEYS", "ARGV")
	}
	r.Interrupt = func() error { return r.script.Interrupt() }
	lualib.Open(r.VM)
	r.openAPI()
	return r
}

// Run runs a program for the request of c, in which the number of keys is followed by them and the
// other arguments, and replies with its result.
func (p *Program) Run(c *engine.Call, keys int) error {
	readOnly := c.Command.Flags&engine.ReadOnly != 0
	switch {
	case p.Flags&NoCluster != 0 && c.Sharded():
		return engine.Error("ERR Can not run script on cluster, 'no-cluster' flag is set.")
	case readOnly && p.Flags&(Declared|NoWrites) == Declared:
		return engine.Error("ERR Can not execute a script with write flag using *_ro command.")
	}
	r, args := p.runner, c.Args[3:]
	out := replier{Call: *c}
	r.script = c.BeginScript(engine.ScriptRules{
		Function: r.function, ReadOnly: readOnly || p.Flags&NoWrites != 0, AllowOOM: p.Flags&AllowOOM != 0,
		CrossSlot: p.Flags&Declared == 0 || p.Flags&AllowCrossSlot != 0,
	})
	result, failure := r.Run(p.body, p.stateless, args[:keys], args[keys:])
	var err error
	if failure == nil {
		out.script, out.resp3 = r.script, r.script.RESP3
		err = out.reply(result)
	} else {
		err = engine.Errorf("%s script: on @%s:%d.", describe(failure), r.chunk, failure.Line)
	}
	r.script.End()
	r.Release()
	r.dropLargeBuffers()
	return err
}

func (r *runner) dropLargeBuffers() {
	const keptBytes, keptArgs = 1 << 20, 1024
	if cap(r.bytes) > keptBytes || cap(r.args) > keptArgs {
		r.bytes, r.args = nil, nil
	}
}

// describe returns a failure as an error's text, which starts with its code.
func describe(failure *lua.Failure) string {
	if failure.Stop != nil {
		return failure.Stop.Error()
	}
	t := failure.Value.Table()
	if t == nil {
		return "ERR " + lua.Describe(failure.Value)
	}
	if text, ok := lua.ToString(t.Field(lua.ErrorField)); ok {
		return text
	}
	return "ERR unknown error"
}
