package commands

import (
	"strings"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/filter"
)

// The defaults must not change: a logged CF.ADD that created its filter relies on them.
const (
	cuckooCapacity   = 1024
	cuckooExpansion  = 1
	cuckooBucketSize = 2
	cuckooKicks      = 20

	errCuckooCapacity engine.Error = "Capacity must be at least (BucketSize * 2)"
)

func cuckooCommands() []engine.Command {
	const (
		lookup = "O(layers) for each item"
		insert = "O(layers + iterations) for each item"
		items  = "key [CAPACITY capacity] [NOCREATE] ITEMS item [item ...]"
	)
	t, key := cuckooType, engine.KeyAt(1)
	return []engine.Command{
		{Name: "cf.reserve", Arity: -3, Flags: filterWrites, Keys: key, Run: cfReserve,
			Doc: doc("key capacity [BUCKETSIZE size] [MAXITERATIONS iterations] [EXPANSION expansion]", "Creates an empty cuckoo filter.", "O(1)")},
		{Name: "cf.add", Arity: 3, Flags: filterWrites, Keys: key, Run: cfAdd(false),
			Doc: doc("key item", "Adds an item to a cuckoo filter, even once more.", insert)},
		{Name: "cf.addnx", Arity: 3, Flags: filterWrites, Keys: key, Run: cfAdd(true),
			Doc: doc("key item", "Adds an item that a cuckoo filter does not seem to have.", insert)},
		{Name: "cf.insert", Arity: -4, Flags: filterWrites, Keys: key, Run: cfInsert(false),
			Doc: doc(items, "Is CF.ADD for several items.", insert)},
		{Name: "cf.insertnx", Arity: -4, Flags: filterWrites, Keys: key, Run: cfInsert(true),
			Doc: doc(items, "Is CF.ADDNX for several items.", insert)},
		{Name: "cf.exists", Arity: 3, Flags: filterReads, Keys: key, Run: t.exists,
			Doc: doc("key item", "Tells whether a cuckoo filter may have an item.", lookup)},
		{Name: "cf.mexists", Arity: -3, Flags: filterReads, Keys: key, Run: t.existsMany,
			Doc: doc("key item [item ...]", "Tells which items a cuckoo filter may have.", lookup)},
		{Name: "cf.count", Arity: 3, Flags: filterReads, Keys: key, Run: cfCount,
			Doc: doc("key item", "Returns how many times a cuckoo filter may have an item.", lookup)},
		{Name: "cf.del", Arity: 3, Flags: engine.Write | engine.Fast, Keys: key, Run: cfDel,
			Doc: doc("key item", "Removes an item once from a cuckoo filter.", lookup)},
		{Name: "cf.info", Arity: 2, Flags: filterReads, Keys: key, Run: cfInfo,
			Doc: doc("key", "Describes a cuckoo filter.", "O(1)")},
		{Name: "cf.scandump", Arity: 3, Flags: engine.ReadOnly, Keys: key, Run: t.scanDump,
			Doc: doc("key iterator", "Returns the next iterator and a chunk of a cuckoo filter.", "O(1)")},
		{Name: "cf.loadchunk", Arity: 4, Flags: filterWrites, Keys: key, Run: t.loadChunk,
			Doc: doc("key iterator chunk", "Rebuilds a cuckoo filter from what CF.SCANDUMP returned.", "O(1)")},
	}
}

func defaultCuckooShape(capacity int64) filter.Shape {
	return filter.CuckooShape(int(capacity), cuckooExpansion, cuckooBucketSize, cuckooKicks)
}

// parseCuckooOption reads the value after an option's name.
func parseCuckooOption(args [][]byte, low, high int64) (int, error) {
	name := strings.ToUpper(string(args[0]))
	switch n, err := parseInt(args[1]); {
	case err != nil:
		return 0, engine.Errorf("Couldn't parse %s", name)
	case n < low || n > high:
		return 0, engine.Errorf("%s: value must be an integer between %d and %d, inclusive.", name, low, high)
	default:
		return int(n), nil
	}
}

// CF.RESERVE key capacity [BUCKETSIZE size] [MAXITERATIONS iterations] [EXPANSION expansion]
func cfReserve(c *engine.Call) error {
	if len(c.Args)%2 == 0 {
		return c.Command.WrongArity()
	}
	capacity, err := parseInt(c.Args[2])
	if err != nil {
		return errFilterCapacity
	}
	expansion, bucketSize, kicks := cuckooExpansion, cuckooBucketSize, cuckooKicks
	for args := c.Args[3:]; len(args) > 0; args = args[2:] {
		switch {
		case engine.Is(args[0], "bucketsize"):
			bucketSize, err = parseCuckooOption(args, 1, filter.MaxBucketSize)
		case engine.Is(args[0], "maxiterations"):
			kicks, err = parseCuckooOption(args, 1, filter.MaxKicks)
		case engine.Is(args[0], "expansion"):
			expansion, err = parseCuckooOption(args, 0, filter.MaxExpansion)
		default:
			err = errFilterOption
		}
		if err != nil {
			return err
		}
	}
	if capacity < 2*int64(bucketSize) {
		return errCuckooCapacity
	}
	return cuckooType.reserve(c, filter.CuckooShape(int(capacity), expansion, bucketSize, kicks))
}

// CF.ADD key item, and CF.ADDNX
func cfAdd(unique bool) func(*engine.Call) error {
	in := filterInsert{shape: defaultCuckooShape(cuckooCapacity), unique: unique}
	return func(c *engine.Call) error { return cuckooType.addOne(c, in) }
}

// CF.INSERT key [CAPACITY capacity] [NOCREATE] ITEMS item [item ...], and CF.INSERTNX
func cfInsert(unique bool) func(*engine.Call) error {
	reply := func(c *engine.Call, added bool, err error) bool {
		switch {
		case c.Reply.RESP3 && !unique: // of three outcomes, only two can occur
			c.Reply.Bool(added)
		case err != nil:
			c.Reply.Int(-1)
		default:
			c.Reply.Flag(added)
		}
		return true
	}
	return func(c *engine.Call) error {
		in, capacity := filterInsert{unique: unique}, int64(cuckooCapacity)
		err := in.parse(c, func(args [][]byte) (taken int, err error) {
			if !engine.Is(args[0], "capacity") {
				return 0, errFilterOption
			}
			capacity, err = parseAtLeast(args[1], 0, errFilterCapacity)
			if err == nil && capacity < 2*cuckooBucketSize {
				err = errCuckooCapacity
			}
			return 2, err
		})
		if err != nil {
			return err
		}
		in.shape = defaultCuckooShape(capacity)
		return cuckooType.addMany(c, in, reply)
	}
}

// CF.COUNT key item
func cfCount(c *engine.Call) error {
	if e, found := cuckooType.findToAsk(c); found {
		c.Reply.Count(filter.Count(&e, c.Args[2]))
	} else {
		c.Reply.Int(0)
	}
	return nil
}

// CF.DEL key item
//
// A filter stays when its last item goes, since it has a shape to keep.
func cfDel(c *engine.Call) error {
	e, err := cuckooType.find(c)
	if err != nil {
		return err
	}
	if !e.Exists() {
		return engine.Error("Not found")
	}
	found := filter.Delete(&e, c.Args[2])
	if found {
		filterChanged(c, &e, "cf.del")
	}
	c.Reply.Bool(found)
	return nil
}

// CF.INFO key
func cfInfo(c *engine.Call) error {
	info, err := cuckooType.describe(c)
	if err != nil {
		return err
	}
	fields := []struct {
		name  string
		value int
	}{
		{"Size", info.Size}, {"Number of buckets", info.Capacity / info.BucketSize}, {"Number of filters", info.Layers},
		{"Number of items inserted", info.Items}, {"Number of items deleted", info.Deleted},
		{"Bucket size", info.BucketSize}, {"Expansion rate", info.Expansion}, {"Max iterations", info.MaxKicks},
	}
	c.Reply.Map(len(fields))
	for _, f := range fields {
		c.Reply.Status(f.name)
		c.Reply.Count(f.value)
	}
	return nil
}
