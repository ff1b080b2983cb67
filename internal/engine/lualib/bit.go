// Package lualib holds the libraries that Redis adds to Lua: cjson, cmsgpack, struct and bit.
package lualib

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/slotkv/slotkv/internal/engine/lua"
)

// Open adds the libraries to a VM.
func Open(vm *lua.VM) {
	vm.Library(bitLibrary(), "bit")
	vm.Library(structLibrary(), "struct")
	vm.Library(msgpackLibrary(), "cmsgpack")
	vm.Library(jsonLibrary(lua.Func), "cjson")
}

func bitLibrary() lua.Members {
	return lua.Funcs(map[string]lua.Builtin{
		"tobit":   unary(func(x uint32) uint32 { return x }),
		"bnot":    unary(func(x uint32) uint32 { return ^x }),
		"bswap":   unary(bits.ReverseBytes32),
		"band":    folded(func(x, y uint32) uint32 { return x & y }),
		"bor":     folded(func(x, y uint32) uint32 { return x | y }),
		"bxor":    folded(func(x, y uint32) uint32 { return x ^ y }),
		"lshift":  shift(func(x uint32, n int) uint32 { return x << n }),
		"rshift":  shift(func(x uint32, n int) uint32 { return x >> n }),
		"arshift": shift(func(x uint32, n int) uint32 { return uint32(int32(x) >> n) }),
		"rol":     shift(bits.RotateLeft32),
		"ror":     shift(func(x uint32, n int) uint32 { return bits.RotateLeft32(x, -n) }),
		"tohex":   toHex,
	})
}

// word returns an argument, rounded and modulo 2^32. The addition leaves that in the low bits of the double.
func word(c lua.Call, i int) uint32 { return uint32(math.Float64bits(c.Number(i) + (1<<52 + 1<<51))) }

func returnWord(c lua.Call, x uint32) int { return c.Return(lua.Int(int(int32(x)))) }

func unary(f func(uint32) uint32) lua.Builtin {
	return func(c lua.Call) int { return returnWord(c, f(word(c, 1))) }
}

func folded(f func(x, y uint32) uint32) lua.Builtin {
	return func(c lua.Call) int {
		x := word(c, 1)
		for i := 2; i <= c.Count(); i++ {
			x = f(x, word(c, i))
		}
		return returnWord(c, x)
	}
}

func shift(f func(x uint32, n int) uint32) lua.Builtin {
	return func(c lua.Call) int { return returnWord(c, f(word(c, 1), int(word(c, 2)%32))) }
}

func toHex(c lua.Call) int {
	x, digits, format := word(c, 1), 8, "%08x"
	if c.Count() > 1 {
		digits = int(int32(word(c, 2)))
		if digits < 0 {
			digits, format = -digits, "%08X"
		}
	}
	return c.Return(c.NewString(fmt.Sprintf(format, x)[8-min(digits, 8):]))
}
