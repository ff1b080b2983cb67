package commands_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// A family makes random commands.
type family struct {
	name string
	// generate adds a command, or a few that belong together.
	generate func(*generator)
	// own is set if Valkey lacks the commands.
	own bool
}

func families() []family {
	return []family{
		{name: "string", generate: generateString},
		{name: "transaction", generate: generateTransaction},
		{name: "bitmap", generate: generateBitmap},
		{name: "key", generate: generateKey},
		{name: "list", generate: generateList},
		{name: "hash", generate: generateHash},
		{name: "fields", generate: generateFieldDeadlines},
		{name: "set", generate: generateSet},
		{name: "stream", generate: new(streamGenerator).generate},
		{name: "sort", generate: generateSort},
		{name: "bloom", generate: generateBloom, own: true},
		{name: "cuckoo", generate: generateCuckoo, own: true},
		{name: "zset", generate: generateZSet},
		{name: "hll", generate: generateHLL},
		{name: "geo", generate: generateGeo},
		{name: "script", generate: generateScript},
	}
}

// A generator collects random commands. Its methods draw arguments from small pools, so that commands meet.
type generator struct {
	*rand.Rand
	// compared is set if Valkey gets the commands too, so that nothing may depend on chance or on the clock.
	compared bool
	forRedis bool     // it is Redis that gets them, undamaged and without what only Valkey takes
	families []family // of this round
	spread   int      // how many different members this round has
	commands [][]string
}

// A key is an argument that is never damaged.
type key string

// add adds a command, and now and then damages it. An argument is a string, a key, a number, nil for
// none, or a slice of arguments.
func (g *generator) add(args ...any) {
	words := flatten(args)
	if g.oneIn(16) && !g.forRedis {
		junk := g.pick("", "x", "0", "-1", "1.5", " 1", "+1", "01", "nan", "inf", "1e400", "a\r\nb",
			"9223372036854775807", "-9223372036854775808", "9223372036854775808")
		switch i := g.IntN(len(words)); {
		case i == 0 && len(words) > 1 && g.oneIn(2):
			words = words[:1+g.IntN(len(words)-1)]
		case i == 0:
			words = append(words, junk)
		default:
			if _, isKey := words[i].(key); !isKey {
				words[i] = junk
			}
		}
	}
	if g.oneIn(16) {
		words[0] = strings.ToLower(fmt.Sprint(words[0]))
	}
	g.addIntact(words...)
}

// addIntact adds a command as it is.
func (g *generator) addIntact(args ...any) {
	var words []string
	for _, arg := range flatten(args) {
		words = append(words, fmt.Sprint(arg))
	}
	g.commands = append(g.commands, words)
}

func flatten(args []any) (flat []any) {
	for _, arg := range args {
		switch arg := arg.(type) {
		case nil:
		case []any:
			flat = append(flat, flatten(arg)...)
		default:
			flat = append(flat, arg)
		}
	}
	return flat
}

// forget must follow a command that changes a key at random.
func (g *generator) forget(k key) {
	if g.compared {
		g.addIntact("DEL", k)
	}
}

// anyCommand adds the commands of one of the round's families.
func (g *generator) anyCommand() { g.families[g.IntN(len(g.families))].generate(g) }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// pick returns one of its arguments.
func (g *generator) pick(choices ...any) any { return choices[g.IntN(len(choices))] }

// maybe returns all its arguments, or more often none.
func (g *generator) maybe(args ...any) any {
	if g.oneIn(3) {
		return args
	}
	return nil
}

// some returns between one and most results of draw.
func (g *generator) some(most int, draw func() any) (args []any) {
	for range 1 + g.IntN(most) {
		args = append(args, draw())
	}
	return args
}

// shuffled returns its arguments in any order.
func (g *generator) shuffled(args ...any) []any {
	args = slices.Clone(args)
	g.Shuffle(len(args), func(i, j int) { args[i], args[j] = args[j], args[i] })
	return args
}

// key returns one of a family's keys, or rarely another's. Most share a slot that the rig moves.
func (g *generator) key(family string) key {
	if g.oneIn(25) {
		return g.anyKey()
	}
	return key(g.pick("{a}", "{a}", "{a}", "{a}", "{a}", "{a}", "{b}", "{c}").(string) + family + strconv.Itoa(g.IntN(3)))
}

// ownKey is key, but if compared it returns one that no other family changes.
func (g *generator) ownKey(family string) key {
	if g.compared {
		return key(fmt.Sprint("{a}own-", family, g.IntN(3)))
	}
	return g.key(family)
}

// anyKey returns a key of one of the round's families.
func (g *generator) anyKey() key { return g.key(g.families[g.IntN(len(g.families))].name) }

// member returns an element, field or member: an integer or a word, and rarely a long or odd one.
func (g *generator) member() any {
	switch n := g.IntN(g.spread); {
	case g.oneIn(60):
		return strings.Repeat("m", g.pick(15, 16, 17, 63, 64, 65, 127, 128, 300, 9000).(int))
	case g.oneIn(30):
		return g.pick("", "\x00", "\xff\xfe", "a b", "-0", "007", "1.0", g.edge())
	case n%2 == 0:
		return n - 4
	default:
		return "m" + strconv.Itoa(n)
	}
}

// edge returns an integer next to the limit of some width.
func (g *generator) edge() int64 {
	n := int64(1)<<g.pick(7, 8, 12, 15, 16, 23, 31, 32, 53, 62, 63).(int) - int64(g.IntN(2))
	return n * int64(1-2*g.IntN(2))
}

// integer returns a small integer, or rarely an edge.
func (g *generator) integer() any {
	if g.oneIn(12) {
		return g.edge()
	}
	return g.IntN(21) - 10
}

// counter returns a small count or, where Valkey is not compared, often one at or just below a limit.
func (g *generator) counter() any {
	if g.compared || g.oneIn(2) {
		return g.count()
	}
	return g.pick(g.edge(), math.MaxInt64-g.Int64N(3), math.MaxInt64-g.Int64N(3))
}

// index returns a place in a collection, counted from either end, that may lie outside it.
func (g *generator) index() any {
	return g.pick(0, -1, g.integer(), g.IntN(2*g.spread)-g.spread)
}

// count returns a small number of items.
func (g *generator) count() any { return g.pick(0, 1, 1, 2, 3, g.IntN(g.spread)) }

// float returns the text of a number, which is rarely an extreme one.
func (g *generator) float() any {
	if g.oneIn(12) {
		return g.pick("inf", "-inf", "+inf", "-0", "1e308", "-1e308", "1e-7", "3e21", "0.1", ".5", "5.", "1E2", g.edge())
	}
	return float64(g.IntN(81)-40) / 4
}

// pattern returns a glob pattern for keys or members.
func (g *generator) pattern() any {
	return g.pick("*", "m*", "*1", "?", "*[0-2]", "*[^1]", "{a}*", "m\\1", "[", "")
}

// seconds returns a time to live. If compared, it is long, and far from any other.
func (g *generator) seconds() int64 {
	if g.forRedis { // which takes no field's deadline that is thousands of years away
		return 1000 * (1 + g.Int64N(1e7))
	}
	if g.compared {
		return 1000 * (1 + g.Int64N(1e9))
	}
	if g.oneIn(20) {
		return math.MaxInt64/1000 - 1<<g.IntN(34)
	}
	return 1 + g.Int64N(3)
}

// unixSeconds returns a deadline, long past or far off, that may well equal another.
func (g *generator) unixSeconds() int64 {
	if !g.compared && g.oneIn(10) {
		return g.pick(int64(0), int64(-1), int64(math.MaxInt64/1000)).(int64)
	}
	return g.pick(int64(1000), int64(5e9), int64(6e9), int64(7e9)).(int64)
}
