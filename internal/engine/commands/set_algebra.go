package commands

import (
	"cmp"
	"iter"
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/dict"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/table"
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
		{Name: "sinter", Arity: -2, Flags: engine.ReadOnly, Keys: keys, ACL: engine.Set, Run: setOperation(setIntersection).reply,
			Doc: doc(some, "Returns the members that are in every set.", smallest)},
		{Name: "sinterstore", Arity: -3, Flags: store, Keys: keys.Use(engine.OW|engine.Update, engine.RO|engine.Access),
			ACL: engine.Set, Run: setOperation(setIntersection).store,
			Doc: doc(into, "Stores the members that are in every set.", smallest)},
		{Name: "sintercard", Arity: -3, Flags: engine.ReadOnly, Keys: engine.Keys{Counted: 1}, ACL: engine.Set, Run: sintercard,
			Doc: doc("numkeys key [key ...] [LIMIT limit]", "Counts the members that are in every set.", smallest)},
		{Name: "sunion", Arity: -2, Flags: engine.ReadOnly, Keys: keys, ACL: engine.Set, Run: setOperation(setUnion).reply,
			Doc: doc(some, "Returns the members that are in any set.", all)},
		{Name: "sunionstore", Arity: -3, Flags: store, Keys: keys.Use(engine.OW|engine.Update, engine.RO|engine.Access),
			ACL: engine.Set, Run: setOperation(setMembers).store,
			Doc: doc(into, "Stores the members that are in any set.", all)},
		{Name: "sdiff", Arity: -2, Flags: engine.ReadOnly, Keys: keys, ACL: engine.Set, Run: setOperation(setDifference).reply,
			Doc: doc(some, "Returns the members of the first set that are in no other.", all)},
		{Name: "sdiffstore", Arity: -3, Flags: store, Keys: keys.Use(engine.OW|engine.Update, engine.RO|engine.Access),
			ACL: engine.Set, Run: setOperation(setDifference).store,
			Doc: doc(into, "Stores the members of the first set that are in no other.", all)},
	}
}

// A setOperation yields the members of a result. It may reorder the sets.
type setOperation func(sets []keyspace.Entry) iter.Seq[[]byte]

// findSets locates the keys in the arguments from first up to end.
func findSets(c *engine.Call, first, end int) ([]keyspace.Entry, error) {
	sets := make([]keyspace.Entry, end-first)
	for i := range sets {
		var err error
		sets[i], err = c.Find(first+i, dict.Set)
		if err != nil {
			return nil, err
		}
	}
	return sets, nil
}

// SINTER, SUNION or SDIFF key [key ...]
func (operation setOperation) reply(c *engine.Call) error {
	sets, err := findSets(c, 1, len(c.Args))
	if err != nil {
		return err
	}
	start, n := c.Reply.Mark(), 0
	for member := range operation(sets) {
		c.Reply.Bulk(member)
		n++
	}
	c.Reply.SetAt(start, n)
	return nil
}

// SINTERSTORE, SUNIONSTORE or SDIFFSTORE destination key [key ...]
//
// The destination may have any type, and may be among the sources. An empty result deletes it.
func (operation setOperation) store(c *engine.Call) error {
	sets, err := findSets(c, 2, len(c.Args))
	if err != nil {
		return err
	}
	to := c.Key(1)
	result := dict.Build(&to, dict.Set, 0, setLimits(c))
	for member := range operation(sets) {
		result.Add(member, nil)
	}
	n := result.Store(&to)
	c.Reply.Count(n)
	if n > 0 {
		c.Changed(&to, setEvent(c.Command.Name))
	} else if to.Exists() {
		to.Delete()
		c.Changed(&to, deleted)
	}
	return nil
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
	var n int64
	for range setIntersection(sets) {
		n++
		if n == limit {
			break
		}
	}
	c.Reply.Int(n)
	return nil
}

// parseCardLimit reads the options of SINTERCARD and ZINTERCARD. A limit of 0 is none.
func parseCardLimit(options [][]byte) (limit int64, err error) {
	for ; err == nil && len(options) > 0; options = options[2:] {
		if len(options) < 2 || !engine.Is(options[0], "limit") {
			return 0, engine.ErrSyntax
		}
		limit, err = parseAtLeast(options[1], 0, "ERR LIMIT can't be negative")
	}
	return limit, err
}

// setWhere yields the members of a set that pass a test.
func setWhere(e *keyspace.Entry, keep func([]byte) bool, yield func([]byte) bool) bool {
	for member := range dict.Of(e).All() {
		if keep(member) && !yield(member) {
			return false
		}
	}
	return true
}

// anySetSays reports whether the member is in any of the sets or, with in false, is missing from any.
func anySetSays(sets []keyspace.Entry, member []byte, in bool) bool {
	for i := range sets {
		if dict.Of(&sets[i]).Contains(member) == in {
			return true
		}
	}
	return false
}

func setIntersection(sets []keyspace.Entry) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		slices.SortFunc(sets, func(a, b keyspace.Entry) int { return cmp.Compare(dict.Of(&a).Len(), dict.Of(&b).Len()) })
		setWhere(&sets[0], func(member []byte) bool { return !anySetSays(sets[1:], member, false) }, yield)
	}
}

// setMembers is the union with repeats, which storing it removes anyway.
func setMembers(sets []keyspace.Entry) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := range sets {
			if !setWhere(&sets[i], func([]byte) bool { return true }, yield) {
				return
			}
		}
	}
}

func setUnion(sets []keyspace.Entry) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var seen table.Names
		seen.Reset(0)
		for member := range setMembers(sets) {
			if _, added := seen.Add(member); added && !yield(member) {
				return
			}
		}
	}
}

// setDifference looks for each member in each other set, unless merging those first is less work.
func setDifference(sets []keyspace.Entry) iter.Seq[[]byte] {
	const mergeCost = 4 // of a member, in look-ups
	return func(yield func([]byte) bool) {
		first, others := &sets[0], sets[1:]
		size := dict.Of(first).Len()
		mergeWork := size
		for i := range others {
			mergeWork += mergeCost * dict.Of(&others[i]).Len()
		}
		if size*len(others) <= mergeWork {
			setWhere(first, func(member []byte) bool { return !anySetSays(others, member, true) }, yield)
			return
		}
		var merged table.Names
		merged.Reset(0)
		for member := range setMembers(others) {
			merged.Add(member)
		}
		setWhere(first, func(member []byte) bool { return merged.Find(member) < 0 }, yield)
	}
}
