package commands

import (
	"math"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/stream"
)

func xinfoCommand() engine.Command {
	key := engine.KeyAt(2)
	return engine.Command{Name: "xinfo", Arity: -2, ACL: engine.Stream, Doc: doc("", "Describes a stream and its consumer groups.", ""), Subcommands: []engine.Command{
		{Name: "stream", Arity: -3, Flags: engine.ReadOnly, Keys: key, ACL: engine.Stream, Run: xinfoStream,
			Doc: doc("key [FULL [COUNT count]]", "Describes a stream, and with FULL all its groups and consumers.", "O(log n), or the size of the reply")},
		{Name: "groups", Arity: 3, Flags: engine.ReadOnly, Keys: key, ACL: engine.Stream, Run: xinfoGroups,
			Doc: doc("key", "Describes the groups of a stream.", "O(groups)")},
		{Name: "consumers", Arity: 4, Flags: engine.ReadOnly, Keys: key, ACL: engine.Stream, Run: xinfoConsumers,
			Doc: doc("key group", "Describes the consumers of a group.", "O(consumers)")},
	}}
}

func replyNamedInt[N int | int64](c *engine.Call, name string, n N) {
	c.Reply.String(name)
	c.Reply.Int(int64(n))
}

func replyNamedID(c *engine.Call, name string, id stream.ID) {
	c.Reply.String(name)
	replyID(c, id)
}

// replyNamedMap starts a map of so many fields, of which the first is the name.
func replyNamedMap(c *engine.Call, fields int, name []byte) {
	c.Reply.Map(fields)
	c.Reply.String("name")
	c.Reply.Bulk(name)
}

// XINFO STREAM key [FULL [COUNT count]]
func xinfoStream(c *engine.Call) error {
	e, err := findStream(c, 2)
	if err != nil {
		return err
	}
	s, args := stream.Of(&e), c.Args[3:]
	if len(args) > 0 {
		return xinfoFull(c, s, args)
	}
	replyTotals(c, s, 3)
	replyNamedInt(c, "groups", s.GroupCount())
	replyEnd := func(name string, cursor stream.Cursor) {
		c.Reply.String(name)
		if cursor.Next() {
			replyEntry(c, &cursor.Entry)
		} else {
			c.Reply.Null()
		}
	}
	replyEnd("first-entry", s.Range(stream.ID{}, stream.MaxID))
	replyEnd("last-entry", s.Reverse(stream.ID{}, stream.MaxID))
	return nil
}

// replyTotals starts a map that has so many more fields.
func replyTotals(c *engine.Call, s stream.Stream, more int) {
	c.Reply.Map(7 + more)
	replyNamedInt(c, "length", s.Len)
	replyNamedInt(c, "radix-tree-keys", s.Blocks())
	replyNamedInt(c, "radix-tree-nodes", s.IndexNodes())
	replyNamedID(c, "last-generated-id", s.Last)
	replyNamedID(c, "max-deleted-entry-id", s.MaxDeleted)
	replyNamedInt(c, "entries-added", s.Added)
	replyNamedID(c, "recorded-first-entry-id", s.First)
}

func xinfoFull(c *engine.Call, s stream.Stream, args [][]byte) error {
	if !engine.Is(args[0], "full") || len(args) != 1 && (len(args) != 3 || !engine.Is(args[1], "count")) {
		return subcommandSyntax(c, "XINFO")
	}
	most := int64(10)
	if len(args) == 3 {
		switch n, err := parseInt(args[2]); {
		case err != nil:
			return err
		case n == 0:
			most = math.MaxInt64
		case n > 0:
			most = n
		}
	}
	replyTotals(c, s, 2)
	c.Reply.String("entries")
	replyEntries(c, s.Range(stream.ID{}, stream.MaxID), most)
	c.Reply.String("groups")
	c.Reply.Array(s.GroupCount())
	for g := range s.Groups() {
		replyNamedMap(c, 7, g.Name())
		replyProgress(c, g)
		replyPendingList(c, g, stream.Consumer{}, g.PendingCount(), most)
		c.Reply.String("consumers")
		c.Reply.Array(g.ConsumerCount())
		for consumer := range g.Consumers() {
			replyNamedMap(c, 5, consumer.Name())
			replyNamedInt(c, "seen-time", consumer.Seen)
			replyNamedInt(c, "active-time", consumer.Active)
			replyPendingList(c, g, consumer, consumer.PendingCount(), most)
		}
	}
	if c.ReplyTooLong() {
		return engine.ErrLongReply
	}
	return nil
}

func replyProgress(c *engine.Call, g stream.Group) {
	replyKnown := func(name string, n int64, known bool) {
		c.Reply.String(name)
		if known {
			c.Reply.Int(n)
		} else {
			c.Reply.Null()
		}
	}
	replyNamedID(c, "last-delivered-id", g.Delivered)
	replyKnown("entries-read", g.Read, g.Read != stream.Unknown)
	lag, known := g.Lag()
	replyKnown("lag", lag, known)
}

// replyPendingList lists up to most of the count pending entries of a consumer, or of the whole group.
func replyPendingList(c *engine.Call, g stream.Group, of stream.Consumer, count int, most int64) {
	replyNamedInt(c, "pel-count", count)
	c.Reply.String("pending")
	c.Reply.Array(int(min(int64(count), most)))
	for p := range g.PendingFrom(stream.ID{}, of) {
		most--
		if most < 0 || c.ReplyTooLong() {
			break
		}
		if of == p.Consumer {
			c.Reply.Array(3)
			replyID(c, p.ID)
		} else {
			c.Reply.Array(4)
			replyID(c, p.ID)
			c.Reply.Bulk(p.Consumer.Name())
		}
		c.Reply.Int(p.Time)
		c.Reply.Int(p.Count)
	}
}

// XINFO GROUPS key
func xinfoGroups(c *engine.Call) error {
	e, err := findStream(c, 2)
	if err != nil {
		return err
	}
	s := stream.Of(&e)
	c.Reply.Array(s.GroupCount())
	for g := range s.Groups() {
		replyNamedMap(c, 6, g.Name())
		replyNamedInt(c, "consumers", g.ConsumerCount())
		replyNamedInt(c, "pending", g.PendingCount())
		replyProgress(c, g)
	}
	return nil
}

// XINFO CONSUMERS key group
func xinfoConsumers(c *engine.Call) error {
	_, g, err := findSubcommandGroup(c, engine.ErrNoSuchKey)
	if err != nil {
		return err
	}
	c.Reply.Array(g.ConsumerCount())
	for consumer := range g.Consumers() {
		inactive := int64(stream.Unknown)
		if consumer.Active != stream.Unknown {
			inactive = max(0, c.Now()-consumer.Active)
		}
		replyNamedMap(c, 4, consumer.Name())
		replyNamedInt(c, "pending", consumer.PendingCount())
		replyNamedInt(c, "idle", max(0, c.Now()-consumer.Seen))
		replyNamedInt(c, "inactive", inactive)
	}
	return nil
}
