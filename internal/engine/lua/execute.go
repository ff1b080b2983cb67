package lua

import "math"

// third returns an instruction's C.
func (i instruction) third(r *window, constants []Value) *Value {
	if i.flag {
		return &constants[i.c]
	}
	return &r[uint8(i.c)]
}

// execute runs a thread until only floor frames are left, or it yields.
//
// The inner loop goes on to the next instruction for as long as nothing can have called a function, raised an error or
// moved the stack. A case that may do so first saves pc, and then goes back to the outer loop. One that does
// not apply falls out of the switch, to the general form of the instruction.
func (vm *VM) execute(th *thread, floor int) {
frames:
	for len(th.frames) > floor {
		fr := th.frame()
		if fr.role == yielded {
			return
		}
		if fr.role != ordinary {
			th.endProtected()
			continue
		}
		code, constants, pc := fr.function.proto.code, fr.function.proto.constants, fr.pc
		r := (*window)(th.stack[fr.base:])
		for {
			i := code[pc]
			pc++
			switch i.op {
			case opMove:
				r[i.a] = r[i.b]
				continue
			case opConstant:
				r[i.a] = constants[i.c]
				continue
			case opBool:
				r[i.a] = Bool(i.flag)
				pc += int(i.c)
				continue
			case opNil:
				for n := range i.b {
					r[i.a+n] = Value{}
				}
				continue
			case opGetUpvalue:
				r[i.a] = *fr.function.upvalues[i.b].value
				continue
			case opSetUpvalue:
				*fr.function.upvalues[i.b].value = r[i.a]
				continue
			case opGetGlobal:
				if n := vm.globals.findName(constants[i.c]); n != nil {
					r[i.a] = n.value
					continue
				}
			case opGetField:
				if t := r[i.b].Table(); t != nil {
					if v := t.Field(constants[i.c]); !v.IsNil() || t.meta == nil {
						r[i.a] = v
						continue
					}
				}
			case opGetIndex:
				if t := r[i.b].Table(); t != nil {
					if v := t.item(*i.third(r, constants)); v != nil && !v.IsNil() {
						r[i.a] = *v
						continue
					}
				}
			case opSetField:
				if t := r[i.a].Table(); t != nil && !t.frozen {
					if n := t.findName(constants[i.c]); n != nil && (!n.value.IsNil() || t.meta == nil) {
						n.value = r[i.b]
						continue
					}
				}
			case opSetIndex:
				if t := r[i.a].Table(); t != nil && t.meta == nil { // a frozen table has no items
					if v := t.item(*i.third(r, constants)); v != nil {
						*v = r[i.b]
						continue
					}
				}
			case opAdd:
				if x, y := &r[i.b], i.third(r, constants); x.IsNumber() && y.IsNumber() {
					r[i.a] = number(x.Float() + y.Float())
					continue
				}
			case opSubtract:
				if x, y := &r[i.b], i.third(r, constants); x.IsNumber() && y.IsNumber() {
					r[i.a] = number(x.Float() - y.Float())
					continue
				}
			case opMultiply:
				if x, y := &r[i.b], i.third(r, constants); x.IsNumber() && y.IsNumber() {
					r[i.a] = number(x.Float() * y.Float())
					continue
				}
			case opDivide:
				if x, y := &r[i.b], i.third(r, constants); x.IsNumber() && y.IsNumber() {
					r[i.a] = number(x.Float() / y.Float())
					continue
				}
			case opModulo:
				if x, y := &r[i.b], i.third(r, constants); x.IsNumber() && y.IsNumber() {
					r[i.a] = number(modulo(x.Float(), y.Float()))
					continue
				}
			case opNot:
				r[i.a] = Bool(!r[i.b].Truthy())
				continue
			case opJump:
				pc += int(i.c)
				if i.c >= 0 || vm.goBack(i) {
					continue
				}
			case opTest:
				if r[i.b].Truthy() == i.flag {
					pc += int(i.c)
				}
				continue
			case opTestSet:
				if r[i.b].Truthy() == i.flag {
					r[i.a] = r[i.b]
					pc += int(i.c)
				}
				continue
			case opEqual:
				if x, y := &r[i.a], i.third(r, constants); x.IsNumber() {
					pc = i.decide(code, pc, y.IsNumber() && x.Float() == y.Float())
					continue
				} else if x.n == 0 || y.n == 0 {
					pc = i.decide(code, pc, x.p == y.p)
					continue
				}
			case opLess:
				if x, y := &r[i.a], i.third(r, constants); x.IsNumber() && y.IsNumber() {
					pc = i.decide(code, pc, x.Float() < y.Float())
					continue
				}
			case opLessEqual:
				if x, y := &r[i.a], i.third(r, constants); x.IsNumber() && y.IsNumber() {
					pc = i.decide(code, pc, x.Float() <= y.Float())
					continue
				}
			case opGreater:
				if x, y := &r[i.a], i.third(r, constants); x.IsNumber() && y.IsNumber() {
					pc = i.decide(code, pc, x.Float() > y.Float())
					continue
				}
			case opGreaterEqual:
				if x, y := &r[i.a], i.third(r, constants); x.IsNumber() && y.IsNumber() {
					pc = i.decide(code, pc, x.Float() >= y.Float())
					continue
				}
			case opForLoop:
				step, limit := r[i.a+2].Float(), r[i.a+1].Float()
				index := r[i.a].Float() + step
				if within := step > 0 && index <= limit || !(step > 0) && index >= limit; !within {
					continue
				}
				r[i.a].n = math.Float64bits(index)
				r[i.a+3] = number(index)
				pc += int(i.c)
				if vm.goBack(i) {
					continue
				}
			case opNextRound:
				if r[i.a+3].IsNil() {
					continue
				}
				r[i.a+2] = r[i.a+3]
				pc += int(i.c)
				if vm.goBack(i) {
					continue
				}
			case opCall:
				fr.pc = pc
				vm.enter(th, th.callee(fr, i), int(i.c))
				continue frames
			case opReturn:
				first, count := fr.base+int(i.a), int(i.c)
				if count == many {
					count = th.top - first
					vm.steps -= count / placesPerStep
				}
				th.closeUpvalues(fr.base)
				th.leave(first, count)
				continue frames
			}
			fr.pc = pc
			vm.perform(th, fr, i, r, constants)
			continue frames
		}
	}
}

// goBack counts a round of a loop, and reports whether there are steps left.
func (vm *VM) goBack(jump instruction) bool {
	vm.steps += int(jump.c >> 3) // a step for placesPerStep instructions, and at least one
	return vm.steps >= 0
}

// decide returns where a comparison goes on, given that pc is at the jump after it.
func (i instruction) decide(code []instruction, pc int, holds bool) int {
	if holds == (i.b != 0) {
		return pc + 1 + int(code[pc].c)
	}
	return pc + 1
}

// callee returns the slot of the function that an instruction calls, and puts the top after its arguments.
func (th *thread) callee(fr *frame, i instruction) int {
	at := fr.base + int(i.a)
	if !i.flag {
		th.top = at + 1 + int(i.b)
	}
	return at
}

// perform does an instruction that execute has no short way for. After anything that may call a function, r and fr
// may have moved, so results are stored through the thread.
func (vm *VM) perform(th *thread, fr *frame, i instruction, r *window, constants []Value) {
	a := fr.base + int(i.a)
	var result Value
	switch i.op {
	case opGetGlobal:
		vm.fail(missingGlobal, constants[i.c].Text())
	case opGetField, opGetIndex:
		result = vm.index(&r[i.b], *i.third(r, constants))
	case opMethod:
		object := r[i.b]
		result = vm.index(&r[i.b], constants[i.c])
		th.stack[a+1] = object
	case opNewTable:
		result = vm.NewTable(int(i.c), 1<<i.b/2).Value()
	case opClosure:
		result = vm.newClosure(th, fr, fr.function.proto.inner[i.c])
	case opAdd, opSubtract, opMultiply, opDivide, opModulo, opPower:
		result = vm.calculate(i.op, &r[i.b], i.third(r, constants))
	case opNegate:
		result = vm.calculate(opNegate, &r[i.b], &r[i.b])
	case opLength:
		result = vm.length(&r[i.b])
	case opConcat:
		result = vm.concat(th, fr.base+int(i.b), fr.base+int(i.c))
	default:
		vm.performEffect(th, fr, i, r, constants)
		return
	}
	th.stack[a] = result
}

// performEffect is perform for the instructions that do something other than set A.
func (vm *VM) performEffect(th *thread, fr *frame, i instruction, r *window, constants []Value) {
	a := fr.base + int(i.a)
	switch i.op {
	case opSetGlobal:
		vm.fail(readOnly)
	case opSetField, opSetIndex:
		vm.assign(&r[i.a], *i.third(r, constants), r[i.b])
	case opSetList:
		th.callee(fr, i)
		vm.setList(r[i.a].Table(), int(i.c), th.stack[a+1:th.top])
	case opEqual, opLess, opLessEqual, opGreater, opGreaterEqual:
		holds := vm.compare(i.op, r[i.a], *i.third(r, constants))
		fr = th.frame()
		fr.pc = i.decide(fr.function.proto.code, fr.pc, holds)
	case opJump, opForLoop, opNextRound:
		fr.pc++ // errors take the line of the instruction before pc
		vm.interrupt()
		fr.pc--
	case opTailCall:
		vm.tailCall(th, th.callee(fr, i))
	case opVarargs:
		vm.copyVarargs(th, fr, a, int(i.c))
	case opClose:
		th.closeUpvalues(a)
	case opForPrepare:
		vm.prepareFor(r[i.a:][:hiddenLocals])
		fr.pc += int(i.c)
	case opIterate:
		vm.iterate(th, a, int(i.c))
	}
}

func (vm *VM) setList(t *Table, stored int, items []Value) {
	if size := stored + len(items); size > len(t.items) {
		vm.resize(t, size, len(t.nodes))
	}
	copy(t.items[stored:], items)
}

func (vm *VM) copyVarargs(th *thread, fr *frame, to, wanted int) {
	first := fr.at + 1 + int(fr.function.proto.params)
	if wanted == many {
		wanted = fr.base - first
		vm.steps -= wanted / placesPerStep
		vm.ensure(th, to+wanted)
		th.top = to + wanted
	}
	copied := copy(th.stack[to:to+wanted], th.stack[first:fr.base])
	clear(th.stack[to+copied : to+wanted])
}

func (vm *VM) prepareFor(state []Value) {
	for i, what := range [...]string{"initial value", "limit", "step"} {
		if !state[i].IsNumber() {
			n, ok := vm.toNumber(state[i])
			if !ok {
				vm.fail("'for' %s must be a number", what)
			}
			state[i] = Number(n)
		}
	}
	state[0] = number(state[0].Float() - state[2].Float())
}

// iterate calls the generator of a loop whose state starts at a slot. Those of pairs and ipairs need no call.
func (vm *VM) iterate(th *thread, at, wanted int) {
	s := th.stack[at : at+2*hiddenLocals]
	generator, t, control := s[0].Function(), s[1].Table(), s[2]
	switch {
	case t != nil && wanted <= 2 && generator == vm.nextItem && control.IsNumber():
		index := int(Truncate(control.Float())) + 1
		s[3], s[4] = Int(index), t.Item(index)
		if s[4].IsNil() {
			s[3] = Nil
		}
	case t != nil && wanted <= 2 && generator == vm.nextField:
		s[3], s[4] = vm.following(t, control)
	default:
		s[3], s[4], s[5] = s[0], s[1], s[2]
		th.top = at + len(s)
		vm.enter(th, at+hiddenLocals, wanted)
	}
}
