package lua

import "math"

// third returns an instruction's C.
func (i *instruction) third(r *window, constants []Value) *Value {
	if i.flag {
		return &constants[i.c]
	}
	return &r[uint8(i.c)]
}

// execute runs a thread until only floor frames are left, or it yields.
//
// The inner loop goes on to the next instruction for as long as nothing can have called a function or moved the
// stack. A case that may have done so goes back to the outer loop, and one that may raise an error first saves pc.
// A case that does not apply falls out of the switch, to the general form of the instruction.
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
			i := &code[pc]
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
			case opGetIndex: // the key keeps its hash, for the next time
				if t := r[i.b].Table(); t != nil {
					key := i.third(r, constants)
					if v := t.item(*key); v != nil && !v.IsNil() {
						r[i.a] = *v
						continue
					}
					if key.isShort() {
						key.n = key.hashed().n
						if v := t.Field(*key); !v.IsNil() || t.meta == nil {
							r[i.a] = v
							continue
						}
					} else if key.IsNumber() && t.meta == nil {
						r[i.a] = t.Get(*key)
						continue
					}
				}
			case opMethod:
				if object := r[i.b]; object.IsString() {
					r[i.a], r[i.a+1] = vm.stringLibrary.Field(constants[i.c]), object
					continue
				}
			case opLength:
				if t := r[i.b].Table(); t != nil {
					r[i.a] = Int(t.Len())
					continue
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
					key := i.third(r, constants)
					if v := t.item(*key); v != nil {
						*v = r[i.b]
						continue
					}
					if key.isShort() && !t.frozen {
						key.n = key.hashed().n
						if n := t.findName(*key); n != nil {
							n.value = r[i.b]
							continue
						}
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
				} else if x.isShort() {
					pc = i.decide(code, pc, y.IsString() && x.Text() == y.Text())
					continue
				}
			case opLess:
				if x, y := &r[i.a], i.third(r, constants); x.IsNumber() && y.IsNumber() {
					pc = i.decide(code, pc, x.Float() < y.Float())
					continue
				} else if x.isShort() && y.IsString() {
					pc = i.decide(code, pc, x.Text() < y.Text())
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
			case opIterate:
				fr.pc = pc
				if vm.advance(r, i) {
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
func (vm *VM) goBack(jump *instruction) bool {
	vm.steps += int(jump.c >> 3) // a step for placesPerStep instructions, and at least one
	return vm.steps >= 0
}

// decide returns where a comparison goes on, given that pc is at the jump after it.
func (i *instruction) decide(code []instruction, pc int, holds bool) int {
	if holds == (i.b != 0) {
		return pc + 1 + int(code[pc].c)
	}
	return pc + 1
}

// callee returns the slot of the function that an instruction calls, and puts the top after its arguments.
func (th *thread) callee(fr *frame, i *instruction) int {
	at := fr.base + int(i.a)
	if !i.flag {
		th.top = at + 1 + int(i.b)
	}
	return at
}

// advance does an opIterate without a call, and reports whether it could: the generator must be that of pairs or ipairs.
func (vm *VM) advance(r *window, i *instruction) bool {
	generator, t, control := r[i.a].Function(), r[i.a+1].Table(), r[i.a+2]
	switch {
	case t == nil || i.c > 2:
		return false
	case generator == vm.nextItem && control.IsNumber():
		index := int(Truncate(control.Float())) + 1
		r[i.a+3], r[i.a+4] = Int(index), t.Item(index)
		if r[i.a+4].IsNil() {
			r[i.a+3] = Nil
		}
	case generator == vm.nextField:
		r[i.a+3], r[i.a+4] = vm.following(t, control)
	default:
		return false
	}
	return true
}
