package commands_test

import "strings"

func generateString(g *generator) {
	k := g.key("string")
	aKey := func() any { return g.key("string") }
	switch g.IntN(21) {
	case 0:
		g.add(g.pick("GET", "GET", "STRLEN", "GETDEL"), k)
	case 1:
		g.add(g.pick("SET", "SET", "SETNX", "GETSET"), k, g.member())
	case 2, 3, 4:
		g.add("SET", k, g.member(), g.shuffled(g.maybe("NX"), g.maybe("XX"), g.maybe("GET"), g.maybe(g.deadlineOption("KEEPTTL")), g.maybe(g.deadlineOption("KEEPTTL"))))
	case 5:
		g.add("GETEX", k, g.maybe(g.deadlineOption("PERSIST")), g.maybe(g.deadlineOption("PERSIST")))
	case 6:
		g.add(g.pick([]any{"SETEX", k, g.seconds()}, []any{"PSETEX", k, 1000 * g.seconds()}), g.member())
	case 7:
		g.add("MGET", g.some(40, aKey))
	case 8:
		g.add(g.pick("MSET", "MSETNX"), g.some(g.pick(2, 20).(int), func() any { return []any{aKey(), g.member()} }))
	case 9:
		g.add(g.pick("INCR", "DECR"), k)
	case 10:
		g.add(g.pick("INCRBY", "DECRBY"), k, g.integer())
	case 11:
		g.add("INCRBYFLOAT", k, g.float())
	case 12:
		g.add("APPEND", k, g.member())
	case 13:
		g.add("SETRANGE", k, g.pick(g.IntN(10), g.IntN(200), 3990+g.IntN(20), g.IntN(70_000), 1<<29+1), g.member())
	case 14, 15:
		g.add(g.pick("GETRANGE", "SUBSTR"), k, g.index(), g.index())
	case 16:
		g.add(g.pick([]any{"DELIFEQ", k, g.member()},
			[]any{"SET", k, g.member(), g.shuffled([]any{"IFEQ", g.member()}, g.maybe("GET"), g.maybe(g.deadlineOption("KEEPTTL")))}))
	case 17:
		pairs, deadline := g.some(3, func() any { return []any{aKey(), g.member()} }), g.deadlineOption("KEEPTTL")
		add := g.add
		if g.compared { // Valkey leaves a key whose deadline has passed for later, and a damaged count makes keys of other words.
			add, deadline = g.addIntact, g.pick("KEEPTTL", []any{"EX", g.seconds()}, []any{"PXAT", int64(5e12)})
		}
		add("MSETEX", len(pairs), pairs, g.shuffled(g.maybe("NX"), g.maybe("XX"), g.maybe(deadline)))
	case 18:
		if !g.compared {
			const ofEmpty = "2d06800538d394c2"
			condition := g.pick([]any{g.pick("IFEQ", "IFNE"), g.member()}, []any{g.pick("IFDEQ", "IFDNE"), ofEmpty})
			g.add(g.pick([]any{"DIGEST", k}, []any{"DELEX", k, condition}, []any{"SET", k, g.member(), condition, g.maybe(g.deadlineOption("KEEPTTL"))}))
		}
	default:
		other := g.key("string")
		g.addIntact("MSET", k, g.letters(), other, g.letters())
		g.add("LCS", k, other, g.shuffled(g.maybe("LEN"), g.pick("IDX", nil), g.maybe("MINMATCHLEN", g.IntN(5)-1), g.maybe("WITHMATCHLEN")))
	}
}

// deadlineOption returns an option of SET or GETEX that states a deadline, or else the given one.
func (g *generator) deadlineOption(untimed string) any {
	return g.pick(untimed, []any{"EX", g.seconds()}, []any{"px", 1000 * g.seconds()},
		[]any{"EXAT", g.unixSeconds()}, []any{"PXAT", 1000*g.unixSeconds() + g.Int64N(1000)})
}

// letters returns a word that has much in common with any other.
func (g *generator) letters() string {
	var word strings.Builder
	for range g.IntN(g.spread) {
		word.WriteByte("abc"[g.IntN(3)])
	}
	return word.String()
}
