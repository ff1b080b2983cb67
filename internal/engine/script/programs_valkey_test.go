//go:build valkey

package script_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/test/resptest"
)

var (
	programCount = flag.Int("programs", 11000, "how many random programs to compare; a twentieth end early")
	seed         = flag.Uint64("seed", 1, "of the random programs")
)

// A program runs four blocks of random statements. It answers what they have logged, their errors in full, and what
// its variables and closures have come to hold, with tables in the order of pairs. Those whose keys are addresses have none.
const frame = `local log, fs, t, u = {}, {}, {1, 2, x = 3}, {}
local function n(v) v = tonumber(v) return v and v > -1e6 and v < 1e6 and v + 0.0 or 2 end
local function k(v) return type(v) == 'string' and v or type(v) == 'boolean' or n(v) end
local function s(v) return (type(v) == 'string' or type(v) == 'number') and (v .. ''):sub(1, 40) or type(v) end
local function trim(ok, ...) if ok then return ok, ... end return ok, (...) end -- Valkey adds a nil after a table
local pcall = function(...) return trim(pcall(...)) end
local function two(x, y) return y, x end
local function show(v, depth)
	if type(v) ~= 'table' or depth == 2 then return type(v) == 'boolean' and tostring(v) or s(v) end
	local parts = {#v}
	for key, item in pairs(v) do parts[#parts + 1] = show(key) .. '=' .. show(item, (depth or 0) + 1) end
	return '{' .. table.concat(parts, ' ') .. '}'
end
local function say(...) for i = 1, select('#', ...) do log[#log + 1] = show((select(i, ...))) end return ... end
local meta = {__index = function(_, key) return key ~= 'err' and k(key) end, __call = function(_, ...) return ... end}
for _, event in ipairs{'add', 'sub', 'mul', 'mod', 'unm', 'concat', 'lt', 'eq', 'newindex'} do
	meta['__' .. event] = function(x, y) say(event, type(x), type(y)) return #log %% 3 > 0 and #log end
end
local o, p = setmetatable({}, meta), setmetatable({7}, meta)
local function run(a, b, ...)
	local c, d = %s
	for _, block in ipairs{%s} do
		local ok, why = pcall(block, a, b)
		log[#log + 1] = not ok and type(why) == 'string' and why or show(why)
	end
	%s
	return a, b, c, d
end
local results = {pcall(run, 1, nil, 'v', false)}
for i = 1, math.min(#fs, 8) do say(pcall(fs[i])) end
return {log, type(results[2]) == 'string' and results[2], show(results), show(t), show(u)}`

// The grammar. A capital letter stands for one of its rules, of which the first few lead no deeper. A space may become a line's end.
var grammar = map[rune]struct {
	flat  int
	rules []string
}{
	'V': {4, []string{"a", "b", "c", "d"}},
	'P': {8, []string{"V", "V", "V", "V", "t[1]", "t[2]", "t.x", "u.y", "t[k(E)]", "u[k(E)]", "u[N]", "o.z", "V.x", "t.x.y"}},
	'N': {7, []string{"1", "2", "3", "7", "0.5", "1e2", "n(V)", "n(E)", "(N + N * N)", "(N - 9)", "N % 3", "N / 4", "n(N) ^ 2", "#show(E)", "#u",
		"math.floor(N)", "math.max(N, N)", "bit.bxor(N, N)", "select('#', L)"}},
	'T': {7, []string{"'s'", "'3'", "'a,b'", `"x\ty\65"`, "[==[ab]]c]==]", "'0x1f'", "s(V)", "s(E)", "(T .. N .. T)", "(T):sub(N, N)", "(T):upper()",
		"(T):rep(2)", "('%5s|%d|%.2f|%g|%q'):format(T, N, N, N, T)", "(T):gsub(R, '<%0>')", "(T):gsub(R, say)", "(T):gsub(R, t)", "show(E)",
		"cjson.encode({x = N, [T] = T, y = {N, T}})", "cmsgpack.pack({N, [T] = N})", "struct.pack('>i2s', N, T)", "table.concat({T, N, T}, T)"}},
	'R': {9, []string{"'%a'", "'(.)(%w?)'", "'[^,]+'", "'^%d*'", "'().$'", "'%bab'", "'%f[%w].-'", "''", "'(a'"}},
	'E': {15, []string{
		"V", "V", "V", "V", "nil", "true", "false", "N", "N", "T", "T", "t.x", "o", "p", "u[1]",
		"(E and E)", "(E or E)", "(E and E or E)", "((E or E) and E)", "(E and E and E)", "(not E)", "not (E or not E)", "(E == E)", "(E ~= E)",
		"N < N", "(N >= 2 or E)", "(3 > N and E)", "T <= T", "(E) < (E)", "(E) <= (E)", "(E) + (E)", "1 - (E)", "(E) * 2", "-(E or 1) * 1 + 0.25", "#(E)", "(E) .. (E) .. T",
		"V + t.y", "V .. u.y", "V.x", "(E).x", "(E)[N]", "V(L)", "o(L)", "t.f(L)", "V:len()", "V:nosuch()", "nosuch", "math.abs(E)", "string.rep(T, E and 2)",
		"two(E, E)", "(two(E, E))", "say(L)", "{L}", "{E, x = E}", "{x = E, L}", "{[k(E)] = E; [N] = E, L,}", "{unpack(t)}", "t[k(E)]", "select(2, L)",
		"(T):find(R)", "(T):match(R, N)", "(T):byte(1, 3)", "tonumber(E)", "next(u)", "rawget(o, 'z')", "table.remove(u)", "table.remove(t, 1)",
		`cjson.decode('{"p":[1,2.5e1,"x",[],5],"q":{"r":true},"s":-0.75,"t":1,"u":2}')`, "cmsgpack.unpack(cmsgpack.pack({N, N, k = T}))",
		"(function(a) a = E return E end)(E)", "(function(c, ...) c = (...) return c, ... end)(L)", "(function(...) return arg end)(L)",
		"(function(...) return two(...) end)(L)", "pcall(two, L)", "select(2, pcall(error, E))", "xpcall(function() B return L end, s)",
	}},
	'L': {2, []string{"E", "E, E", "E, E, E"}},
	'B': {1, []string{"S", "S S", "S S S"}},
	'S': {8, []string{
		"P = E;", "P = E;", "P, P = L;", "P, P, P = L;", "local V = E;", "say(L);", "u[#u + 1] = E;", "u[k(E)] = nil;",
		"local V, V = L;", "local V;", "if E then B end", "if E then S else S end", "if E then S elseif E then S else S end", "do B end",
		"for i = 1, 2 do B end", "for i = '1', 3 do S if E then S break end S end", "for c = 3, N % 3, -1.5 do S end", "for i = 1, E and 1 do S end",
		"for _, c in ipairs{L} do B end", "for c, d, e in pairs{x = 1, L} do S end", "for i in next, {1, 2} do S end", "for c in (T):sub(1, 3):gmatch(R) do S end",
		"do local i = 0 while i < 2 and E do i = i + 1 S if E then local d = E; S break end end end",
		"do local i = 0 repeat i = i + 1 S local b = E; S until i > 1 or b end",
		"for i = 1, N % 20 do u[i * 2 - N % 2] = i end", "for i = 1, 9 do u[T .. i] = i % 3 > 0 or nil end", "table.insert(u, E);", "table.insert(t, 1, N);",
		"do local c = {N, N, N, N, N} table.sort(c, function(a, b) return a % 3 < b % 3 end) say(c) end", "table.sort({L});",
		"fs[#fs + 1] = function() V = V return V end", "do local V = E; fs[#fs + 1] = function() return V end end",
		"function t.f(a, d) t.f = nil S return L end", "do local function f(j) if j > 0 then S return f(j - 1) end end f(2) end",
		"say(pcall(function() B error(E, 2) end));", "V = pcall(function(d) B end, E);", "assert(E, T);", "if E then do return L end end",
		"do local co = coroutine.create(function(a) S b = coroutine.yield(L) S return L end) say(coroutine.resume(co, E)) S say(coroutine.resume(co, L)) say(coroutine.status(co)) end",
		"for c in coroutine.wrap(function() for i = 1, 2 do coroutine.yield(i) S end end) do say(c) end",
	}},
}

type generator struct{ *rand.Rand }

func (g generator) fill(template string, depth int) string {
	var out strings.Builder
	for _, letter := range template {
		symbol, found := grammar[letter]
		switch {
		case found && depth <= 0:
			out.WriteString(g.fill(symbol.rules[g.IntN(symbol.flat)], 0))
		case found:
			out.WriteString(g.fill(symbol.rules[g.IntN(len(symbol.rules))], depth-1-g.IntN(2)))
		case letter == ' ' && !strings.ContainsAny(template, `'"`) && g.IntN(8) == 0:
			out.WriteByte('\n')
		default:
			out.WriteRune(letter)
		}
	}
	return out.String()
}

func (g generator) program() string {
	return fmt.Sprintf(frame, g.fill("3, E", 0), g.fill(strings.Repeat("function(a) B end,\n", 4), 5), g.fill("B", 4))
}

var tokens = regexp.MustCompile(`\w+|\S`)

// damaged returns some statements with one token taken out, or replaced.
func (g generator) damaged() string {
	source := g.fill("local a, b, c, d\nB", 4)
	all := tokens.FindAllStringIndex(source, -1)
	at := all[g.IntN(len(all))]
	others := strings.Fields(`end ( ) [[ ]] [= ' " \ ... . : , = == ; 1x \999 --[[ break return local function { } in ~ @`)
	return source[:at[0]] + append(others, "", "", "\n")[g.IntN(len(others)+3)] + source[at[1]:]
}

func compareWithValkey(t *testing.T, command func(generator) []string) {
	server := enginetest.Standalone(t)
	ours, theirs := server.Client(), resptest.StartValkey(t).Dial(t)
	g, failed := generator{rand.New(rand.NewPCG(*seed, 0))}, 0
	for i := range *programCount {
		args := command(g)
		server.Scripts = engine.ScriptHost{BusyAfter: 5 * time.Second, Busy: func() { t.Fatalf("seed %d, program %d does not end:\n%s", *seed, i, args) }}
		got, want := ours.Do(args...), theirs.Do(args...)
		if got.String() != want.String() {
			t.Fatalf("seed %d, program %d:\n%s\n got: %s\nwant: %s", *seed, i, strings.Join(args, " "), got, want)
		}
		if got.Kind == '-' {
			failed++
		}
	}
	t.Logf("%d of %d got an error as their reply", failed, *programCount)
}

func TestValkeyRunsRandomProgramsAlike(t *testing.T) {
	compareWithValkey(t, func(g generator) []string { return []string{"EVAL", g.program(), "0"} })
}

func TestValkeyWordsSyntaxErrorsAlike(t *testing.T) {
	compareWithValkey(t, func(g generator) []string { return []string{"SCRIPT", "LOAD", g.damaged()} })
}
