package commands

import (
	"bytes"
	"math"
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/zset"
)

func zsetCommands() []engine.Command {
	const (
		adds  = engine.Write | engine.DenyOOM | engine.Fast
		reads = engine.ReadOnly | engine.Fast
		each  = "O(log N) for each member"
	)
	key := engine.KeyAt(1)
	return slices.Concat(zsetRangeCommands(), zsetPopCommands(), zsetPickCommands(), zsetAlgebraCommands(), []engine.Command{
		{Name: "zadd", Arity: -4, Flags: adds, Keys: key.Use(engine.RW | engine.Update), Member: 3, ACL: engine.SortedSet, Run: zaddOptions{}.run,
			Doc: doc("key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]", "Adds members to a sorted set, or changes their scores.", each)},
		{Name: "zincrby", Arity: 4, Flags: adds, Keys: key, Member: 3, ACL: engine.SortedSet, Run: zaddOptions{incr: true}.run,
			Doc: doc("key increment member", "Adds to the score of a member.", "O(log N)")},
		{Name: "zrem", Arity: -3, Flags: engine.Write | engine.Fast, Keys: key.Use(engine.RW | engine.Delete), Member: 2,
			ACL: engine.SortedSet, Run: zrem,
			Doc: doc("key member [member ...]", "Removes members from a sorted set.", each)},
		{Name: "zcard", Arity: 2, Flags: reads, Keys: key.Use(engine.RO), ACL: engine.SortedSet, Run: zcard,
			Doc: doc("key", "Counts the members of a sorted set.", "O(1)")},
		{Name: "zscore", Arity: 3, Flags: reads, Keys: key, Member: 2, ACL: engine.SortedSet, Run: zscore(false),
			Doc: doc("key member", "Returns the score of a member.", "O(1)")},
		{Name: "zmscore", Arity: -3, Flags: reads, Keys: key, Member: 2, ACL: engine.SortedSet, Run: zscore(true),
			Doc: doc("key member [member ...]", "Returns the scores of members.", "O(1) for each member")},
		{Name: "zrank", Arity: -3, Flags: reads, Keys: key, Member: 2, ACL: engine.SortedSet, Run: zrank(false),
			Doc: doc("key member [WITHSCORE]", "Returns the rank of a member, counting from the lowest score.", "O(log N)")},
		{Name: "zrevrank", Arity: -3, Flags: reads, Keys: key, Member: 2, ACL: engine.SortedSet, Run: zrank(true),
			Doc: doc("key member [WITHSCORE]", "Returns the rank of a member, counting from the highest score.", "O(log N)")},
	})
}

func zsetLimits(c *engine.Call) zset.Limits {
	return zset.Limits{Items: c.Limits.ZSetPackedEntries, Member: c.Limits.ZSetPackedValue}
}

// zsetChanged is Changed for a sorted set, which may have lost its last member and so its key.
func zsetChanged(c *engine.Call, e *keyspace.Entry, event string) {
	c.Changed(e, engine.Event{Name: event, Class: engine.ZSetEvents})
	if !e.Exists() {
		c.Changed(e, deleted)
	}
}

// toScore is toFloat without hexadecimal numbers.
func toScore(arg []byte) (float64, bool) {
	if score, ok := zset.ParseShortScore(arg); ok {
		return score, true
	}
	score, ok := toFloat(arg)
	return score, ok && bytes.IndexByte(arg, 'x') < 0 && bytes.IndexByte(arg, 'X') < 0
}

type zaddOptions struct{ nx, xx, gt, lt, ch, incr bool }

// parse reads the options at the start of args, and returns the pairs of a score and a member after them.
func (o *zaddOptions) parse(args [][]byte) ([][]byte, error) {
	for len(args) > 0 && o.set(args[0]) {
		args = args[1:]
	}
	switch {
	case len(args) == 0 || len(args)%2 != 0:
		return nil, engine.ErrSyntax
	case o.nx && o.xx:
		return nil, engine.Error("ERR XX and NX options at the same time are not compatible")
	case o.gt && o.lt || o.nx && (o.gt || o.lt):
		return nil, engine.Error("ERR GT, LT, and/or NX options at the same time are not compatible")
	case o.incr && len(args) > 2:
		return nil, engine.Error("ERR INCR option supports a single increment-element pair")
	}
	return args, nil
}

func (o *zaddOptions) set(option []byte) bool {
	switch {
	case engine.Is(option, "nx"):
		o.nx = true
	case engine.Is(option, "xx"):
		o.xx = true
	case engine.Is(option, "gt"):
		o.gt = true
	case engine.Is(option, "lt"):
		o.lt = true
	case engine.Is(option, "ch"):
		o.ch = true
	case engine.Is(option, "incr"):
		o.incr = true
	default:
		return false
	}
	return true
}

// decide returns the score that a member is to get, which may be NaN, and whether the options allow it.
func (o *zaddOptions) decide(p *zset.Place, score float64) (float64, bool) {
	if !p.Exists {
		return score, !o.xx
	}
	if o.incr {
		score += p.Score
	}
	refused := o.nx || o.gt && score <= p.Score || o.lt && score >= p.Score
	return score, !refused
}

// ZADD key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...], and ZINCRBY, which implies INCR
func (o zaddOptions) run(c *engine.Call) error {
	pairs, err := o.parse(c.Args[2:])
	if err != nil {
		return err
	}
	items := make([]zset.Item, 0, 16)
	if n := len(pairs) / 2; n > cap(items) {
		room := newZSetResult()
		defer room.release()
		room.items = slices.Grow(room.items, n)[:n]
		items = room.items[:0]
	}
	for i := 0; i < len(pairs); i += 2 {
		score, ok := toScore(pairs[i])
		if !ok {
			return engine.ErrNotFloat
		}
		items = append(items, zset.Item{Member: pairs[i+1], Score: score})
	}
	return o.add(c, items)
}

// add puts items in the first argument's key, and replies.
func (o *zaddOptions) add(c *engine.Call, items []zset.Item) error {
	e, err := c.Find(1, zset.Type)
	if err != nil {
		return err
	}
	set := zset.Of(&e)
	limits, had, changed := set.Expect(len(items), zsetLimits(c)), set.Len(), 0
	if len(items) > 1 && !o.xx {
		changed = set.AddNew(items, 0, limits)
		items = items[changed:]
	}
	prefetchMembers(&e, len(items), func(i int) []byte { return items[i].Member })
	var last float64
	var allowed bool
	for _, item := range items {
		p := set.Find(item.Member)
		last, allowed = o.decide(&p, item.Score)
		switch {
		case !allowed:
		case math.IsNaN(last): // only with INCR, so nothing has changed
			return engine.Error("ERR resulting score is not a number (NaN)")
		case !p.Exists || last != p.Score:
			set.Put(&p, last, limits)
			changed++
		}
	}
	if changed > 0 && o.incr {
		zsetChanged(c, &e, "zincr")
	} else if changed > 0 {
		zsetChanged(c, &e, "zadd")
	}
	switch {
	case o.incr:
		replyScoreIf(c, allowed, last)
	case o.ch:
		c.Reply.Count(changed)
	default:
		c.Reply.Count(set.Len() - had)
	}
	return nil
}

func replyScore(c *engine.Call, score float64) {
	var room [32]byte
	c.Reply.FloatText(zset.AppendScore(room[:0], score))
}

func replyScoreIf(c *engine.Call, exists bool, score float64) {
	if exists {
		replyScore(c, score)
	} else {
		c.Reply.Null()
	}
}

// ZREM key member [member ...]
func zrem(c *engine.Call) error {
	e, err := c.Find(1, zset.Type)
	if err != nil {
		return err
	}
	set := zset.Of(&e)
	had := set.Len()
	prefetchWords(&e, c.Args[2:], 1)
	for _, member := range c.Args[2:] {
		if p := set.Find(member); p.Exists {
			set.Remove(&p)
		}
	}
	c.Reply.Count(had - set.Len())
	if set.Len() < had {
		zsetChanged(c, &e, "zrem")
	}
	return nil
}

// ZCARD key
func zcard(c *engine.Call) error {
	e, err := c.Find(1, zset.Type)
	if err == nil {
		c.Reply.Count(zset.Of(&e).Len())
	}
	return err
}

// ZSCORE key member, and ZMSCORE, which takes several
func zscore(several bool) func(*engine.Call) error {
	return func(c *engine.Call) error {
		e, err := c.Find(1, zset.Type)
		if err != nil {
			return err
		}
		if several {
			c.Reply.Array(len(c.Args) - 2)
			prefetchWords(&e, c.Args[2:], 1)
		}
		for _, member := range c.Args[2:] {
			p := zset.Of(&e).Find(member)
			replyScoreIf(c, p.Exists, p.Score)
		}
		return nil
	}
}

// ZRANK key member [WITHSCORE], and ZREVRANK
func zrank(reverse bool) func(*engine.Call) error {
	return func(c *engine.Call) error {
		withScore := len(c.Args) == 4
		if len(c.Args) > 4 {
			return c.Command.WrongArity()
		} else if withScore && !engine.Is(c.Args[3], "withscore") {
			return engine.ErrSyntax
		}
		e, err := c.Find(1, zset.Type)
		if err != nil {
			return err
		}
		set := zset.Of(&e)
		p := set.Find(c.Args[2])
		if !p.Exists {
			if withScore {
				c.Reply.NullArray()
			} else {
				c.Reply.Null()
			}
			return nil
		}
		rank := set.Rank(&p)
		if reverse {
			rank = set.Len() - 1 - rank
		}
		if withScore {
			c.Reply.Array(2)
		}
		c.Reply.Count(rank)
		if withScore {
			replyScore(c, p.Score)
		}
		return nil
	}
}
