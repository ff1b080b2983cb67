package commands_test

import "slices"

func generateTransaction(g *generator) {
	// The other families fill the transaction.
	all := g.families
	defer func() { g.families = all }()
	g.families = slices.DeleteFunc(slices.Clone(all), func(f family) bool { return f.name == "transaction" })
	if len(g.families) == 0 {
		g.families = []family{{name: "string", generate: generateString}}
	}

	if g.oneIn(2) {
		g.add("WATCH", g.some(4, func() any { return g.anyKey() }))
		for range g.IntN(4) {
			g.anyCommand()
		}
	}
	if g.oneIn(10) {
		g.add(g.pick("UNWATCH", "EXEC", "DISCARD"))
	}
	g.addIntact("MULTI")
	for range g.IntN(5) {
		g.anyCommand()
	}
	if g.oneIn(10) {
		g.add(g.pick("MULTI", "UNWATCH", "NOSUCH", "PING", []any{"WATCH", g.anyKey()}, []any{"PUBLISH", "news", g.member()}))
	}
	g.addIntact(g.pick("EXEC", "EXEC", "EXEC", "EXEC", "EXEC", "EXEC", "DISCARD", []any{"EXEC", "now"}))
}
