package lualib

import (
	"fmt"
	"math"

	"github.com/slotkv/slotkv/internal/engine/lua"
)

// maxJSONDepth bounds nesting whatever a script sets, for the coders recurse.
const maxJSONDepth = 8000

// A json is one instance of cjson, with its settings. Like Redis's, they last beyond the script that sets them.
type json struct {
	sparseAsObject           int // this and the other switches are indexes of their names
	sparseRatio, sparseSafe  int
	encodeDepth, decodeDepth int
	precision                int
	encodeInvalid            int
	decodeInvalid            int
	keepBuffer               int
}

const (
	switchOff = iota
	switchOn
	switchNull
)

// jsonLibrary returns a new instance, whose functions are made by wrap.
func jsonLibrary(wrap func(lua.Builtin) lua.Value) lua.Members {
	j := &json{
		sparseRatio: 2, sparseSafe: 10, encodeDepth: 1000, decodeDepth: 1000, precision: 14,
		decodeInvalid: switchOn, keepBuffer: switchOn,
	}
	members := lua.Members{"null": lua.Null, "_NAME": lua.Const("cjson"), "_VERSION": lua.Const("2.1.0")}
	for name, f := range map[string]lua.Builtin{
		"encode": j.encode, "decode": j.decode, "new": newJSON,
		"encode_max_depth":        settings(integer(&j.encodeDepth, 1, math.MaxInt32)),
		"decode_max_depth":        settings(integer(&j.decodeDepth, 1, math.MaxInt32)),
		"encode_number_precision": settings(integer(&j.precision, 1, 14)),
		"encode_invalid_numbers":  settings(choice(&j.encodeInvalid, "off", "on", "null")),
		"decode_invalid_numbers":  settings(choice(&j.decodeInvalid, "off", "on")),
		"encode_keep_buffer":      settings(choice(&j.keepBuffer, "off", "on")),
		"encode_sparse_array": settings(choice(&j.sparseAsObject, "off", "on"),
			integer(&j.sparseRatio, 0, math.MaxInt32), integer(&j.sparseSafe, 0, math.MaxInt32)),
	} {
		members[name] = wrap(f)
	}
	return members
}

func newJSON(c lua.Call) int {
	members := jsonLibrary(func(f lua.Builtin) lua.Value { return c.Closure(f) })
	return c.Return(c.Fill(c.NewTable(0, 0), members).Value())
}

// A setting takes its value from an argument, unless that is nil, and returns it.
type setting func(c lua.Call, arg int) lua.Value

func settings(all ...setting) lua.Builtin {
	return func(c lua.Call) int {
		c.Require(c.Count() <= len(all), len(all)+1, "found too many arguments")
		values := make([]lua.Value, len(all))
		for i, s := range all {
			values[i] = s(c, i+1)
		}
		for _, v := range values {
			c.Push(v)
		}
		return len(values)
	}
}

func integer(value *int, least, most int) setting {
	return func(c lua.Call, arg int) lua.Value {
		n := c.IntOr(arg, *value)
		c.Require(n >= least && n <= most, 1, fmt.Sprintf("expected integer between %d and %d", least, most))
		*value = n
		return lua.Int(n)
	}
}

func choice(value *int, names ...string) setting {
	return func(c lua.Call, arg int) lua.Value {
		switch v := c.Arg(arg); {
		case v.IsNil():
		case !v.Truthy():
			*value = switchOff
		case v.Kind() == lua.BoolKind:
			*value = switchOn
		default:
			*value = c.Option(arg, names...)
		}
		if *value > switchOn {
			return lua.Const(names[*value])
		}
		return lua.Bool(*value == switchOn)
	}
}
