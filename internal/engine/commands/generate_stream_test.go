package commands_test

import (
	"fmt"
	"strconv"

	"github.com/slotkv/slotkv/test/resptest"
)

// A streamGenerator has a clock of its own, so that IDs rise without depending on the servers' clocks.
type streamGenerator struct {
	*generator
	clock int
}

const lastStreamID = "18446744073709551615-18446744073709551615"

func (g *streamGenerator) generate(with *generator) {
	g.generator = with
	k := g.stream()
	switch g.IntN(24) {
	case 0, 1, 2, 3, 4:
		for range g.pick(1, 1, 1, 8).(int) {
			add := g.addIntact
			if g.oneIn(8) { // A damaged ID may well be so high that no more can follow.
				add = g.add
			}
			add("XADD", k, g.rarely(g.shuffled(g.maybe("NOMKSTREAM"), g.trim())), g.newID(), g.pairs())
		}
	case 5:
		g.add("XTRIM", k, g.trim())
	case 6:
		g.add("XDEL", k, g.some(4, g.id))
	case 7:
		g.add(g.pick("XRANGE", "XREVRANGE"), k, g.end(), g.end(), g.maybe("COUNT", g.count()))
	case 8:
		g.add("XREAD", g.readOptions(), g.sources(func() any { return g.pick(0, "$", "+", g.id(), g.id()) }))
	case 9:
		g.add(g.pick([]any{"XLEN", k}, []any{"XINFO", "GROUPS", k}, []any{"XINFO", "CONSUMERS", k, g.group()}))
	case 10:
		g.add("XINFO", "STREAM", k, g.pick(nil, "FULL", []any{"FULL", "COUNT", g.count()}))
	case 11:
		g.rare(k)
	case 12, 13:
		g.add("XGROUP", "CREATE", k, g.group(), g.pick(0, "$", g.id()), g.shuffled(g.maybe("MKSTREAM"), g.entriesRead()))
	case 14, 15:
		if !g.compared {
			g.asRedis8(k)
		}
	default:
		g.consume(k)
	}
}

// asRedis8 adds a command that Valkey lacks.
func (g *streamGenerator) asRedis8(k any) {
	policy, ids := g.pick(nil, "KEEPREF", "DELREF", "acked", "ACKED"), g.some(6, g.id)
	switch g.IntN(6) {
	case 0:
		g.add("XDELEX", k, policy, "IDS", len(ids), ids)
	case 1:
		g.add("XACKDEL", k, g.group(), policy, "IDS", len(ids), ids)
	case 2:
		g.add("XTRIM", k, g.trim(), policy)
	case 3:
		g.addIntact("XADD", k, policy, g.trim(), g.newID(), g.pairs())
	case 4:
		g.add("XNACK", k, g.group(), g.pick("SILENT", "FAIL", "FATAL"), "IDS", len(ids), ids, g.maybe("FORCE"), g.extreme("RETRYCOUNT"))
	default:
		g.add("XREADGROUP", "GROUP", g.group(), g.consumer(), g.readOptions(), "CLAIM", g.counter(), g.rarely("NOACK"),
			g.sources(func() any { return ">" }))
	}
}

func (g *streamGenerator) consume(k any) {
	idle := g.pick(0, 0, 10_000_000)
	switch g.IntN(10) {
	case 0, 1, 2, 3:
		g.add("XREADGROUP", g.shuffled([]any{"GROUP", g.group(), g.consumer()}, g.readOptions(), g.rarely("NOACK")),
			g.sources(func() any { return g.pick(">", ">", ">", ">", 0, g.id()) }))
	case 4:
		g.add("XACK", k, g.group(), g.some(6, g.id))
	case 5:
		g.add("XPENDING", k, g.group(), g.pick(nil, []any{g.maybe("IDLE", idle), g.end(), g.end(), g.count(), g.maybe(g.consumer())}))
	case 6, 7:
		g.add("XCLAIM", k, g.group(), g.consumer(), idle, g.some(6, g.id), g.shuffled(
			g.maybe("FORCE"), g.maybe("JUSTID"), g.maybe("RETRYCOUNT", g.counter()), g.rarely("LASTID", g.id()),
			g.maybe(g.pick([]any{"IDLE", 50_000_000}, []any{"TIME", 1000 * g.unixSeconds()})),
			g.extreme(g.pick("IDLE", "TIME"))))
	case 8:
		g.add("XAUTOCLAIM", k, g.group(), g.consumer(), idle, g.end(), g.shuffled(g.maybe("COUNT", g.count()), g.maybe("JUSTID")))
	default:
		g.add("XGROUP", g.pick("CREATECONSUMER", "DELCONSUMER"), k, g.group(), g.consumer())
	}
}

func (g *streamGenerator) rare(k any) {
	switch g.IntN(8) {
	case 0:
		g.add("DEL", k)
	case 1:
		g.add("XGROUP", "DESTROY", k, g.group())
	case 2, 3:
		g.add("XGROUP", "SETID", k, g.group(), g.pick(0, "$", "-", g.id()), g.entriesRead())
	case 4:
		g.addIntact("CONFIG", "SET", "stream-node-max-entries", g.pick(0, 1, 3, 3, 10, 100))
		g.addIntact("CONFIG", "SET", "stream-node-max-bytes", g.pick(0, 100, 4096))
	default:
		g.add("XSETID", k, g.pick(g.id(), g.clock), g.shuffled(g.maybe("ENTRIESADDED", g.IntN(200)), g.maybe("MAXDELETEDID", g.id())),
			g.extreme("ENTRIESADDED"))
	}
}

func (g *streamGenerator) rarely(args ...any) any {
	if g.oneIn(8) {
		return args
	}
	return nil
}

func (g *streamGenerator) stream() any {
	if g.oneIn(4) {
		return g.key("stream")
	}
	return key("{a}stream0")
}

func (g *streamGenerator) group() any    { return g.pick("g", "g", "g", "streams", "") }
func (g *streamGenerator) consumer() any { return g.pick("ann", "bob", "cy", g.member()) }

func (g *streamGenerator) entriesRead() any {
	return g.pick(g.rarely("ENTRIESREAD", g.count()), g.extreme("ENTRIESREAD"))
}

// extreme may return an option with a value at some limit.
func (g *streamGenerator) extreme(option any) any {
	if g.compared {
		return nil
	}
	return g.maybe(option, g.counter())
}

func (g *streamGenerator) newID() any {
	g.clock += g.IntN(2)
	if !g.compared && g.oneIn(200) {
		return g.pick("*", "*", "9223372036854775808-*", fmt.Sprint(g.clock, "-18446744073709551615"), lastStreamID)
	}
	return g.pick(fmt.Sprint(g.clock, "-*"), fmt.Sprint(g.clock, "-*"), fmt.Sprint(g.clock, "-", g.IntN(3)), g.clock)
}

// id returns an ID near those added last.
func (g *streamGenerator) id() any {
	if g.oneIn(40) {
		return g.pick(0, "0-1", "1-", "-", "+", "1-2-3", "1-*", "18446744073709551616", "1-18446744073709551615", lastStreamID)
	}
	ms := max(0, g.clock+1-g.IntN(g.spread))
	return g.pick(ms, fmt.Sprint(ms, "-", g.IntN(2)))
}

func (g *streamGenerator) end() any { return g.pick("-", "+", g.id(), fmt.Sprint("(", g.id())) }

func (g *streamGenerator) pairs() any {
	if g.oneIn(3) {
		return g.some(3, func() any { return []any{g.member(), g.member()} })
	}
	return []any{"job", g.member(), 7, g.integer()}
}

func (g *streamGenerator) trim() any {
	sign := g.pick(nil, "=", "~", "~")
	return []any{g.pick([]any{"MAXLEN", sign, g.IntN(g.spread)}, []any{"MINID", sign, g.id()}), g.rarely("LIMIT", g.count())}
}

func (g *streamGenerator) readOptions() any {
	return g.shuffled(g.maybe("COUNT", g.count()), g.rarely("BLOCK", g.pick(0, 100)))
}

func (g *streamGenerator) sources(from func() any) any {
	keys := g.some(g.pick(1, 1, 3).(int), g.stream)
	args := []any{"STREAMS", keys}
	for range keys {
		args = append(args, from())
	}
	return args
}

// excuseStream allows for the two clocks in the replies of XPENDING and XINFO, and for the trees being of different kinds.
func excuseStream(name string, got, want *resptest.Reply) {
	allow := func(got, want *resptest.Reply) {
		a, _ := strconv.ParseInt(got.Text, 10, 64)
		b, _ := strconv.ParseInt(want.Text, 10, 64)
		if got.Kind == ':' && a >= 0 && b >= 0 && max(a-b, b-a) <= clockSlack.Milliseconds() {
			*got = *want
		}
	}
	if len(got.Items) != len(want.Items) {
		return
	}
	for i := range got.Items {
		g, w, label := &got.Items[i], &want.Items[i], name
		if name == "xinfo" && i%2 == 1 {
			label = want.Items[i-1].Text
		}
		switch rows := len(g.Items) > 2 && len(g.Items) == len(w.Items) && g.Items[len(g.Items)-1].Kind == ':'; label {
		case "xpending":
			if rows {
				allow(&g.Items[len(g.Items)-2], &w.Items[len(g.Items)-2])
			}
		case "pending":
			excuseStream("xpending", g, w)
		case "idle", "inactive", "seen-time", "active-time":
			allow(g, w)
		case "radix-tree-nodes":
			*g = *w
		default:
			excuseStream(name, g, w)
		}
	}
}
