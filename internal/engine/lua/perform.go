package lua

// perform does an instruction that execute has no short way for. After anything that may call a function, r and fr
// may have moved, so results are stored through the thread.
func (vm *VM) perform(th *thread, fr *frame, i *instruction, r *window, constants []Value) {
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
func (vm *VM) performEffect(th *thread, fr *frame, i *instruction, r *window, constants []Value) {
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
		r[i.a+3], r[i.a+4], r[i.a+5] = r[i.a], r[i.a+1], r[i.a+2]
		th.top = a + 2*hiddenLocals
		vm.enter(th, a+hiddenLocals, int(i.c))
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
