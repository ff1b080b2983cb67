package commands

import (
	"math"
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

func stringCommands() []engine.Command {
	const (
		reads    = engine.ReadOnly | engine.Fast
		stores   = engine.Write | engine.DenyOOM
		deadline = "EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds"
	)
	one, pairs := engine.KeyAt(1), engine.Keys{First: 1, Last: -1, Step: 2}
	return slices.Concat(stringEditCommands(), []engine.Command{
		{Name: "get", Arity: 2, Flags: reads, Keys: one, ACL: engine.String, Run: get,
			Doc: doc("key", "Returns a string.", "O(1)")},
		{Name: "mget", Arity: -2, Flags: reads, Keys: engine.KeyRange(1, -1), ACL: engine.String, Tips: engine.MultiShard, Run: mget,
			Doc: doc("key [key ...]", "Returns several strings, with nil for a key that holds none.", "O(keys)")},
		{Name: "getdel", Arity: 2, Flags: engine.Write | engine.Fast, Keys: one.Use(engine.RW | engine.Access | engine.Delete),
			ACL: engine.String, Run: getdel,
			Doc: doc("key", "Returns a string and deletes its key.", "O(1)")},
		{Name: "getex", Arity: -2, Flags: engine.Write | engine.Fast, Keys: one, ACL: engine.String, Run: getex,
			Doc: doc("key ["+deadline+" | PERSIST]", "Returns a string and changes its deadline.", "O(1)")},
		{Name: "set", Arity: -3, Flags: stores | engine.Brief, Keys: one, NarrowUse: setKeyUse, ACL: engine.String, Run: set,
			Doc: doc("key value [NX | XX | "+comparisonSyntax+"] [GET] ["+deadline+" | KEEPTTL]", "Sets a key of any type to a string.", "O(1)")},
		{Name: "setnx", Arity: 3, Flags: stores | engine.Fast, Keys: one.Use(engine.OW | engine.Insert), ACL: engine.String, Run: msetnx,
			Doc: doc("key value", "Sets a key that does not exist.", "O(1)")},
		{Name: "setex", Arity: 4, Flags: stores | engine.Brief, Keys: one.Use(engine.OW | engine.Update), ACL: engine.String, Run: inSeconds.setex,
			Doc: doc("key seconds value", "Is SET with EX.", "O(1)")},
		{Name: "psetex", Arity: 4, Flags: stores | engine.Brief, Keys: one.Use(engine.OW | engine.Update),
			ACL: engine.String, Run: inMilliseconds.setex,
			Doc: doc("key milliseconds value", "Is SET with PX.", "O(1)")},
		{Name: "getset", Arity: 3, Flags: stores | engine.Fast, Keys: one, ACL: engine.String, Run: getset,
			Doc: doc("key value", "Is SET with GET.", "O(1)")},
		{Name: "mset", Arity: -3, Flags: stores, Keys: pairs.Use(engine.OW | engine.Update),
			ACL: engine.String, Tips: engine.MultiShard | engine.AllSucceeded, Run: mset,
			Doc: doc("key value [key value ...]", "Sets several keys at once.", "O(keys)")},
		{Name: "msetnx", Arity: -3, Flags: stores, Keys: pairs.Use(engine.OW | engine.Insert), ACL: engine.String, Run: msetnx,
			Doc: doc("key value [key value ...]", "Is MSET if none of the keys exists.", "O(keys)")},
		{Name: "msetex", Arity: -4, Flags: stores, Keys: engine.Keys{Counted: 1, Step: 2}.Use(engine.OW | engine.Update),
			ACL: engine.String, Tips: engine.MultiShard | engine.AllSucceeded, Run: msetex,
			Doc: doc("numkeys key value [key value ...] [NX | XX] ["+deadline+" | KEEPTTL]",
				"Sets several keys with one deadline: all of them, or none.", "O(keys)")},
		{Name: "delifeq", Arity: 3, Flags: engine.Write | engine.Fast, Keys: one.Use(engine.RM | engine.Delete), ACL: engine.String, Run: delifeq,
			Doc: doc("key value", "Deletes a key that holds the given string.", "O(1)")},
		{Name: "delex", Arity: -2, Flags: engine.Write | engine.Fast, Keys: one.Use(engine.RW | engine.Delete), ACL: engine.String, Run: delex,
			Doc: doc("key ["+comparisonSyntax+"]", "Deletes a key if its string meets a condition.", "O(1), or O(bytes) with a digest")},
		{Name: "digest", Arity: 2, Flags: reads, Keys: one, ACL: engine.String, Run: digestString,
			Doc: doc("key", "Returns the XXH3 hash of a string, for IFDEQ and IFDNE.", "O(bytes)")},
		{Name: "lcs", Arity: -3, Flags: engine.ReadOnly, Keys: engine.KeyRange(1, 2), ACL: engine.String, Run: lcs,
			Doc: doc("key1 key2 [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]",
				"Finds the longest common subsequence of two strings.", "O(product of the lengths)")},
	})
}

func stringEvent(name string) engine.Event {
	return engine.Event{Name: name, Class: engine.StringEvents}
}

// stringOf returns the bytes of a string, which for a missing key are none.
func stringOf(e *keyspace.Entry) []byte {
	if !e.Exists() {
		return nil
	}
	return e.Payload()
}

// GET key
func get(c *engine.Call) error {
	e := c.Key(1)
	if !e.Exists() || e.Form() != keyspace.PlainString {
		return replyString(c, &e)
	}
	c.ReplyPayload(&e)
	return nil
}

func replyString(c *engine.Call, e *keyspace.Entry) error {
	switch {
	case !e.Exists():
		c.Reply.Null()
	case e.Form() != keyspace.PlainString:
		return engine.ErrWrongType
	default:
		c.Reply.Bulk(e.Payload())
	}
	return nil
}

// MGET key [key ...]
func mget(c *engine.Call) error {
	c.Reply.Array(len(c.Args) - 1)
	for i := 1; i < len(c.Args); i++ {
		if c.ReplyTooLong() {
			return engine.ErrLongReply
		}
		c.PrefetchKeys(i, 1, 1)
		if e := c.Key(i); replyString(c, &e) != nil {
			c.Reply.Null()
		}
	}
	return nil
}

// GETDEL key
func getdel(c *engine.Call) error {
	e := c.Key(1)
	c.CountRead(&e)
	if err := replyString(c, &e); err != nil || !e.Exists() {
		return err
	}
	e.Delete()
	c.Changed(&e, deleted)
	return nil
}

// GETEX key [EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds | PERSIST]
func getex(c *engine.Call) error {
	var o setOptions
	if err := o.parse(c.Args[2:], "persist"); err != nil || o.ifMissing || o.ifExists || o.get || o.comparison.given {
		return engine.ErrSyntax
	}
	deadline, err := o.deadline(c)
	if err != nil {
		return err
	}
	e := c.Key(1)
	c.CountRead(&e)
	if err := replyString(c, &e); err != nil || !e.Exists() {
		return err
	}
	if o.untimed {
		removeDeadline(c, &e)
	} else if o.unit != nil {
		giveDeadline(c, &e, deadline)
	}
	return nil
}

// MSET key value [key value ...]
func mset(c *engine.Call) error {
	if len(c.Args)%2 == 0 {
		return c.Command.WrongArity()
	}
	setPairs(c)
	c.Reply.OK()
	return nil
}

// MSETNX key value [key value ...], SETNX key value
func msetnx(c *engine.Call) error {
	if len(c.Args)%2 == 0 {
		return c.Command.WrongArity()
	}
	for i := 1; i < len(c.Args); i += 2 {
		if e := c.Key(i); e.Exists() {
			c.Reply.Int(0)
			return nil
		}
	}
	setPairs(c)
	c.Reply.Int(1)
	return nil
}

// MSETEX numkeys key value [key value ...] [NX | XX] [EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds | KEEPTTL]
func msetex(c *engine.Call) error {
	n, err := parseInt(c.Args[1])
	if err != nil || n < 1 || n > math.MaxInt32 {
		return engine.Error("ERR invalid numkeys value or out of range")
	}
	var o setOptions
	end := 2 + 2*int(n)
	if end > len(c.Args) || o.parse(c.Args[end:], "keepttl") != nil || o.get || o.comparison.given {
		return engine.ErrSyntax
	}
	deadline, err := o.deadline(c)
	if err != nil {
		return err
	}
	for i := 2; i < end && (o.ifMissing || o.ifExists); i += 2 {
		if e := c.Key(i); e.Exists() != o.ifExists {
			c.Reply.Int(0)
			return nil
		}
	}
	for i := 2; i < end; i += 2 {
		e := c.Key(i)
		o.store(c, &e, c.Args[i+1], deadline, true)
	}
	c.Reply.Int(1)
	return nil
}

func setPairs(c *engine.Call) {
	for i := 1; i < len(c.Args); i += 2 {
		c.PrefetchKeys(i, 1, 2)
		e := c.Key(i)
		e.Set(keyspace.PlainString, c.Args[i+1], keyspace.NoDeadline)
		c.Changed(&e, stringEvent("set"))
	}
}
