package script

import (
	"bytes"

	"github.com/slotkv/slotkv/internal/engine/lua"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// The fields by which a table stands for a reply that Lua has no value for.
var (
	okField, doubleField, bigNumberField    = lua.Const("ok"), lua.Const("double"), lua.Const("big_number")
	verbatimField, formatField, stringField = lua.Const("verbatim_string"), lua.Const("format"), lua.Const("string")
	mapField, setField                      = lua.Const("map"), lua.Const("set")
)

// returnReply gives a script the reply of a command, if it has a use for that.
func returnReply(c lua.Call, reply []byte) int {
	if c.Ignored() {
		c.Spend(len(reply) / 256)
		return 0
	}
	r := replyReader{Call: c, rest: reply}
	return c.Return(r.value())
}

// A replyReader turns a reply into values. That is the engine's own, and so well formed. Reading it back is a small
// part of a script's time, whereas a second form of output would put a branch into every reply of every command.
type replyReader struct {
	lua.Call
	rest []byte
}

func (r *replyReader) line() []byte {
	end := bytes.IndexByte(r.rest, '\r')
	line := r.rest[1:end]
	r.rest = r.rest[end+2:]
	return line
}

// size is line for one that has a length, which is -1 for a null.
func (r *replyReader) size() (n int) {
	rest := r.rest
	if rest[1] == '-' {
		r.line()
		return -1
	}
	end := 1
	for ; rest[end] != '\r'; end++ {
		n = 10*n + int(rest[end]-'0')
	}
	r.rest = rest[end+2:]
	return n
}

func (r *replyReader) take(size int) []byte {
	text := r.rest[:size]
	r.rest = r.rest[size+2:]
	return text
}

func (r *replyReader) value() lua.Value {
	switch kind := r.rest[0]; kind {
	case '$':
		if size := r.size(); size >= 0 {
			return r.NewBytes(r.take(size))
		}
		return lua.Bool(false)
	case ':':
		n, _ := resp.ParseInt(r.line())
		return lua.Int(int(n))
	case '+':
		return r.Record(okField, r.NewBytes(r.line()))
	case '-':
		return r.Record(lua.ErrorField, r.NewBytes(r.line()))
	case '_':
		r.line()
		return lua.Nil
	case '#':
		return lua.Bool(r.line()[0] == 't')
	case ',':
		f, _ := lua.ParseNumber(string(r.line()))
		return r.Record(doubleField, lua.Number(f))
	case '=':
		text := r.take(r.size())
		fields := r.Record(formatField, r.NewBytes(text[:len("txt")]))
		r.Set(fields.Table(), stringField, r.NewBytes(text[len("txt:"):]))
		return r.Record(verbatimField, fields)
	case '%':
		return r.Record(mapField, r.fields(true))
	case '~':
		return r.Record(setField, r.fields(false))
	}
	return r.items()
}

func (r *replyReader) items() lua.Value {
	count := r.size()
	if count < 0 {
		return lua.Bool(false)
	}
	t := r.NewTable(count, 0)
	r.Push(t.Value())
	for i := range count {
		r.SetItem(t, i+1, r.value())
	}
	return r.Pop()
}

// fields reads the members of a map or a set.
func (r *replyReader) fields(withValues bool) lua.Value {
	t := r.NewTable(0, 0)
	r.Push(t.Value())
	for range r.size() {
		key, v := r.value(), lua.Bool(true)
		if withValues {
			v = r.value()
		}
		r.Set(t, key, v)
	}
	return r.Pop()
}
