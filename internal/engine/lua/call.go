package lua

import (
	"fmt"
	"slices"

	glua "github.com/yuin/gopher-lua"
)

// A Call is what a function of Go gets. Arguments count from 1. Whatever raises an error does not return.
type Call struct {
	VM   *VM
	th   *glua.LState
	name string
}

// A Builtin is a function of Go. It returns how many of the values that it has pushed are its results.
type Builtin func(Call) int

// Func makes a Builtin a value. Errors about its arguments give the name.
func (vm *VM) Func(name string, f Builtin) *Function {
	return vm.root.NewFunction(func(th *glua.LState) int { return f(Call{vm, th, name}) })
}

// Count returns the number of arguments, and of values pushed since.
func (c Call) Count() int { return c.th.GetTop() }

// Arg returns an argument, or Nil.
func (c Call) Arg(i int) Value { return c.th.Get(i) }

// Push adds a result.
func (c Call) Push(v Value) { c.th.Push(v) }

// Return pushes a function's only result.
func (c Call) Return(v Value) int {
	c.th.Push(v)
	return 1
}

// Raise raises any value as an error.
func (c Call) Raise(v Value) { c.th.Error(v, 0) }

// Fail raises a message that starts with the caller's position.
func (c Call) Fail(format string, args ...any) {
	c.Raise(String(c.where(1) + fmt.Sprintf(format, args...)))
}

func (c Call) where(level int) string {
	chunk, line := position(c.th, level)
	if line == 0 {
		return ""
	}
	return fmt.Sprintf("%s:%d: ", chunk, line)
}

// Require raises an error about an argument, unless ok.
func (c Call) Require(ok bool, i int, complaint string) {
	if !ok {
		c.Fail("bad argument #%d to '%s' (%s)", i, c.name, complaint)
	}
}

func (c Call) wrongType(i int, want string) {
	got := "no value"
	if i <= c.Count() {
		got = TypeName(c.Arg(i))
	}
	c.Require(false, i, want+" expected, got "+got)
}

// Any returns an argument that must be there, though it may be nil.
func (c Call) Any(i int) Value {
	c.Require(i <= c.Count(), i, "value expected")
	return c.Arg(i)
}

// String returns an argument that is a string or a number.
func (c Call) String(i int) string {
	s, ok := ToString(c.Arg(i))
	if !ok {
		c.wrongType(i, "string")
	}
	return s
}

// Number returns an argument that is a number, or the text of one.
func (c Call) Number(i int) float64 {
	n, ok := ToNumber(c.Arg(i))
	if !ok {
		c.wrongType(i, "number")
	}
	return n
}

// Int returns Number without its fraction.
func (c Call) Int(i int) int { return int(Truncate(c.Number(i))) }

// IntOr is Int for an argument that may be nil or missing.
func (c Call) IntOr(i, otherwise int) int {
	if c.Arg(i) == Nil {
		return otherwise
	}
	return c.Int(i)
}

// Option returns which of some names an argument is.
func (c Call) Option(i int, names ...string) int {
	which := slices.Index(names, c.String(i))
	c.Require(which >= 0, i, "invalid option '"+c.String(i)+"'")
	return which
}

// Table returns an argument that is a table, for reading.
func (c Call) Table(i int) *Table { return c.VM.Contents(c.table(i)) }

func (c Call) table(i int) *Table {
	t, ok := c.Arg(i).(*Table)
	if !ok {
		c.wrongType(i, "table")
	}
	return t
}

// writable returns an argument that is a table, for changing.
func (c Call) writable(i int) *Table {
	t := c.table(i)
	if c.VM.Contents(t) != t {
		c.Raise(String(readOnly))
	}
	return t
}

func (c Call) function(i int) *Function {
	f, ok := c.Arg(i).(*Function)
	if !ok {
		c.wrongType(i, "function")
	}
	return f
}

// invoke calls a value, and returns its first result.
func (c Call) invoke(f Value, args ...Value) Value {
	c.Spend(1)
	c.th.Push(f)
	for _, arg := range args {
		c.th.Push(arg)
	}
	c.th.Call(len(args), 1)
	result := c.th.Get(-1)
	c.th.Pop(1)
	return result
}

// Room raises an error if a call would have too many results.
func (c Call) Room(results int, complaint string) {
	if results < 0 || results > maxResults {
		c.Fail("%s", complaint)
	}
}

// TypeName returns what type does.
func TypeName(v Value) string { return v.Type().String() }

// Truthy reports whether a value is neither nil nor false.
func Truthy(v Value) bool { return glua.LVAsBool(v) }
