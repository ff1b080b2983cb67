package commands

import (
	"bytes"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

const errSameKey engine.Error = "ERR source and destination objects are the same"

// keyCommands work on keys of any type.
func keyCommands() []engine.Command {
	const reads = engine.ReadOnly | engine.Fast
	one, two, all := engine.KeyAt(1), engine.KeyRange(1, 2), engine.KeyRange(1, -1)
	return []engine.Command{
		{Name: "del", Arity: -2, Flags: engine.Write, Keys: all.Use(engine.RM | engine.Delete),
			ACL: engine.Keyspace, Tips: engine.MultiShard | engine.AggSum, Run: del,
			Doc: doc("key [key ...]", "Deletes keys. A big value is freed in the background.", "O(keys)")},
		{Name: "unlink", Arity: -2, Flags: engine.Write | engine.Fast, Keys: all.Use(engine.RM | engine.Delete),
			ACL: engine.Keyspace, Tips: engine.MultiShard | engine.AggSum, Run: del,
			Doc: doc("key [key ...]", "Is DEL.", "O(keys)")},
		{Name: "exists", Arity: -2, Flags: reads, Keys: all.Use(engine.RO),
			ACL: engine.Keyspace, Tips: engine.MultiShard | engine.AggSum, Run: countKeys(inspectKey),
			Doc: doc("key [key ...]", "Counts the keys that exist.", "O(keys)")},
		{Name: "touch", Arity: -2, Flags: reads | engine.Touches, Keys: all.Use(engine.RO),
			ACL: engine.Keyspace, Tips: engine.MultiShard | engine.AggSum, Run: countKeys((*engine.Call).Key),
			Doc: doc("key [key ...]", "Is EXISTS, but counts as a use of the keys.", "O(keys)")},
		{Name: "type", Arity: 2, Flags: reads, Keys: one.Use(engine.RO), ACL: engine.Keyspace, Run: keyType,
			Doc: doc("key", "Returns the type of a key's value.", "O(1)")},
		{Name: "rename", Arity: 3, Flags: engine.Write, Keys: two.Use(engine.RW|engine.Access|engine.Delete, engine.OW|engine.Update),
			ACL: engine.Keyspace, Run: rename,
			Doc: doc("key newkey", "Renames a key, replacing any that has the new name.", "O(1)")},
		{Name: "renamenx", Arity: 3, Flags: engine.Write | engine.Fast, Keys: two.Use(engine.RW|engine.Access|engine.Delete, engine.OW|engine.Insert),
			ACL: engine.Keyspace, Run: renamenx,
			Doc: doc("key newkey", "Renames a key if the new name is free.", "O(1)")},
		{Name: "move", Arity: 3, Flags: engine.Write | engine.Fast, Keys: one, ACL: engine.Keyspace, DBArgs: engine.DBsAt(2), Run: moveKey,
			Doc: doc("key db", "Moves a key to another database, if its name is free there.", "O(1)")},
		{Name: "copy", Arity: -3, Flags: engine.Write | engine.DenyOOM, Keys: two.Use(engine.RO|engine.Access, engine.OW|engine.Update),
			ACL: engine.Keyspace, DBArgs: copyDBs, Run: copyKey,
			Doc: doc("source destination [DB db] [REPLACE]", "Copies a value and its deadline to another key.", "O(size of the value)")},
		{Name: "dump", Arity: 2, Flags: engine.ReadOnly, Keys: one, ACL: engine.Keyspace, Run: dumpKey,
			Doc: doc("key", "Returns a value in the form that RESTORE takes, here or in Redis.", "O(size of the value)")},
		{Name: "restore", Arity: -4, Flags: engine.Write | engine.DenyOOM, Keys: one.Use(engine.OW | engine.Update),
			ACL: engine.Keyspace | engine.Dangerous, Run: restoreKey,
			Doc: doc("key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]", "Creates a key from what DUMP returned.", "O(size of the value)")},
		objectCommand(),
		memoryCommand(),
	}
}

func keyEvent(name string) engine.Event { return engine.Event{Name: name, Class: engine.GenericEvents} }

// inspectKey is Call.Key for a read that does not count as a use of the key.
func inspectKey(c *engine.Call, i int) keyspace.Entry {
	e := c.Peek(i)
	c.CountRead(&e)
	return e
}

// DEL key [key ...], UNLINK key [key ...]
func del(c *engine.Call) error {
	n := 0
	for i := 1; i < len(c.Args); i++ {
		c.PrefetchKeys(i, 1, 1)
		if e := c.Peek(i); e.Exists() {
			e.Delete()
			c.Changed(&e, deleted)
			n++
		}
	}
	c.Reply.Count(n)
	return nil
}

// EXISTS key [key ...], TOUCH key [key ...]
func countKeys(locate func(*engine.Call, int) keyspace.Entry) func(*engine.Call) error {
	return func(c *engine.Call) error {
		n := 0
		for i := 1; i < len(c.Args); i++ {
			c.PrefetchKeys(i, 1, 1)
			if e := locate(c, i); e.Exists() {
				n++
			}
		}
		c.Reply.Count(n)
		return nil
	}
}

// TYPE key
func keyType(c *engine.Call) error {
	if e := inspectKey(c, 1); e.Exists() {
		c.Reply.Status(e.TypeName())
	} else {
		c.Reply.Status("none")
	}
	return nil
}

// RENAME key newkey, RENAMENX key newkey
func rename(c *engine.Call) error { return renameKey(c, true) }

func renamenx(c *engine.Call) error { return renameKey(c, false) }

func renameKey(c *engine.Call, replaces bool) error {
	from := c.Key(1)
	if !from.Exists() {
		return engine.ErrNoSuchKey
	}
	to := c.Peek(2)
	free := !to.Exists()
	if free || replaces && !bytes.Equal(from.Key, to.Key) {
		to.Take(&from)
		c.Changed(&from, keyEvent("rename_from"))
		c.Changed(&to, keyEvent("rename_to"))
	}
	if replaces {
		c.Reply.OK()
	} else {
		c.Reply.Flag(free)
	}
	return nil
}

// MOVE key db
func moveKey(c *engine.Call) error {
	if c.ShardedWithOneDB() {
		return engine.Error("ERR MOVE is not allowed in cluster mode")
	}
	db, err := c.ParseDB(c.Args[2])
	if err != nil {
		return err
	}
	if db == c.DB {
		return errSameKey
	}
	from, to := c.Key(1), db.Locate(c.Args[1])
	moves := from.Exists() && !to.Exists()
	if moves {
		to.Take(&from)
		c.Changed(&from, keyEvent("move_from"))
		c.Changed(&to, keyEvent("move_to"))
	}
	c.Reply.Flag(moves)
	return nil
}

// COPY source destination [DB db] [REPLACE]
func copyKey(c *engine.Call) error {
	db, replace, err := parseCopy(c)
	if err != nil {
		return err
	}
	if db == c.DB && bytes.Equal(c.Args[1], c.Args[2]) {
		return errSameKey
	}
	from, to := c.Key(1), db.Locate(c.Args[2])
	c.CountRead(&from)
	copies := from.Exists() && (replace || !to.Exists())
	if copies {
		to.Copy(&from)
		c.Changed(&to, keyEvent("copy_to"))
	}
	c.Reply.Flag(copies)
	return nil
}

func copyDBs(args [][]byte) (places []int) {
	for i := 3; i < len(args)-1; i++ {
		if engine.Is(args[i], "db") {
			i++
			places = append(places, i)
		}
	}
	return places
}

func parseCopy(c *engine.Call) (db *keyspace.DB, replace bool, err error) {
	db = c.DB
	for i := 3; i < len(c.Args) && err == nil; i++ {
		switch {
		case engine.Is(c.Args[i], "replace"):
			replace = true
		case engine.Is(c.Args[i], "db") && i+1 < len(c.Args):
			i++
			if n, _ := parseInt(c.Args[i]); n > 0 && c.ShardedWithOneDB() {
				return nil, false, engine.Error("ERR Copying to another database is not allowed in cluster mode")
			}
			db, err = c.ParseDB(c.Args[i])
		default:
			err = engine.ErrSyntax
		}
	}
	return db, replace, err
}
