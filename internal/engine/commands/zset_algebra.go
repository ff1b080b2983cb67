package commands

import (
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/dict"
	"github.com/slotkv/slotkv/internal/engine/zset"
)

func zsetAlgebraCommands() []engine.Command {
	const (
		store    = engine.Write | engine.DenyOOM
		some     = "numkeys key [key ...]"
		weighted = some + " [WEIGHTS weight [weight ...]] [AGGREGATE SUM|MIN|MAX]"
		smallest = "O(N*K + M log M) for K sets, the smallest of N members, and M in the result"
		all      = "O(N + M log M) for N members of all the sets, and M in the result"
	)
	from, into := engine.Keys{Counted: 1}, engine.Keys{First: 1, Last: 1, Step: 1, Counted: 2}
	union := zsetOperation{weighs: true, compute: (*zsetOperands).union}
	inter := zsetOperation{weighs: true, compute: (*zsetOperands).intersection}
	diff := zsetOperation{compute: (*zsetOperands).difference}
	return []engine.Command{
		{Name: "zunion", Arity: -3, Flags: engine.ReadOnly, Keys: from, ACL: engine.SortedSet, Run: union.run,
			Doc: doc(weighted+" [WITHSCORES]", "Returns the members that are in any set, sorted or plain.", all)},
		{Name: "zunionstore", Arity: -4, Flags: store, Keys: into.Use(engine.OW|engine.Update, engine.RO|engine.Access),
			ACL: engine.SortedSet, Run: union.run,
			Doc: doc("destination "+weighted, "Stores the members that are in any set, sorted or plain.", all)},
		{Name: "zinter", Arity: -3, Flags: engine.ReadOnly, Keys: from, ACL: engine.SortedSet, Run: inter.run,
			Doc: doc(weighted+" [WITHSCORES]", "Returns the members that are in every set, sorted or plain.", smallest)},
		{Name: "zinterstore", Arity: -4, Flags: store, Keys: into.Use(engine.OW|engine.Update, engine.RO|engine.Access),
			ACL: engine.SortedSet, Run: inter.run,
			Doc: doc("destination "+weighted, "Stores the members that are in every set, sorted or plain.", smallest)},
		{Name: "zintercard", Arity: -3, Flags: engine.ReadOnly, Keys: from, ACL: engine.SortedSet, Run: zintercard,
			Doc: doc(some+" [LIMIT limit]", "Counts the members that are in every set, sorted or plain.", "O(N*K) for K sets, the smallest of N members")},
		{Name: "zdiff", Arity: -3, Flags: engine.ReadOnly, Keys: from, ACL: engine.SortedSet, Run: diff.run,
			Doc: doc(some+" [WITHSCORES]", "Returns the members of the first set, sorted or plain, that are in no other.", all)},
		{Name: "zdiffstore", Arity: -4, Flags: store, Keys: into.Use(engine.OW|engine.Update, engine.RO|engine.Access),
			ACL: engine.SortedSet, Run: diff.run,
			Doc: doc("destination "+some, "Stores the members of the first set, sorted or plain, that are in no other.", all)},
	}
}

type zsetOperation struct {
	weighs  bool // it takes WEIGHTS and AGGREGATE
	compute func(*zsetOperands, *zsetResult)
}

// ZUNION, ZINTER or ZDIFF numkeys key [key ...] [option ...], and their forms that store
//
// The destination may have any type, and may be among the sources. An empty result deletes it.
func (operation zsetOperation) run(c *engine.Call) error {
	operands, args, err := findZSetOperands(c)
	stores, withScores := c.Command.Flags&engine.Write != 0, false
	for err == nil && len(args) > 0 {
		switch option, n := args[0], len(operands.sets); {
		case operation.weighs && len(args) > n && engine.Is(option, "weights"):
			err, args = operands.parseWeights(args[1:]), args[1+n:]
		case operation.weighs && len(args) > 1 && engine.Is(option, "aggregate"):
			err, args = operands.parseAggregate(args[1]), args[2:]
		case !stores && engine.Is(option, "withscores"):
			withScores, args = true, args[1:]
		default:
			err = engine.ErrSyntax
		}
	}
	if err != nil {
		return err
	}
	result := newZSetResult()
	defer result.release()
	operation.compute(&operands, result)
	zset.Sort(result.items)
	if stores {
		result.store(c)
		return nil
	}
	shape := shapeOf(c, withScores)
	shape.begin(c, len(result.items))
	for _, item := range result.items {
		shape.reply(c, item)
	}
	return nil
}

// ZINTERCARD numkeys key [key ...] [LIMIT limit]
func zintercard(c *engine.Call) error {
	operands, args, err := findZSetOperands(c)
	if err != nil {
		return err
	}
	limit, err := parseCardLimit(args)
	if err != nil {
		return err
	}
	n := 0
	operands.common(dict.BatchFor(limit), func(b *scoredBatch) bool {
		n += len(b.members)
		return n < limit
	})
	c.Reply.Count(min(n, limit))
	return nil
}
