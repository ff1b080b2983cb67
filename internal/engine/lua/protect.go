package lua

// raised is the panic of a script's error, whose value is the VM's thrown.
type raised struct{}

// Raise raises any value as an error.
func (vm *VM) Raise(v Value) {
	vm.thrown, vm.raising = v, true
	panic(raised{})
}

// drive does something that starts or continues calls, and executes until only floor frames are left, or the thread
// yields. It serves the pcalls among the frames above the floor. Other errors go on to the caller.
func (vm *VM) drive(th *thread, floor int, start func()) {
	caught := vm.attempt(th, floor, start)
	for caught {
		caught = vm.attempt(th, floor, func() { vm.catch(th, floor) })
	}
}

func (vm *VM) attempt(th *thread, floor int, start func()) (caught bool) {
	nesting := vm.nesting
	defer func() {
		if vm.raising && vm.stop == nil && th.catcher(floor) >= 0 {
			_ = recover()
			vm.raising, vm.nesting, caught = false, nesting, true
		}
	}()
	start()
	vm.execute(th, floor)
	return false
}

// guard runs a function, and reports whether it returned. Otherwise it has raised an error, or been stopped.
func (vm *VM) guard(f func()) (returned bool) {
	nesting := vm.nesting
	defer func() {
		if vm.raising {
			_ = recover()
			vm.raising, vm.nesting = false, nesting
		}
	}()
	f()
	return true
}

// catcher returns the innermost frame that protects, or -1 if none from the floor on does.
func (th *thread) catcher(floor int) int {
	for i := len(th.frames) - 1; i >= floor; i-- {
		if role := th.frames[i].role; role != ordinary && role != yielded {
			return i
		}
	}
	return -1
}

// pcall leaves its frame to wait for the results, which land where the function is.
func pcall(c Call) int {
	c.Any(1)
	return c.protect(protecting, c.base)
}

// protect gives a builtin's frame a role, and starts the call in a slot.
func (c Call) protect(as role, at int) int {
	c.th.frame().role = as
	c.th.protections++
	if c.nesting+c.th.protections > maxNesting {
		c.fail(nestedTooDeeply)
	}
	c.enter(c.th, at, many)
	return pending
}

// xpcall keeps the handler in its first slot, and calls in the second.
func xpcall(c Call) int {
	handler, th := c.Any(2), c.th
	th.stack[c.base], th.stack[c.base+1] = handler, c.Arg(1)
	th.top = c.base + 2
	return c.protect(protectingWithHandler, c.base+1)
}

// endProtected ends a pcall or an xpcall whose function or handler has returned.
func (th *thread) endProtected() {
	fr := th.frame()
	first := fr.base
	if fr.role == protecting {
		first = fr.at
	}
	th.stack[first] = Bool(fr.role != handling)
	th.protections--
	th.leave(first, th.top-first)
}

// ErrorField is the key under which a table holds the text of an error.
var ErrorField = Const("err")

// catch drops the frames above the innermost that protects, and gives that one the error.
func (vm *VM) catch(th *thread, floor int) {
	const stepsPerError = 32
	vm.steps -= stepsPerError
	th.frames = th.frames[:th.catcher(floor)+1]
	fr, thrown := th.frame(), vm.thrown
	th.closeUpvalues(fr.base)
	vm.thrown = Nil
	switch handler := th.stack[fr.base]; {
	case fr.role == protecting:
		if t := thrown.Table(); t != nil && isText(t.Field(ErrorField)) { // as Redis's pcall
			thrown = t.Field(ErrorField)
		}
	case handler.Function() == nil || fr.pc == maxNesting:
		thrown = Const("error in error handling")
	default: // also for an error of the handler itself
		fr.role = handling
		fr.pc++
		at := fr.base + 1
		th.top = at
		vm.push(th, handler)
		vm.push(th, thrown)
		vm.enter(th, at, 1)
		return
	}
	th.stack[fr.at], th.stack[fr.base] = Bool(false), thrown
	th.protections--
	th.leave(fr.at, 2)
}
