package commands

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/dict"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/list"
	"github.com/slotkv/slotkv/internal/engine/packed"
	"github.com/slotkv/slotkv/internal/engine/zset"
)

// maxSortFetch bounds the bytes that GET may gather for STORE, since it can repeat a value without end.
// Past it the command is refused.
const maxSortFetch = 1 << 30

func sortCommands() []engine.Command {
	const (
		syntax     = "key [BY pattern] [LIMIT offset count] [GET pattern ...] [ASC|DESC] [ALPHA]"
		complexity = "O(N log N) for N elements"
	)
	stores, reads := engine.KeyAt(1), engine.KeyAt(1)
	stores.Extra = sortDestination
	reads.Extra = func(_ [][]byte, places []int) []int { return places } // its patterns may read any key
	return []engine.Command{
		{Name: "sort", Arity: -2, Flags: engine.Write | engine.DenyOOM, Keys: stores.Use(engine.RO|engine.Access, engine.OW|engine.Update),
			ACL: engine.List | engine.AnyCollection | engine.Dangerous, Run: sortCommand,
			Doc: doc(syntax+" [STORE destination]", "Sorts a list, set or sorted set. ALPHA compares bytes.", complexity)},
		{Name: "sort_ro", Arity: -2, Flags: engine.ReadOnly, Keys: reads, ACL: engine.List | engine.AnyCollection | engine.Dangerous, Run: sortCommand,
			Doc: doc(syntax, "Is SORT without STORE, and so runs on a replica.", complexity)},
	}
}

// SORT key [BY pattern] [LIMIT offset count] [GET pattern ...] [ASC|DESC] [ALPHA] [STORE destination], and SORT_RO
func sortCommand(c *engine.Call) error {
	o, err := parseSortOptions(c)
	if err != nil {
		return err
	}
	e := c.Key(1)
	if c.Command.Flags&engine.ReadOnly == 0 {
		c.CountRead(&e)
	}
	elements, err := o.choose(c, &e)
	if err != nil {
		return err
	}
	if o.storeAt > 0 {
		return o.store(c, elements)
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

// choose returns the elements that the options ask for, in their order.
func (o *sortOptions) choose(c *engine.Call, e *keyspace.Entry) (elements [][]byte, err error) {
	switch {
	case !e.Exists():
		return nil, nil
	case e.Type() == list.Type:
		elements = o.readList(listOf(c, e))
	case e.Type() == zset.Type:
		elements = o.readZSet(zset.Of(e))
	case e.Type() == dict.Set:
		elements = o.readSet(dict.Of(e))
	default:
		return nil, engine.ErrWrongType
	}
	if !o.unsorted {
		return o.sort(c, elements)
	}
	return elements, nil
}

// span returns what must be read of a value with n elements: all of it, unless it is not to be sorted.
func (o *sortOptions) span(n int) (from, to int, reverse bool) {
	if !o.unsorted {
		return 0, n, false
	}
	from, to = o.window(n)
	return from, to, o.desc
}

func (o *sortOptions) readList(l list.List) [][]byte {
	from, to, reverse := o.span(l.Len())
	if from == to {
		return nil
	}
	end := list.Head
	if reverse {
		end = list.Tail
	}
	elements, cursor := make([][]byte, to-from), l.From(end, from)
	for i := range elements {
		elements[i] = cursor.Next()
	}
	return elements
}

func (o *sortOptions) readZSet(s zset.Set) [][]byte {
	from, to, reverse := o.span(s.Len())
	if reverse {
		from, to = s.Len()-to, s.Len()-from
	}
	elements := make([][]byte, 0, to-from)
	for item := range s.Range(from, to, reverse) {
		elements = append(elements, item.Member)
	}
	return elements
}

// readSet makes sure that what is stored does not depend on the set's order, which a replica does not share.
func (o *sortOptions) readSet(s dict.Dict) [][]byte {
	if o.storeAt > 0 && o.unsorted {
		o.unsorted = false
		o.by = nil
		o.alpha = true
	}
	from, to, _ := o.span(s.Len())
	elements := make([][]byte, 0, to)
	for member := range s.All() {
		if len(elements) == to {
			break
		}
		elements = append(elements, bytes.Clone(member))
	}
	if o.storeAt > 0 && o.alpha && o.by != nil {
		slices.SortFunc(elements, bytes.Compare)
	}
	return elements[from:]
}

// A sortKey is what an element is compared by.
type sortKey struct {
	score float64 // with ALPHA, -1 if there is no text
	text  []byte
	index int
}

// sort leaves elements with equal keys in the order that they had.
func (o *sortOptions) sort(c *engine.Call, elements [][]byte) ([][]byte, error) {
	keys, numbers := make([]sortKey, len(elements)), true
	for i, element := range elements {
		weight, found := element, true
		if o.by != nil {
			weight, found = o.by.lookUp(c, element)
		}
		keys[i].index = i
		switch {
		case o.alpha && found:
			keys[i].text = weight
		case o.alpha:
			keys[i].score = -1
		case found:
			score, ok := toFloat(weight)
			keys[i].score, keys[i].text, numbers = score, element, numbers && ok
		default:
			keys[i].text = element
		}
	}
	if !numbers {
		return nil, engine.Error("ERR One or more scores can't be converted into double")
	}
	slices.SortFunc(keys, func(a, b sortKey) int {
		order := cmp.Compare(a.score, b.score)
		if order == 0 {
			order = bytes.Compare(a.text, b.text)
		}
		if o.desc {
			order = -order
		}
		return cmp.Or(order, a.index-b.index)
	})
	from, to := o.window(len(keys))
	sorted := make([][]byte, to-from)
	for i, key := range keys[from:to] {
		sorted[i] = elements[key.index]
	}
	return sorted, nil
}

// results yields the elements or, with GET, what its patterns lead to and whether that exists.
func (o *sortOptions) results(c *engine.Call, elements [][]byte) iter.Seq2[[]byte, bool] {
	return func(yield func([]byte, bool) bool) {
		gets := o.gets
		if len(gets) == 0 {
			gets = []*sortPattern{{itself: true}}
		}
		for _, element := range elements {
			for _, get := range gets {
				if !yield(get.lookUp(c, element)) {
					return
				}
			}
		}
	}
}

// store copies the results before it replaces the destination, from which they may come.
func (o *sortOptions) store(c *engine.Call, elements [][]byte) error {
	var copies []byte
	for value := range o.results(c, elements) {
		at, size := len(copies), packed.Size(value)
		if len(o.gets) > 0 && at+size > maxSortFetch {
			return engine.Error("ERR the result would be larger than 1 GiB")
		}
		copies = slices.Grow(copies, size)[:at+size]
		packed.Put(copies[at:], value)
	}
	to := c.Key(o.storeAt)
	existed := to.Exists()
	l := listOf(c, &to)
	if len(copies) > 0 {
		l.Replace()
	} else if existed {
		to.Delete()
	}
	for at := 0; at < len(copies); {
		var value []byte
		value, at = packed.Next(copies, at)
		l.Push(list.Tail, value)
	}
	if to.Exists() {
		listChanged(c, &to, "sortstore")
	} else if existed {
		c.Changed(&to, deleted)
	}
	c.Reply.Count(l.Len())
	return nil
}
