package lua

import (
	"math"
	"math/bits"
)

// A binary operator takes the operand to its left if its left priority is above the right one of the operator before.
type binary struct {
	left, right uint8
	op          opcode
}

const unaryPriority = 8

var binaries = [tokenEOF + 1]binary{
	tokenOr: {1, 1, opTest}, tokenAnd: {2, 2, opTest},
	'<': {3, 3, opLess}, tokenLessEqual: {3, 3, opLessEqual}, '>': {3, 3, opGreater}, tokenGreaterEqual: {3, 3, opGreaterEqual},
	tokenEqual: {3, 3, opEqual}, tokenUnequal: {3, 3, opEqual},
	tokenConcat: {5, 4, opConcat},
	'+':         {6, 6, opAdd}, '-': {6, 6, opSubtract},
	'*': {7, 7, opMultiply}, '/': {7, 7, opDivide}, '%': {7, 7, opModulo},
	'^': {10, 9, opPower},
}

func constant(v Value) expr { return expr{kind: exprConstant, value: v} }

func (c *compiler) expression() expr { return c.above(0) }

// above reads an expression whose operators bind more tightly than some priority.
func (c *compiler) above(priority uint8) (e expr) {
	c.descend()
	if t := c.token; t == tokenNot || t == '-' || t == '#' {
		c.next()
		e = c.above(unaryPriority)
		c.unary(t, &e)
	} else {
		e = c.simple()
	}
	for binaries[c.token].left > priority {
		t := c.token
		c.next()
		e = c.binary(t, &e)
	}
	c.depth--
	return e
}

func (c *compiler) unary(t token, e *expr) {
	switch {
	case t == tokenNot:
		c.not(e)
	case t == '-' && e.isNumeral():
		e.value = number(-e.value.Float())
	default:
		i := instruction{op: opLength, b: c.toAny(e)}
		if t == '-' {
			i.op = opNegate
		}
		c.release(i.b)
		c.pend(e, i)
	}
}

func (c *compiler) not(e *expr) {
	c.single(e)
	switch e.kind {
	case exprConstant:
		e.value = Bool(!e.value.Truthy())
	case exprCompared:
		c.invert(e)
	default:
		c.pend(e, instruction{op: opNot, b: c.loadAnywhere(e)})
	}
	e.ifTrue, e.ifFalse = exits{bare: c.unvalued(e.ifFalse)}, exits{bare: c.unvalued(e.ifTrue)}
}

// binary reads the right operand of an operator, and returns the result.
func (c *compiler) binary(t token, left *expr) expr {
	switch operator := binaries[t]; operator.op {
	case opTest:
		taken := c.branch(left, t == tokenOr)
		right := c.above(operator.right)
		c.single(&right)
		if t == tokenOr {
			right.ifTrue = c.joinExits(taken, right.ifTrue)
		} else {
			right.ifFalse = c.joinExits(taken, right.ifFalse)
		}
		return right
	case opConcat:
		return c.concat(left)
	default:
		return c.operation(t, left)
	}
}

// concat makes one instruction of a whole chain.
func (c *compiler) concat(left *expr) expr {
	first := c.toNext(left)
	right := c.above(binaries[tokenConcat].right)
	if right.kind == exprPending && !right.hasExits() && c.code[right.index].op == opConcat {
		c.code[right.index].b = first
	} else {
		last := c.toNext(&right)
		c.pend(&right, instruction{op: opConcat, b: first, c: int32(last)})
	}
	c.free = int(first)
	return right
}

// operation is binary for arithmetic and comparisons.
func (c *compiler) operation(t token, left *expr) expr {
	operator := binaries[t]
	comparison := operator.op >= opEqual
	if comparison || !left.isNumeral() {
		c.toAny(left)
	}
	right := c.above(operator.right)
	if left.isNumeral() && right.isNumeral() {
		if n := arithmetic(operator.op, left.value.Float(), right.value.Float()); !math.IsNaN(n) {
			return constant(number(n))
		}
	}
	second := c.toOperand(&right)
	first := c.toAny(left)
	c.release(first)
	c.releaseOperand(second)
	if !comparison {
		c.pend(left, instruction{op: operator.op, b: first, flag: second.constant, c: second.index})
		return *left
	}
	c.emit(instruction{op: operator.op, a: first, b: 1, flag: second.constant, c: second.index})
	e := expr{kind: exprCompared, index: c.emit(instruction{op: opJump})}
	if t == tokenUnequal {
		c.invert(&e)
	}
	return e
}

func (c *compiler) simple() (e expr) {
	switch c.token {
	case tokenNumber:
		e = constant(Number(c.number))
	case tokenString:
		e = constant(c.symbol.value)
	case tokenNil:
		e = constant(Nil)
	case tokenTrue, tokenFalse:
		e = constant(Bool(c.token == tokenTrue))
	case tokenDots:
		if !c.variadic {
			c.failHere("cannot use '...' outside a vararg function")
		}
		c.needsArg = false
		e = expr{kind: exprVarargs, index: c.emit(instruction{op: opVarargs, c: 1})}
	case '{':
		return c.constructor()
	case tokenFunction:
		c.next()
		return c.body(false, c.line)
	default:
		return c.suffixed()
	}
	c.next()
	return e
}

// suffixed reads a name or an expression in parentheses, and any fields, indexes and calls after it.
func (c *compiler) suffixed() (e expr) {
	switch line := c.line; {
	case c.token == tokenName:
		e = c.variable(c.name())
	case c.accept('('):
		e = c.expression()
		c.expectClosing(')', '(', line)
		c.single(&e)
	default:
		c.failHere("unexpected symbol")
	}
	for {
		switch c.token {
		case '.':
			e = c.field(&e)
		case '[':
			table := c.toAny(&e)
			e = expr{kind: exprIndexed, register: table, key: c.bracketed()}
		case ':':
			c.next()
			name := c.constant(c.name().value)
			object := c.toAny(&e)
			c.release(object)
			callee := c.reserve(2)
			c.emit(instruction{op: opMethod, a: callee, b: object, flag: true, c: name})
			e = c.call(callee)
		case '(', '{', tokenString:
			e = c.call(c.toNext(&e))
		default:
			return e
		}
	}
}

// field reads a dot or a colon, and a name.
func (c *compiler) field(e *expr) expr {
	table := c.toAny(e)
	c.next()
	return expr{kind: exprIndexed, register: table, key: operand{c.constant(c.name().value), true}}
}

func (c *compiler) bracketed() operand {
	c.next()
	e := c.expression()
	key := c.toOperand(&e)
	c.expect(']')
	return key
}

// call reads the arguments for the function in a register.
func (c *compiler) call(callee uint8) expr {
	var last expr
	line := c.line
	switch c.token {
	case '(':
		if line != c.lastLine && !c.lenient {
			c.failHere("ambiguous syntax (function call x new statement)")
		}
		c.next()
		if c.token != ')' {
			last, _ = c.expressions()
		}
		c.expectClosing(')', '(', line)
	case '{', tokenString:
		last = c.simple()
	default:
		c.failHere("function arguments expected")
	}
	open := c.endList(&last)
	i := instruction{op: opCall, a: callee, b: uint8(c.free) - callee - 1, flag: open, c: 1}
	c.free = int(callee) + 1
	return expr{kind: exprCall, index: c.emitAt(i, line)}
}

// expressions reads a list, and puts all but the last into the next registers.
func (c *compiler) expressions() (last expr, count int) {
	last = c.expression()
	for count = 1; c.accept(','); count++ {
		c.toNext(&last)
		last = c.expression()
	}
	return last, count
}

// endList puts all values of a list's last expression after the others, and reports whether they are many.
func (c *compiler) endList(last *expr) bool {
	if last.isMany() {
		c.spread(last, many)
		return true
	}
	if last.kind != exprNone {
		c.toNext(last)
	}
	return false
}

// constructor reads a table. Its items gather in registers, and are stored in batches.
func (c *compiler) constructor() expr {
	const batch = 50
	line := c.line
	table := c.reserve(1)
	creation := c.emit(instruction{op: opNewTable, a: table})
	var last expr // the latest item
	items, stored, fields := 0, 0, 0
	flush := func(open bool) {
		c.emit(instruction{op: opSetList, a: table, b: uint8(items - stored), flag: open, c: int32(stored)})
		c.free = int(table) + 1
		stored = items
	}
	c.expect('{')
	for more := true; more && c.token != '}'; more = c.accept(',') || c.accept(';') {
		if c.lenient && items+fields > 0 && (c.token == ',' || c.token == ';') {
			continue
		}
		if last.kind != exprNone {
			c.toNext(&last)
			last = expr{}
		}
		if items-stored == batch || c.lenient && items > stored && c.free > maxLocals { // leaves registers for nested tables
			flush(false)
		}
		if c.token == '[' || c.token == tokenName && c.peek() == '=' {
			c.keyedField(table)
			fields++
		} else {
			last = c.expression()
			items++
		}
	}
	c.expectClosing('}', '{', line)
	sized := items
	if last.isMany() {
		sized--
	}
	if open := c.endList(&last); items > stored {
		flush(open)
	}
	c.code[creation].c = int32(roundedSize(sized))
	if fields > 0 {
		c.code[creation].b = uint8(bits.Len(uint(fields-1))) + 1
	}
	return expr{kind: exprRegister, register: table}
}

// roundedSize rounds up to four significant bits, as Lua does for a constructor's array. # can tell.
func roundedSize(n int) int {
	dropped := max(bits.Len(uint(n))-4, 0)
	return (n + 1<<dropped - 1) >> dropped << dropped
}

func (c *compiler) keyedField(table uint8) {
	free := c.free
	field := expr{kind: exprIndexed, register: table}
	if c.token == tokenName {
		field.key = operand{c.constant(c.name().value), true}
	} else {
		field.key = c.bracketed()
	}
	c.expect('=')
	value := c.expression()
	c.store(&field, &value)
	c.free = free
}

// body reads a function from its parameters on.
func (c *compiler) body(method bool, line int32) expr {
	c.openFunction(line)
	c.expect('(')
	var names []*symbol
	if method {
		names = append(names, c.intern("self"))
	}
	for more := c.token != ')'; more; more = !c.variadic && c.accept(',') {
		switch {
		case c.token == tokenName:
			names = c.addLocal(names, c.name())
		case c.accept(tokenDots):
			c.variadic, c.needsArg = true, true
		default:
			c.failHere("<name> or '...' expected")
		}
	}
	c.params = uint8(len(names))
	if c.variadic {
		names = c.addLocal(names, c.intern("arg"))
	}
	c.declare(names...)
	c.reserve(len(names))
	c.expect(')')
	c.statements()
	c.expectClosing(tokenEnd, tokenFunction, line)
	p := c.closeFunction()
	c.inner = append(c.inner, p)
	return expr{kind: exprPending, index: c.emit(instruction{op: opClosure, c: int32(len(c.inner) - 1)})}
}
