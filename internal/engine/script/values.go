package script

import (
	"bytes"

	"github.com/slotkv/slotkv/internal/engine/lua"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// returnReply gives a script the reply of a command.
func returnReply(c lua.Call, reply []byte) int {
	size := len(reply)
	v, _ := valueOf(reply)
	c.Spend(size / 256)
	return c.Return(v)
}

// valueOf converts the first reply in a buffer, which is the engine's own and so well formed.
func valueOf(buf []byte) (v lua.Value, rest []byte) {
	end := bytes.IndexByte(buf, '\r')
	kind, line, rest := buf[0], buf[1:end], buf[end+2:]
	n, _ := resp.ParseInt(line)
	switch kind {
	case ':':
		return lua.Int(int(n)), rest
	case '+':
		return lua.Record("ok", lua.String(line)), rest
	case '-':
		return errorValue(string(line)), rest
	case '_':
		return lua.Nil, rest
	case '#':
		return lua.Bool(line[0] == 't'), rest
	case ',':
		f, _ := lua.ParseNumber(string(line))
		return lua.Record("double", lua.Number(f)), rest
	case '=':
		text := lua.Members{"format": lua.String(rest[:len("txt")]), "string": lua.String(rest[len("txt:"):n])}
		return lua.Record("verbatim_string", text.Table()), rest[n+2:]
	case '%', '~':
		return fieldsOf(kind, int(n), rest)
	}
	switch {
	case n < 0:
		return lua.Bool(false), rest
	case kind == '$':
		return lua.String(rest[:n]), rest[n+2:]
	}
	t := lua.NewTable(int(n))
	for i := range int(n) {
		v, rest = valueOf(rest)
		lua.SetItem(t, i+1, v)
	}
	return t, rest
}

// fieldsOf converts the members of a map or a set.
func fieldsOf(kind byte, count int, rest []byte) (lua.Value, []byte) {
	t := lua.NewRecord(count)
	for range count {
		var key lua.Value
		v := lua.Value(lua.Bool(true))
		key, rest = valueOf(rest)
		if kind == '%' {
			v, rest = valueOf(rest)
		}
		t.RawSet(key, v)
	}
	if kind == '%' {
		return lua.Record("map", t), rest
	}
	return lua.Record("set", t), rest
}
