package commands_test

func generateScript(g *generator) {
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
