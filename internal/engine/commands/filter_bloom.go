package commands

import (
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/filter"
)

func bloomCommands() []engine.Command {
	const perItem = "O(hashes * layers) for each item"
	t, key := bloomType, engine.KeyAt(1)
	return []engine.Command{
		{Name: "bf.reserve", Arity: -4, Flags: filterWrites, Keys: key, Run: bfReserve,
			Doc: doc("key error_rate capacity [EXPANSION expansion] [NONSCALING]", "Creates an empty Bloom filter.", "O(1)")},
		{Name: "bf.add", Arity: 3, Flags: filterWrites, Keys: key, Run: bfAdd,
			Doc: doc("key item", "Adds an item to a Bloom filter.", perItem)},
		{Name: "bf.madd", Arity: -3, Flags: filterWrites, Keys: key, Run: bfMAdd,
			Doc: doc("key item [item ...]", "Adds items to a Bloom filter.", perItem)},
		{Name: "bf.insert", Arity: -4, Flags: filterWrites, Keys: key, Run: bfInsert,
			Doc: doc("key [CAPACITY capacity] [ERROR error_rate] [EXPANSION expansion] [NOCREATE] [NONSCALING] ITEMS item [item ...]",
				"Adds items to a Bloom filter, and says how to create it.", perItem)},
		{Name: "bf.exists", Arity: 3, Flags: filterReads, Keys: key, Run: t.exists,
			Doc: doc("key item", "Tells whether a Bloom filter may have an item.", perItem)},
		{Name: "bf.mexists", Arity: -3, Flags: filterReads, Keys: key, Run: t.existsMany,
			Doc: doc("key item [item ...]", "Tells which items a Bloom filter may have.", perItem)},
		{Name: "bf.card", Arity: 2, Flags: filterReads, Keys: key, Run: bfCard,
			Doc: doc("key", "Returns the number of items that a Bloom filter took as new.", "O(1)")},
		{Name: "bf.info", Arity: -2, Flags: filterReads, Keys: key, Run: bfInfo,
			Doc: doc("key [CAPACITY|SIZE|FILTERS|ITEMS|EXPANSION]", "Describes a Bloom filter.", "O(1)")},
		{Name: "bf.scandump", Arity: 3, Flags: engine.ReadOnly, Keys: key, Run: t.scanDump,
			Doc: doc("key iterator", "Returns the next iterator and a chunk of a Bloom filter.", "O(1)")},
		{Name: "bf.loadchunk", Arity: 4, Flags: filterWrites, Keys: key, Run: t.loadChunk,
			Doc: doc("key iterator chunk", "Rebuilds a Bloom filter from what BF.SCANDUMP returned.", "O(1)")},
	}
}

type bloomOptions struct {
	errorRate           float64
	capacity, expansion int64
	nonScaling, expands bool // what was said in so many words
}

// bloomDefaults must not change: a logged BF.ADD that created its filter relies on them.
func bloomDefaults() bloomOptions { return bloomOptions{errorRate: 0.01, capacity: 100, expansion: 2} }

func (o bloomOptions) shape() filter.Shape {
	if o.nonScaling {
		o.expansion = 0
	}
	return filter.BloomShape(o.errorRate, int(o.capacity), int(o.expansion))
}

// parseScaling reads NONSCALING or EXPANSION, and returns how many arguments it took.
func (o *bloomOptions) parseScaling(args [][]byte, wrong engine.Error) (taken int, err error) {
	switch {
	case engine.Is(args[0], "nonscaling"):
		o.nonScaling, taken = true, 1
	case !engine.Is(args[0], "expansion"):
		return 0, errFilterOption
	case len(args) == 1:
		return 0, engine.Error("ERR no expansion")
	default:
		o.expansion, err = parseAtLeast(args[1], 0, wrong)
		if err != nil || o.expansion > filter.MaxExpansion {
			return 0, wrong
		}
		o.expands = o.expansion > 0
		taken = 2
	}
	if o.nonScaling && o.expands {
		return 0, engine.Error("Nonscaling filters cannot expand")
	}
	return taken, nil
}

// BF.RESERVE key error_rate capacity [EXPANSION expansion] [NONSCALING]
func bfReserve(c *engine.Call) error {
	o := bloomDefaults()
	errorRate, isFloat := toFloat(c.Args[2])
	capacity, err := parseInt(c.Args[3])
	switch {
	case len(c.Args) > 7:
		return c.Command.WrongArity()
	case !isFloat:
		return engine.Error("ERR bad error rate")
	case errorRate <= 0 || errorRate >= 1:
		return engine.Error("ERR (0 < error rate range < 1)")
	case err != nil:
		return engine.Error("ERR bad capacity")
	case capacity <= 0:
		return engine.Error("ERR (capacity should be larger than 0)")
	}
	o.errorRate, o.capacity = errorRate, capacity
	for args, taken := c.Args[4:], 0; len(args) > 0; args = args[taken:] {
		if taken, err = o.parseScaling(args, "ERR bad expansion"); err != nil {
			return err
		}
	}
	return bloomType.reserve(c, o.shape())
}

// BF.ADD key item
func bfAdd(c *engine.Call) error {
	return bloomType.addOne(c, filterInsert{shape: bloomDefaults().shape()})
}

// BF.MADD key item [item ...]
func bfMAdd(c *engine.Call) error {
	return bloomType.addMany(c, filterInsert{shape: bloomDefaults().shape(), first: 2}, replyBloomAdded)
}

// replyBloomAdded ends the array with the first refusal.
func replyBloomAdded(c *engine.Call, added bool, err error) bool {
	if err != nil {
		c.Reply.Error(bloomType.refusal(c, err).Error())
		return false
	}
	c.Reply.Bool(added)
	return true
}

// BF.INSERT key [CAPACITY capacity] [ERROR error_rate] [EXPANSION expansion] [NOCREATE] [NONSCALING] ITEMS item [item ...]
func bfInsert(c *engine.Call) error {
	var in filterInsert
	o := bloomDefaults()
	err := in.parse(c, func(args [][]byte) (taken int, err error) {
		switch {
		case engine.Is(args[0], "capacity"):
			o.capacity, err = parseAtLeast(args[1], 1, errFilterCapacity)
		case engine.Is(args[0], "error"):
			var ok bool
			o.errorRate, ok = toFloat(args[1])
			if !ok || o.errorRate <= 0 || o.errorRate >= 1 {
				err = engine.Error("Bad error rate")
			}
		default:
			return o.parseScaling(args, "Bad expansion")
		}
		return 2, err
	})
	if err != nil {
		return err
	}
	in.shape = o.shape()
	return bloomType.addMany(c, in, replyBloomAdded)
}

// BF.CARD key
func bfCard(c *engine.Call) error {
	switch e, err := c.Find(1, filter.Bloom); {
	case err != nil:
		return err
	case e.Exists():
		c.Reply.Count(filter.Describe(&e).Items)
	default:
		c.Reply.Int(0)
	}
	return nil
}

// BF.INFO key [CAPACITY|SIZE|FILTERS|ITEMS|EXPANSION]
func bfInfo(c *engine.Call) error {
	if len(c.Args) > 3 {
		return c.Command.WrongArity()
	}
	info, err := bloomType.describe(c)
	if err != nil {
		return err
	}
	type field struct {
		option, name string
		value        int
	}
	fields := []field{
		{"capacity", "Capacity", info.TotalCapacity}, {"size", "Size", info.Size},
		{"filters", "Number of filters", info.Layers}, {"items", "Number of items inserted", info.Items},
		{"expansion", "Expansion rate", info.Expansion},
	}
	if len(c.Args) == 3 {
		fields = slices.DeleteFunc(fields, func(f field) bool { return !engine.Is(c.Args[2], f.option) })
		if len(fields) == 0 {
			return engine.Error("Invalid information value")
		}
	}
	named := len(fields) > 1 || c.Reply.RESP3 // RESP2 gives one value without its name
	if named {
		c.Reply.Map(len(fields))
	} else {
		c.Reply.Array(1)
	}
	for _, f := range fields {
		if named {
			c.Reply.Status(f.name)
		}
		if f.option == "expansion" && f.value == 0 {
			c.Reply.Null()
		} else {
			c.Reply.Count(f.value)
		}
	}
	return nil
}
