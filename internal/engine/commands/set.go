package commands

import (
	"bytes"
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/dict"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

// SPOP logs an SREM whenever it has gathered this many members, or bytes.
const (
	spopBatchMembers = 1024
	spopBatchBytes   = 64 << 10
)

func setCommands() []engine.Command {
	const read, shrink = engine.ReadOnly | engine.Fast, engine.Write | engine.Fast
	key := engine.KeyAt(1)
	return slices.Concat(setAlgebraCommands(), []engine.Command{
		{Name: "sadd", Arity: -3, Flags: engine.Write | engine.DenyOOM | engine.Fast, Keys: key.Use(engine.RW | engine.Insert), Member: 2,
			ACL: engine.Set, Run: sadd,
			Doc: doc("key member [member ...]", "Adds members, and counts the new ones.", "O(1) for each member")},
		{Name: "srem", Arity: -3, Flags: shrink, Keys: key.Use(engine.RW | engine.Delete), Member: 2, ACL: engine.Set, Run: srem,
			Doc: doc("key member [member ...]", "Removes members.", "O(1) for each member")},
		{Name: "smove", Arity: 4, Flags: shrink, Keys: engine.KeyRange(1, 2).Use(engine.RW|engine.Access|engine.Delete, engine.RW|engine.Insert),
			ACL: engine.Set, Run: smove,
			Doc: doc("source destination member", "Moves a member from one set to another.", "O(1)")},
		{Name: "spop", Arity: -2, Flags: shrink, Keys: key.Use(engine.RW | engine.Access | engine.Delete), ACL: engine.Set, Run: spop,
			Doc: doc("key [count]", "Removes random members and returns them.", "O(N) for N members returned")},
		{Name: "scard", Arity: 2, Flags: read, Keys: key.Use(engine.RO), ACL: engine.Set, Run: withSet(dictLen),
			Doc: doc("key", "Returns the number of members.", "O(1)")},
		{Name: "sismember", Arity: 3, Flags: read, Keys: key.Use(engine.RO), Member: 2, ACL: engine.Set, Run: withSet(dictContains),
			Doc: doc("key member", "Tells whether a string is a member.", "O(1)")},
		{Name: "smismember", Arity: -3, Flags: read, Keys: key, Member: 2, ACL: engine.Set, Run: withSet(smismember),
			Doc: doc("key member [member ...]", "Tells which of some strings are members.", "O(1) for each member")},
		{Name: "smembers", Arity: 2, Flags: engine.ReadOnly, Keys: key, ACL: engine.Set, Run: withSet(smembers),
			Doc: doc("key", "Returns all members.", "O(N) for N members")},
		{Name: "srandmember", Arity: -2, Flags: engine.ReadOnly, Keys: key, ACL: engine.Set, Run: srandmember,
			Doc: doc("key [count]", "Returns random members. A negative count allows repeats.", "O(N) for N members returned")},
		{Name: "sscan", Arity: -3, Flags: engine.ReadOnly, Keys: key, ACL: engine.Set, Run: scanDict(dict.Set),
			Doc: doc("key cursor [MATCH pattern] [COUNT count]", "Returns some members, and the next cursor.", "O(count)")},
	})
}

func setLimits(c *engine.Call) dict.Limits {
	return dict.Limits{Names: c.Limits.SetPackedEntries, Length: c.Limits.SetPackedValue, Ints: c.Limits.SetIntsetEntries}
}

func setEvent(name string) engine.Event { return engine.Event{Name: name, Class: engine.SetEvents} }

func withSet(read dictReader) func(*engine.Call) error { return withDict(dict.Set, read) }

// SADD key member [member ...]
func sadd(c *engine.Call) error {
	e, err := c.Find(1, dict.Set)
	if err != nil {
		return err
	}
	c.Reply.Count(addSetMembers(c, &e, c.Args[2:]))
	return nil
}

func addSetMembers(c *engine.Call, e *keyspace.Entry, members [][]byte) (added int) {
	prefetchWords(e, members, 1)
	added = dict.Of(e).PutAll(dict.Set, members, setLimits(c))
	if added > 0 {
		c.Changed(e, setEvent("sadd"))
	}
	return added
}

// SREM key member [member ...]
func srem(c *engine.Call) error {
	e, err := c.Find(1, dict.Set)
	if err != nil {
		return err
	}
	removeFromDict(c, &e, setEvent("srem"))
	return nil
}

// SMOVE source destination member
func smove(c *engine.Call) error {
	from, fromErr := c.Find(1, dict.Set)
	to, toErr := c.Find(2, dict.Set)
	switch {
	case !from.Exists():
		c.Reply.Flag(false)
	case fromErr != nil || toErr != nil:
		return engine.ErrWrongType
	case bytes.Equal(from.Key, to.Key):
		c.Reply.Flag(dict.Of(&from).Contains(c.Args[3]))
	case dict.Of(&from).Remove(c.Args[3]):
		dictShrank(c, &from, setEvent("srem"))
		addSetMembers(c, &to, c.Args[3:])
		c.Reply.Flag(true)
	default:
		c.Reply.Flag(false)
	}
	return nil
}

// SPOP key [count]
//
// It is logged as SREM, or as DEL if it takes the whole set.
func spop(c *engine.Call) (err error) {
	count, counted := int64(1), len(c.Args) > 2
	if len(c.Args) > 3 {
		return engine.ErrSyntax
	}
	if counted {
		if count, err = parseAtLeast(c.Args[2], 0, "ERR value is out of range, must be positive"); err != nil {
			return err
		}
	}
	e, err := c.Find(1, dict.Set)
	if err != nil {
		return err
	}
	from := dict.Of(&e)
	n := int(min(count, int64(from.Len())))
	if counted {
		c.Reply.Set(n)
	} else if n == 0 {
		c.Reply.Null()
	}
	switch {
	case n == 0:
	case n == from.Len():
		replyDictNames(c, from)
		c.Changed(&e, setEvent("spop"))
		e.Delete()
		c.Changed(&e, deleted)
		c.LogAs("DEL", e.Key)
	default:
		popSetMembers(c, from, n)
		c.Changed(&e, setEvent("spop"))
	}
	return nil
}

func popSetMembers(c *engine.Call, from dict.Dict, n int) {
	if n == 1 { // with nothing on the heap
		c.LogAs("SREM", c.Args[1], popSetMember(c, from, make([]byte, 0, 128)))
		return
	}
	var text []byte
	for args := [][]byte{c.Args[1]}; n > 0; n-- {
		start := len(text)
		text = popSetMember(c, from, text)
		args = append(args, text[start:])
		if n == 1 || len(args) > spopBatchMembers || len(text) >= spopBatchBytes {
			c.LogAs("SREM", args...)
			text, args = text[:0], args[:1]
		}
	}
}

// popSetMember removes a random member, replies with it, and appends it to text.
func popSetMember(c *engine.Call, from dict.Dict, text []byte) []byte {
	start := len(text)
	text = from.AppendRandom(text)
	from.Remove(text[start:])
	c.Reply.Bulk(text[start:])
	return text
}

// SMISMEMBER key member [member ...]
func smismember(c *engine.Call, e keyspace.Entry) error {
	c.Reply.Array(len(c.Args) - 2)
	prefetchWords(&e, c.Args[2:], 1)
	dict.Of(&e).GetAll(c.Args[2:], func(_ []byte, found bool) bool {
		c.Reply.Flag(found)
		return true
	})
	return nil
}

// SMEMBERS key
func smembers(c *engine.Call, e keyspace.Entry) error {
	c.Reply.Set(dict.Of(&e).Len())
	replyDictNames(c, dict.Of(&e))
	return nil
}

// SRANDMEMBER key [count]
func srandmember(c *engine.Call) error {
	if len(c.Args) == 2 {
		return replyRandomName(c, dict.Set)
	}
	if len(c.Args) > 3 {
		return engine.ErrSyntax
	}
	count, _, err := parsePickCount(c, "")
	if err != nil {
		return err
	}
	return replyRandomNames(c, dict.Set, count, false)
}
