package lua

import (
	"math"
	"strings"
)

// The globals that rewritten code calls.
const (
	opStep    = "(step)"
	opConcat  = "(concat)"
	opModulo  = "(modulo)"
	opLength  = "(length)"
	opBound   = "(bound)"
	opExtend  = "(extend)"
	opGlobals = "(globals)" // refuses every assignment

	quietSuffix = "(quiet)"
)

func (vm *VM) openOperators() {
	for name, f := range map[string]Builtin{
		opStep: takeStep, opConcat: concat, opModulo: modulo, opLength: length, opBound: loopBound, opExtend: extend,
	} {
		vm.env.RawSetString(name, vm.Func("?", f))
	}
	vm.env.RawSetString(opGlobals, vm.freeze(NewTable(0)))
}

// Quiet gives a library's function a second form, which is called where the script has no use for the results.
func (vm *VM) Quiet(library, member string, f Builtin) {
	vm.env.RawSetString(library+"."+member+quietSuffix, vm.Func(member, f))
}

func takeStep(c Call) int {
	c.Spend(1)
	return c.Return(Bool(true))
}

// metamethod returns the handler that the first of two operands has for an event, or else the second, or Nil.
func metamethod(event string, operands ...Value) Value {
	for _, v := range operands {
		if t, ok := v.(*Table); ok && t.Metatable != Nil {
			if handler := t.Metatable.(*Table).RawGetString(event); handler != Nil {
				return handler
			}
		}
	}
	return Nil
}

func concat(c Call) int {
	var room [8]string
	parts, size := room[:0], 0
	for i, n := 1, c.Count(); i <= n; i++ {
		s, ok := ToString(c.Arg(i))
		if !ok {
			return concatObjects(c)
		}
		parts, size = append(parts, s), size+len(s)
	}
	c.Reserve(size)
	return c.Return(String(strings.Join(parts, "")))
}

func concatObjects(c Call) int {
	right := c.Arg(c.Count())
	for i := c.Count() - 1; i > 0; i-- {
		left := c.Arg(i)
		a, leftIsText := ToString(left)
		b, rightIsText := ToString(right)
		switch handler := metamethod("__concat", left, right); {
		case leftIsText && rightIsText:
			c.Reserve(len(a) + len(b))
			right = String(a + b)
		case handler != Nil:
			right = c.invoke(handler, left, right)
		case leftIsText:
			c.Fail("attempt to concatenate a %s value", TypeName(right))
		default:
			c.Fail("attempt to concatenate a %s value", TypeName(left))
		}
	}
	return c.Return(right)
}

// arithmetic returns an operator that reads text as Lua does. gopher-lua takes "010" for 8 and "1_0" for 10.
func arithmetic(event string, f func(a, b float64) float64) Builtin {
	return func(c Call) int {
		left, right := c.Arg(1), c.Arg(c.Count())
		a, leftIsNumber := ToNumber(left)
		b, rightIsNumber := ToNumber(right)
		if leftIsNumber && rightIsNumber {
			return c.Return(Number(f(a, b)))
		}
		if handler := metamethod(event, left, right); handler != Nil {
			return c.Return(c.invoke(handler, left, right))
		}
		if leftIsNumber {
			left = right
		}
		c.Fail("attempt to perform arithmetic on a %s value", TypeName(left))
		return 0
	}
}

// The conversion keeps a compiler from fusing the operations, which would round otherwise.
var modulo = arithmetic("__mod", func(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) })

// stringArithmetic returns the handlers that gopher-lua asks before it converts a string itself.
func (vm *VM) stringArithmetic() Members {
	handlers := Members{}
	for event, f := range map[string]func(a, b float64) float64{
		"__add": func(a, b float64) float64 { return a + b },
		"__sub": func(a, b float64) float64 { return a - b },
		"__mul": func(a, b float64) float64 { return a * b },
		"__div": func(a, b float64) float64 { return a / b },
		"__unm": func(a, _ float64) float64 { return -a },
		"__pow": math.Pow,
	} {
		handlers[event] = vm.Func("?", arithmetic(event, f))
	}
	return handlers
}

func length(c Call) int {
	switch v := c.Arg(1).(type) {
	case String:
		return c.Return(Int(len(v)))
	case *Table:
		return c.Return(Int(Len(v)))
	}
	c.Fail("attempt to get length of a %s value", TypeName(c.Arg(1)))
	return 0
}

func loopBound(c Call) int {
	if _, ok := c.Arg(1).(Number); ok {
		return c.Return(c.Arg(1))
	}
	n, ok := ToNumber(c.Arg(1))
	if !ok {
		c.Fail("'for' %s must be a number", c.String(2))
	}
	return c.Return(Number(n))
}

// extend stores its further arguments in a table, from an index on.
func extend(c Call) int {
	t, first := c.table(1), c.Int(2)
	for i := 3; i <= c.Count(); i++ {
		SetItem(t, first+i-3, c.Arg(i))
	}
	return c.Return(t)
}
