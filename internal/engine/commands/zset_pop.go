package commands

import (
	"strconv"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/zset"
)

// A zsetEnd is an end of a sorted set, named as its event and as the command that the log gets.
type zsetEnd string

const (
	zsetMin zsetEnd = "zpopmin"
	zsetMax zsetEnd = "zpopmax"
)

func zsetPopCommands() []engine.Command {
	const (
		pops  = engine.Write | engine.Fast
		mpop  = "numkeys key [key ...] MIN|MAX [COUNT count]"
		bpop  = "key [key ...] timeout"
		cost  = "O(log N + M) for M members popped"
		first = "O(keys + log N)"
	)
	one, several := engine.KeyAt(1), engine.KeyRange(1, -2)
	return []engine.Command{
		{Name: "zpopmin", Arity: -2, Flags: pops, Keys: one.Use(engine.RW | engine.Access | engine.Delete),
			ACL: engine.SortedSet, Run: zsetMin.popCommand,
			Doc: doc("key [count]", "Removes and returns the members with the lowest scores.", cost)},
		{Name: "zpopmax", Arity: -2, Flags: pops, Keys: one.Use(engine.RW | engine.Access | engine.Delete),
			ACL: engine.SortedSet, Run: zsetMax.popCommand,
			Doc: doc("key [count]", "Removes and returns the members with the highest scores.", cost)},
		{Name: "bzpopmin", Arity: -3, Flags: pops | engine.Blocking, Keys: several.Use(engine.RW | engine.Access | engine.Delete),
			ACL: engine.SortedSet, Run: zsetMin.blockingPopCommand,
			Doc: doc(bpop, "Pops the lowest member of the first sorted set that exists, or waits for one.", first)},
		{Name: "bzpopmax", Arity: -3, Flags: pops | engine.Blocking, Keys: several.Use(engine.RW | engine.Access | engine.Delete),
			ACL: engine.SortedSet, Run: zsetMax.blockingPopCommand,
			Doc: doc(bpop, "Pops the highest member of the first sorted set that exists, or waits for one.", first)},
		{Name: "zmpop", Arity: -4, Flags: engine.Write, Keys: engine.Keys{Counted: 1}.Use(engine.RW | engine.Access | engine.Delete),
			ACL: engine.SortedSet, Run: zmpop,
			Doc: doc(mpop, "Pops members of the first sorted set that exists.", "O(keys) + "+cost)},
		{Name: "bzmpop", Arity: -5, Flags: engine.Write | engine.Blocking, Keys: engine.Keys{Counted: 2}.Use(engine.RW | engine.Access | engine.Delete),
			ACL: engine.SortedSet, Run: zmpop,
			Doc: doc("timeout "+mpop, "Is ZMPOP, but waits for a sorted set.", "O(keys) + "+cost)},
	}
}

func parseZSetEnd(arg []byte) (zsetEnd, error) {
	switch {
	case engine.Is(arg, "min"):
		return zsetMin, nil
	case engine.Is(arg, "max"):
		return zsetMax, nil
	}
	return "", engine.ErrSyntax
}

// pop replies with n items, in an array that the caller has begun, and removes them.
func (end zsetEnd) pop(c *engine.Call, e *keyspace.Entry, n int, shape itemShape) {
	set, from := zset.Of(e), 0
	if end == zsetMax {
		from = set.Len() - n
	}
	for item := range set.Range(from, from+n, end == zsetMax) {
		shape.reply(c, item)
	}
	set.RemoveRange(from, from+n)
	zsetChanged(c, e, string(end))
}

// popMany replies with an array of up to count items, removes them, and returns their number.
func (end zsetEnd) popMany(c *engine.Call, e *keyspace.Entry, count int64, shape itemShape) int {
	n := min(int(count), zset.Of(e).Len())
	shape.begin(c, n)
	if n > 0 {
		end.pop(c, e, n, shape)
	}
	return n
}

// ZPOPMIN key [count], and ZPOPMAX
func (end zsetEnd) popCommand(c *engine.Call) (err error) {
	count, shape := int64(1), flatScores
	if len(c.Args) > 3 {
		return engine.ErrSyntax
	} else if len(c.Args) == 3 {
		if count, err = parseAtLeast(c.Args[2], 0, "ERR value is out of range, must be positive"); err != nil {
			return err
		}
		shape = shapeOf(c, true)
	}
	e, err := c.Find(1, zset.Type)
	if err == nil {
		end.popMany(c, &e, count, shape)
	}
	return err
}

// BZPOPMIN key [key ...] timeout, and BZPOPMAX
func (end zsetEnd) blockingPopCommand(c *engine.Call) error {
	e, err := firstToPop(c, zset.Type, 3, 1, len(c.Args)-2, len(c.Args)-1)
	if err != nil || !e.Exists() {
		return err
	}
	end.pop(c, &e, 1, flatScores)
	c.LogAs(string(end), e.Key)
	return nil
}

// ZMPOP numkeys key [key ...] MIN|MAX [COUNT count], and BZMPOP, which has a timeout first
func zmpop(c *engine.Call) error {
	e, end, count, err := findMultiPop(c, zset.Type, parseZSetEnd)
	if err != nil || !e.Exists() {
		return err
	}
	var digits [20]byte
	popped := end.popMany(c, &e, count, pairedScores)
	c.LogAs(string(end), e.Key, strconv.AppendInt(digits[:0], int64(popped), 10))
	return nil
}
