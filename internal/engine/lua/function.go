package lua

// A Function is a closure, or a function of Go.
type Function struct {
	proto    *proto
	upvalues []*upvalue
	builtin  Builtin
	mark     uint32
}

// An upvalue is a local that closures share. It lies in the stack of a thread until its scope ends, and then in itself.
type upvalue struct {
	value  *Value
	closed Value
	thread *thread  // while it is open,
	below  *upvalue // as are these two
	slot   int32
	mark   uint32
}

// Func makes a Builtin a value.
func Func(f Builtin) Value { return (&Function{builtin: f}).Value() }

// Closure is Func for a builtin that a script makes. It is counted, with the values that it keeps.
func (vm *VM) Closure(f Builtin, kept ...Value) Value {
	const state = 64 // about, in Go's own closure
	vm.charge(functionSize + state + len(kept)*(upvalueSize+pointerSize))
	closure := &vm.region.functions.take(1)[0]
	closure.builtin, closure.upvalues = f, vm.region.captures.take(len(kept))
	for i, v := range kept {
		u := &vm.region.upvalues.take(1)[0]
		u.closed, u.value = v, &u.closed
		closure.upvalues[i] = u
	}
	return closure.Value()
}

// newClosure makes a closure of a function inside that of a frame.
func (vm *VM) newClosure(th *thread, fr *frame, p *proto) Value {
	vm.charge(functionSize + len(p.captures)*(pointerSize+upvalueSize))
	f := &vm.region.functions.take(1)[0]
	f.proto = p
	f.upvalues = vm.region.captures.take(len(p.captures))
	for i, c := range p.captures {
		if c.inRegister {
			f.upvalues[i] = vm.openUpvalue(th, fr.base+int(c.index))
		} else {
			f.upvalues[i] = fr.function.upvalues[c.index]
		}
	}
	return f.Value()
}

// openUpvalue returns the one upvalue of a slot of the stack.
func (vm *VM) openUpvalue(th *thread, slot int) *upvalue {
	link := &th.open
	for *link != nil && int((*link).slot) > slot {
		link = &(*link).below
	}
	if *link == nil || int((*link).slot) < slot {
		u := &vm.region.upvalues.take(1)[0]
		u.value, u.thread, u.slot, u.below = &th.stack[slot], th, int32(slot), *link
		*link = u
	}
	return *link
}

// closeUpvalues takes those from a slot on out of the stack.
func (th *thread) closeUpvalues(slot int) {
	for th.open != nil && int(th.open.slot) >= slot {
		u := th.open
		th.open = u.below
		u.closed = *u.value
		u.value, u.thread, u.below = &u.closed, nil, nil
	}
}

// Stateless reports whether no call of some functions can change what they share with later calls: they
// reach no table but read-only ones, and assign to none of the upvalues that they have now.
func Stateless(functions []*Function) bool {
	seen := map[*Function]bool{}
	for waiting := append([]*Function(nil), functions...); len(waiting) > 0; {
		f := waiting[len(waiting)-1]
		waiting = waiting[:len(waiting)-1]
		if seen[f] {
			continue
		}
		seen[f] = true
		for i, u := range f.upvalues {
			if f.proto == nil || f.proto.captures[i].assigned {
				return false
			}
			switch v := *u.value; v.Kind() {
			case FunctionKind:
				waiting = append(waiting, v.Function())
			case TableKind, ThreadKind:
				if t := v.Table(); t == nil || !t.frozen {
					return false
				}
			}
		}
	}
	return true
}
