package lua

import "slices"

// A Call is what a function of Go gets. Arguments count from 1. Whatever raises an error does not return.
type Call struct {
	*VM
	th   *thread
	base int
}

// A Builtin is a function of Go. It returns how many of the values that it has pushed are its results.
type Builtin func(Call) int

// Count returns the number of arguments, and of values pushed since.
func (c Call) Count() int { return c.th.top - c.base }

// Arg returns an argument, or Nil.
func (c Call) Arg(i int) Value {
	if slot := c.base + i - 1; slot < c.th.top {
		return c.th.stack[slot]
	}
	return Value{}
}

// Push adds a result, or a value whose memory must be counted while it is being built.
func (c Call) Push(v Value) { c.push(c.th, v) }

// Insert is Push, but puts the value before the i-th.
func (c Call) Insert(i int, v Value) {
	c.Push(v)
	values := c.th.stack[c.base+i-1 : c.th.top]
	copy(values[1:], values)
	values[0] = v
}

// Pop removes the value that was pushed last, and returns it.
func (c Call) Pop() Value {
	c.th.top--
	return c.th.stack[c.th.top]
}

// Return pushes a function's only result.
func (c Call) Return(v Value) int {
	c.push(c.th, v)
	return 1
}

// Ignored reports whether the caller has no use for the results.
func (c Call) Ignored() bool { return c.th.frame().wanted == 0 }

// Require raises an error about an argument, unless ok.
func (c Call) Require(ok bool, i int, complaint string) {
	if !ok {
		c.Refuse(i, complaint)
	}
}

// Refuse raises an error about an argument. It calls the function what the script did.
func (c Call) Refuse(i int, complaint string) {
	kind, name := c.calleeName()
	if kind == "method" {
		i--
		if i == 0 {
			c.Fail("calling '%s' on bad self (%s)", name, complaint)
		}
	}
	c.Fail("bad argument #%d to '%s' (%s)", i, name, complaint)
}

func (c Call) wrongType(i int, want Kind) {
	got := "no value"
	if i <= c.Count() {
		got = c.Arg(i).Kind().String()
	}
	c.Refuse(i, want.String()+" expected, got "+got)
}

// Any returns an argument that must be there, though it may be nil.
func (c Call) Any(i int) Value {
	c.Require(i <= c.Count(), i, "value expected")
	return c.Arg(i)
}

// String returns an argument that is a string or a number, and counts the work of reading it.
func (c Call) String(i int) string {
	s := c.text(i)
	c.steps -= len(s) / bytesPerStep
	return s
}

// text is String for a builtin that may read only a part.
func (c Call) text(i int) string {
	v := c.Arg(i)
	if v.IsString() {
		return v.Text()
	}
	if !v.IsNumber() {
		c.wrongType(i, StringKind)
	}
	return c.numberText(v.Float()).Text()
}

// Number returns an argument that is a number, or the text of one.
func (c Call) Number(i int) float64 {
	v := c.Arg(i)
	if v.IsNumber() {
		return v.Float()
	}
	n, ok := c.toNumber(v)
	if !ok {
		c.wrongType(i, NumberKind)
	}
	return n
}

// Int returns Number without its fraction.
func (c Call) Int(i int) int { return int(Truncate(c.Number(i))) }

// IntOr is Int for an argument that may be nil or missing.
func (c Call) IntOr(i, otherwise int) int {
	if c.Arg(i).IsNil() {
		return otherwise
	}
	return c.Int(i)
}

// Option returns which of some names an argument is.
func (c Call) Option(i int, names ...string) int {
	which := slices.Index(names, c.String(i))
	if which < 0 {
		c.Refuse(i, "invalid option '"+c.String(i)+"'")
	}
	return which
}

// Table returns an argument that is a table, for reading.
func (c Call) Table(i int) *Table {
	t := c.Arg(i).Table()
	if t == nil {
		c.wrongType(i, TableKind)
	}
	return t
}

// writable returns an argument that is a table, for changing.
func (c Call) writable(i int) *Table {
	t := c.Table(i)
	if t.frozen {
		c.fail(readOnly)
	}
	return t
}

func (c Call) function(i int) Value {
	if c.Arg(i).Function() == nil {
		c.wrongType(i, FunctionKind)
	}
	return c.Arg(i)
}

// Room raises an error if a call would have too many results.
func (c Call) Room(results int, complaint string) {
	if results < 0 || results > maxResults {
		c.Fail("%s", complaint)
	}
}
