package lua_test

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/slotkv/slotkv/internal/engine/lua"
	"github.com/slotkv/slotkv/internal/engine/lualib"
)

func newVM() *lua.VM {
	vm := lua.New()
	lualib.Open(vm)
	vm.Interrupt = func() error { return nil }
	vm.LimitMemory(8 << 20)
	return vm
}

// run returns the text of a script's result, or of what ended it.
func run(vm *lua.VM, source string, transient bool) string {
	f, err := vm.Compile(source, "test")
	if err != nil {
		return err.Error()
	}
	return call(vm, f, transient)
}

func call(vm *lua.VM, f *lua.Function, transient bool) string {
	defer vm.Release()
	result, failure := vm.Run(f, transient)
	switch {
	case failure == nil:
	case failure.Stop != nil:
		return failure.Stop.Error()
	default:
		result = failure.Value
	}
	return strings.Clone(lua.Describe(result))
}

func want(t *testing.T, vm *lua.VM, wanted map[string]string) {
	t.Helper()
	for source, want := range wanted {
		for _, transient := range []bool{true, false} {
			if got := run(vm, source, transient); got != want {
				t.Errorf("%.300s\n got: %s\nwant: %s", source, got, want)
			}
		}
	}
}

func TestEveryWayToHoldMemoryIsStopped(t *testing.T) {
	vm := newVM()
	for _, source := range []string{
		"local t = {} for i = 1, 1e9 do t[i] = i end",
		"local t = {} for i = 1, 1e9 do t['k' .. i] = true end",
		"local t while true do t = {t} end",
		"local s = 'x' while true do s = s .. s end",
		"local f while true do local g = f f = function() return g end end",
		"local t = {} while true do t[#t + 1] = ('x'):rep(1e5):gmatch('.') end",
		"local t = {} while true do t[#t + 1] = coroutine.wrap(function() end) end",
		"local t = {} while true do t[#t + 1] = cjson.new().encode end",
		"local t = {} while true do t[#t + 1] = loadstring('return \"' .. ('x'):rep(1e5) .. '\"') end",
		"local t = {} while true do coroutine.wrap(function() local big, v = ('x'):rep(1e5) t[#t + 1] = function() return v end coroutine.yield() end)() end",
		"local function f(...) return f(1, 2, 3, 4, 5, 6, 7, 8, unpack({}, 1, 7000)), f(...) end f()",
		"local function f() ('ab'):gsub('.', function(c) return c == 'a' and ('x'):rep(1e6) or f() end) end f()",
		"cjson.decode('[' .. ('[],'):rep(1e6) .. '1]')",
		"cmsgpack.unpack('\\221\\0\\16\\0\\0' .. ('\\144'):rep(2^20))",
		"while true do pcall(function() local t = {} while true do t[#t + 1] = {} end end) end",
	} {
		want(t, vm, map[string]string{source: lua.ErrMemory.Error()})
	}
	want(t, vm, map[string]string{"return #('x'):rep(6e6)": "6000000"})
}

func TestGarbageAndSharingDoNotCount(t *testing.T) {
	want(t, newVM(), map[string]string{
		"local n = 0 for i = 1, 2e5 do n = n + #{i, {}, 'x' .. i} end return n":                             "600000",
		"local s, t = ('x'):rep(1e6), {} for i = 1, 100 do t[i] = s local _ = s .. i end return #t":         "100",
		"local t = {} for i = 1, 100 do t[i] = (('x'):rep(1e6) .. i):sub(-40) end return #t":                "100",
		"local t = {} for i = 1, 2e5 do t['k' .. i] = 1 for k in pairs(t) do t[k] = nil end end return 'k'": "k",
		"local s = ('x'):rep(2^20) collectgarbage() local before = collectgarbage('count') s = nil collectgarbage() " +
			"return math.floor((before - collectgarbage('count')) / 64 + 0.5)": "16",
	})
}

func TestWeakTablesLoseWhatNothingElseHolds(t *testing.T) {
	const count = " local n = 0 for _ in pairs(w) do n = n + 1 end return n"
	want(t, newVM(), map[string]string{
		"local w, kept = setmetatable({}, {__mode = 'v'}), {} w[1], w[2], w.a, w.b = {}, kept, {}, 'text' collectgarbage()" + count: "2",
		"local w, kept = setmetatable({}, {__mode = 'k'}), {} w[{}], w[kept], w.a = 1, 2, {} collectgarbage()" + count:              "2",
		"local w = setmetatable({}, {__mode = 'v'}) for i = 1, 100 do w[i] = {('x'):rep(1e6)} end return 'fits'":                    "fits",
		"local w = {} for i = 1, 9 do w[{}] = i end for k in pairs(w) do w[k] = nil collectgarbage() end" + count:                   "0",
	})
}

func TestACoroutineYieldsAcrossPcallButNotAcrossGo(t *testing.T) {
	want(t, newVM(), map[string]string{
		"local f = coroutine.wrap(function() return pcall(function() error(coroutine.yield(1), 0) end) end) f() return select(2, f('late'))": "late",
		"return select(2, coroutine.resume(coroutine.create(function() table.sort({1, 2}, coroutine.yield) end)))":                           "attempt to yield across metamethod/C-call boundary",
	})
}

// closure returns the function that a chunk returns.
func closure(t *testing.T, vm *lua.VM, source string) *lua.Function {
	t.Helper()
	chunk, err := vm.Compile(source, "test")
	if err != nil {
		t.Fatal(err)
	}
	defer vm.Release()
	result, _ := vm.Run(chunk, false)
	return result.Function()
}

func TestOnlyFunctionsThatCanKeepNothingAreStateless(t *testing.T) {
	for source, stateless := range map[string]bool{
		"return function() local t = {} local function f() t = 1 end f() end":              true,
		"local n, lib = 1, math local function f() return n, lib end return f":             true,
		"local function f() return f end return function() return f() end":                 true,
		"local n = 1 return function() n = n + 1 end":                                      false,
		"local n return function() return function() return function() n = {} end end end": false,
		"local t = {} return function() t.x = {} end":                                      false,
		"local n local function set(v) n = v end return function() set({}) end":            false,
		"local f = coroutine.wrap(function() end) return function() f() end":               false,
	} {
		if got := lua.Stateless([]*lua.Function{closure(t, newVM(), source)}); got != stateless {
			t.Errorf("%s: got %v", source, got)
		}
	}
}

func TestWhatFunctionsKeepCountsAndSurvivesOtherRuns(t *testing.T) {
	vm := newVM()
	counter := closure(t, vm, "local f return function() f = f or coroutine.wrap(function() local s = '' while true do s = s .. 'x' coroutine.yield(s) end end) return f() end")
	hoarder := closure(t, vm, "local t = {} return function() t[#t + 1] = ('x'):rep(1e6) return #t end")
	vm.Kept = func() []lua.Value { return []lua.Value{counter.Value(), hoarder.Value()} }
	for i := 1; i <= 5; i++ {
		want(t, vm, map[string]string{"return ('y'):rep(3) .. #{1, 2}": "yyy2"})
		if got := call(vm, counter, false) + call(vm, hoarder, false); got != strings.Repeat("x", i)+strconv.Itoa(i) {
			t.Fatalf("round %d: %s", i, got)
		}
	}
	want(t, vm, map[string]string{"return #('x'):rep(4e6)": lua.ErrMemory.Error()})
}

func TestATransientRunAllocatesNothing(t *testing.T) {
	vm := newVM()
	f := closure(t, vm, `return function()
		local doc, lines = cjson.decode('{"a":[1,2.5,"x"],"b":{"c":true}}'), {}
		for k, v in pairs(doc) do lines[#lines + 1] = ('%s=%d'):format(k:match('%a+'), #cjson.encode(v)) end
		table.sort(lines, function(a, b) return #doc + #a < #b end)
		return select(2, pcall(table.concat, lines, 1 .. ','))
	end`)
	if allocations := testing.AllocsPerRun(10, func() { vm.Run(f, true); vm.Release() }); allocations > 0 {
		t.Errorf("%v allocations for %s", allocations, call(vm, f, true))
	}
}

func TestStoredLibrariesMayBendTheSyntax(t *testing.T) {
	lenient := newVM()
	lenient.Lenient = true
	for source, result := range map[string]string{
		";local a = 1;; return a": "1", "return tostring\n(2)": "2", `return "\321"`: "A", "return 1or 2": "1",
		"return 0.5..'s' .. 1...2": "0.5s12", "return #{1,,2;,}": "2", "return #{unpack{1, 2},,}": "2",
		"local function f() return tostring end return f()\n(3)":                                                                           "3",
		"local n = 0 local function f() n = n + 1 end do (f()) end do ((f())) end return n":                                                "2",
		"local t = " + strings.Repeat("{a = 1, "+strings.Repeat("1, ", 99), 6) + strings.Repeat("}", 6) + " return #t[100][100][100][100]": "100",
	} {
		want(t, lenient, map[string]string{source: result})
		if got := run(newVM(), source, true); !strings.Contains(got, " near ") {
			t.Errorf("%q is not Lua 5.1, and got %s", source, got)
		}
	}
}

func TestStoredLibrariesMayNotBreakTheSyntax(t *testing.T) {
	lenient := newVM()
	lenient.Lenient = true
	for _, source := range []string{"return {,}", "return 1..2", "local a = f() do (a) end", "(a or f())", "({f()})", "(f()) = 1"} {
		if _, err := lenient.Compile(source, "test"); err == nil {
			t.Errorf("%q compiles", source)
		}
	}
}

func TestCodeWithoutLoopsIsInterruptedWhileItReadsLongStrings(t *testing.T) {
	vm := newVM()
	for _, statement := range []string{"x = a == b", "x = a < b", "x = a + 1", "x = t[a]", "t[a] = 1"} {
		checks := 0
		vm.Interrupt = func() error { checks++; return nil }
		want(t, vm, map[string]string{"local a, b, t, x = ('0'):rep(3e5), ('0'):rep(3e5), {} " + strings.Repeat(statement+" ", 20): "nil"})
		if checks < 2*20 {
			t.Errorf("%s: %d checks in two runs", statement, checks)
		}
	}
}

func TestTimesAreKeysOfJSONObjects(t *testing.T) {
	want(t, newVM(), map[string]string{"return cjson.encode({[1700000000123] = 1})": `{"1700000000123":1}`})
}

// Each of these would take minutes if the compiler went back over what it has seen.
func TestLongSourcesCompile(t *testing.T) {
	const n = 100_000
	var constants strings.Builder
	for i := range n {
		constants.WriteString("x = " + strconv.Itoa(i) + " ")
	}
	want(t, newVM(), map[string]string{
		"local x " + constants.String() + "return x":                                               "99999",
		"local f " + strings.Repeat("f = function() return 1 end ", n) + "return f()":              "1",
		"local a return " + strings.Repeat("not ", 1500) + "(" + strings.Repeat("a or ", n) + "1)": "true",
		"local a if a then " + strings.Repeat("elseif a then ", n) + "else return 2 end":           "2",
		"while true do " + strings.Repeat("do break end ", n) + "end return 3":                     "3",
		"return #{" + strings.Repeat("1,", n) + "}":                                                "100000",
	})
}

func TestWholePowersAreRoundedOnce(t *testing.T) {
	vm := newVM()
	rapid.Check(t, func(t *rapid.T) {
		x, y := rapid.Float64Range(0.1, 20).Draw(t, "x"), rapid.IntRange(-100, 100).Draw(t, "y")
		exact := new(big.Rat).SetInt64(1)
		for range max(y, -y) {
			exact.Mul(exact, new(big.Rat).SetFloat64(x))
		}
		if y < 0 {
			exact.Inv(exact)
		}
		power, _ := exact.Float64()
		source := "return string.format('%.17g', " + strconv.FormatFloat(x, 'g', -1, 64) + " ^ " + strconv.Itoa(y) + ")"
		if got, _ := strconv.ParseFloat(run(vm, source, true), 64); got != power {
			t.Fatalf("got %v, want %v", got, power)
		}
	})
}

func TestShortDecimalsAreReadAndWrittenAsTheLongWayDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`-?[0-9]{0,17}(\.0{0,5}[0-9]{0,9})?`).Draw(t, "text")
		want, err := strconv.ParseFloat(text, 64)
		got, ok := lua.ParseNumber(text)
		if ok != (err == nil) || ok && math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("read %v, %v", got, ok)
		}
		digits := rapid.IntRange(1, 17).Draw(t, "digits")
		if written := string(lua.AppendNumber(nil, want, digits)); written != strconv.FormatFloat(want, 'g', digits, 64) {
			t.Fatalf("wrote %s", written)
		}
	})
}

// FuzzCompile also runs what compiles: with the region and without, a script must come to the same end.
func FuzzCompile(f *testing.F) {
	for _, source := range []string{
		"local a, b = 1, {2, x = 3; [4] = ...} a, b.x, b[a] = b.x or not a and -#b, 0x1f .. 'a\\65\\n' return a <= 2 ^ 3 % 1e1",
		"for i = 1, 3, .5 do local f = function(...) return i, arg end if i > 2 then break elseif f() ~= nil then else end end --[==[ ]] ]==]",
		"local function f(n) repeat local m = n n = n - 1 until (function() return m < 0 end)() while n do return f2(n) end end f(3)",
		"local t = setmetatable({}, {__mode = 'k', __index = rawget, __call = pcall, __concat = error}) function t.m:n() end t[t] = t(t) .. t collectgarbage()",
		"local co = coroutine.wrap(function(...) for k, v in pairs{...} do xpcall(coroutine.yield, type) end end) co(1, nil, [[x]]) return co()",
		"return ('a,b'):gsub('(%w)%f[,]()', string.rep), ('%5.2f %q'):format(1, 2), table.concat({unpack{1, 2}}, ' '), select('#', loadstring 'return')",
		"table.sort(cjson.decode('[1,\"\\\\u00e9\",{\"a\":null}]')) return cmsgpack.unpack(cmsgpack.pack{1.5, {a = 1}}), struct.unpack('>i2d', struct.pack('>i2d', 1, 2))",
	} {
		f.Add(source)
	}
	tooLong := errors.New("too long")
	f.Fuzz(func(t *testing.T, source string) {
		var ends [2]string
		for i := range ends {
			vm, checks := newVM(), 0
			vm.LimitMemory(1 << 20)
			vm.Lenient = len(source)%2 == 0
			vm.Interrupt = func() error {
				checks++
				if checks > 20 {
					return tooLong
				}
				return nil
			}
			ends[i] = run(vm, source, i == 0)
		}
		unpredictable := strings.Contains(ends[0], ": 0x") || strings.Contains(source, "clock") || strings.Contains(source, "tostring")
		if ends[0] != ends[1] && !unpredictable {
			t.Errorf("%q with the region, and %q without", ends[0], ends[1])
		}
	})
}
