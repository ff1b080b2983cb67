package commands

import (
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/zset"
)

func zsetRangeCommands() []engine.Command {
	const (
		counts  = engine.ReadOnly | engine.Fast
		limit   = " [LIMIT offset count]"
		options = " start stop [BYSCORE|BYLEX] [REV]" + limit
		cost    = "O(log N + M) for M members in the result"
		removal = "O(log N + M) for M members removed"
	)
	key := engine.KeyAt(1)
	return []engine.Command{
		{Name: "zrange", Arity: -4, Flags: engine.ReadOnly, Keys: key, ACL: engine.SortedSet, Run: zrangeQuery{open: true}.reply,
			Doc: doc("key"+options+" [WITHSCORES]", "Returns the members in a range of ranks, scores or names.", cost)},
		{Name: "zrangestore", Arity: -5, Flags: engine.Write | engine.DenyOOM, Keys: engine.KeyRange(1, 2).Use(engine.OW|engine.Update, engine.RO|engine.Access),
			ACL: engine.SortedSet, Run: zrangestore,
			Doc: doc("destination source"+options, "Stores the members in a range of ranks, scores or names.", "O(log N + M log M) for M members in the result")},
		{Name: "zrevrange", Arity: -4, Flags: engine.ReadOnly, Keys: key, ACL: engine.SortedSet, Run: zrangeQuery{reverse: true}.reply,
			Doc: doc("key start stop [WITHSCORES]", "Is ZRANGE with REV.", cost)},
		{Name: "zrangebyscore", Arity: -4, Flags: engine.ReadOnly, Keys: key, ACL: engine.SortedSet, Run: zrangeQuery{kind: byScore}.reply,
			Doc: doc("key min max [WITHSCORES]"+limit, "Is ZRANGE with BYSCORE.", cost)},
		{Name: "zrevrangebyscore", Arity: -4, Flags: engine.ReadOnly, Keys: key, ACL: engine.SortedSet, Run: zrangeQuery{kind: byScore, reverse: true}.reply,
			Doc: doc("key max min [WITHSCORES]"+limit, "Is ZRANGE with BYSCORE REV.", cost)},
		{Name: "zrangebylex", Arity: -4, Flags: engine.ReadOnly, Keys: key, ACL: engine.SortedSet, Run: zrangeQuery{kind: byLex}.reply,
			Doc: doc("key min max"+limit, "Is ZRANGE with BYLEX.", cost)},
		{Name: "zrevrangebylex", Arity: -4, Flags: engine.ReadOnly, Keys: key, ACL: engine.SortedSet, Run: zrangeQuery{kind: byLex, reverse: true}.reply,
			Doc: doc("key max min"+limit, "Is ZRANGE with BYLEX REV.", cost)},
		{Name: "zcount", Arity: 4, Flags: counts, Keys: key, ACL: engine.SortedSet, Run: byScore.count,
			Doc: doc("key min max", "Counts the members in a range of scores.", "O(log N)")},
		{Name: "zlexcount", Arity: 4, Flags: counts, Keys: key, ACL: engine.SortedSet, Run: byLex.count,
			Doc: doc("key min max", "Counts the members in a range of names, where all scores are equal.", "O(log N)")},
		{Name: "zremrangebyrank", Arity: 4, Flags: engine.Write, Keys: key.Use(engine.RW | engine.Delete),
			ACL: engine.SortedSet, Run: byRank.remove,
			Doc: doc("key start stop", "Removes the members in a range of ranks.", removal)},
		{Name: "zremrangebyscore", Arity: 4, Flags: engine.Write, Keys: key.Use(engine.RW | engine.Delete),
			ACL: engine.SortedSet, Run: byScore.remove,
			Doc: doc("key min max", "Removes the members in a range of scores.", removal)},
		{Name: "zremrangebylex", Arity: 4, Flags: engine.Write, Keys: key.Use(engine.RW | engine.Delete), ACL: engine.SortedSet, Run: byLex.remove,
			Doc: doc("key min max", "Removes the members in a range of names, where all scores are equal.", removal)},
	}
}

// A zrangeQuery is what a command's name, and then its options, say about a range.
type zrangeQuery struct {
	kind          rangeKind
	reverse       bool
	open          bool // the name leaves those two to the options
	stores        bool
	withScores    bool
	offset, count int64 // a count below zero means all
}

func (q *zrangeQuery) parseOptions(args [][]byte) (err error) {
	for q.count = -1; len(args) > 0; args = args[1:] {
		switch option := args[0]; {
		case !q.stores && engine.Is(option, "withscores"):
			q.withScores = true
		case len(args) > 2 && engine.Is(option, "limit"):
			q.offset, err = parseInt(args[1])
			if err != nil {
				return err
			}
			q.count, err = parseInt(args[2])
			if err != nil {
				return err
			}
			args = args[2:]
		case q.open && !q.reverse && engine.Is(option, "rev"):
			q.reverse = true
		case q.open && q.kind == byRank && engine.Is(option, "byscore"):
			q.kind = byScore
		case q.open && q.kind == byRank && engine.Is(option, "bylex"):
			q.kind = byLex
		default:
			return engine.ErrSyntax
		}
	}
	switch {
	case q.kind == byRank && q.count != -1:
		return engine.Error("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX")
	case q.kind == byLex && q.withScores:
		return engine.Error("ERR syntax error, WITHSCORES not supported in combination with BYLEX")
	}
	return nil
}

// find reads "key start stop [option ...]" from an argument on, and returns the ranks that they select.
func (q *zrangeQuery) find(c *engine.Call, at int) (e keyspace.Entry, from, to int, err error) {
	if err = q.parseOptions(c.Args[at+3:]); err != nil {
		return e, 0, 0, err
	}
	low, high := c.Args[at+1], c.Args[at+2]
	if q.reverse && q.kind != byRank {
		low, high = high, low
	}
	r, err := q.kind.parse(low, high)
	if err != nil {
		return e, 0, 0, err
	}
	if e, err = c.Find(at, zset.Type); err != nil {
		return e, 0, 0, err
	}
	from, to = r.ranks(zset.Of(&e), q.reverse)
	if q.kind != byRank {
		from, to = q.limit(zset.Of(&e), from, to)
	}
	return e, from, to, nil
}

// limit applies LIMIT. As in Valkey, a negative offset selects nothing of a packed set, and in a big one
// counts from the end of the range.
func (q *zrangeQuery) limit(set zset.Set, from, to int) (int, int) {
	skip := int(q.offset)
	if skip < 0 && !set.Packed() {
		skip += to - from
	}
	if skip < 0 || skip >= to-from {
		return 0, 0
	}
	n := to - from - skip
	if q.count >= 0 {
		n = min(n, int(q.count))
	}
	if q.reverse {
		return to - skip - n, to - skip
	}
	return from + skip, from + skip + n
}

// ZRANGE key start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count] [WITHSCORES], and its older spellings
func (q zrangeQuery) reply(c *engine.Call) error {
	e, from, to, err := q.find(c, 1)
	if err == nil {
		shapeOf(c, q.withScores).replyRange(c, zset.Of(&e), from, to, q.reverse)
	}
	return err
}

// ZRANGESTORE destination source start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count]
//
// The log gets ranks, because a negative offset, or a range of names where scores differ, depends on
// how the set is laid out.
func zrangestore(c *engine.Call) error {
	q := zrangeQuery{open: true, stores: true}
	e, from, to, err := q.find(c, 2)
	if err != nil {
		return err
	}
	result := newZSetResult()
	defer result.release()
	result.items = slices.Grow(result.items, to-from)
	for item := range zset.Of(&e).Range(from, to, false) {
		result.add(item)
	}
	if result.store(c) && q.kind != byRank {
		start, stop := rankArgs(from, to)
		c.LogAs("zrangestore", c.Args[1], c.Args[2], start, stop)
	}
	return nil
}

// ZCOUNT key min max, and ZLEXCOUNT
func (kind rangeKind) count(c *engine.Call) error {
	_, from, to, err := (&zrangeQuery{kind: kind}).find(c, 1)
	if err == nil {
		c.Reply.Count(to - from)
	}
	return err
}

// ZREMRANGEBYRANK key start stop, ZREMRANGEBYSCORE and ZREMRANGEBYLEX, which logs ranks as ZRANGESTORE does
func (kind rangeKind) remove(c *engine.Call) error {
	e, from, to, err := (&zrangeQuery{kind: kind}).find(c, 1)
	if err != nil {
		return err
	}
	c.Reply.Count(to - from)
	if from == to {
		return nil
	}
	zset.Of(&e).RemoveRange(from, to)
	zsetChanged(c, &e, c.Command.Name)
	if kind == byLex {
		start, stop := rankArgs(from, to)
		c.LogAs("zremrangebyrank", e.Key, start, stop)
	}
	return nil
}
