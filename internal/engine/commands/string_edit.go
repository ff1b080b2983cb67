package commands

import (
	"math"
	"strconv"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/longdouble"
)

// errLongString refuses a command that would grow a string past Call.MaxString.
const errLongString engine.Error = "ERR string exceeds maximum allowed size (proto-max-bulk-len)"

// stringEditCommands treat a string as a number or as a run of bytes. A key keeps its deadline.
func stringEditCommands() []engine.Command {
	const edits = engine.Write | engine.DenyOOM | engine.Fast
	one := engine.KeyAt(1)
	return []engine.Command{
		{Name: "incr", Arity: 2, Flags: edits, Keys: one, ACL: engine.String, Run: incr,
			Doc: doc("key", "Adds 1 to an integer. A missing key counts as 0.", "O(1)")},
		{Name: "decr", Arity: 2, Flags: edits, Keys: one, ACL: engine.String, Run: decr,
			Doc: doc("key", "Subtracts 1 from an integer.", "O(1)")},
		{Name: "incrby", Arity: 3, Flags: edits, Keys: one, ACL: engine.String, Run: incrby,
			Doc: doc("key increment", "Adds to an integer.", "O(1)")},
		{Name: "decrby", Arity: 3, Flags: edits, Keys: one, ACL: engine.String, Run: decrby,
			Doc: doc("key decrement", "Subtracts from an integer.", "O(1)")},
		{Name: "incrbyfloat", Arity: 3, Flags: edits, Keys: one, ACL: engine.String, Run: incrbyfloat,
			Doc: doc("key increment", "Adds to a floating-point number.", "O(1)")},
		{Name: "append", Arity: 3, Flags: edits, Keys: one.Use(engine.RW | engine.Insert), ACL: engine.String, Run: appendString,
			Doc: doc("key value", "Adds bytes at the end of a string.", "O(1), amortised")},
		{Name: "setrange", Arity: 4, Flags: engine.Write | engine.DenyOOM, Keys: one.Use(engine.RW | engine.Update),
			ACL: engine.String, Run: setrange,
			Doc: doc("key offset value", "Overwrites part of a string, which is padded with zeros if too short.", "O(bytes written)")},
		{Name: "strlen", Arity: 2, Flags: engine.ReadOnly | engine.Fast, Keys: one.Use(engine.RO), ACL: engine.String, Run: strlen,
			Doc: doc("key", "Returns the length of a string.", "O(1)")},
		{Name: "getrange", Arity: 4, Flags: engine.ReadOnly, Keys: one, ACL: engine.String, Run: getrange,
			Doc: doc("key start end", "Returns part of a string.", "O(bytes returned)")},
		{Name: "substr", Arity: 4, Flags: engine.ReadOnly, Keys: one, ACL: engine.String, Run: getrange,
			Doc: doc("key start end", "Is GETRANGE.", "O(bytes returned)")},
	}
}

// INCR key
func incr(c *engine.Call) error { return addToString(c, 1) }

// DECR key
func decr(c *engine.Call) error { return addToString(c, -1) }

// INCRBY key increment
func incrby(c *engine.Call) error {
	increment, err := parseInt(c.Args[2])
	if err != nil {
		return err
	}
	return addToString(c, increment)
}

// DECRBY key decrement
func decrby(c *engine.Call) error {
	decrement, err := parseInt(c.Args[2])
	if err != nil {
		return err
	}
	if decrement == math.MinInt64 {
		return engine.Error("ERR decrement would overflow")
	}
	return addToString(c, -decrement)
}

func addToString(c *engine.Call, increment int64) error {
	var current int64
	e, err := c.Find(1, keyspace.String)
	if err == nil && e.Exists() {
		current, err = parseInt(e.Payload())
	}
	if err != nil {
		return err
	}
	sum := current + increment
	if (sum < current) != (increment < 0) {
		return engine.ErrOverflow
	}
	e.Set(keyspace.PlainString, strconv.AppendInt(make([]byte, 0, 20), sum, 10), keyspace.KeepDeadline)
	c.Changed(&e, stringEvent("incrby"))
	c.Reply.Int(sum)
	return nil
}

// INCRBYFLOAT key increment
func incrbyfloat(c *engine.Call) error {
	e, err := c.Find(1, keyspace.String)
	if err != nil {
		return err
	}
	increment, ok := longdouble.Parse(c.Args[2])
	if !ok {
		return engine.ErrNotFloat
	}
	current := []byte("0")
	if e.Exists() {
		current = e.Payload()
	}
	sum, err := addFloatText(make([]byte, 0, floatRoom), current, increment, engine.ErrNotFloat)
	if err != nil {
		return err
	}
	e.Set(keyspace.PlainString, sum, keyspace.KeepDeadline)
	c.Changed(&e, stringEvent("incrbyfloat"))
	c.LogAs("SET", c.Args[1], sum, []byte("KEEPTTL"))
	c.Reply.Bulk(sum)
	return nil
}

// floatRoom is enough bytes for the text of any usual number.
const floatRoom = 40

// addFloatText appends the sum of a stored number and an increment. Pass "0" for a missing value.
// It returns notNumber if stored is none.
func addFloatText(dst, stored []byte, increment longdouble.Number, notNumber engine.Error) ([]byte, error) {
	n, ok := longdouble.Parse(stored)
	if !ok {
		return nil, notNumber
	}
	sum, finite := n.Add(increment)
	if !finite {
		return nil, engine.Error("ERR increment would produce NaN or Infinity")
	}
	return sum.Append(dst), nil
}

// APPEND key value
func appendString(c *engine.Call) error {
	e, err := c.Find(1, keyspace.String)
	if err != nil {
		return err
	}
	return writeString(c, &e, int64(len(stringOf(&e))), c.Args[2])
}

// SETRANGE key offset value
func setrange(c *engine.Call) error {
	offset, err := parseInt(c.Args[2])
	if err != nil {
		return err
	}
	if offset < 0 {
		return engine.Error("ERR offset is out of range")
	}
	e, err := c.Find(1, keyspace.String)
	if err != nil {
		return err
	}
	if len(c.Args[3]) == 0 {
		c.Reply.Count(len(stringOf(&e)))
		return nil
	}
	return writeString(c, &e, offset, c.Args[3])
}

func writeString(c *engine.Call, e *keyspace.Entry, offset int64, value []byte) error {
	if offset > c.MaxString()-int64(len(value)) {
		return errLongString
	}
	growString(e, int(offset)+len(value))
	copy(e.Edit(int(offset), len(value)), value)
	c.Changed(e, stringEvent(c.Command.Name))
	c.Reply.Count(len(e.Payload()))
	return nil
}

// growString pads a string with zeros to at least size bytes, creating it if need be, and reports whether it did.
func growString(e *keyspace.Entry, size int) bool {
	switch has := len(stringOf(e)); {
	case !e.Exists():
		clear(e.Create(keyspace.PlainString, size, keyspace.NoDeadline))
	case has < size:
		clear(e.Splice(has, 0, size-has))
	default:
		return false
	}
	return true
}

// STRLEN key
func strlen(c *engine.Call) error {
	e, err := c.Find(1, keyspace.String)
	if err != nil {
		return err
	}
	c.Reply.Count(len(stringOf(&e)))
	return nil
}

// GETRANGE key start end
func getrange(c *engine.Call) error {
	start, err := parseInt(c.Args[2])
	if err != nil {
		return err
	}
	end, err := parseInt(c.Args[3])
	if err != nil {
		return err
	}
	e, err := c.Find(1, keyspace.String)
	if err != nil {
		return err
	}
	value := stringOf(&e)
	if start < 0 && start > end {
		value = nil
	}
	from, to := clampStringRange(start, end, int64(len(value)))
	c.Reply.Bulk(value[from:to])
	return nil
}

// clampStringRange turns the places of a first and a last item, which count from the end if negative,
// into slice bounds. Unlike in a list, a place before the start means the first item.
func clampStringRange(start, end, size int64) (from, to int64) {
	if start < 0 {
		start = max(start+size, 0)
	}
	if end < 0 {
		end = max(end+size, 0)
	}
	to = min(end, size-1) + 1
	return min(start, to), to
}
