package commands_test

func generateHash(g *generator) { generateHashAt(g, g.key("hash")) }

func generateFieldDeadlines(g *generator) {
	k, fields := g.key("fields"), g.some(g.pick(1, 3, g.spread).(int), g.member)
	named, at := []any{"FIELDS", len(fields), fields}, g.unixSeconds()
	time := g.pick(nil, []any{"EX", g.seconds()}, []any{"EXAT", at}, []any{"PXAT", 1000 * at})
	switch g.IntN(12) {
	case 0, 1:
		condition := g.maybe(g.pick("NX", "XX", "GT", "LT"), g.maybe(g.pick("XX", "GT")))
		if g.forRedis {
			condition = g.maybe(g.pick("NX", "XX", "GT", "LT"))
		}
		g.add(g.pick([]any{"HEXPIRE", k, g.seconds()}, []any{"HEXPIREAT", k, at}, []any{"HPEXPIREAT", k, 1000 * at}), condition, named)
	case 2:
		g.add(g.pick("HPERSIST", "HGETDEL"), k, named)
	case 3:
		g.add(g.pick("HTTL", "HPTTL", "HEXPIRETIME", "HPEXPIRETIME"), k, named)
	case 4:
		g.add("HGETEX", k, g.pick(time, time, "PERSIST"), named)
	case 5, 6, 7:
		pairs := g.some(g.pick(1, 3, g.spread).(int), func() any { return []any{g.member(), g.pick(g.member(), g.integer())} })
		condition := g.maybe(g.pick("FNX", "FXX"))
		if !g.forRedis && g.oneIn(6) {
			condition = g.pick("NX", "XX")
		}
		g.add("HSETEX", k, g.shuffled(condition, g.pick(time, time, time, "KEEPTTL")), "FIELDS", len(pairs), pairs)
	default:
		generateHashAt(g, k)
	}
}

func generateHashAt(g *generator, k key) {
	pair := func() any { return []any{g.member(), g.pick(g.member(), g.float())} }
	switch g.IntN(13) {
	case 0, 1, 2:
		g.add(g.pick("HSET", "HSET", "HMSET"), k, g.some(g.pick(1, 3, g.spread).(int), pair))
	case 3:
		g.add("HSETNX", k, pair())
	case 4, 5:
		g.add("HDEL", k, g.some(g.pick(1, 3, g.spread).(int), g.member))
	case 6:
		g.add(g.pick("HGET", "HEXISTS", "HSTRLEN"), k, g.member())
	case 7:
		g.add("HMGET", k, g.some(5, g.member))
	case 8:
		g.add(g.pick("HLEN", "HKEYS", "HVALS", "HGETALL"), k)
	case 9:
		g.add("HINCRBY", k, g.member(), g.integer())
	case 10:
		g.add("HINCRBYFLOAT", k, g.member(), g.float())
	case 11:
		g.add("HRANDFIELD", k, g.maybe(pickCount(g), g.maybe("WITHVALUES")))
	default:
		g.add("HSCAN", k, 0, dictScanOptions(g), g.maybe("NOVALUES"))
	}
}

func generateSet(g *generator) {
	anySet, member := func() any { return g.key("set") }, g.member
	k := g.key("set")
	if k[len(k)-1] == '0' && !g.oneIn(30) { // so that some sets stay sets of integers for a while
		member = func() any { return g.pick(g.IntN(g.spread), g.integer()) }
	}
	switch g.IntN(14) {
	case 0, 1, 2, 3:
		g.add("SADD", k, g.some(g.pick(1, 3, g.spread).(int), member))
	case 4:
		g.add("SREM", k, g.some(g.pick(1, 3, g.spread).(int), member))
	case 5:
		g.add(g.pick([]any{"SISMEMBER", k, member()}, []any{"SMISMEMBER", k, g.some(5, member)}))
	case 6:
		g.add(g.pick("SCARD", "SMEMBERS"), k)
	case 7:
		g.add("SMOVE", anySet(), k, member())
	case 8:
		g.add(g.pick("SINTER", "SUNION", "SDIFF"), g.some(g.pick(3, 12).(int), anySet))
	case 9:
		g.add(g.pick("SINTERSTORE", "SUNIONSTORE", "SDIFFSTORE"), k, g.some(3, anySet))
	case 10:
		keys := g.some(3, anySet)
		g.add("SINTERCARD", len(keys), keys, g.maybe("LIMIT", g.count()))
	case 11:
		g.add("SRANDMEMBER", k, g.maybe(pickCount(g)))
	case 12:
		g.add("SPOP", k, g.maybe(g.count()))
		g.forget(k)
	default:
		g.add("SSCAN", k, 0, dictScanOptions(g))
	}
}

func pickCount(g *generator) any { return g.pick(g.count(), -g.IntN(g.spread)) }

func dictScanOptions(g *generator) any {
	return g.shuffled(g.maybe("MATCH", g.pattern()), g.pick(nil, []any{"COUNT", g.count()}, []any{"COUNT", 100_000}))
}
