package lualib

import (
	"fmt"
	"math"
	"strconv"

	"github.com/slotkv/slotkv/internal/engine/lua"
)

type jsonEncoder struct {
	lua.Call
	*json
	out []byte
}

func (j *json) encode(c lua.Call) int {
	c.Require(c.Count() == 1, 1, "expected 1 argument")
	e := jsonEncoder{c, j, c.Buffer()}
	e.value(c.Arg(1), 1)
	return c.Return(c.Finish(e.out))
}

func (e *jsonEncoder) refuse(kind lua.Kind, why string) {
	e.Fail("Cannot serialise %s: %s", kind, why)
}

func (e *jsonEncoder) value(v lua.Value, depth int) {
	e.Extend(len(e.out), 0)
	switch kind := v.Kind(); kind {
	case lua.StringKind:
		e.text(v.Text())
	case lua.NumberKind:
		e.number(v.Float())
	case lua.BoolKind:
		e.out = strconv.AppendBool(e.out, v.Truthy())
	case lua.TableKind:
		e.table(v.Table(), depth)
	case lua.NilKind, lua.UserDataKind:
		e.out = append(e.out, "null"...)
	default:
		e.refuse(kind, "type not supported")
	}
}

func (e *jsonEncoder) number(n float64) {
	switch finite := math.Abs(n) <= math.MaxFloat64; {
	case !finite && e.encodeInvalid == switchOff:
		e.refuse(lua.NumberKind, "must not be NaN or Inf")
	case !finite && e.encodeInvalid == switchNull:
		e.out = append(e.out, "null"...)
	case math.IsNaN(n):
		e.out = append(e.out, "nan"...)
	default:
		e.out = lua.AppendNumber(e.out, n, e.precision)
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
	out, copied := e.out, 0
	out = append(out, '"')
	for i := range len(s) {
		if escape := jsonEscapes[s[i]]; escape != "" {
			e.Extend(len(out), len(escape))
			out = append(append(out, s[copied:i]...), escape...)
			copied = i + 1
		}
	}
	e.out = append(append(out, s[copied:]...), '"')
}

func (e *jsonEncoder) table(t *lua.Table, depth int) {
	if depth > min(e.encodeDepth, maxJSONDepth) {
		e.Fail("Cannot serialise, excessive nesting (%d)", depth)
	}
	count, highest, listed := shape(e.Call, t)
	listed = listed && highest <= math.MaxInt32 // as in Valkey, so that times in milliseconds can be keys
	if listed && e.sparseRatio > 0 && highest > count*e.sparseRatio && highest > e.sparseSafe {
		listed = false
		if e.sparseAsObject == switchOff {
			e.refuse(lua.TableKind, "excessively sparse array")
		}
	}
	if !listed || count == 0 {
		e.object(t, depth)
		return
	}
	e.out = append(e.out, '[')
	for i := range highest {
		e.value(t.Item(i+1), depth+1)
		e.out = append(e.out, ',')
	}
	e.out[len(e.out)-1] = ']'
}

func (e *jsonEncoder) object(t *lua.Table, depth int) {
	e.out = append(e.out, '{')
	for k, v := range t.Fields() {
		if e.out[len(e.out)-1] != '{' {
			e.out = append(e.out, ',')
		}
		switch {
		case k.IsString():
			e.text(k.Text())
		case k.IsNumber():
			e.out = append(e.out, '"')
			e.number(k.Float())
			e.out = append(e.out, '"')
		default:
			e.refuse(k.Kind(), "table key must be a number or string")
		}
		e.out = append(e.out, ':')
		e.value(v, depth+1)
	}
	e.out = append(e.out, '}')
}
