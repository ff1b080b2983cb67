package commands

import (
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/zset"
)

func zsetPickCommands() []engine.Command {
	return []engine.Command{
		{Name: "zrandmember", Arity: -2, Flags: engine.ReadOnly, Keys: engine.KeyAt(1), ACL: engine.SortedSet, Run: zrandmember,
			Doc: doc("key [count [WITHSCORES]]", "Returns random members of a sorted set.", "O(log N) for each member returned")},
		{Name: "zscan", Arity: -3, Flags: engine.ReadOnly, Keys: engine.KeyAt(1), ACL: engine.SortedSet, Run: zscan,
			Doc: doc("key cursor [MATCH pattern] [COUNT count] [NOSCORES]", "Iterates over the members of a sorted set.", "O(count) for each call")},
	}
}

// ZRANDMEMBER key [count [WITHSCORES]]
//
// It picks up to count different members or, if count is negative, -count that may repeat.
func zrandmember(c *engine.Call) error {
	if len(c.Args) == 2 {
		return replyRandomMember(c)
	}
	count, withScores, err := parsePickCount(c, "withscores")
	if err != nil {
		return err
	}
	e, err := c.Find(1, zset.Type)
	set, shape := zset.Of(&e), shapeOf(c, withScores)
	switch {
	case err != nil:
		return err
	case count >= 0 || !e.Exists():
		n := min(int(max(count, 0)), set.Len())
		shape.begin(c, n)
		set.Sample(n, func(item zset.Item) { shape.reply(c, item) })
		return nil
	case -count > maxPicks:
		return engine.ErrLongReply
	}
	shape.begin(c, int(-count))
	for item := range set.Draws(int(-count)) {
		shape.reply(c, item)
		if c.ReplyTooLong() {
			return engine.ErrLongReply
		}
	}
	return nil
}

func replyRandomMember(c *engine.Call) error {
	e, err := c.Find(1, zset.Type)
	if set := zset.Of(&e); err == nil && e.Exists() {
		c.Reply.Bulk(set.At(rand.IntN(set.Len())).Member)
	} else {
		c.Reply.Null()
	}
	return err
}

// ZSCAN key cursor [MATCH pattern] [COUNT count] [NOSCORES]
func zscan(c *engine.Call) error {
	e, cursor, o, err := findScanned(c, zset.Type)
	if err != nil {
		return err
	}
	set, start, n := zset.Of(&e), c.Reply.Mark(), 0
	cursor = set.Scan(cursor, o.count, func(item zset.Item) {
		if !o.matches(item.Member) {
			return
		}
		c.Reply.Bulk(item.Member)
		n++
		if o.namesOnly {
			return
		}
		var room [32]byte
		n++
		if set.Packed() || math.IsInf(item.Score, 0) {
			c.Reply.Bulk(zset.AppendScore(room[:0], item.Score))
		} else { // here alone, Valkey prints 17 digits
			c.Reply.Bulk(strconv.AppendFloat(room[:0], item.Score, 'g', 17, 64))
		}
	})
	replyScan(c, start, n, cursor)
	return nil
}
