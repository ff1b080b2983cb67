package commands

import (
	"cmp"
	"math"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/dict"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

func setAlgebraCommands() []engine.Command {
	const (
		store      = engine.Write | engine.DenyOOM
		some, into = "key [key ...]", "destination key [key ...]"
		smallest   = "O(N*M) for M sets, the smallest of N members"
		all        = "O(N) for N members of all the sets"
	)
	keys := engine.KeyRange(1, -1)
	return []engine.Command{
		{Name: "sinter", Arity: -2, Flags: engine.ReadOnly, Keys: keys, ACL: engine.Set, Run: replySets(dict.Intersection),
			Doc: doc(some, "Returns the members that are in every set.", smallest)},
		{Name: "sinterstore", Arity: -3, Flags: store, Keys: keys.Use(engine.OW|engine.Update, engine.RO|engine.Access),
			ACL: engine.Set, Run: storeSets(dict.Intersection),
			Doc: doc(into, "Stores the members that are in every set.", smallest)},
		{Name: "sintercard", Arity: -3, Flags: engine.ReadOnly, Keys: engine.Keys{Counted: 1}, ACL: engine.Set, Run: sintercard,
			Doc: doc("numkeys key [key ...] [LIMIT limit]", "Counts the members that are in every set.", smallest)},
		{Name: "sunion", Arity: -2, Flags: engine.ReadOnly, Keys: keys, ACL: engine.Set, Run: replySets(dict.Union),
			Doc: doc(some, "Returns the members that are in any set.", all)},
		{Name: "sunionstore", Arity: -3, Flags: store, Keys: keys.Use(engine.OW|engine.Update, engine.RO|engine.Access),
			ACL: engine.Set, Run: storeSets(dict.Members),
			Doc: doc(into, "Stores the members that are in any set.", all)},
		{Name: "sdiff", Arity: -2, Flags: engine.ReadOnly, Keys: keys, ACL: engine.Set, Run: replySets(dict.Difference),
			Doc: doc(some, "Returns the members of the first set that are in no other.", all)},
		{Name: "sdiffstore", Arity: -3, Flags: store, Keys: keys.Use(engine.OW|engine.Update, engine.RO|engine.Access),
			ACL: engine.Set, Run: storeSets(dict.Difference),
			Doc: doc(into, "Stores the members of the first set that are in no other.", all)},
	}
}

// findSets locates the keys in the arguments from first up to end.
func findSets(c *engine.Call, first, end int) ([]dict.Dict, error) {
	entries, sets := make([]keyspace.Entry, end-first), make([]dict.Dict, end-first)
	for i := range sets {
		var err error
		entries[i], err = c.Find(first+i, dict.Set)
		if err != nil {
			return nil, err
		}
		sets[i] = dict.Of(&entries[i])
	}
	return sets, nil
}

// SINTER, SUNION or SDIFF key [key ...]
func replySets(operation dict.Operation) func(*engine.Call) error {
	return func(c *engine.Call) error {
		sets, err := findSets(c, 1, len(c.Args))
		if err != nil {
			return err
		}
		start, n := c.Reply.Mark(), 0
		operation(sets, func(members dict.Batch) bool {
			for _, name := range members.Names {
				c.Reply.Bulk(name)
			}
			for _, number := range members.Ints {
				c.Reply.BulkInt(number)
			}
			n += members.Len()
			return true
		})
		c.Reply.SetAt(start, n)
		return nil
	}
}

// SINTERSTORE, SUNIONSTORE or SDIFFSTORE destination key [key ...]
//
// The destination may have any type, and may be among the sources. An empty result deletes it.
func storeSets(operation dict.Operation) func(*engine.Call) error {
	return func(c *engine.Call) error {
		sets, err := findSets(c, 2, len(c.Args))
		if err != nil {
			return err
		}
		to := c.Key(1)
		var result *dict.Builder
		operation(sets, func(members dict.Batch) bool {
			if result == nil {
				result = dict.Build(&to, dict.Set, members.Len(), setLimits(c))
			}
			result.AddBatch(members)
			return true
		})
		if result != nil {
			c.Reply.Count(result.Store(&to))
			c.Changed(&to, setEvent(c.Command.Name))
			return nil
		}
		c.Reply.Count(0)
		if to.Exists() {
			to.Delete()
			c.Changed(&to, deleted)
		}
		return nil
	}
}

// SINTERCARD numkeys key [key ...] [LIMIT limit]
func sintercard(c *engine.Call) error {
	keys, err := parseAtLeast(c.Args[1], 1, "ERR numkeys should be greater than 0")
	if err != nil {
		return err
	}
	if keys > int64(len(c.Args)-2) {
		return engine.Error("ERR Number of keys can't be greater than number of args")
	}
	limit, err := parseCardLimit(c.Args[2+keys:])
	if err != nil {
		return err
	}
	sets, err := findSets(c, 2, 2+int(keys))
	if err != nil {
		return err
	}
	c.Reply.Count(dict.CountCommon(sets, limit))
	return nil
}

// parseCardLimit reads the options of SINTERCARD and ZINTERCARD. For no limit, or that of 0, it returns the highest.
func parseCardLimit(options [][]byte) (int, error) {
	var limit int64
	var err error
	for ; err == nil && len(options) > 0; options = options[2:] {
		if len(options) < 2 || !engine.Is(options[0], "limit") {
			return 0, engine.ErrSyntax
		}
		limit, err = parseAtLeast(options[1], 0, "ERR LIMIT can't be negative")
	}
	return cmp.Or(int(limit), math.MaxInt), err
}
