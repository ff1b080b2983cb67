package commands

import (
	"math"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// dbCommands work on whole databases.
func dbCommands() []engine.Command {
	const dangerous = engine.Keyspace | engine.Dangerous
	return []engine.Command{
		{Name: "dbsize", Arity: 1, Flags: engine.ReadOnly | engine.Fast, ACL: engine.Keyspace,
			Tips: engine.AllShards | engine.AggSum, Run: dbsize,
			Doc: doc("", "Returns the number of keys in the database.", "O(1)")},
		{Name: "randomkey", Arity: 1, Flags: engine.ReadOnly, ACL: engine.Keyspace,
			Tips: engine.AllShards | engine.SpecialResponse, Run: randomkey,
			Doc: doc("", "Returns a key at random.", "O(1)")},
		{Name: "keys", Arity: 2, Flags: engine.ReadOnly, ACL: dangerous, Tips: engine.AllShards, Run: matchKeys,
			Doc: doc("pattern", "Returns all keys that match a pattern.", "O(keys in the database)")},
		{Name: "scan", Arity: -2, Flags: engine.ReadOnly, ACL: engine.Keyspace,
			Tips: engine.SpecialRequest | engine.SpecialResponse, Run: scanKeys,
			Doc: doc("cursor [MATCH pattern] [COUNT count] [TYPE type]", "Returns some keys, and the cursor for the next.", "O(count)")},
		clusterScanCommand(),
		{Name: "flushdb", Arity: -1, Flags: engine.Write | engine.Empties, ACL: dangerous,
			Tips: engine.AllShards | engine.AllSucceeded, Run: flushdb,
			Doc: doc("[ASYNC | SYNC]", "Deletes all keys of the database. SYNC frees their memory before it answers.", "O(1), or O(keys) with SYNC")},
		{Name: "flushall", Arity: -1, Flags: engine.Write | engine.Empties | engine.AllDBs, ACL: dangerous,
			Tips: engine.AllShards | engine.AllSucceeded, Run: flushall,
			Doc: doc("[ASYNC | SYNC]", "Is FLUSHDB for all databases.", "O(1), or O(keys) with SYNC")},
		{Name: "swapdb", Arity: 3, Flags: engine.Write | engine.Fast, ACL: dangerous, DBArgs: engine.DBsAt(1, 2), Run: swapdb,
			Doc: doc("index1 index2", "Exchanges the contents of two databases.", "O(watched and awaited keys)")},
		{Name: "time", Arity: 1, Flags: engine.Loading | engine.Stale | engine.Fast, Run: tellTime,
			Doc: doc("", "Returns the Unix time in seconds and microseconds.", "O(1)")},
	}
}

// DBSIZE
func dbsize(c *engine.Call) error {
	keys, _ := c.DB.Len()
	c.Reply.Count(keys)
	return nil
}

// RANDOMKEY
func randomkey(c *engine.Call) error {
	if key := c.DB.RandomKey(); key != nil {
		c.Reply.Bulk(key)
	} else {
		c.Reply.Null()
	}
	return nil
}

// KEYS pattern
func matchKeys(c *engine.Call) error {
	start := c.Reply.Mark()
	o := scanOptions{count: math.MaxInt / 10}
	o.setPattern(c.Args[1])
	n, _ := replyKeys(c, 0, o)
	c.Reply.ArrayAt(start, n)
	return nil
}

// SCAN cursor [MATCH pattern] [COUNT count] [TYPE type]
func scanKeys(c *engine.Call) error {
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
func replyKeys(c *engine.Call, at keyspace.Cursor, o scanOptions) (n int, next keyspace.Cursor) {
	visit := func(e *keyspace.Entry) {
		if o.wants(e) {
			c.Reply.Bulk(e.Key)
			n++
		}
	}
	next, _ = c.DB.ScanMany(at, o.count, 10*o.count, visit)
	return n, next
}

// FLUSHDB [ASYNC | SYNC]
func flushdb(c *engine.Call) error { return flush(c, c.DB) }

// FLUSHALL [ASYNC | SYNC]
func flushall(c *engine.Call) error { return flush(c, c.DBs()...) }

func flush(c *engine.Call, dbs ...*keyspace.DB) error {
	sync := len(c.Args) == 2 && engine.Is(c.Args[1], "sync")
	if len(c.Args) > 2 || len(c.Args) == 2 && !sync && !engine.Is(c.Args[1], "async") {
		return engine.ErrSyntax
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
func swapdb(c *engine.Call) error {
	if c.Sharded() {
		return engine.Error("ERR SWAPDB is not allowed in cluster mode")
	}
	for i, place := range []string{"first", "second"} {
		if n, ok := resp.ParseInt(c.Args[1+i]); !ok || n != int64(int32(n)) {
			return engine.Errorf("ERR invalid %s DB index", place)
		}
	}
	first, err1 := c.ParseDB(c.Args[1])
	second, err2 := c.ParseDB(c.Args[2])
	if err1 != nil || err2 != nil {
		return engine.ErrDBRange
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
func tellTime(c *engine.Call) error {
	c.Reply.Array(2)
	c.Reply.BulkInt(c.Time().Unix())
	c.Reply.BulkInt(int64(c.Time().Nanosecond() / 1000))
	return nil
}
