package lua

import (
	"iter"

	glua "github.com/yuin/gopher-lua"
)

// NewTable returns an empty table with room for some items.
func NewTable(items int) *Table { return (*glua.LState).CreateTable(nil, min(items, arrayLimit), 0) }

// NewRecord returns an empty table with room for a few fields. Unless told, gopher-lua makes room for 32.
func NewRecord(fields int) *Table { return (*glua.LState).CreateTable(nil, 0, min(fields, 8)) }

// Record returns a table with one field.
func Record(name string, v Value) *Table {
	t := NewRecord(1)
	t.RawSetString(name, v)
	return t
}

// Item returns t[i], without asking a metatable.
func Item(t *Table, i int) Value {
	if i > 0 && i < arrayLimit {
		return t.RawGetInt(i)
	}
	return t.RawGetH(Number(i))
}

// SetItem sets t[i], without asking a metatable.
func SetItem(t *Table, i int, v Value) { t.RawSetInt(i, v) }

// Set sets t[key] without asking a metatable, and raises an error for a key that is nil or NaN.
func (c Call) Set(t *Table, key, v Value) { c.th.RawSet(t, key, v) }

// Len returns #t.
func Len(t *Table) int {
	n := t.Len()
	if n < arrayLimit-1 {
		// Len walks back over the nils at the end. Dropping one keeps t[#t] = nil from getting slower each time.
		t.Remove(n + 1)
		return n
	}
	beyond := n + 1
	for Item(t, beyond) != Nil && beyond < 1<<52 {
		n, beyond = beyond, 2*beyond
	}
	for beyond-n > 1 {
		if middle := (n + beyond) / 2; Item(t, middle) != Nil {
			n = middle
		} else {
			beyond = middle
		}
	}
	return n
}

// following returns the field after a key: first the items, then the others in the order of their arrival.
func following(t *Table, key Value) (Value, Value) {
	// gopher-lua skips a field if it is asked to go on from an item that has been cut off the end.
	if n, ok := key.(Number); ok && n >= 1 && n < arrayLimit && n == Number(int(n)) && t.RawGetInt(int(n)) == Nil {
		if last := t.Len(); last == 0 {
			key = Nil
		} else if last < int(n) {
			key = Int(last)
		}
	}
	return t.Next(key)
}

// Fields yields the keys and values of a table, as pairs does.
func Fields(t *Table) iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		for k, v := following(t, Nil); k != Nil && yield(k, v); k, v = following(t, k) {
		}
	}
}
