package lua

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

func (vm *VM) openBase() {
	members := Funcs(map[string]Builtin{
		"assert": assert, "error": raiseError, "pcall": pcall, "xpcall": xpcall, "select": selectArgs, "unpack": unpack,
		"tonumber": toNumber, "tostring": toString, "next": next, "getmetatable": getMetatable, "setmetatable": setMetatable,
		"rawset": rawSet, "load": load, "loadstring": loadString, "collectgarbage": collectGarbage,
		"type":     func(c Call) int { return c.Return(kindNames[c.Any(1).Kind()]) },
		"rawget":   func(c Call) int { return c.Return(c.Table(1).Get(c.key(2))) },
		"rawequal": func(c Call) int { return c.Return(Bool(rawEqual(c.key(1), c.Any(2)))) },
		"gcinfo":   func(c Call) int { return c.Return(Int(c.memory.counted >> 10)) },
	})
	vm.nextField, vm.nextItem = members["next"].Function(), Func(nextItem).Function()
	members["pairs"] = Func(iterator(vm.nextField, Nil))
	members["ipairs"] = Func(iterator(vm.nextItem, Int(0)))
	members["_G"], members["_VERSION"] = vm.globals.Value(), Const("Lua 5.1")
	vm.Fill(vm.globals, members)
	started := time.Now()
	vm.Library(Funcs(map[string]Builtin{"clock": func(c Call) int { return c.Return(Number(time.Since(started).Seconds())) }}), "os")
}

// key is Any for an argument that will be hashed or compared.
func (c Call) key(i int) Value {
	c.weigh(c.Any(i))
	return c.Arg(i)
}

func assert(c Call) int {
	switch {
	case c.Any(1).Truthy():
	case c.Arg(2).IsNil():
		c.Fail("assertion failed!")
	default:
		c.Fail("%s", c.String(2))
	}
	return c.Count()
}

func raiseError(c Call) int {
	c.raiseFrom(c.IntOr(2, 1), c.Arg(1))
	return 0
}

// raiseFrom raises a value, and puts the position of some level of the stack before one that is text.
func (c Call) raiseFrom(level int, v Value) {
	if text, ok := ToString(v); ok && level > 0 {
		c.steps -= min(level, maxFrames) / placesPerStep
		c.failAt(level, text)
	}
	c.Raise(v)
}

func selectArgs(c Call) int {
	count := c.Count()
	if v := c.Arg(1); v.IsString() && strings.HasPrefix(v.Text(), "#") {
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
	last := c.IntOr(3, t.Len())
	if first > last {
		return 0
	}
	c.Room(last-first, "too many results to unpack")
	count := last - first + 1
	c.Room(count+c.Count(), "too many results to unpack")
	c.Spend(count / placesPerStep)
	for i := range count {
		c.Push(t.Item(first + i))
	}
	return count
}

func toNumber(c Call) int {
	base := c.IntOr(2, 10)
	if base == 10 {
		if n, ok := c.toNumber(c.Any(1)); ok {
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
	return c.Return(Number(float64(n)))
}

func toString(c Call) int {
	v := c.Any(1)
	switch {
	case v.IsString():
		return c.Return(v)
	case v.IsNumber():
		return c.Return(c.numberText(v.Float()))
	}
	if handler := c.metamethod(v, eventToString); !handler.IsNil() {
		return c.Return(c.invoke(handler, v))
	}
	return c.Return(c.NewString(Describe(v)))
}

func next(c Call) int {
	c.weigh(c.Arg(2))
	k, v := c.following(c.Table(1), c.Arg(2))
	c.Push(k)
	if k.IsNil() {
		return 1
	}
	return 1 + c.Return(v)
}

func nextItem(c Call) int {
	i := c.Int(2) + 1
	v := c.Table(1).Item(i)
	if v.IsNil() {
		return 0
	}
	c.Push(Int(i))
	return 1 + c.Return(v)
}

func iterator(generator *Function, start Value) Builtin {
	return func(c Call) int {
		t := c.Table(1)
		c.Push(generator.Value())
		c.Push(t.Value())
		return 2 + c.Return(start)
	}
}

func getMetatable(c Call) int {
	meta := c.metatable(c.Any(1))
	if meta == nil {
		return c.Return(Nil)
	}
	if shown := meta.Field(eventMetatable); !shown.IsNil() {
		return c.Return(shown)
	}
	return c.Return(meta.Value())
}

func setMetatable(c Call) int {
	t, meta := c.writable(1), c.Arg(2).Table()
	c.Require(meta != nil || c.Count() > 1 && c.Arg(2).IsNil(), 2, "nil or table expected")
	if !c.metamethod(t.Value(), eventMetatable).IsNil() {
		c.Fail("cannot change a protected metatable")
	}
	t.meta = meta
	if meta != nil && !meta.Field(eventMode).IsNil() {
		c.memory.expectWeak()
	}
	return c.Return(t.Value())
}

func rawSet(c Call) int {
	c.Set(c.writable(1), c.key(2), c.Any(3))
	return c.Return(c.Arg(1))
}

func load(c Call) int {
	var source []byte
	for reader := c.function(1); len(source) <= maxSource; {
		c.Push(alias(view(source))) // for a census to count while the script runs
		v := c.invoke(reader)
		c.Pop()
		piece, isText := ToString(v)
		if !isText && !v.IsNil() {
			c.Fail("reader function must return a string")
		}
		if piece == "" {
			break
		}
		source = append(source, piece[:min(len(piece), maxSource+1)]...)
	}
	return c.loaded(view(source), "=(load)")
}

func loadString(c Call) int { return c.loaded(c.String(1), c.String(1)) }

func (c Call) loaded(source, name string) int {
	if !c.Arg(2).IsNil() {
		name = c.String(2)
	}
	c.Spend(1 + len(source)/placesPerStep)
	f, err := c.Compile(source, chunkName(name))
	if err != nil {
		c.Push(Nil)
		return 1 + c.Return(c.NewString(err.Error()))
	}
	c.charge(f.proto.chunk.size)
	return c.Return(f.Value())
}

// chunkName returns what messages call a chunk that was loaded under some name, or with its source as that.
func chunkName(name string) string {
	const longest, quoted = 59, 43 // bytes
	if strings.IndexAny(name, "=@") == 0 {
		return name[1:min(len(name), 1+longest)]
	}
	line := name[:min(len(name), quoted)]
	if end := strings.IndexAny(line, "\r\n"); end >= 0 {
		line = line[:end]
	}
	if line != name {
		line += "..."
	}
	return fmt.Sprintf(`[string "%s"]`, line)
}

// collectGarbage takes a census for collect and step. The freeing is left to Go, so there is no pace to set.
func collectGarbage(c Call) int {
	const pace = 200 // Lua's default for both of its settings
	option := "collect"
	if !c.Arg(1).IsNil() {
		c.Option(1, "collect", "count", "step", "stop", "restart", "setpause", "setstepmul")
		option = c.String(1)
	}
	switch option {
	case "count":
		return c.Return(Number(float64(c.memory.counted) / 1024))
	case "setpause", "setstepmul":
		return c.Return(Int(pace))
	case "step":
		c.collect(0)
		return c.Return(Bool(true))
	case "collect":
		c.collect(0)
	}
	return c.Return(Int(0))
}
