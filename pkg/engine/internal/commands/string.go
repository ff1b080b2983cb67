package commands

import (
	"github.com/slotkv/slotkv/internal/rdb"
	"github.com/slotkv/slotkv/pkg/engine/internal/core"
	"github.com/slotkv/slotkv/pkg/engine/internal/keyspace"
)

func stringFamily(kinds *keyspace.Kinds) []core.Command {
	kinds[keyspace.PlainString] = keyspace.Kind{Encoding: "raw", Save: func(s *keyspace.Saver) {
		s.Begin(rdb.String)
		s.PayloadString()
	}}
	return []core.Command{
		{Name: "get", Arity: 2, Flags: core.ReadOnly | core.Fast, Keys: core.KeyAt(1), ACL: core.String, Run: get,
			Doc: doc("key", "Returns a string.", "O(1)")},
		{Name: "set", Arity: 3, Flags: core.Write | core.DenyOOM, Keys: core.KeyAt(1), ACL: core.String, Run: set,
			Doc: doc("key value", "Sets a key to a string.", "O(1)")},
	}
}

func get(c *core.Call) error {
	e, err := c.Find(1, keyspace.String)
	switch {
	case err != nil:
		return err
	case e.Exists():
		c.Reply.Bulk(e.Payload())
	default:
		c.Reply.Null()
	}
	return nil
}

func set(c *core.Call) error {
	e := c.Key(1)
	e.Set(keyspace.PlainString, c.Args[2], keyspace.NoDeadline)
	c.Changed(&e, core.Event{Name: "set", Class: core.StringEvents})
	c.Reply.OK()
	return nil
}
