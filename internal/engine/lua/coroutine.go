package lua

// The status of a coroutine, in the order of statusNames.
type status uint8

const (
	suspended status = iota
	running
	normal // it has resumed another
	dead
)

var statusNames = [...]Value{Const("suspended"), Const("running"), Const("normal"), Const("dead")}

func (vm *VM) openCoroutine() {
	vm.Library(Funcs(map[string]Builtin{
		"create": func(c Call) int { return c.Return(newCoroutine(c).value()) },
		"status": func(c Call) int { return c.Return(statusNames[c.coroutine().status]) },
		"resume": resume, "yield": yield, "wrap": wrap, "running": runningCoroutine,
	}), "coroutine")
}

// newCoroutine returns a thread that has its function on the stack, and no frame yet.
func newCoroutine(c Call) *thread {
	f := c.Arg(1).Function()
	c.Require(f != nil && f.proto != nil, 1, "Lua function expected")
	c.charge(threadSize)
	co := &thread{}
	c.push(co, f.Value())
	return co
}

func (c Call) coroutine() *thread {
	co := c.Arg(1).thread()
	c.Require(co != nil, 1, "coroutine expected")
	return co
}

// transfer moves the values from a slot on to the top of another thread, and returns their number.
func (vm *VM) transfer(from *thread, first int, to *thread) int {
	count := from.top - first
	vm.steps -= count / placesPerStep
	vm.ensure(to, to.top+count)
	to.top += copy(to.stack[to.top:], from.stack[first:from.top])
	from.top = first
	return count
}

// switchTo runs a coroutine with the arguments from first on, until it yields or ends. It pushes what that
// passes back, or its error, and returns their number.
func (c Call) switchTo(co *thread, first int) (count int, ok bool) {
	switch {
	case co.status != suspended:
		return c.Return(c.NewString("cannot resume " + statusNames[co.status].Text() + " coroutine")), false
	case c.nesting >= maxNesting:
		return c.Return(Const(nestedTooDeeply)), false
	}
	vm, caller := c.VM, c.th
	passed := vm.transfer(caller, c.base+first-1, co)
	vm.nesting++
	co.nesting = vm.nesting
	vm.thread, co.status, caller.status = co, running, normal
	ok = vm.guard(func() {
		vm.drive(co, 0, func() {
			if len(co.frames) == 0 {
				vm.enter(co, 0, many)
			} else {
				co.leave(co.top-passed, passed)
			}
		})
	})
	vm.nesting--
	vm.thread, co.status, caller.status = caller, dead, running
	if ok && len(co.frames) > 0 {
		co.status = suspended
		return vm.transfer(co, co.frame().base, caller), true
	}
	co.closeUpvalues(0)
	switch {
	case vm.stop != nil:
		vm.Raise(Nil)
	case ok:
		count = vm.transfer(co, 0, caller)
	default:
		count = c.Return(vm.thrown)
		vm.thrown = Nil
	}
	*co = thread{status: dead, mark: co.mark}
	return count, ok
}

func resume(c Call) int {
	count, ok := c.switchTo(c.coroutine(), 2)
	c.th.stack[c.th.top-count-1] = Bool(ok) // an argument, which is no longer needed
	return 1 + count
}

// yield leaves its frame to wait for the values of the next resume. No call through Go may be under way in the coroutine.
func yield(c Call) int {
	if c.th == c.main || c.nesting != c.th.nesting {
		c.fail("attempt to yield across metamethod/C-call boundary")
	}
	c.th.frame().role = yielded
	return pending
}

func wrap(c Call) int {
	co := newCoroutine(c)
	return c.Return(c.Closure(func(c Call) int {
		count, ok := c.switchTo(co, 1)
		if !ok {
			c.raiseFrom(1, c.Pop())
		}
		return count
	}, co.value()))
}

func runningCoroutine(c Call) int {
	if c.th == c.main {
		return c.Return(Nil)
	}
	return c.Return(c.th.value())
}
