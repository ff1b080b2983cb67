package commands_test

import (
	"fmt"
	"math"
)

func generateZSet(g *generator) {
	k := g.key("zset")
	switch g.IntN(20) {
	case 0, 1, 2, 3:
		g.add("ZADD", k, g.some(g.pick(1, 3, 8, g.spread).(int), func() any { return []any{g.score(), g.member()} }))
	case 4, 5:
		options := g.shuffled(g.maybe(g.pick("NX", "XX")), g.maybe(g.pick("GT", "lt", "XX")), g.maybe(g.pick("CH", "LT")), g.maybe("INCR"))
		g.add("ZADD", k, options, g.score(), g.member(), g.maybe(g.score(), g.member()))
	case 6:
		g.add("ZINCRBY", k, g.score(), g.member())
	case 7:
		g.add(g.pick("ZREM", "ZMSCORE"), k, g.some(4, g.member))
	case 8:
		g.add(g.pick([]any{"ZCARD", k}, []any{"ZSCORE", k, g.member()}))
	case 9:
		g.add(g.pick("ZRANK", "ZREVRANK"), k, g.member(), g.maybe("WITHSCORE"))
	case 10:
		g.zsetRange(k, "", g.index)
	case 11, 12:
		g.zsetRange(k, "BYSCORE", g.scoreBound)
	case 13, 14:
		if g.compared { // only with equal scores does a range of names have one right answer
			g.addIntact("ZUNIONSTORE", "{a}names", 1, k, "WEIGHTS", 0)
			k = "{a}names"
		}
		g.zsetRange(k, "BYLEX", g.lexBound)
	case 15:
		g.zsetPop(k)
	case 16:
		g.add("ZRANDMEMBER", k, g.pick(nil, []any{g.pick(g.count(), -g.IntN(20)), g.maybe("WITHSCORES")}))
	case 17:
		g.add("ZSCAN", k, 0, g.shuffled(g.maybe("MATCH", g.pattern()), g.maybe("COUNT", g.pick(1, 10000))), g.maybe("NOSCORES"))
	default:
		g.zsetAlgebra(k)
	}
}

// score returns a number that often ties with another, and now and then needs all its digits.
func (g *generator) score() any {
	if g.oneIn(8) {
		return g.pick(g.NormFloat64(), g.Float64()*math.Pow10(g.IntN(60)-30), math.Float64frombits(g.Uint64()))
	}
	return g.float()
}

func (g *generator) scoreBound() any {
	return fmt.Sprintf("%s%v", g.pick("", "("), g.pick("-inf", "+inf", g.float(), g.float(), g.score()))
}

func (g *generator) lexBound() any {
	if g.oneIn(4) {
		return g.pick("-", "+")
	}
	return fmt.Sprintf("%s%v", g.pick("[", "("), g.member())
}

// zsetRange adds a command on a range, which is BYSCORE, BYLEX or, for "", of ranks.
func (g *generator) zsetRange(k key, by string, bound func() any) {
	ends := []any{bound(), bound()}
	kind, limit, withScores := any(by), g.maybe("LIMIT", g.pick(0, g.integer(), g.count()), g.pick(-1, g.integer(), g.count())), g.maybe("WITHSCORES")
	if by == "" {
		kind = nil
	}
	if by == "" && !g.oneIn(8) {
		limit = nil
	} else if by == "BYLEX" && !g.oneIn(8) {
		withScores = nil
	}
	switch g.IntN(8) {
	case 0, 1, 2:
		g.add("ZRANGE", k, ends, g.shuffled(kind, g.maybe("REV"), limit, withScores))
	case 3:
		g.add("ZRANGESTORE", g.key("zset"), k, ends, g.shuffled(kind, g.maybe("REV"), limit))
	case 4, 5:
		g.add(g.pick("ZRANGE", "ZREVRANGE").(string)+by, k, ends, g.shuffled(limit, withScores))
	case 6:
		g.add(map[string]string{"": "ZCOUNT", "BYSCORE": "ZCOUNT", "BYLEX": "ZLEXCOUNT"}[by], k, ends)
	default:
		g.add(map[string]string{"": "ZREMRANGEBYRANK", "BYSCORE": "ZREMRANGEBYSCORE", "BYLEX": "ZREMRANGEBYLEX"}[by], k, ends)
	}
}

func (g *generator) zsetPop(k key) {
	keys := g.some(3, func() any { return g.key("zset") })
	multi := []any{len(keys), keys, g.pick("MIN", "MAX"), g.maybe("COUNT", g.count())}
	switch g.IntN(4) {
	case 0:
		g.add(g.pick("ZPOPMIN", "ZPOPMAX"), k, g.maybe(g.count()))
	case 1:
		g.add(g.pick("BZPOPMIN", "BZPOPMAX"), keys, g.pick(0, 0.5))
	case 2:
		g.add("ZMPOP", multi)
	default:
		g.add("BZMPOP", g.pick(0, 0.5), multi)
	}
}

func (g *generator) zsetAlgebra(destination key) {
	plain := g.key("set")
	if g.oneIn(3) {
		g.add("SADD", plain, g.some(g.spread, g.member))
	}
	keys := g.some(4, func() any { return g.pick(g.key("zset"), g.key("zset"), plain) })
	var weights []any
	for range keys {
		weights = append(weights, g.pick(0, 1, -1, 0.1, g.float()))
	}
	name := g.pick("ZUNION", "ZINTER", "ZDIFF").(string)
	options := g.shuffled(g.maybe("WEIGHTS", weights), g.maybe("AGGREGATE", g.pick("SUM", "MIN", "max")))
	if name == "ZDIFF" && !g.oneIn(8) {
		options = nil
	}
	switch g.IntN(5) {
	case 0:
		g.add("ZINTERCARD", len(keys), keys, g.maybe("LIMIT", g.count()))
	case 1, 2:
		g.add(name, len(keys), keys, options, g.pick(nil, "WITHSCORES", "WITHSCORES"))
	default:
		g.add(name+"STORE", destination, len(keys), keys, options)
	}
}
