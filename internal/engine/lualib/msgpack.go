package lualib

import (
	"encoding/binary"
	"math"

	"github.com/slotkv/slotkv/internal/engine/lua"
)

const (
	maxPackDepth   = 16   // a table that lies deeper is packed as nil, as in Redis
	maxUnpackDepth = 4000 // deeper data is an error
)

// The first bytes of MessagePack's values. Those of a family follow each other, by doubling size.
const (
	packFixMap   = 0x80
	packFixArray = 0x90
	packFixStr   = 0xa0
	packNil      = 0xc0
	packFalse    = 0xc2
	packTrue     = 0xc3
	packFloat32  = 0xca
	packFloat64  = 0xcb
	packUint8    = 0xcc
	packInt8     = 0xd0
	packStr8     = 0xd9
	packArray16  = 0xdc
	packMap16    = 0xde
	packNegative = 0xe0
)

func msgpackLibrary() lua.Members {
	members := lua.Funcs(map[string]lua.Builtin{
		"pack":         msgpackPack,
		"unpack":       func(c lua.Call) int { return msgpackUnpack(c, 0, 0) },
		"unpack_one":   func(c lua.Call) int { return msgpackUnpack(c, 1, c.IntOr(2, 0)) },
		"unpack_limit": func(c lua.Call) int { return msgpackUnpack(c, c.Int(2), c.IntOr(3, 0)) },
	})
	members["_NAME"], members["_VERSION"] = lua.Const("cmsgpack"), lua.Const("lua-cmsgpack 0.4.0")
	return members
}

type packer struct {
	lua.Call
	out []byte
}

func msgpackPack(c lua.Call) int {
	c.Require(c.Count() > 0, 0, "MessagePack pack needs input.")
	p := packer{c, c.Buffer()}
	for i := 1; i <= c.Count(); i++ {
		p.value(c.Arg(i), 0)
	}
	return c.Return(c.Finish(p.out))
}

func (p *packer) value(v lua.Value, depth int) {
	p.Extend(len(p.out), 0)
	switch v.Kind() {
	case lua.StringKind:
		text := v.Text()
		p.Extend(len(p.out), len(text))
		p.sized(uint64(len(text)), packFixStr, 32, packStr8, 1)
		p.out = append(p.out, text...)
	case lua.NumberKind:
		p.number(v.Float())
	case lua.BoolKind:
		p.out = append(p.out, packFalse)
		if v.Truthy() {
			p.out[len(p.out)-1] = packTrue
		}
	case lua.TableKind:
		p.table(v.Table(), depth)
	default:
		p.out = append(p.out, packNil)
	}
}

// sized writes a number within the first byte if it is below fixLimit, and otherwise after the first of a family that fits it.
func (p *packer) sized(n uint64, fix byte, fixLimit uint64, first byte, size int) {
	if n < fixLimit {
		p.out = append(p.out, fix|byte(n))
		return
	}
	for ; n>>(8*size) != 0; size *= 2 {
		first++
	}
	p.tagged(first, n, size)
}

func (p *packer) tagged(first byte, bits uint64, size int) {
	var all [8]byte
	binary.BigEndian.PutUint64(all[:], bits)
	p.out = append(append(p.out, first), all[8-size:]...)
}

func (p *packer) number(n float64) {
	switch whole := lua.Truncate(n); {
	case float64(whole) != n && float64(float32(n)) == n:
		p.tagged(packFloat32, uint64(math.Float32bits(float32(n))), 4)
	case float64(whole) != n:
		p.tagged(packFloat64, math.Float64bits(n), 8)
	case whole >= 0:
		p.sized(uint64(whole), 0, packFixMap, packUint8, 1)
	case whole >= -32:
		p.out = append(p.out, byte(whole))
	default:
		first, size := byte(packInt8), 1
		for ; whole>>(8*size-1) != -1; size *= 2 {
			first++
		}
		p.tagged(first, uint64(whole), size)
	}
}

func (p *packer) table(t *lua.Table, depth int) {
	if depth == maxPackDepth {
		p.out = append(p.out, packNil)
		return
	}
	count, highest, listed := shape(p.Call, t)
	if listed && highest == count {
		p.sized(uint64(count), packFixArray, 16, packArray16, 2)
		for i := range count {
			p.value(t.Item(i+1), depth+1)
		}
		return
	}
	p.sized(uint64(count), packFixMap, 16, packMap16, 2)
	for k, v := range t.Fields() {
		p.value(k, depth+1)
		p.value(v, depth+1)
	}
}

// shape returns the number of a table's fields, whether all keys are positive integers, and the highest of those.
func shape(c lua.Call, t *lua.Table) (count, highest int, listed bool) {
	listed = true
	for k := range t.Fields() {
		count++
		listed = listed && isIndex(k)
		if listed {
			highest = max(highest, int(k.Float()))
		}
	}
	c.Spend(t.Places() / 4)
	return count, highest, listed
}

func isIndex(key lua.Value) bool {
	return key.IsNumber() && key.Float() > 0 && float64(lua.Truncate(key.Float())) == key.Float()
}

type unpacker struct {
	lua.Call
	rest string
}

// msgpackUnpack returns all values, or with a limit or an offset first the offset of the rest, or -1, and then some.
func msgpackUnpack(c lua.Call, limit, offset int) int {
	data, all := c.String(1), limit == 0 && offset == 0
	if offset < 0 || limit < 0 {
		c.Fail("Invalid request to unpack with offset of %d and limit of %d.", offset, len(data))
	} else if offset > len(data) {
		c.Fail("Start offset %d greater than input length %d.", offset, len(data))
	}
	u := unpacker{c, data[offset:]}
	before := c.Count()
	for u.rest != "" && (all || c.Count()-before < limit) {
		c.Push(u.value(0))
		c.Room(c.Count()-before, "stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)")
	}
	switch {
	case all:
	case u.rest == "":
		c.Insert(before+1, lua.Int(-1))
	default:
		c.Insert(before+1, lua.Int(len(data)-len(u.rest)))
	}
	return c.Count() - before
}

func (u *unpacker) take(size uint64) (taken string) {
	if size > uint64(len(u.rest)) {
		u.Fail("Missing bytes in input.")
	}
	taken, u.rest = u.rest[:size], u.rest[size:]
	return taken
}

func (u *unpacker) uint(size uint64) (n uint64) {
	for _, b := range []byte(u.take(size)) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (u *unpacker) value(depth int) lua.Value {
	u.Spend(1)
	if depth > maxUnpackDepth {
		u.Fail("stack overflow (in function mp_decode_to_lua_array)")
	}
	switch first := byte(u.uint(1)); {
	case first < packFixMap || first >= packNegative:
		return lua.Int(int(int8(first)))
	case first < packFixArray:
		return u.fields(uint64(first-packFixMap), depth)
	case first < packFixStr:
		return u.items(uint64(first-packFixArray), depth)
	case first < packNil:
		return u.NewString(u.take(uint64(first - packFixStr)))
	case first == packNil:
		return lua.Nil
	case first == packFalse || first == packTrue:
		return lua.Bool(first == packTrue)
	case first == packFloat32:
		return lua.Number(float64(math.Float32frombits(uint32(u.uint(4)))))
	case first == packFloat64:
		return lua.Number(math.Float64frombits(u.uint(8)))
	case first-packUint8 < 4:
		return lua.Int(int(u.uint(1 << (first - packUint8)))) // signed, as Redis has it
	case first-packInt8 < 4:
		size := uint64(1) << (first - packInt8)
		return lua.Int(int(u.uint(size)<<(64-8*size)) >> (64 - 8*size))
	case first-packStr8 < 3:
		return u.NewString(u.take(u.uint(1 << (first - packStr8))))
	case first-packArray16 < 2:
		return u.items(u.uint(2<<(first-packArray16)), depth)
	case first-packMap16 < 2:
		return u.fields(u.uint(2<<(first-packMap16)), depth)
	}
	u.Fail("Bad data format in input.")
	return lua.Nil
}

func (u *unpacker) items(count uint64, depth int) lua.Value {
	t := u.NewTable(0, 0)
	u.Push(t.Value())
	for i := range int(count) {
		u.SetItem(t, i+1, u.value(depth+1))
	}
	return u.Pop()
}

func (u *unpacker) fields(count uint64, depth int) lua.Value {
	t := u.NewTable(0, 0)
	u.Push(t.Value())
	for range count {
		u.Push(u.value(depth + 1))
		v := u.value(depth + 1)
		u.Set(t, u.Pop(), v)
	}
	return u.Pop()
}
