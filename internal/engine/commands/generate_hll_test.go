package commands_test

import "fmt"

func generateHLL(g *generator) {
	k := g.ownKey("hll")
	anyKey := func() any { return g.ownKey("hll") }
	switch g.IntN(16) {
	case 0, 1, 2, 3:
		g.add("PFADD", k, g.pick(nil, g.some(3, g.member), g.some(20, g.member)))
	case 4, 5, 6:
		g.add("PFADD", k, g.some(g.spread, func() any { return fmt.Sprint(g.pick("", "visitor:"), g.IntN(1e6)) }))
	case 7, 8:
		g.add("PFCOUNT", k)
	case 9:
		g.add("PFCOUNT", g.some(4, anyKey), g.maybe(g.anyKey()))
	case 10, 11:
		g.add("PFMERGE", g.some(3, anyKey))
	case 12:
		g.addIntact("GET", k)
	case 13:
		g.addIntact("DEL", k)
	case 14:
		if g.oneIn(10) {
			g.addIntact("CONFIG", "SET", "hll-sparse-max-bytes", g.pick(0, 40, 300, 3000, 3000, 5000))
		}
	default:
		g.damageHLL(k)
	}
}

// damageHLL changes a few bytes of a value. Valkey may store half of a command that then finds the
// damage, so it gets only commands of one step.
func (g *generator) damageHLL(k key) {
	const damaged = key("{a}damaged")
	junk := string([]byte{byte(g.IntN(256)), byte(g.IntN(256)), byte(g.IntN(64))}[g.IntN(3):])
	g.addIntact("COPY", k, damaged, "REPLACE")
	g.addIntact(g.pick([]any{"APPEND", damaged}, []any{"SETRANGE", damaged, g.IntN(18)}, []any{"SETRANGE", damaged, 16 + g.IntN(g.spread)}), junk)
	g.addIntact("PFCOUNT", damaged, g.maybe(k))
	g.addIntact(g.pick([]any{"PFADD", damaged, g.member()}, []any{"PFMERGE", damaged, k}))
	g.forget(damaged)
}
