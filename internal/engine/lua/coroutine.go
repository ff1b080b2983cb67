package lua

import (
	"errors"
	"fmt"
	"iter"

	glua "github.com/yuin/gopher-lua"
)

// maxCoroutines may have started and not ended. Resuming one more is an error.
const maxCoroutines = 10000

var errAbandoned = errors.New("the script that started the coroutine has ended")

// A coroutine runs a protected call on one of Go's coroutines. gopher-lua's own cannot tell when they
// are unable to yield, and miscount the values that they pass.
type coroutine struct {
	body    *Function
	status  string
	nesting int     // of protected calls, as it left them
	passed  []Value // by resume, yield or return
	failed  bool

	resume func() (struct{}, bool)
	end    func()
	yield  func(struct{}) bool
}

func (co *coroutine) String() string        { return fmt.Sprintf("thread: %p", co) }
func (co *coroutine) Type() glua.LValueType { return glua.LTThread }

type coroutines struct {
	running *coroutine
	started map[*coroutine]struct{}
}

func (vm *VM) openCoroutine() {
	vm.coroutines.started = map[*coroutine]struct{}{}
	vm.Library(vm.Funcs(map[string]Builtin{
		"create": func(c Call) int { return c.Return(newCoroutine(c)) },
		"status": func(c Call) int { return c.Return(String(c.coroutine().status)) },
		"resume": resume, "yield": yield, "wrap": wrap, "running": running,
	}), "coroutine")
}

func newCoroutine(c Call) *coroutine {
	f, ok := c.Arg(1).(*Function)
	c.Require(ok && !f.IsG, 1, "Lua function expected")
	return &coroutine{body: f, status: "suspended"}
}

func (c Call) coroutine() *coroutine {
	co, ok := c.Arg(1).(*coroutine)
	c.Require(ok, 1, "coroutine expected")
	return co
}

func valuesOf(th *glua.LState, first int) (values []Value) {
	for i := first; i <= th.GetTop(); i++ {
		values = append(values, th.Get(i))
	}
	return values
}

func pushAll(th *glua.LState, values []Value) int {
	for _, v := range values {
		th.Push(v)
	}
	return len(values)
}

// switchTo runs a coroutine until it yields or ends, and returns what it passes back, or its error.
func (c Call) switchTo(co *coroutine, args []Value) (results []Value, ok bool) {
	vm, all := c.VM, &c.VM.coroutines
	c.Spend(stepsPerCheck / 64)
	switch {
	case co.status != "suspended":
		return []Value{String("cannot resume " + co.status + " coroutine")}, false
	case vm.nesting >= maxNesting:
		return []Value{String("C stack overflow")}, false
	case co.resume != nil:
	case len(all.started) == maxCoroutines:
		return []Value{String("too many coroutines")}, false
	default:
		co.resume, co.end = iter.Pull(func(yield func(struct{}) bool) { vm.runCoroutine(co, yield) })
		all.started[co] = struct{}{}
	}
	caller, nesting := all.running, vm.nesting
	if caller != nil {
		caller.status = "normal"
	}
	all.running = co
	co.status = "running"
	co.passed = args
	vm.nesting += co.nesting
	co.resume()
	all.running, co.nesting, vm.nesting = caller, vm.nesting-nesting, nesting
	if caller != nil {
		caller.status = "running"
	}
	c.passStop()
	return co.passed, !co.failed
}

func (vm *VM) runCoroutine(co *coroutine, yield func(struct{}) bool) {
	co.yield = yield
	th := vm.takeThread()
	th.Push(co.body)
	pushAll(th, co.passed)
	co.failed = !vm.protect(th)
	co.status, co.passed = "dead", valuesOf(th, 1)
	vm.releaseThread(th)
	delete(vm.coroutines.started, co)
}

// endCoroutines unwinds those that a run has left suspended, for each holds a goroutine.
func (vm *VM) endCoroutines() {
	vm.stop = errAbandoned
	for co := range vm.coroutines.started {
		vm.nesting = co.nesting
		co.end()
	}
	vm.idle = [2][]*glua.LState{}
}

func resume(c Call) int {
	results, ok := c.switchTo(c.coroutine(), valuesOf(c.th, 2))
	c.Push(Bool(ok))
	return 1 + pushAll(c.th, results)
}

func yield(c Call) int {
	co := c.VM.coroutines.running
	if co == nil {
		c.Raise(String("attempt to yield across metamethod/C-call boundary"))
		return 0
	}
	co.status, co.passed = "suspended", valuesOf(c.th, 1)
	co.yield(struct{}{})
	c.passStop()
	return pushAll(c.th, co.passed)
}

func wrap(c Call) int {
	co := newCoroutine(c)
	return c.Return(c.VM.Func("?", func(c Call) int {
		results, ok := c.switchTo(co, valuesOf(c.th, 1))
		if ok {
			return pushAll(c.th, results)
		}
		if text, ok := ToString(results[0]); ok {
			c.Fail("%s", text)
		}
		c.Raise(results[0])
		return 0
	}))
}

func running(c Call) int {
	if co := c.VM.coroutines.running; co != nil {
		return c.Return(co)
	}
	return c.Return(Nil)
}
