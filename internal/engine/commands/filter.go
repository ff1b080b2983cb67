package commands

import (
	"errors"
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/filter"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

// The texts of the filters' errors are RedisBloom's, many of which have no code.
const (
	errFilterNotFound engine.Error = "ERR not found"
	errFilterOption   engine.Error = "Unknown argument received"
	errFilterCapacity engine.Error = "Bad capacity"
	errFilterIterator engine.Error = "ERR the iterator is not from slotkv's SCANDUMP, whose format is not RedisBloom's"

	filterWrites = engine.Write | engine.DenyOOM
	filterReads  = engine.ReadOnly | engine.Fast
)

// A filterType is what the commands of Bloom and cuckoo filters differ in.
type filterType struct {
	form         keyspace.Form
	full         engine.Error
	created, add string // events
}

var (
	bloomType  = &filterType{filter.BloomChain, "ERR non scaling filter is full", "bf.reserve", "bf.add"}
	cuckooType = &filterType{filter.CuckooChain, "Filter is full", "cf.reserve", "cf.add"}
)

func filterChanged(c *engine.Call, e *keyspace.Entry, event string) {
	c.Changed(e, engine.Event{Name: event, Class: engine.ModuleEvents})
}

// filterLimit lets a replay grow as its primary did. What that refused is not in the log.
func filterLimit(c *engine.Call) int64 {
	if c.Replaying() {
		return filter.MaxSize
	}
	return min(int64(c.Limits.FilterMaxSize), filter.MaxSize)
}

func (t *filterType) find(c *engine.Call) (keyspace.Entry, error) { return c.Find(1, t.form.Type()) }

// refusal returns the reply for an error of the filter package.
func (t *filterType) refusal(c *engine.Call, err error) error {
	switch {
	case errors.Is(err, filter.ErrFull):
		return t.full
	case errors.Is(err, filter.ErrLayers):
		return engine.Error("Maximum expansions reached")
	}
	return engine.Errorf("ERR the filter would be larger than filter-max-size (%d bytes)", filterLimit(c))
}

func (t *filterType) create(c *engine.Call, e *keyspace.Entry, shape filter.Shape) error {
	if err := filter.Create(e, shape, filterLimit(c)); err != nil {
		return t.refusal(c, err)
	}
	filterChanged(c, e, t.created)
	return nil
}

func (t *filterType) reserve(c *engine.Call, shape filter.Shape) error {
	e, err := t.find(c)
	if err != nil {
		return err
	}
	if e.Exists() {
		return engine.Error("ERR item exists")
	}
	c.Reply.OK()
	return t.create(c, &e, shape)
}

// A filterInsert is a request to add the arguments from first on.
type filterInsert struct {
	shape    filter.Shape // for a filter that does not exist
	noCreate bool
	unique   bool
	first    int
}

// open returns the filter to insert into. A new one has room for an item, so no error can follow at once.
func (t *filterType) open(c *engine.Call, in filterInsert) (keyspace.Entry, error) {
	e, err := t.find(c)
	switch {
	case err != nil || e.Exists():
	case in.noCreate:
		err = errFilterNotFound
	default:
		err = t.create(c, &e, in.shape)
	}
	return e, err
}

// addOne serves "key item".
func (t *filterType) addOne(c *engine.Call, in filterInsert) error {
	e, err := t.open(c, in)
	if err != nil {
		return err
	}
	added, err := filter.Add(&e, c.Args[2], in.unique, filterLimit(c))
	if err != nil {
		return t.refusal(c, err)
	}
	if added {
		filterChanged(c, &e, t.add)
	}
	c.Reply.Bool(added)
	return nil
}

// addMany replies with an array, calling reply for each item until that returns false. Refused items are
// left out of the log, since a replica, which heeds no limit, would take them.
func (t *filterType) addMany(c *engine.Call, in filterInsert, reply func(c *engine.Call, added bool, err error) bool) error {
	e, err := t.open(c, in)
	if err != nil {
		return err
	}
	var accepted [][]byte // the arguments to log, once an item has been refused
	start, changed, at := c.Reply.Mark(), false, in.first
	for more := true; more && at < len(c.Args); at++ {
		added, err := filter.Add(&e, c.Args[at], in.unique, filterLimit(c))
		if err != nil && accepted == nil {
			accepted = slices.Clone(c.Args[1:at])
		} else if added && accepted != nil {
			accepted = append(accepted, c.Args[at])
		}
		changed, more = changed || added, reply(c, added, err)
	}
	c.Reply.ArrayAt(start, at-in.first)
	if changed {
		filterChanged(c, &e, t.add)
		if accepted != nil {
			c.LogAs(c.Command.Name, accepted...)
		}
	}
	return nil
}

// parse reads "key [option ...] ITEMS item [item ...]". It passes an option other than NOCREATE, and
// what follows it, to a function that returns how many arguments it took.
func (in *filterInsert) parse(c *engine.Call, option func(args [][]byte) (int, error)) error {
	for at := 2; at < len(c.Args)-1; {
		taken, err := 1, error(nil)
		switch {
		case engine.Is(c.Args[at], "items"):
			in.first = at + 1
			return nil
		case engine.Is(c.Args[at], "nocreate"):
			in.noCreate = true
		default:
			if taken, err = option(c.Args[at:]); err != nil {
				return err
			}
		}
		at += taken
	}
	return c.Command.WrongArity()
}

// findToAsk locates a filter, and reports whether there is one. As in RedisBloom, a key of another type has no items.
func (t *filterType) findToAsk(c *engine.Call) (keyspace.Entry, bool) {
	e, err := t.find(c)
	return e, err == nil && e.Exists()
}

// BF.EXISTS key item, and CF.EXISTS
func (t *filterType) exists(c *engine.Call) error {
	e, found := t.findToAsk(c)
	for _, item := range c.Args[2:] {
		c.Reply.Bool(found && filter.Has(&e, item))
	}
	return nil
}

// BF.MEXISTS key item [item ...], and CF.MEXISTS
func (t *filterType) existsMany(c *engine.Call) error {
	c.Reply.Array(len(c.Args) - 2)
	return t.exists(c)
}

func (t *filterType) describe(c *engine.Call) (filter.Info, error) {
	e, err := t.find(c)
	if err != nil {
		return filter.Info{}, err
	}
	if !e.Exists() {
		return filter.Info{}, errFilterNotFound
	}
	return filter.Describe(&e), nil
}

// BF.SCANDUMP key iterator, and CF.SCANDUMP
func (t *filterType) scanDump(c *engine.Call) error {
	iterator, err := parseInt(c.Args[2])
	if err != nil {
		return err
	}
	e, err := t.find(c)
	switch {
	case err != nil:
		return err
	case !e.Exists():
		return errFilterNotFound
	case iterator != 0 && !filter.IsIterator(iterator):
		return errFilterIterator
	}
	next, chunk := filter.Dump(&e, iterator)
	c.Reply.Array(2)
	c.Reply.Int(next)
	c.Reply.Bulk(chunk)
	return nil
}

// BF.LOADCHUNK key iterator chunk, and CF.LOADCHUNK
func (t *filterType) loadChunk(c *engine.Call) error {
	position, err := parseInt(c.Args[2])
	if err != nil {
		return err
	}
	if !filter.IsIterator(position) && !c.Replaying() {
		return errFilterIterator
	}
	e, err := t.find(c)
	if err != nil {
		return err
	}
	switch err := filter.Load(&e, t.form, position, c.Args[3], filterLimit(c)); {
	case errors.Is(err, filter.ErrTooLarge) && !c.Replaying():
		return t.refusal(c, err)
	case err != nil:
		return engine.Errorf("ERR key %.64q: %v", e.Key, err)
	}
	c.Changed(&e, engine.Event{})
	c.Reply.OK()
	return nil
}
