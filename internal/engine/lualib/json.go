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
	null *lua.UserData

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

func jsonLibrary(vm *lua.VM, null *lua.UserData) lua.Members {
	j := &json{
		null: null, sparseRatio: 2, sparseSafe: 10, encodeDepth: 1000, decodeDepth: 1000, precision: 14,
		decodeInvalid: switchOn, keepBuffer: switchOn,
	}
	members := vm.Funcs(map[string]lua.Builtin{
		"encode": j.encode, "decode": j.decode,
		"new":                     func(c lua.Call) int { return c.Return(jsonLibrary(vm, null).Table()) },
		"encode_max_depth":        settings(integer(&j.encodeDepth, 1, math.MaxInt32)),
		"decode_max_depth":        settings(integer(&j.decodeDepth, 1, math.MaxInt32)),
		"encode_number_precision": settings(integer(&j.precision, 1, 14)),
		"encode_invalid_numbers":  settings(choice(&j.encodeInvalid, "off", "on", "null")),
		"decode_invalid_numbers":  settings(choice(&j.decodeInvalid, "off", "on")),
		"encode_keep_buffer":      settings(choice(&j.keepBuffer, "off", "on")),
		"encode_sparse_array": settings(choice(&j.sparseAsObject, "off", "on"),
			integer(&j.sparseRatio, 0, math.MaxInt32), integer(&j.sparseSafe, 0, math.MaxInt32)),
	})
	members["null"], members["_NAME"], members["_VERSION"] = null, lua.String("cjson"), lua.String("2.1.0")
	return members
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
		switch c.Arg(arg) {
		case lua.Nil:
		case lua.Bool(false):
			*value = switchOff
		case lua.Bool(true):
			*value = switchOn
		default:
			*value = c.Option(arg, names...)
		}
		if *value > switchOn {
			return lua.String(names[*value])
		}
		return lua.Bool(*value == switchOn)
	}
}

type jsonEncoder struct {
	lua.Call
	*json
	out []byte
}

func (j *json) encode(c lua.Call) int {
	c.Require(c.Count() == 1, 1, "expected 1 argument")
	e := jsonEncoder{c, j, make([]byte, 0, 128)}
	e.value(c.Arg(1), 1)
	return c.Return(lua.String(e.out))
}

func (e *jsonEncoder) refuse(v lua.Value, why string) {
	e.Fail("Cannot serialise %s: %s", lua.TypeName(v), why)
}

func (e *jsonEncoder) value(v lua.Value, depth int) {
	e.Extend(len(e.out), 0)
	switch v := v.(type) {
	case lua.String:
		e.text(string(v))
	case lua.Number:
		e.number(v)
	case lua.Bool:
		e.out = append(e.out, v.String()...)
	case *lua.Table:
		e.table(e.VM.Contents(v), depth)
	default:
		if v != lua.Nil && v != e.null {
			e.refuse(v, "type not supported")
		}
		e.out = append(e.out, "null"...)
	}
}

func (e *jsonEncoder) number(n lua.Number) {
	switch finite := math.Abs(float64(n)) <= math.MaxFloat64; {
	case !finite && e.encodeInvalid == switchOff:
		e.refuse(n, "must not be NaN or Inf")
	case !finite && e.encodeInvalid == switchNull:
		e.out = append(e.out, "null"...)
	case math.IsNaN(float64(n)):
		e.out = append(e.out, "nan"...)
	default:
		e.out = lua.AppendNumber(e.out, float64(n), e.precision)
	}
}

// The bytes that JSON writes as a backslash and a letter, and those letters.
const escapedBytes, escapeLetters = "\"\\/\b\f\n\r\t", `"\/bfnrt`

var jsonEscapes = func() (escapes [256]string) {
	for b := range ' ' {
		escapes[b] = fmt.Sprintf(`\u%04x`, b)
	}
	escapes[0x7f] = `\u007f`
	for i, b := range escapedBytes {
		escapes[b] = `\` + escapeLetters[i:i+1]
	}
	return escapes
}()

func (e *jsonEncoder) text(s string) {
	e.Extend(len(e.out), len(s))
	e.out = append(e.out, '"')
	for i := range len(s) {
		if escape := jsonEscapes[s[i]]; escape == "" {
			e.out = append(e.out, s[i])
		} else {
			e.Extend(len(e.out), len(escape))
			e.out = append(e.out, escape...)
		}
	}
	e.out = append(e.out, '"')
}

func (e *jsonEncoder) table(t *lua.Table, depth int) {
	if depth > min(e.encodeDepth, maxJSONDepth) {
		e.Fail("Cannot serialise, excessive nesting (%d)", depth)
	}
	count, highest, listed := shape(e.Call, t)
	if listed && e.sparseRatio > 0 && highest > count*e.sparseRatio && highest > e.sparseSafe {
		listed = false
		if e.sparseAsObject == switchOff {
			e.refuse(t, "excessively sparse array")
		}
	}
	if !listed || count == 0 {
		e.object(t, depth)
		return
	}
	e.out = append(e.out, '[')
	for i := range highest {
		e.value(lua.Item(t, i+1), depth+1)
		e.out = append(e.out, ',')
	}
	e.out[len(e.out)-1] = ']'
}

func (e *jsonEncoder) object(t *lua.Table, depth int) {
	e.out = append(e.out, '{')
	for k, v := range lua.Fields(t) {
		if e.out[len(e.out)-1] != '{' {
			e.out = append(e.out, ',')
		}
		switch k := k.(type) {
		case lua.String:
			e.text(string(k))
		case lua.Number:
			e.out = append(e.out, '"')
			e.number(k)
			e.out = append(e.out, '"')
		default:
			e.refuse(k, "table key must be a number or string")
		}
		e.out = append(e.out, ':')
		e.value(v, depth+1)
	}
	e.out = append(e.out, '}')
}
