package lua

// An expr is an expression whose last step has not been emitted, because its use decides where the value should go.
type expr struct {
	kind     exprKind
	register uint8
	key      operand // of exprIndexed, whose table is in register
	index    int32   // of a constant, an upvalue or an instruction
	value    Value   // of exprConstant

	// An operand of "and" or "or" that decides the result jumps over the rest. These jumps have no target yet.
	ifTrue, ifFalse exits
}

type exprKind uint8

const (
	exprNone     exprKind = iota // an empty list
	exprConstant                 // value
	exprLocal                    // register
	exprUpvalue                  // index
	exprGlobal                   // the constant index is its name
	exprIndexed                  // register[key]
	exprCall                     // the instruction index, whose number of results may still be changed
	exprVarargs                  // the same
	exprPending                  // the instruction index, whose destination is still open
	exprCompared                 // the jump index, which is taken if the comparison holds
	exprRegister                 // register
)

// An operand is an instruction's C.
type operand struct {
	index    int32
	constant bool
}

// jumps is a list that is linked through the instructions' own offsets. It names them by their index plus 1.
type jumps struct{ first, last int32 }

// exits are the jumps out of an expression for one outcome. A valued one is an opTest of what is then the result.
// After a bare one the result is just true or false.
type exits struct{ valued, bare jumps }

func (e *expr) hasExits() bool  { return e.ifTrue != exits{} || e.ifFalse != exits{} }
func (e *expr) isNumeral() bool { return e.kind == exprConstant && e.value.IsNumber() && !e.hasExits() }
func (e *expr) isMany() bool    { return e.kind == exprCall || e.kind == exprVarargs }

func (c *compiler) here() int32 { return int32(len(c.code)) }

func (c *compiler) emit(i instruction) int32 { return c.emitAt(i, c.lastLine) }

func (c *compiler) emitAt(i instruction, line int32) int32 {
	c.code = append(c.code, i)
	c.lines = append(c.lines, line)
	return c.here() - 1
}

func oneJump(jump int32) jumps { return jumps{jump + 1, jump + 1} }

func (c *compiler) emitJump() jumps { return oneJump(c.emit(instruction{op: opJump})) }

func (c *compiler) join(a, b jumps) jumps {
	switch {
	case a.first == 0:
		return b
	case b.first == 0:
		return a
	}
	c.code[a.last-1].c = b.first
	return jumps{a.first, b.last}
}

func (c *compiler) joinExits(a, b exits) exits {
	return exits{c.join(a.valued, b.valued), c.join(a.bare, b.bare)}
}

// unvalued returns all of some exits, for a use that needs only the outcome.
func (c *compiler) unvalued(x exits) jumps { return c.join(x.valued, x.bare) }

func (c *compiler) land(list jumps, target int32) {
	for at := list.first; at != 0; {
		jump := &c.code[at-1]
		following := jump.c
		jump.c = target - at
		at = following
	}
}

func (c *compiler) landHere(list jumps) { c.land(list, c.here()) }

// need makes sure that the function has n registers after those in use.
func (c *compiler) need(n int) {
	if c.free+n > maxRegisters {
		c.failHere("function or expression too complex")
	}
	c.registers = max(c.registers, uint8(c.free+n))
}

// reserve takes n registers, and returns the first.
func (c *compiler) reserve(n int) uint8 {
	c.need(n)
	c.free += n
	return uint8(c.free - n)
}

// release gives back a register, unless it is a local's. Temporaries are a stack, so only their number matters.
func (c *compiler) release(register uint8) {
	if int(register) >= len(c.active) {
		c.free--
	}
}

func (c *compiler) releaseOperand(o operand) {
	if !o.constant {
		c.release(uint8(o.index))
	}
}

func (c *compiler) pend(e *expr, i instruction) {
	e.kind = exprPending
	e.index = c.emit(i)
}

// single makes an expression one value, and no longer a variable.
func (c *compiler) single(e *expr) {
	switch e.kind {
	case exprLocal:
		e.kind = exprRegister
	case exprUpvalue:
		c.pend(e, instruction{op: opGetUpvalue, b: uint8(e.index)})
	case exprGlobal:
		c.pend(e, instruction{op: opGetGlobal, flag: true, c: e.index})
	case exprIndexed:
		c.releaseOperand(e.key)
		c.release(e.register)
		c.pend(e, instruction{op: c.access(e.key, opGetField, opGetIndex), b: e.register, flag: e.key.constant, c: e.key.index})
	case exprCall:
		e.kind = exprRegister
		e.register = c.code[e.index].a
	case exprVarargs:
		e.kind = exprPending
	}
}

// access picks the instruction for a key.
func (c *compiler) access(key operand, field, index opcode) opcode {
	if key.constant && c.constants[key.index].IsString() {
		return field
	}
	return index
}

// spread makes a call or ... yield a number of values, or many, from its one register on.
func (c *compiler) spread(e *expr, count int) {
	if e.kind == exprVarargs {
		c.code[e.index].a = c.reserve(1)
	}
	c.code[e.index].c = int32(count)
}

// load puts a single expression's last operand into a register, and leaves its exits alone.
func (c *compiler) load(e *expr, register uint8) {
	switch {
	case e.kind == exprConstant:
		c.emit(instruction{op: opConstant, a: register, flag: true, c: c.constant(e.value)})
	case e.kind == exprPending:
		c.code[e.index].a = register
	case e.register != register:
		c.emit(instruction{op: opMove, a: register, b: e.register})
	}
	e.kind = exprRegister
	e.register = register
}

// loadAnywhere is load for a use that comes at once, and so needs to reserve no register.
func (c *compiler) loadAnywhere(e *expr) uint8 {
	if e.kind != exprRegister {
		c.load(e, c.reserve(1))
	}
	c.release(e.register)
	return e.register
}

// toRegister puts a single expression into a register, whichever way its evaluation goes.
func (c *compiler) toRegister(e *expr, register uint8) {
	compared := e.kind == exprCompared
	if compared {
		e.ifTrue.bare = c.join(e.ifTrue.bare, oneJump(e.index))
	} else {
		c.load(e, register)
	}
	if e.ifTrue.bare.first != 0 || e.ifFalse.bare.first != 0 {
		var done jumps
		if !compared {
			done = c.emitJump()
		}
		c.landHere(e.ifFalse.bare)
		c.emit(instruction{op: opBool, a: register, c: 1})
		c.landHere(e.ifTrue.bare)
		c.emit(instruction{op: opBool, a: register, flag: true})
		c.landHere(done)
	}
	valued := c.join(e.ifTrue.valued, e.ifFalse.valued)
	for at := valued.first; at != 0; at = c.code[at-1].c {
		if test := &c.code[at-1]; test.b != register {
			test.op = opTestSet
			test.a = register
		}
	}
	c.landHere(valued)
	*e = expr{kind: exprRegister, register: register}
}

// discard is single for an expression that is about to go elsewhere.
func (c *compiler) discard(e *expr) {
	c.single(e)
	if e.kind == exprRegister {
		c.release(e.register)
	}
}

// toNext puts an expression into the first free register.
func (c *compiler) toNext(e *expr) uint8 {
	c.discard(e)
	c.toRegister(e, c.reserve(1))
	return e.register
}

// toAny puts an expression into some register, which for a local is its own.
func (c *compiler) toAny(e *expr) uint8 {
	c.single(e)
	if e.kind == exprRegister && !e.hasExits() {
		return e.register
	}
	return c.toNext(e)
}

func (c *compiler) toOperand(e *expr) operand {
	if e.kind == exprConstant && !e.hasExits() {
		return operand{c.constant(e.value), true}
	}
	return operand{index: int32(c.toAny(e))}
}

// store assigns an expression to a variable.
func (c *compiler) store(variable, e *expr) {
	if variable.kind == exprLocal {
		c.discard(e)
		c.toRegister(e, variable.register)
		return
	}
	from := c.toAny(e)
	c.release(from)
	switch key := variable.key; variable.kind {
	case exprUpvalue:
		c.noteAssigned(uint8(variable.index))
		c.emit(instruction{op: opSetUpvalue, a: from, b: uint8(variable.index)})
	case exprGlobal:
		c.emit(instruction{op: opSetGlobal})
	default:
		c.emit(instruction{op: c.access(key, opSetField, opSetIndex), a: variable.register, b: from, flag: key.constant, c: key.index})
	}
}

// branch emits the jumps that are taken if an expression has some truth, and returns them. Otherwise the code goes on here.
func (c *compiler) branch(e *expr, on bool) exits {
	c.single(e)
	taken, other := e.ifFalse, e.ifTrue
	if on {
		taken, other = other, taken
	}
	switch {
	case e.kind == exprConstant && e.value.Truthy() != on:
	case e.kind == exprCompared:
		if !on {
			c.invert(e)
		}
		taken.bare = c.join(taken.bare, oneJump(e.index))
	case e.kind == exprPending && c.code[e.index].op == opNot:
		c.code[e.index] = instruction{op: opTest, b: c.code[e.index].b, flag: !on}
		taken.bare = c.join(taken.bare, oneJump(e.index))
	default:
		test := c.emit(instruction{op: opTest, b: c.loadAnywhere(e), flag: on})
		taken.valued = c.join(taken.valued, oneJump(test))
	}
	c.landHere(c.unvalued(other))
	return taken
}

func (c *compiler) invert(comparison *expr) { c.code[comparison.index-1].b ^= 1 }
