package commands

import (
	"strconv"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/dict"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/longdouble"
	"github.com/slotkv/slotkv/internal/format/resp"
)

func hashCommands() []engine.Command {
	const read, grow = engine.ReadOnly | engine.Fast, engine.Write | engine.DenyOOM | engine.Fast
	key := engine.KeyAt(1)
	return []engine.Command{
		{Name: "hset", Arity: -4, Flags: grow, Keys: key.Use(engine.RW | engine.Update), Member: 2, ACL: engine.Hash, Run: hset,
			Doc: doc("key field value [field value ...]", "Sets fields, and counts the new ones.", "O(1) for each field")},
		{Name: "hmset", Arity: -4, Flags: grow, Keys: key.Use(engine.RW | engine.Update), Member: 2, ACL: engine.Hash, Run: hmset,
			Doc: doc("key field value [field value ...]", "Sets fields. An older spelling of HSET.", "O(1) for each field")},
		{Name: "hsetnx", Arity: 4, Flags: grow, Keys: key.Use(engine.RW | engine.Insert), Member: 2, ACL: engine.Hash, Run: hsetnx,
			Doc: doc("key field value", "Sets a field that does not exist yet.", "O(1)")},
		{Name: "hincrby", Arity: 4, Flags: grow, Keys: key, Member: 2, ACL: engine.Hash, Run: hincrby,
			Doc: doc("key field increment", "Adds an integer to a field.", "O(1)")},
		{Name: "hincrbyfloat", Arity: 4, Flags: grow, Keys: key, Member: 2, ACL: engine.Hash, Run: hincrbyfloat,
			Doc: doc("key field increment", "Adds a number to a field.", "O(1)")},
		{Name: "hdel", Arity: -3, Flags: engine.Write | engine.Fast, Keys: key.Use(engine.RW | engine.Delete), Member: 2,
			ACL: engine.Hash, Run: hdel,
			Doc: doc("key field [field ...]", "Removes fields.", "O(1) for each field")},
		{Name: "hget", Arity: 3, Flags: read, Keys: key, Member: 2, ACL: engine.Hash, Run: withHash(hget),
			Doc: doc("key field", "Returns the value of a field.", "O(1)")},
		{Name: "hmget", Arity: -3, Flags: read, Keys: key, Member: 2, ACL: engine.Hash, Run: withHash(hmget),
			Doc: doc("key field [field ...]", "Returns the values of some fields.", "O(1) for each field")},
		{Name: "hexists", Arity: 3, Flags: read, Keys: key.Use(engine.RO), Member: 2, ACL: engine.Hash, Run: withHash(dictContains),
			Doc: doc("key field", "Tells whether a field exists.", "O(1)")},
		{Name: "hstrlen", Arity: 3, Flags: read, Keys: key.Use(engine.RO), Member: 2, ACL: engine.Hash, Run: withHash(hstrlen),
			Doc: doc("key field", "Returns the length of a field's value.", "O(1)")},
		{Name: "hlen", Arity: 2, Flags: read, Keys: key.Use(engine.RO), ACL: engine.Hash, Run: withHash(dictLen),
			Doc: doc("key", "Returns the number of fields.", "O(1)")},
		{Name: "hkeys", Arity: 2, Flags: engine.ReadOnly, Keys: key, ACL: engine.Hash, Run: withHash(hkeys),
			Doc: doc("key", "Returns all fields.", "O(N) for N fields")},
		{Name: "hvals", Arity: 2, Flags: engine.ReadOnly, Keys: key, ACL: engine.Hash, Run: withHash(hvals),
			Doc: doc("key", "Returns all values.", "O(N) for N fields")},
		{Name: "hgetall", Arity: 2, Flags: engine.ReadOnly, Keys: key, ACL: engine.Hash, Run: withHash(hgetall),
			Doc: doc("key", "Returns all fields and their values.", "O(N) for N fields")},
		{Name: "hrandfield", Arity: -2, Flags: engine.ReadOnly, Keys: key, ACL: engine.Hash, Run: hrandfield,
			Doc: doc("key [count [WITHVALUES]]", "Returns random fields. A negative count allows repeats.", "O(N) for N fields returned")},
		{Name: "hscan", Arity: -3, Flags: engine.ReadOnly, Keys: key, ACL: engine.Hash, Run: scanDict(dict.Hash),
			Doc: doc("key cursor [MATCH pattern] [COUNT count] [NOVALUES]", "Returns some fields and their values, and the next cursor.", "O(count)")},
	}
}

func hashLimits(c *engine.Call) dict.Limits {
	return dict.Limits{Names: c.Limits.HashPackedEntries, Length: c.Limits.HashPackedValue}
}

func hashEvent(name string) engine.Event { return engine.Event{Name: name, Class: engine.HashEvents} }

func withHash(read dictReader) func(*engine.Call) error {
	return func(c *engine.Call) error {
		e, err := findHash(c, nil, 1)
		if err != nil {
			return err
		}
		return read(c, e)
	}
}

// findHash locates the first argument's hash, and clears some of its dead fields. A write names the fields that it
// concerns, which are every so many of some arguments, and none of those is dead afterwards. Its log could not tell.
func findHash(c *engine.Call, fields [][]byte, every int) (e keyspace.Entry, err error) {
	e, err = c.Find(1, dict.Hash)
	if err == nil && dict.Of(&e).MayHaveDead() {
		e = clearDeadFields(c, e, fields, every)
	}
	return e, err
}

// HSET key field value [field value ...]
func hset(c *engine.Call) error {
	added, err := setHashFields(c, c.Args[2:])
	c.Reply.Count(added)
	return err
}

// HMSET key field value [field value ...]
func hmset(c *engine.Call) error {
	_, err := setHashFields(c, c.Args[2:])
	c.Reply.OK()
	return err
}

func setHashFields(c *engine.Call, pairs [][]byte) (added int, err error) {
	limits := hashLimits(c)
	if len(pairs)%2 != 0 {
		return 0, c.Command.WrongArity()
	}
	e, err := findHash(c, pairs, 2)
	if err != nil {
		return 0, err
	}
	prefetchWords(&e, pairs, 2)
	added = dict.Of(&e).PutAll(dict.Hash, pairs, limits)
	c.Changed(&e, hashEvent("hset"))
	return added, nil
}

// setHashField gives a value to the field that the second argument names. It keeps its deadline.
func setHashField(c *engine.Call, e *keyspace.Entry, value []byte, event string) {
	dict.OpenHash(e, 1, hashLimits(c)).PutUntil(c.Args[2], value, keyspace.KeepDeadline, hashLimits(c))
	c.Changed(e, hashEvent(event))
}

// HSETNX key field value
func hsetnx(c *engine.Call) error {
	e, err := findHash(c, c.Args[2:3], 1)
	if err != nil {
		return err
	}
	missing := !dict.Of(&e).Contains(c.Args[2])
	if missing {
		setHashField(c, &e, c.Args[3], "hset")
	}
	c.Reply.Flag(missing)
	return nil
}

// HINCRBY key field increment
//
// A missing field counts as zero.
func hincrby(c *engine.Call) error {
	increment, err := parseInt(c.Args[3])
	if err != nil {
		return err
	}
	e, err := findHash(c, c.Args[2:3], 1)
	if err != nil {
		return err
	}
	text, spot, found := dict.Of(&e).Locate(c.Args[2])
	current, ok := resp.ParseInt(text)
	if !found {
		current = 0
	} else if !ok {
		return engine.Error("ERR hash value is not an integer")
	}
	sum := current + increment
	if (sum < current) != (increment < 0) {
		return engine.ErrOverflow
	}
	value := strconv.AppendInt(make([]byte, 0, 20), sum, 10)
	if dict.Of(&e).Overwrite(spot, c.Args[2], value, hashLimits(c)) {
		c.Changed(&e, hashEvent("hincrby"))
	} else {
		setHashField(c, &e, value, "hincrby")
	}
	c.Reply.Int(sum)
	return nil
}

// HINCRBYFLOAT key field increment
//
// It is logged with its result, so that whoever replays it need not round as we do.
func hincrbyfloat(c *engine.Call) error {
	increment, ok := longdouble.Parse(c.Args[3])
	if !ok {
		return engine.ErrNotFloat
	}
	if increment.IsInf() {
		return engine.Error("ERR value is NaN or Infinity")
	}
	e, err := findHash(c, c.Args[2:3], 1)
	if err != nil {
		return err
	}
	stored, deadline, found := dict.Of(&e).Field(c.Args[2])
	if !found {
		stored = []byte("0")
	}
	sum, err := addFloatText(make([]byte, 0, floatRoom), stored, increment, "ERR hash value is not a float")
	if err != nil {
		return err
	}
	setHashField(c, &e, sum, "hincrbyfloat")
	if deadline == keyspace.NoDeadline {
		c.LogAs("HSET", e.Key, c.Args[2], sum)
	} else {
		logFields(c, "HSETEX", "KEEPTTL", keyspace.NoDeadline, 1, [][]byte{c.Args[2], sum})
	}
	c.Reply.Bulk(sum)
	return nil
}

// HDEL key field [field ...]
func hdel(c *engine.Call) error {
	e, err := findHash(c, c.Args[2:], 1)
	if err != nil {
		return err
	}
	removeFromDict(c, &e, hashEvent("hdel"))
	return nil
}

// HGET key field
func hget(c *engine.Call, e keyspace.Entry) error {
	replyHashField(c, dict.Of(&e), c.Args[2])
	return nil
}

// HMGET key field [field ...]
func hmget(c *engine.Call, e keyspace.Entry) error {
	c.Reply.Array(len(c.Args) - 2)
	prefetchWords(&e, c.Args[2:], 1)
	dict.Of(&e).GetAll(c.Args[2:], func(value []byte, found bool) bool {
		replyValueIf(c, value, found)
		return !c.ReplyTooLong()
	})
	if c.ReplyTooLong() {
		return engine.ErrLongReply
	}
	return nil
}

func replyHashField(c *engine.Call, hash dict.Dict, field []byte) {
	value, found := hash.Get(field)
	replyValueIf(c, value, found)
}

func replyValueIf(c *engine.Call, value []byte, found bool) {
	if found {
		c.Reply.Bulk(value)
	} else {
		c.Reply.Null()
	}
}

// HSTRLEN key field
func hstrlen(c *engine.Call, e keyspace.Entry) error {
	value, _ := dict.Of(&e).Get(c.Args[2])
	c.Reply.Count(len(value))
	return nil
}

// HKEYS key
func hkeys(c *engine.Call, e keyspace.Entry) error {
	c.Reply.Array(dict.Of(&e).Alive())
	replyDictNames(c, dict.Of(&e))
	return nil
}

// HVALS key
func hvals(c *engine.Call, e keyspace.Entry) error {
	c.Reply.Array(dict.Of(&e).Alive())
	for _, value := range dict.Of(&e).All() {
		c.Reply.Bulk(value)
	}
	return nil
}

// HGETALL key
func hgetall(c *engine.Call, e keyspace.Entry) error {
	c.Reply.Map(dict.Of(&e).Alive())
	for field, value := range dict.Of(&e).All() {
		c.Reply.Bulk(field)
		c.Reply.Bulk(value)
	}
	return nil
}

// HRANDFIELD key [count [WITHVALUES]]
func hrandfield(c *engine.Call) error {
	if len(c.Args) == 2 {
		return replyRandomName(c, dict.Hash)
	}
	count, withValues, err := parsePickCount(c, "withvalues")
	if err != nil {
		return err
	}
	return replyRandomNames(c, dict.Hash, count, withValues)
}
