package commands

import (
	"bytes"
	"math"

	"github.com/slotkv/slotkv/internal/resp"
	"github.com/slotkv/slotkv/pkg/engine/internal/core"
	"github.com/slotkv/slotkv/pkg/engine/internal/keyspace"
)

// dbCommands work on whole databases.
func dbCommands() []core.Command {
	const dangerous = core.Keyspace | core.Dangerous
	return []core.Command{
		{Name: "dbsize", Arity: 1, Flags: core.ReadOnly | core.Fast, ACL: core.Keyspace, Run: dbsize,
			Doc: doc("", "Returns the number of keys in the database.", "O(1)")},
		{Name: "randomkey", Arity: 1, Flags: core.ReadOnly, ACL: core.Keyspace, Run: randomkey,
			Doc: doc("", "Returns a key at random.", "O(1)")},
		{Name: "keys", Arity: 2, Flags: core.ReadOnly, ACL: dangerous, Run: matchKeys,
			Doc: doc("pattern", "Returns all keys that match a pattern.", "O(keys in the database)")},
		{Name: "scan", Arity: -2, Flags: core.ReadOnly, ACL: core.Keyspace, Run: scanKeys,
			Doc: doc("cursor [MATCH pattern] [COUNT count] [TYPE type]", "Returns some keys, and the cursor for the next.", "O(count)")},
		{Name: "flushdb", Arity: -1, Flags: core.Write | core.Empties, ACL: dangerous, Run: flushdb,
			Doc: doc("[ASYNC | SYNC]", "Deletes all keys of the database. SYNC frees their memory before it answers.", "O(1), or O(keys) with SYNC")},
		{Name: "flushall", Arity: -1, Flags: core.Write | core.Empties, ACL: dangerous, Run: flushall,
			Doc: doc("[ASYNC | SYNC]", "Is FLUSHDB for all databases.", "O(1), or O(keys) with SYNC")},
		{Name: "swapdb", Arity: 3, Flags: core.Write | core.Fast, ACL: dangerous, Run: swapdb,
			Doc: doc("index1 index2", "Exchanges the contents of two databases.", "O(watched and awaited keys)")},
		{Name: "time", Arity: 1, Flags: core.Loading | core.Stale | core.Fast, Run: tellTime,
			Doc: doc("", "Returns the Unix time in seconds and microseconds.", "O(1)")},
	}
}

// DBSIZE
func dbsize(c *core.Call) error {
	keys, _ := c.DB.Len()
	c.Reply.Count(keys)
	return nil
}

// RANDOMKEY
func randomkey(c *core.Call) error {
	if key := c.DB.RandomKey(); key != nil {
		c.Reply.Bulk(key)
	} else {
		c.Reply.Null()
	}
	return nil
}

// KEYS pattern
func matchKeys(c *core.Call) error {
	start := c.Reply.Mark()
	n, _ := replyKeys(c, 0, scanOptions{count: math.MaxInt / 10, pattern: c.Args[1], filtered: string(c.Args[1]) != "*"})
	c.Reply.ArrayAt(start, n)
	return nil
}

// SCAN cursor [MATCH pattern] [COUNT count] [TYPE type]
func scanKeys(c *core.Call) error {
	cursor, err := parseCursor(c.Args[1])
	if err != nil {
		return err
	}
	o, err := parseScan(c)
	if err != nil {
		return err
	}
	start := c.Reply.Mark()
	n, next := replyKeys(c, keyspace.Cursor(cursor), o)
	replyScan(c, start, n, uint64(next))
	return nil
}

// replyKeys looks at about o.count keys, in at most ten times as many buckets, and writes the n that match.
func replyKeys(c *core.Call, at keyspace.Cursor, o scanOptions) (n int, next keyspace.Cursor) {
	visit := func(e *keyspace.Entry) {
		if (o.typeName == nil || bytes.EqualFold(o.typeName, []byte(e.Type().String()))) && o.matches(e.Key) {
			c.Reply.Bulk(e.Key)
			n++
		}
	}
	for keys, buckets := o.count, o.count*10; keys > 0 && buckets > 0; buckets-- {
		var seen int
		if at, seen = c.DB.Scan(at, visit); at == 0 {
			break
		}
		keys -= seen
	}
	return n, at
}

// FLUSHDB [ASYNC | SYNC]
func flushdb(c *core.Call) error { return flush(c, c.DB) }

// FLUSHALL [ASYNC | SYNC]
func flushall(c *core.Call) error { return flush(c, c.DBs()...) }

func flush(c *core.Call, dbs ...*keyspace.DB) error {
	sync := len(c.Args) == 2 && core.Is(c.Args[1], "sync")
	if len(c.Args) > 2 || len(c.Args) == 2 && !sync && !core.Is(c.Args[1], "async") {
		return core.ErrSyntax
	}
	for _, db := range dbs {
		c.Flush(db)
	}
	if sync && !c.Replaying() { // a replica that stalls would hold up its primary's replies
		c.FinishFrees()
	}
	c.Reply.OK()
	return nil
}

// SWAPDB index1 index2
func swapdb(c *core.Call) error {
	if c.Sharded() {
		return core.Error("ERR SWAPDB is not allowed in cluster mode")
	}
	for i, place := range []string{"first", "second"} {
		if n, ok := resp.ParseInt(c.Args[1+i]); !ok || n != int64(int32(n)) {
			return core.Errorf("ERR invalid %s DB index", place)
		}
	}
	first, err1 := c.ParseDB(c.Args[1])
	second, err2 := c.ParseDB(c.Args[2])
	if err1 != nil || err2 != nil {
		return core.ErrDBRange
	}
	if first != second {
		first.Swap(second)
		c.Flushed(first)
		c.Flushed(second)
	}
	c.Reply.OK()
	return nil
}

// TIME
func tellTime(c *core.Call) error {
	c.Reply.Array(2)
	c.Reply.BulkInt(c.Time().Unix())
	c.Reply.BulkInt(int64(c.Time().Nanosecond() / 1000))
	return nil
}
