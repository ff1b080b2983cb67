package commands_test

import (
	"fmt"
	"strings"
)

func generateScript(g *generator) {
	if g.oneIn(8) { // compiling one takes as long as a hundred commands
		generateProgram(g)
		return
	}
	if !g.compared && g.oneIn(4) {
		generateKeyless(g)
		return
	}
	g.addIntact(g.pick("EVAL", "EVAL", "EVAL", "EVAL_RO"), g.pick(
		"return {redis.pcall('INCRBYFLOAT', KEYS[1], #ARGV[1] / 4), redis.call('TYPE', KEYS[1])}",
		"redis.call('RPUSH', KEYS[1], unpack(ARGV)) return redis.call('LRANGE', KEYS[1], 0, 2)",
		"if redis.pcall('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end return redis.call('SET', KEYS[1], ARGV[1], 'NX')",
		"redis.call('ZADD', KEYS[1], #ARGV[1], ARGV[2]) redis.setresp(3) return redis.call('ZPOPMIN', KEYS[1])",
		"return {tostring(tonumber(ARGV[1])), cjson.encode(ARGV), cmsgpack.pack(ARGV), ARGV[1]:find(ARGV[2], 1, true)}",
	), 1, g.anyKey(), g.member(), g.member())
}

// generateKeyless makes what names no key, and so may share a transaction with the writes of any slot.
func generateKeyless(g *generator) {
	name := g.pick("one", "two").(string)
	switch g.IntN(8) {
	case 0, 1:
		g.addIntact("FUNCTION", "LOAD", g.pick(nil, "REPLACE"), library(name, g.pick("f", "g", "h").(string)))
	case 2:
		g.addIntact("FUNCTION", g.pick("FLUSH", []any{"DELETE", name}))
	case 3:
		g.addIntact("SPUBLISH", g.anyKey(), g.member())
	default:
		g.addIntact("EVAL", g.pick(
			"redis.pcall('APPEND', ARGV[1], 'x') redis.pcall('PEXPIRE', ARGV[1], 100) return redis.pcall('DEL', ARGV[2])",
			"redis.call('PUBLISH', 'news', 'x') return redis.pcall('RPUSH', ARGV[1], ARGV[2])",
			"redis.pcall('INCR', ARGV[1]) if #ARGV[2] % 8 == 0 then redis.call('FLUSHDB') end return redis.pcall('INCR', ARGV[1])",
		), 0, g.anyKey(), g.anyKey())
	}
}

// generateProgram makes a random program, to find what gopher-lua compiles wrongly. It answers whether it
// has failed, but not with which words, and what its variables and closures have come to hold.
func generateProgram(g *generator) {
	const frame = `local fs, t = {}, {1, 2, x = 3}
local function n(v) return tonumber(v) or 2 end
local function two(x, y) return y, x end
local function show(v) return type(v) == 'table' and '#' .. tostring(v[1] == nil) .. type(v[2]) .. type(v[3]) .. type(v.x) or tostring(v) end
local out = {}
local function run(a, b, ...) local c, d = %s
%s
out = {show(a), show(b), show(c), show(d)} end
local ok = pcall(run, 1, nil, 'v', false)
for i = 1, math.min(#fs, 8) do out[#out + 1] = show(select(2, fs[i]())) end
return {tostring(ok), out, show(t), redis.pcall('APPEND', KEYS[1], #out)}`
	p := program{g}
	g.addIntact("EVAL", fmt.Sprintf(frame, p.fill("3, E", 0), p.fill("S S S S", 3)), 1, g.anyKey())
}

type program struct{ *generator }

// The grammar. A capital letter stands for one of its rules, of which the first few lead no deeper.
var grammar = map[rune]struct {
	flat  int
	rules []string
}{
	'V': {4, []string{"a", "b", "c", "d"}},
	'P': {7, []string{"V", "V", "V", "V", "t[1]", "t[2]", "t.x", "t[n(E)]"}},
	'E': {12, []string{
		"V", "V", "V", "V", "nil", "true", "false", "1", "2", "'3'", "'s'", "t.x",
		"(E and E)", "(E or E)", "(E and E or E)", "((E or E) and E)", "(E and E and E)", "(not E)", "(E == E)", "(E ~= E)",
		"(n(E) < n(E))", "(n(E) >= 2 or E)", "(n(E) + n(E) % 3)", "(1 - n(E))", "(n(E) .. n(E)):sub(1, 4)", "#show(E)",
		"two(E, E)", "(two(E, E))", "{L}", "{E, x = E}", "{x = E, L}", "t[n(E)]", "select('#', L)",
		"(function(a) a = E return E end)(E)", "(function(c, ...) c = (...) return c, ... end)(L)",
	}},
	'L': {2, []string{"E", "E, E", "E, E, E"}},
	'S': {5, []string{
		"P = E;", "P = E;", "P, P = L;", "P, P, P = L;", "local V = E;",
		"local V, V = L;", "local V;", "if E then S S end", "if E then S else S end", "if E then S elseif E then S else S end", "do S S end",
		"for i = 1, 2 do S S end", "for i = '1', 3 do S if E then S break end S end", "for _, c in ipairs{L} do S S end",
		"for i in next, {1, 2} do S end", "do local i = 0 while i < 2 and E do i = i + 1 S if E then local d = E; S break end end end",
		"do local i = 0 repeat i = i + 1 S local b = E; S until i > 1 or b end",
		"fs[#fs + 1] = function() V = V return 0, V end", "do local V = E; fs[#fs + 1] = function() return 0, V end end",
		"pcall(function() S S error() end);", "V = pcall(function(d) S S end, E);",
	}},
}

func (p program) fill(template string, depth int) string {
	var out strings.Builder
	for _, letter := range template {
		symbol, found := grammar[letter]
		if !found {
			out.WriteRune(letter)
			continue
		}
		rules := symbol.rules
		if depth <= 0 {
			rules = rules[:symbol.flat]
		}
		out.WriteString(p.fill(rules[p.IntN(len(rules))], depth-1))
	}
	return out.String()
}
