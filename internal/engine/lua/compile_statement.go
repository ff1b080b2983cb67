package lua

func (c *compiler) atBlockEnd() bool {
	switch c.token {
	case tokenElse, tokenElseIf, tokenEnd, tokenUntil, tokenEOF:
		return true
	}
	return false
}

// statements reads up to the end of a block.
func (c *compiler) statements() {
	c.descend()
	for last := false; !last && !c.atBlockEnd(); {
		if c.lenient && c.accept(';') {
			continue
		}
		last = c.token == tokenReturn || c.token == tokenBreak
		c.statement()
		c.accept(';')
		c.free = len(c.active)
	}
	c.depth--
}

func (c *compiler) block() {
	c.openScope()
	c.statements()
	c.closeScope()
}

func (c *compiler) statement() {
	switch line := c.line; {
	case c.accept(tokenIf):
		c.ifStatement(line)
	case c.accept(tokenWhile):
		c.whileStatement(line)
	case c.accept(tokenDo):
		c.block()
		c.expectClosing(tokenEnd, tokenDo, line)
	case c.accept(tokenFor):
		c.forStatement(line)
	case c.accept(tokenRepeat):
		c.repeatStatement(line)
	case c.accept(tokenFunction):
		c.functionStatement(line)
	case c.accept(tokenLocal):
		c.localStatement()
	case c.accept(tokenReturn):
		c.returnStatement()
	case c.accept(tokenBreak):
		c.breakStatement()
	default:
		c.callOrAssignment()
	}
}

func (c *compiler) callOrAssignment() {
	switch e := c.suffixed(); {
	case e.kind == exprCall:
		c.spread(&e, 0)
	case c.lenient && c.isEnclosedCall(&e): // its result is dropped with the other temporaries
	default:
		c.assignment(e)
	}
}

// isEnclosedCall reports whether the expression that has just been read is a call in parentheses.
func (c *compiler) isEnclosedCall(e *expr) bool {
	temporary := e.kind == exprRegister && int(e.register) >= len(c.active)
	return temporary && !e.hasExits() && c.code[c.here()-1].op == opCall
}

// condition returns the jumps that are taken if it is false.
func (c *compiler) condition() jumps {
	e := c.expression()
	return c.unvalued(c.branch(&e, false))
}

func (c *compiler) ifStatement(line int32) {
	var done jumps
	for more := true; more; more = c.accept(tokenElseIf) {
		otherwise := c.condition()
		c.expect(tokenThen)
		c.block()
		if c.token == tokenElse || c.token == tokenElseIf {
			done = c.join(done, c.emitJump())
		}
		c.landHere(otherwise)
	}
	if c.accept(tokenElse) {
		c.block()
	}
	c.landHere(done)
	c.expectClosing(tokenEnd, tokenIf, line)
}

func (c *compiler) whileStatement(line int32) {
	start := c.here()
	done := c.condition()
	c.openLoop()
	c.expect(tokenDo)
	c.block()
	c.land(c.emitJump(), start)
	c.expectClosing(tokenEnd, tokenWhile, line)
	c.closeScope()
	c.landHere(done)
}

// repeatStatement goes back by a plain jump, like every loop that is not a for: that is where steps are counted.
func (c *compiler) repeatStatement(line int32) {
	start := c.here()
	c.openLoop()
	c.openScope()
	c.statements()
	c.expectClosing(tokenUntil, tokenRepeat, line)
	e := c.expression()
	done := c.unvalued(c.branch(&e, true))
	if c.scope.captured {
		c.emit(instruction{op: opClose, a: uint8(c.scope.first)})
	}
	c.land(c.emitJump(), start)
	c.landHere(done)
	c.closeScope()
	c.closeScope()
}

func (c *compiler) breakStatement() {
	loop := c.scope.loop
	if loop == nil {
		c.failHere("no loop to break")
	}
	if loop.shared {
		c.emit(instruction{op: opClose, a: uint8(loop.first)})
	}
	loop.breaks = c.join(loop.breaks, c.emitJump())
}

// forStatement keeps the state of a loop in three hidden locals. The visible ones are new in each round.
func (c *compiler) forStatement(line int32) {
	c.openLoop()
	var names []*symbol
	for _, hidden := range []string{"(for generator)", "(for state)", "(for control)"} {
		names = c.addLocal(names, c.intern(hidden))
	}
	names = c.addLocal(names, c.name())
	switch {
	case c.accept('='):
		c.numericFor(names, line)
	case c.token == ',' || c.token == tokenIn:
		c.genericFor(names)
	default:
		c.failHere("'=' or 'in' expected")
	}
	c.expectClosing(tokenEnd, tokenFor, line)
	c.closeScope()
}

const hiddenLocals = 3

func (c *compiler) numericFor(names []*symbol, line int32) {
	first := c.expression()
	state := c.toNext(&first)
	c.expect(',')
	limit := c.expression()
	c.toNext(&limit)
	step := constant(Int(1))
	if c.accept(',') {
		step = c.expression()
	}
	c.toNext(&step)
	start := c.forBody(names, instruction{op: opForPrepare, a: state})
	c.land(oneJump(c.emitAt(instruction{op: opForLoop, a: state}, line)), start)
}

func (c *compiler) genericFor(names []*symbol) {
	for c.accept(',') {
		names = c.addLocal(names, c.name())
	}
	c.expect(tokenIn)
	line, state := c.line, uint8(c.free)
	last, count := c.expressions()
	c.adjust(&last, count, hiddenLocals)
	c.need(hiddenLocals) // for the call of the generator
	start := c.forBody(names, instruction{op: opJump})
	c.emitAt(instruction{op: opIterate, a: state, c: int32(len(names) - hiddenLocals)}, line)
	c.land(oneJump(c.emit(instruction{op: opNextRound, a: state})), start)
}

// forBody reads a loop's block, over which an instruction first jumps, and returns where that block starts.
func (c *compiler) forBody(names []*symbol, entry instruction) (start int32) {
	c.declare(names[:hiddenLocals]...)
	c.expect(tokenDo)
	over := oneJump(c.emit(entry))
	start = c.here()
	c.openScope()
	c.declare(names[hiddenLocals:]...)
	c.reserve(len(names) - hiddenLocals)
	c.statements()
	c.closeScope()
	c.landHere(over)
	return start
}

// adjust makes a list of some count of expressions, of which the last is still open, fill the wanted number of registers.
func (c *compiler) adjust(last *expr, count, wanted int) {
	missing := wanted - count
	if last.isMany() {
		c.spread(last, max(missing+1, 0))
	} else {
		c.endList(last)
		if missing > 0 {
			c.emit(instruction{op: opNil, a: uint8(c.free), b: uint8(missing)})
		}
	}
	c.reserve(missing) // or drop what is too much
}

func (c *compiler) functionStatement(line int32) {
	variable := c.variable(c.name())
	for c.token == '.' {
		variable = c.field(&variable)
	}
	method := c.token == ':'
	if method {
		variable = c.field(&variable)
	}
	closure := c.body(method, line)
	c.store(&variable, &closure)
	c.lines[c.here()-1] = line
}

func (c *compiler) localStatement() {
	if c.accept(tokenFunction) {
		c.declare(c.addLocal(nil, c.name())...)
		register := c.reserve(1)
		closure := c.body(false, c.line)
		c.toRegister(&closure, register)
		return
	}
	var names []*symbol
	for more := true; more; more = c.accept(',') {
		names = c.addLocal(names, c.name())
	}
	var last expr
	count := 0
	if c.accept('=') {
		last, count = c.expressions()
	}
	c.adjust(&last, count, len(names))
	c.declare(names...)
}

func (c *compiler) returnStatement() {
	i := instruction{op: opReturn, a: uint8(c.free)}
	if !c.atBlockEnd() && c.token != ';' {
		last, count := c.expressions()
		if count == 1 && last.kind == exprCall {
			c.code[last.index].op = opTailCall
		}
		i.c = int32(count)
		if count == 1 && !last.isMany() {
			i.a = c.toAny(&last)
		} else if c.endList(&last) {
			i.c = many
		}
	}
	c.emit(i)
}

// assignment evaluates all of both sides, and then stores from right to left.
func (c *compiler) assignment(variable expr) {
	var room [4]expr
	variables := room[:0]
	for {
		if variable.kind < exprLocal || variable.kind > exprIndexed {
			c.failHere("syntax error")
		}
		if len(variables) == maxRegisters {
			c.tooMany(c.function, maxRegisters, "variables in assignment")
		}
		if variable.kind == exprLocal {
			c.preserve(variable.register, variables)
		}
		variables = append(variables, variable)
		if !c.accept(',') {
			break
		}
		variable = c.suffixed()
	}
	c.expect('=')
	last, count := c.expressions()
	left := len(variables)
	if count == left {
		left--
		c.store(&variables[left], &last)
	} else {
		c.adjust(&last, count, left)
	}
	for left--; left >= 0; left-- {
		c.store(&variables[left], &expr{kind: exprRegister, register: uint8(c.free - 1)})
	}
}

// preserve gives the earlier variables of an assignment a copy of a local that they use, since it is assigned before them.
func (c *compiler) preserve(register uint8, earlier []expr) {
	saved, used := uint8(c.free), false
	for i := range earlier {
		e := &earlier[i]
		if e.kind == exprIndexed && e.register == register {
			e.register, used = saved, true
		}
		if e.kind == exprIndexed && e.key == (operand{index: int32(register)}) {
			e.key.index, used = int32(saved), true
		}
	}
	if used {
		c.emit(instruction{op: opMove, a: c.reserve(1), b: register})
	}
}
