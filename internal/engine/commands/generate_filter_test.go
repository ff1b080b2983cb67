package commands_test

import "math"

func generateBloom(g *generator) {
	k, rate, capacity := g.key("bloom"), g.pick(0.5, 0.01, 1e-9), g.pick(1, 10, 100_000)
	if g.oneIn(10) {
		rate, capacity = g.pick(5e-324, 0.9999999999999999), g.pick(1, 2, math.MaxInt64)
	}
	scaling := g.pick(nil, "NONSCALING", []any{"EXPANSION", g.pick(g.count(), g.count(), g.edge())})
	switch g.IntN(8) {
	case 0:
		g.add("DEL", k)
	case 1:
		g.add("BF.RESERVE", k, rate, capacity, scaling)
	case 2, 3:
		g.add(g.pick("BF.ADD", "BF.EXISTS"), k, g.member())
	case 4, 5:
		g.add(g.pick("BF.MADD", "BF.MEXISTS"), k, g.some(g.spread, g.member))
	case 6:
		options := g.shuffled(g.maybe("CAPACITY", capacity), g.maybe("ERROR", rate), g.maybe("NOCREATE"), scaling)
		g.add("BF.INSERT", k, options, "ITEMS", g.some(g.spread, g.member))
	default:
		g.add(g.pick("BF.CARD", "BF.INFO"), k, g.maybe(g.pick("CAPACITY", "SIZE", "FILTERS", "ITEMS", "EXPANSION")))
	}
}

func generateCuckoo(g *generator) {
	k, capacity := g.key("cuckoo"), g.pick(4, 10, 100, 100_000)
	switch g.IntN(8) {
	case 0:
		g.add(g.pick("DEL", "CF.INFO"), k)
	case 1:
		options := g.shuffled(g.maybe("BUCKETSIZE", g.counter()), g.maybe("MAXITERATIONS", g.counter()), g.maybe("EXPANSION", g.IntN(2)))
		g.add("CF.RESERVE", k, capacity, options)
	case 2, 3, 4:
		g.add(g.pick("CF.ADD", "CF.ADDNX", "CF.EXISTS", "CF.COUNT", "CF.DEL", "CF.DEL"), k, g.member())
	case 5:
		g.add("CF.MEXISTS", k, g.some(5, g.member))
	default:
		options := g.shuffled(g.maybe("CAPACITY", capacity), g.maybe("NOCREATE"))
		g.add(g.pick("CF.INSERT", "CF.INSERTNX"), k, options, "ITEMS", g.some(g.spread, g.member))
	}
}
