package script

import (
	"fmt"
	"strings"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/lua"
)

// maxReplyDepth bounds the nesting of a result. A deeper one, or one that contains itself, is an error.
const maxReplyDepth = 1000

// A replier writes what a script has returned.
type replier struct {
	*engine.Call
	vm    *lua.VM
	resp3 bool // the script has asked for it, which gives booleans a meaning of their own
}

func (r replier) reply(v lua.Value) error {
	if t, ok := v.(*lua.Table); ok {
		if text, ok := t.RawGetString("err").(lua.String); ok {
			return engine.Error(text)
		}
	}
	return r.value(v, 0)
}

func (r replier) value(v lua.Value, depth int) error {
	switch v := v.(type) {
	case lua.String:
		r.Reply.String(string(v))
	case lua.Number:
		r.Reply.Int(lua.Truncate(float64(v)))
	case lua.Bool:
		switch {
		case r.resp3:
			r.Reply.Bool(bool(v))
		case bool(v):
			r.Reply.Int(1)
		default:
			r.Reply.Null()
		}
	case *lua.Table:
		return r.table(r.vm.Contents(v), depth)
	default:
		r.Reply.Null()
	}
	return nil
}

func (r replier) table(t *lua.Table, depth int) error {
	if depth == maxReplyDepth {
		return engine.Error("ERR reached lua stack limit")
	}
	if r.scalar(t) {
		return nil
	}
	members := r.aggregate(t)
	for i, count := 1, members.count; i <= count; i++ {
		if r.ReplyTooLong() {
			return engine.ErrLongReply
		}
		if err := r.value(lua.Item(members.table, i), depth+1); err != nil {
			return err
		}
	}
	return nil
}

type items struct {
	table *lua.Table
	count int
}

// aggregate starts a map, a set or a list, and returns the values that must follow.
func (r replier) aggregate(t *lua.Table) items {
	if fields, ok := t.RawGetString("map").(*lua.Table); ok {
		all := r.flatten(fields, true)
		r.Reply.Map(all.count / 2)
		return all
	}
	if fields, ok := t.RawGetString("set").(*lua.Table); ok {
		all := r.flatten(fields, false)
		r.Reply.Set(all.count)
		return all
	}
	all := items{table: t}
	for lua.Item(t, all.count+1) != lua.Nil {
		all.count++
	}
	r.Reply.Array(all.count)
	return all
}

func (r replier) flatten(t *lua.Table, withValues bool) items {
	all := items{table: lua.NewTable(0)}
	add := func(v lua.Value) {
		all.count++
		lua.SetItem(all.table, all.count, v)
	}
	for k, v := range lua.Fields(r.vm.Contents(t)) {
		add(k)
		if withValues {
			add(v)
		}
	}
	return all
}

var oneLine = strings.NewReplacer("\r", " ", "\n", " ")

// scalar writes a table that stands for a single value, and reports whether it does.
func (r replier) scalar(t *lua.Table) bool {
	w := r.Reply
	if text, ok := t.RawGetString("err").(lua.String); ok {
		w.Error(string(text))
	} else if text, ok := t.RawGetString("ok").(lua.String); ok {
		w.Status(string(text))
	} else if n, ok := t.RawGetString("double").(lua.Number); ok {
		w.Float(float64(n))
	} else if digits, ok := t.RawGetString("big_number").(lua.String); ok && w.RESP3 {
		w.Buf = fmt.Appendf(w.Buf, "(%s\r\n", oneLine.Replace(string(digits)))
	} else if ok {
		w.String(oneLine.Replace(string(digits)))
	} else {
		return r.verbatim(t)
	}
	return true
}

func (r replier) verbatim(t *lua.Table) bool {
	fields, ok := t.RawGetString("verbatim_string").(*lua.Table)
	if !ok {
		return false
	}
	format, hasFormat := fields.RawGetString("format").(lua.String)
	text, hasText := fields.RawGetString("string").(lua.String)
	switch w := r.Reply; {
	case !hasFormat || !hasText:
		return false
	case w.RESP3:
		w.Buf = fmt.Appendf(w.Buf, "=%d\r\n%s:%s\r\n", len("txt:")+len(text), string(format + "   ")[:len("txt")], string(text))
	default:
		w.String(string(text))
	}
	return true
}
