package commands_test

import "fmt"

// generateSort keeps keys and elements of its own, so as to ask only for orders that Valkey defines.
func generateSort(g *generator) {
	const list, set, zset = key("{a}sort-list"), key("{a}sort-set"), key("{a}sort-zset")
	element := func() any {
		if g.oneIn(10 * g.spread) {
			return g.pick("", "x", "1e1", "inf", "0.5")
		}
		return g.IntN(g.spread)
	}
	weight, source := key(fmt.Sprint("{a}w", element())), g.pick(list, set, zset)
	switch g.IntN(12) {
	case 0:
		g.addIntact(g.pick([]any{"RPUSH", list}, []any{"SADD", set}), g.some(g.spread, element))
	case 1:
		g.addIntact("ZADD", zset, g.some(g.spread, func() any { return []any{g.integer(), element()} }))
	case 2:
		g.addIntact("SET", weight, g.pick(element(), g.float()))
	case 3:
		g.addIntact("HSET", weight, g.pick("f", "g"), element())
	case 4:
		g.addIntact("DEL", g.pick(source, weight, weight))
	default:
		var (
			by    = g.pick(nil, nil, []any{"BY", key("nosort")}, []any{"BY", key("{a}w*")}, []any{"BY", key("{a}w*->f")})
			alpha = g.maybe("ALPHA")
			limit = g.maybe("LIMIT", g.index(), g.index())
			store = g.maybe("STORE", g.pick(g.key("sort"), list))
			get   = func() any { return []any{"GET", g.pick("#", "{a}w*", "{a}w*->g", "{a}w*->", "{a}w1")} }
		)
		if g.compared && by != nil && (source == set || alpha != nil && (source == zset || limit != nil)) {
			by, alpha = []any{"BY", key("{a}w*")}, nil // numbers, unlike texts, have their ties broken
		}
		g.add(g.pick("SORT", "SORT", "SORT_RO"), source, g.shuffled(by, alpha, limit, store, g.maybe(g.some(3, get)), g.maybe(g.pick("ASC", "DESC"))))
	}
}
