package script

import (
	"fmt"
	"strings"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/lua"
)

const (
	// maxReplyDepth bounds the nesting of a result. A deeper one, or one that contains itself, is an error.
	maxReplyDepth = 1000
	// A small result that shares its tables can take long to write, so the script may still be killed meanwhile.
	valuesPerInterrupt = 16 << 10
)

// A replier writes what a script has returned.
type replier struct {
	engine.Call      // a copy, since the script's commands use the engine's own
	resp3       bool // the script has asked for it, which gives booleans a meaning of their own
	script      *engine.Script
	work        int // values looked at since the last interrupt
}

func (r *replier) reply(v lua.Value) error {
	if t := v.Table(); t != nil && t.Field(lua.ErrorField).IsString() {
		return engine.Error(strings.Clone(t.Field(lua.ErrorField).Text()))
	}
	return r.value(v, 0)
}

func (r *replier) value(v lua.Value, depth int) error {
	if r.ReplyTooLong() {
		return engine.ErrLongReply
	}
	r.work++
	if r.work > valuesPerInterrupt {
		r.work = 0
		if err := r.script.Interrupt(); err != nil {
			return err
		}
	}
	switch kind := v.Kind(); {
	case kind == lua.StringKind:
		r.Reply.String(v.Text())
	case kind == lua.NumberKind:
		r.Reply.Int(lua.Truncate(v.Float()))
	case kind == lua.TableKind:
		return r.table(v.Table(), depth)
	case kind == lua.BoolKind && r.resp3:
		r.Reply.Bool(v.Truthy())
	case kind == lua.BoolKind && v.Truthy():
		r.Reply.Int(1)
	default:
		r.Reply.Null()
	}
	return nil
}

func (r *replier) table(t *lua.Table, depth int) error {
	if depth == maxReplyDepth {
		return engine.Error("ERR reached lua stack limit")
	}
	if t.HasNodes() {
		if r.scalar(t) {
			return nil
		}
		if fields := t.Field(mapField).Table(); fields != nil {
			return r.fields(fields, true, depth)
		}
		if fields := t.Field(setField).Table(); fields != nil {
			return r.fields(fields, false, depth)
		}
	}
	count := 0
	for !t.Item(count + 1).IsNil() {
		count++
	}
	r.Reply.Array(count)
	for i := range count {
		if err := r.value(t.Item(i+1), depth+1); err != nil {
			return err
		}
	}
	return nil
}

// fields writes a map or a set.
func (r *replier) fields(t *lua.Table, withValues bool, depth int) error {
	r.work += t.Places()
	count := 0
	for range t.Fields() {
		count++
	}
	if withValues {
		r.Reply.Map(count)
	} else {
		r.Reply.Set(count)
	}
	for k, v := range t.Fields() {
		err := r.value(k, depth+1)
		if err == nil && withValues {
			err = r.value(v, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var oneLine = strings.NewReplacer("\r", " ", "\n", " ")

// textField returns a field that is a string.
func textField(t *lua.Table, name lua.Value) (string, bool) {
	if v := t.Field(name); v.IsString() {
		return v.Text(), true
	}
	return "", false
}

// scalar writes a table that stands for a single value, and reports whether it does.
func (r *replier) scalar(t *lua.Table) bool {
	w := r.Reply
	if text, ok := textField(t, lua.ErrorField); ok {
		w.Error(text)
	} else if text, ok := textField(t, okField); ok {
		w.Status(text)
	} else if n := t.Field(doubleField); n.IsNumber() {
		w.Float(n.Float())
	} else if digits, ok := textField(t, bigNumberField); ok && w.RESP3 {
		w.Buf = fmt.Appendf(w.Buf, "(%s\r\n", oneLine.Replace(digits))
	} else if ok {
		w.String(oneLine.Replace(digits))
	} else {
		return r.verbatim(t)
	}
	return true
}

func (r *replier) verbatim(t *lua.Table) bool {
	fields := t.Field(verbatimField).Table()
	if fields == nil {
		return false
	}
	format, hasFormat := textField(fields, formatField)
	text, hasText := textField(fields, stringField)
	switch w := r.Reply; {
	case !hasFormat || !hasText:
		return false
	case w.RESP3:
		w.Buf = fmt.Appendf(w.Buf, "=%d\r\n%s:%s\r\n", len("txt:")+len(text), (format + "   ")[:len("txt")], text)
	default:
		w.String(text)
	}
	return true
}
