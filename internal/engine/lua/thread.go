package lua

import "slices"

// Past each of these limits a script gets an error that it can catch.
const (
	maxFrames  = 20000 // in one thread, as in Lua
	maxNesting = 200   // of pcalls, and of the calls that go through Go: metamethods, callbacks and coroutines
	maxResults = 8000  // of a function of Go, as in Lua
)

const nestedTooDeeply = "C stack overflow"

// A window is the registers of a function. A byte cannot index beyond it, so the interpreter needs no bounds checks.
type window = [256]Value

// A thread is a stack of calls: the VM's main one, or a coroutine.
type thread struct {
	stack []Value // at least a window longer than room
	room  int     // no slot from here on has been used
	// top is the end of the values of a function of Go, and of many arguments or results.
	top         int
	frames      []frame
	open        *upvalue // the highest
	protections int      // frames of pcall and xpcall

	status  status
	nesting int // the VM's, when this coroutine was resumed
	mark    uint32
}

// A frame is a call. Its function is in the slot at, where its results go too. Extra arguments lie just below base.
type frame struct {
	function *Function
	at, base int
	pc       int // the instruction after the current one, or how often the handler of an xpcall has failed
	wanted   int // results, or many
	replaced int // how many frames have given way to it in tail calls
	role     role
}

// A role says what a frame of Go waits for, once its builtin has returned pending.
type role uint8

const (
	ordinary role = iota
	protecting
	protectingWithHandler
	handling
	yielded
)

// pending is what a builtin returns if its results come later.
const pending = -1

func (th *thread) frame() *frame { return &th.frames[len(th.frames)-1] }

// end returns the first slot that is not in use.
func (th *thread) end() int {
	if len(th.frames) > 0 {
		if fr := th.frame(); fr.function.proto != nil {
			return max(th.top, fr.base+int(fr.function.proto.registers))
		}
	}
	return th.top
}

// ensure makes room for the slots below end. The stack may move.
func (vm *VM) ensure(th *thread, end int) {
	if end > th.room {
		vm.growStack(th, end)
	}
}

func (vm *VM) growStack(th *thread, end int) {
	const step = 16
	if size := end + step + len(window{}); size > len(th.stack) {
		size = max(size, 2*len(th.stack))
		vm.charge(size * valueSize)
		stack := make([]Value, size)
		copy(stack, th.stack)
		th.stack = stack
		for u := th.open; u != nil; u = u.below {
			u.value = &stack[u.slot]
		}
	}
	th.room = end + step
}

func (vm *VM) push(th *thread, v Value) {
	vm.ensure(th, th.top+1)
	th.stack[th.top] = v
	th.top++
}

func (vm *VM) growFrames(th *thread) {
	if len(th.frames) >= maxFrames {
		vm.fail("stack overflow")
	}
	size := min(max(2*len(th.frames), 4), maxFrames)
	vm.charge(size * frameSize)
	th.frames = slices.Grow(th.frames, size-len(th.frames))[:len(th.frames):size]
}

// enter starts a call of the value in a slot, with the arguments from there up to the top. A function of Go runs at
// once, and one of Lua gets a frame for execute.
func (vm *VM) enter(th *thread, at, wanted int) {
	f := th.stack[at].Function()
	if f == nil {
		f = vm.insertCallHandler(th, at)
	}
	depth := len(th.frames)
	if depth == cap(th.frames) {
		vm.growFrames(th)
	}
	base, p := at+1, f.proto
	if p == nil {
		vm.Spend(1)
	} else {
		vm.Spend(1 + len(p.code)/placesPerStep)
		vm.ensure(th, th.top+int(p.params)+int(p.registers))
		for ; th.top < base+int(p.params); th.top++ {
			th.stack[th.top] = Value{}
		}
		if p.variadic {
			base = vm.passVarargs(th, p, base)
		}
	}
	th.frames = th.frames[:depth+1]
	fr := &th.frames[depth]
	fr.function, fr.at, fr.base, fr.wanted = f, at, base, wanted
	fr.pc, fr.replaced, fr.role = 0, 0, ordinary
	if p == nil {
		if count := f.builtin(Call{vm, th, base}); count != pending {
			th.leave(th.top-count, count)
		}
	}
}

// passVarargs copies the parameters of a variadic function above all arguments, and returns where.
func (vm *VM) passVarargs(th *thread, p *proto, first int) (base int) {
	extra := th.stack[first+int(p.params) : th.top]
	arg := Nil
	if p.needsArg {
		t := vm.NewTable(len(extra), 1)
		copy(t.items, extra)
		vm.Set(t, argCount, Int(len(extra)))
		arg = t.Value()
	}
	base = th.top
	copy(th.stack[base:], th.stack[first:first+int(p.params)])
	if p.params < p.registers {
		th.stack[base+int(p.params)] = arg
	}
	return base
}

var argCount = Const("n")

// insertCallHandler puts the __call of what is in a slot before it.
func (vm *VM) insertCallHandler(th *thread, at int) *Function {
	handler := vm.metamethod(th.stack[at], eventCall).Function()
	if handler == nil {
		vm.failOn(&th.stack[at], "call")
	}
	vm.push(th, Nil)
	vm.steps -= (th.top - at) / placesPerStep
	copy(th.stack[at+1:th.top], th.stack[at:])
	th.stack[at] = handler.Value()
	return handler
}

// leave ends the current call, with some results from a slot on.
func (th *thread) leave(first, count int) {
	fr := th.frame()
	to, wanted := fr.at, fr.wanted
	th.frames = th.frames[:len(th.frames)-1]
	if wanted == many {
		wanted = count
	}
	stack := th.stack
	for i := range wanted {
		if i < count {
			stack[to+i] = stack[first+i]
		} else {
			stack[to+i] = Value{}
		}
	}
	th.top = to + wanted
}

// tailCall is enter in place of the current frame. A function of Go gets one of its own, so that its errors have a line.
func (vm *VM) tailCall(th *thread, at int) {
	depth := len(th.frames)
	if f := th.stack[at].Function(); f == nil {
		vm.insertCallHandler(th, at)
	}
	if th.stack[at].Function().proto == nil {
		vm.enter(th, at, many)
		return
	}
	old := *th.frame()
	th.closeUpvalues(old.base)
	th.top = old.at + copy(th.stack[old.at:], th.stack[at:th.top])
	th.frames = th.frames[:depth-1]
	vm.enter(th, old.at, old.wanted)
	th.frame().replaced = old.replaced + 1
}

// call is enter for Go: it returns when the results are there.
func (vm *VM) call(th *thread, at, wanted int) {
	if vm.nesting >= maxNesting {
		vm.fail(nestedTooDeeply)
	}
	vm.nesting++
	floor := len(th.frames)
	if f := th.stack[at].Function(); f != nil && f.proto != nil && f.proto.leaf { // so it has no pcall to serve
		vm.enter(th, at, wanted)
		vm.execute(th, floor)
	} else {
		vm.drive(th, floor, func() { vm.enter(th, at, wanted) })
	}
	vm.nesting--
}

// invoke calls a value, and returns its first result.
func (vm *VM) invoke(f Value, args ...Value) Value {
	th := vm.thread
	top, at := th.top, th.end()
	vm.ensure(th, at+1+len(args))
	th.stack[at] = f
	for i, arg := range args {
		th.stack[at+1+i] = arg
	}
	th.top = at + 1 + len(args)
	vm.call(th, at, 1)
	th.top = top
	return th.stack[at]
}
