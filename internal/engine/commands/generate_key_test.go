package commands_test

// generateKey works on the keys of the round's other families too.
func generateKey(g *generator) {
	k, db := g.anyKey(), g.pick(0, 0, 0, 1, 1, 15, 16)
	condition := func() any { return g.maybe(g.pick("NX", "XX", "GT", "lt")) }
	switch g.IntN(16) {
	case 0, 1, 2:
		g.add("SET", g.key("key"), g.member())
	case 3:
		g.add(g.pick("DEL", "UNLINK", "EXISTS", "TOUCH"), g.some(g.pick(2, 2, 40).(int), func() any { return g.anyKey() }))
	case 4, 5:
		g.add(g.pick("TYPE", "TTL", "PTTL", "EXPIRETIME", "PEXPIRETIME", "PERSIST"), k)
	case 6:
		g.add(g.pick([]any{"EXPIRE", k, g.seconds()}, []any{"PEXPIRE", k, 1000 * g.seconds()}), condition(), condition())
	case 7, 8:
		g.add(g.pick([]any{"EXPIREAT", k, g.unixSeconds()}, []any{"PEXPIREAT", k, 1000 * g.unixSeconds()}), condition(), condition())
	case 9, 10:
		g.add(g.pick("RENAME", "RENAMENX"), k, g.anyKey())
	case 11:
		g.add("COPY", k, g.anyKey(), g.shuffled(g.maybe("DB", db), g.pick("REPLACE", nil)))
	case 12:
		g.add("MOVE", k, db)
	case 13:
		g.add(g.pick("DBSIZE", "RANDOMKEY", []any{"KEYS", g.pattern()}))
	case 14:
		g.addIntact("SCAN", 0, g.shuffled([]any{"COUNT", 100_000}, g.maybe("MATCH", g.pattern()), g.maybe("TYPE", g.pick("string", "LIST", "zset", "x"))))
	default:
		if g.oneIn(20) {
			g.add(g.pick("FLUSHDB", "FLUSHALL"), g.maybe(g.pick("SYNC", "async")))
		} else {
			g.add(g.pick([]any{"SELECT", db}, []any{"SWAPDB", g.IntN(2), db}))
		}
	}
}
