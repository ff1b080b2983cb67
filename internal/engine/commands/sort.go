package commands

import (
	"iter"
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/list"
	"github.com/slotkv/slotkv/internal/engine/packed"
)

// maxSortFetch bounds the bytes that GET may gather for STORE, since it can repeat a value without end.
// Past it the command is refused.
const maxSortFetch = 1 << 30

func sortCommands() []engine.Command {
	const (
		syntax     = "key [BY pattern] [LIMIT offset count] [GET pattern ...] [ASC|DESC] [ALPHA]"
		complexity = "O(N log N) for N elements"
	)
	s := new(sorter)
	stores, reads := engine.KeyAt(1), engine.KeyAt(1)
	stores.Extra = sortDestination
	reads.Extra = func(_ [][]byte, places []int) []int { return places } // its patterns may read any key
	return []engine.Command{
		{Name: "sort", Arity: -2, Flags: engine.Write | engine.DenyOOM, Keys: stores.Use(engine.RO|engine.Access, engine.OW|engine.Update),
			ACL: engine.List | engine.AnyCollection | engine.Dangerous, Run: s.run,
			Doc: doc(syntax+" [STORE destination]", "Sorts a list, set or sorted set. ALPHA compares bytes.", complexity)},
		{Name: "sort_ro", Arity: -2, Flags: engine.ReadOnly, Keys: reads, ACL: engine.List | engine.AnyCollection | engine.Dangerous, Run: s.run,
			Doc: doc(syntax, "Is SORT without STORE, and so runs on a replica.", complexity)},
	}
}

// SORT key [BY pattern] [LIMIT offset count] [GET pattern ...] [ASC|DESC] [ALPHA] [STORE destination], and SORT_RO
func (s *sorter) run(c *engine.Call) error {
	o, err := parseSortOptions(c)
	if err != nil {
		return err
	}
	e := c.Key(1)
	if c.Command.Flags&engine.ReadOnly == 0 {
		c.CountRead(&e)
	}
	defer s.forget()
	elements, err := s.choose(c, &o, &e)
	if err != nil {
		return err
	}
	if o.storeAt > 0 {
		return s.store(c, &o, elements)
	}
	c.Reply.Array(len(elements) * max(1, len(o.gets)))
	for value, found := range o.results(c, elements) {
		if found {
			c.Reply.Bulk(value)
		} else {
			c.Reply.Null()
		}
		if len(o.gets) > 0 && c.ReplyTooLong() {
			return engine.ErrLongReply
		}
	}
	return nil
}

// results yields the elements or, with GET, what its patterns lead to and whether that exists.
func (o *sortOptions) results(c *engine.Call, elements [][]byte) iter.Seq2[[]byte, bool] {
	return func(yield func([]byte, bool) bool) {
		for _, element := range elements {
			if len(o.gets) == 0 && !yield(element, true) {
				return
			}
			for _, get := range o.gets {
				if !yield(get.lookUp(c, element)) {
					return
				}
			}
		}
	}
}

// store copies the results before it replaces the destination, from which they may come.
func (s *sorter) store(c *engine.Call, o *sortOptions, elements [][]byte) error {
	copies := s.results
	for value := range o.results(c, elements) {
		at, size := len(copies), packed.Size(value)
		if len(o.gets) > 0 && at+size > maxSortFetch {
			return engine.Error("ERR the result would be larger than 1 GiB")
		}
		copies = slices.Grow(copies, size)[:at+size]
		packed.Put(copies[at:], value)
	}
	s.results = copies
	to := c.Key(o.storeAt)
	existed := to.Exists()
	l := listOf(c, &to)
	if len(copies) > 0 {
		l.Replace()
	} else if existed {
		to.Delete()
	}
	var room [256][]byte
	for at := 0; at < len(copies); {
		n := 0
		for ; n < len(room) && at < len(copies); n++ {
			room[n], at = packed.Next(copies, at)
		}
		l.PushAll(list.Tail, room[:n])
	}
	if to.Exists() {
		listChanged(c, &to, "sortstore")
	} else if existed {
		c.Changed(&to, deleted)
	}
	c.Reply.Count(l.Len())
	return nil
}
