package lua

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	glua "github.com/yuin/gopher-lua"
)

func (vm *VM) openBase() {
	members := vm.Funcs(map[string]Builtin{
		"assert": assert, "error": raiseError, "pcall": pcall, "xpcall": xpcall, "select": selectArgs, "unpack": unpack,
		"tonumber": toNumber, "tostring": toString, "next": next, "getmetatable": getMetatable, "setmetatable": setMetatable,
		"rawset": rawSet, "load": load, "loadstring": loadString, "collectgarbage": collectGarbage,
		"type":     func(c Call) int { return c.Return(typeNames[c.Any(1).Type()]) },
		"rawget":   func(c Call) int { return c.Return(c.Table(1).RawGet(c.Any(2))) },
		"rawequal": func(c Call) int { return c.Return(Bool(c.Any(1) == c.Any(2))) },
		"gcinfo":   func(c Call) int { return c.Return(Number(memoryInUse() >> 10)) },
	})
	members["pairs"] = vm.Func("pairs", iterator(vm.Func("next", next), Nil))
	members["ipairs"] = vm.Func("ipairs", iterator(vm.Func("?", nextItem), Int(0)))
	members["_G"], members["_VERSION"] = vm.freeze(vm.globals), String("Lua 5.1")
	for name, v := range Fields(members.Table()) {
		vm.define(name.String(), v)
	}
	started := time.Now()
	vm.Library(vm.Funcs(map[string]Builtin{"clock": func(c Call) int { return c.Return(Number(time.Since(started).Seconds())) }}), "os")
}

var typeNames = func() (names [glua.LTChannel]Value) {
	for t := range names {
		names[t] = String(glua.LValueType(t).String())
	}
	return names
}()

func assert(c Call) int {
	switch {
	case Truthy(c.Any(1)):
	case c.Arg(2) == Nil:
		c.Fail("assertion failed!")
	default:
		c.Fail("%s", c.String(2))
	}
	return c.Count()
}

func raiseError(c Call) int {
	v, level := c.Arg(1), c.IntOr(2, 1)
	if text, ok := ToString(v); ok && level > 0 {
		v = String(c.where(min(level, deepFrames)) + text)
	}
	c.Raise(v)
	return 0
}

// try calls a value with the arguments from first on. It pushes true and the results, or else returns the error.
func (c Call) try(f Value, first int) (results int, failure Value) {
	vm := c.VM
	if vm.nesting >= maxNesting {
		return 0, String("C stack overflow")
	}
	th := vm.takeThread()
	th.Push(f)
	for i := first; i <= c.Count(); i++ {
		th.Push(c.Arg(i))
	}
	defer vm.releaseThread(th)
	ok := vm.protect(th)
	c.passStop()
	if !ok {
		c.Spend(stepsPerCheck / 16)
		return 0, th.Get(1)
	}
	c.Push(Bool(true))
	results = th.GetTop()
	th.XMoveTo(c.th, results)
	return 1 + results, nil
}

// pcall, as Redis's, gives the text of an error that is a table with the field err.
func pcall(c Call) int {
	results, failure := c.try(c.Any(1), 2)
	if failure == nil {
		return results
	}
	if t, ok := failure.(*Table); ok {
		if text, ok := t.RawGetString("err").(String); ok {
			failure = text
		}
	}
	c.Push(Bool(false))
	return 1 + c.Return(failure)
}

func xpcall(c Call) int {
	handler := c.Any(2)
	results, failure := c.try(c.Arg(1), math.MaxInt)
	if failure == nil {
		return results
	}
	c.th.SetTop(0)
	c.Push(failure)
	_, again := c.try(handler, 1)
	failure = c.Arg(3)
	if again != nil {
		failure = String("error in error handling")
	}
	c.Push(Bool(false))
	return 1 + c.Return(failure)
}

func selectArgs(c Call) int {
	count := c.Count()
	if s, ok := c.Arg(1).(String); ok && strings.HasPrefix(string(s), "#") {
		return c.Return(Int(count - 1))
	}
	i := c.Int(1)
	if i < 0 {
		i += count
	}
	c.Require(i >= 1, 1, "index out of range")
	return max(count-i, 0)
}

func unpack(c Call) int {
	t, first := c.Table(1), c.IntOr(2, 1)
	last := c.IntOr(3, Len(t))
	if first > last {
		return 0
	}
	c.Room(last-first, "too many results to unpack")
	count := last - first + 1
	c.Room(count+c.Count(), "too many results to unpack")
	c.Spend(count / 8)
	for i := range count {
		c.Push(Item(t, first+i))
	}
	return count
}

func toNumber(c Call) int {
	base := c.IntOr(2, 10)
	if base == 10 {
		v := c.Any(1)
		if _, ok := v.(Number); ok {
			return c.Return(v)
		}
		if n, ok := ToNumber(v); ok {
			return c.Return(Number(n))
		}
		return c.Return(Nil)
	}
	text := strings.Trim(c.String(1), spaces)
	c.Require(base >= 2 && base <= 36, 2, "base out of range")
	text, negative := strings.CutPrefix(text, "-")
	if !negative {
		text = strings.TrimPrefix(text, "+")
	}
	if base == 16 {
		text = strings.TrimPrefix(strings.ToLower(text), "0x")
	}
	n, err := strconv.ParseUint(text, base, 64)
	switch {
	case err != nil && n == 0:
		return c.Return(Nil)
	case negative && err == nil: // as C's strtoul
		n = -n
	}
	return c.Return(Number(n))
}

func toString(c Call) int {
	v := c.Any(1)
	if handler := metamethod("__tostring", v); handler != Nil {
		return c.Return(c.invoke(handler, v))
	}
	return c.Return(String(Describe(v)))
}

// Describe returns the text of any value, without asking a metatable.
func Describe(v Value) string {
	if text, ok := ToString(v); ok {
		return text
	}
	if _, null := v.(*UserData); null {
		return "userdata: (nil)"
	}
	return v.String()
}

func next(c Call) int {
	k, v := following(c.Table(1), c.Arg(2))
	c.Push(k)
	if k == Nil {
		return 1
	}
	return 1 + c.Return(v)
}

func nextItem(c Call) int {
	i := c.Int(2) + 1
	v := Item(c.Table(1), i)
	if v == Nil {
		return 0
	}
	c.Push(Int(i))
	return 1 + c.Return(v)
}

func iterator(step *Function, start Value) Builtin {
	return func(c Call) int {
		t := c.table(1)
		c.Push(step)
		c.Push(t)
		return 2 + c.Return(start)
	}
}

func getMetatable(c Call) int {
	switch v := c.Any(1).(type) {
	case String:
		return c.Return(c.VM.strings)
	case *Table:
		if c.VM.Contents(v) == v {
			return c.Return(c.th.GetMetatable(v))
		}
	}
	return c.Return(Nil)
}

func setMetatable(c Call) int {
	t := c.writable(1)
	meta, ok := c.Arg(2).(*Table)
	c.Require(ok || c.Count() > 1 && c.Arg(2) == Nil, 2, "nil or table expected")
	if metamethod("__metatable", t) != Nil {
		c.Fail("cannot change a protected metatable")
	}
	t.Metatable = Nil
	if ok {
		t.Metatable = meta
	}
	return c.Return(t)
}

func rawSet(c Call) int {
	c.Set(c.writable(1), c.Any(2), c.Any(3))
	return c.Return(c.Arg(1))
}

func load(c Call) int {
	var source strings.Builder
	for reader := c.function(1); source.Len() <= maxSource; {
		piece, _ := ToString(c.invoke(reader))
		if piece == "" {
			break
		}
		source.WriteString(piece)
	}
	return c.loaded(source.String(), "=(load)")
}

func loadString(c Call) int { return c.loaded(c.String(1), c.String(1)) }

func (c Call) loaded(source, name string) int {
	const shown = 43 // bytes of a chunk that name it
	if c.Arg(2) != Nil {
		name = c.String(2)
	}
	if line, _, _ := strings.Cut(name[:min(len(name), shown)], "\n"); strings.IndexAny(name, "=@") == 0 {
		name = name[1:]
	} else if line == name {
		name = fmt.Sprintf(`[string "%s"]`, name)
	} else {
		name = fmt.Sprintf(`[string "%s..."]`, line)
	}
	c.Spend(stepsPerCheck)
	f, err := c.VM.compile(source, name, nil)
	if err != nil {
		c.Push(Nil)
		return 1 + c.Return(String(err.Error()))
	}
	return c.Return(f)
}

// collectGarbage leaves the collecting to Go, whose heap the whole process shares.
func collectGarbage(c Call) int {
	if c.Arg(1) != Nil {
		c.Option(1, "collect", "count", "step", "stop", "restart", "setpause", "setstepmul")
	}
	switch c.Arg(1) {
	case String("count"):
		return c.Return(Number(memoryInUse()) / 1024)
	case String("step"):
		return c.Return(Bool(true))
	}
	return c.Return(Int(0))
}
