package commands_test

func generateList(g *generator) {
	anyList := func() any { return g.key("list") }
	k, end, timeout := anyList(), func() any { return g.pick("LEFT", "RIGHT", "left") }, g.pick(0, 0, 0.5, 100, g.float())
	switch g.IntN(18) {
	case 0, 1, 2:
		g.add(g.pick("LPUSH", "RPUSH"), k, g.some(g.pick(1, 3, g.spread).(int), g.member))
	case 3:
		g.add(g.pick("LPUSHX", "RPUSHX"), k, g.some(3, g.member))
	case 4:
		g.add(g.pick("LPOP", "RPOP"), k, g.maybe(g.count()))
	case 5:
		g.add("LLEN", k)
	case 6:
		g.add("LINDEX", k, g.index())
	case 7:
		g.add("LRANGE", k, g.index(), g.index())
	case 8:
		// Valkey cuts this index to 32 bits, and so overwrites an element where we say that there is none.
		g.addIntact("LSET", k, g.pick(0, -1, "x", g.IntN(2*g.spread)-g.spread), g.member())
	case 9:
		g.add("LINSERT", k, g.pick("BEFORE", "AFTER"), g.member(), g.member())
	case 10:
		g.add("LREM", k, g.integer(), g.member())
	case 11:
		g.add("LTRIM", k, g.pick(0, 1, g.index()), g.pick(-1, -2, g.index()))
	case 12:
		g.add("LPOS", k, g.member(), g.shuffled(g.maybe("RANK", g.integer()), g.maybe("COUNT", g.count()), g.maybe("MAXLEN", g.count())))
	case 13:
		g.add(g.pick([]any{"LMOVE", k, anyList(), end(), end()}, []any{"RPOPLPUSH", k, anyList()}))
	case 14:
		g.add(g.pick([]any{"BLMOVE", k, anyList(), end(), end()}, []any{"BRPOPLPUSH", k, anyList()}), timeout)
	case 15:
		g.add(g.pick("BLPOP", "BRPOP"), g.some(3, anyList), timeout)
	default:
		keys := g.some(3, anyList)
		g.add(g.pick("LMPOP", []any{"BLMPOP", timeout}), len(keys), keys, end(), g.maybe("COUNT", g.count()))
	}
}
