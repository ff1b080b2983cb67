package commands

import (
	"cmp"
	"math"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/list"
)

func listCommands() []engine.Command {
	const grows = engine.Write | engine.DenyOOM
	key := engine.KeyAt(1)
	return append(listEndCommands(), []engine.Command{
		{Name: "llen", Arity: 2, Flags: engine.ReadOnly | engine.Fast, Keys: key.Use(engine.RO), ACL: engine.List, Run: llen,
			Doc: doc("key", "Returns the length of a list.", "O(1)")},
		{Name: "lindex", Arity: 3, Flags: engine.ReadOnly, Keys: key, ACL: engine.List, Run: lindex,
			Doc: doc("key index", "Returns the element at an index.", "O(distance from the nearer end)")},
		{Name: "lrange", Arity: 4, Flags: engine.ReadOnly, Keys: key, ACL: engine.List, Run: lrange,
			Doc: doc("key start stop", "Returns a range of elements.", "O(distance from the nearer end + elements returned)")},
		{Name: "lpos", Arity: -3, Flags: engine.ReadOnly, Keys: key, ACL: engine.List, Run: lpos,
			Doc: doc("key element [RANK rank] [COUNT count] [MAXLEN length]", "Returns the indexes at which an element stands.", "O(N)")},
		{Name: "lset", Arity: 4, Flags: grows, Keys: key.Use(engine.RW | engine.Update), ACL: engine.List, Run: lset,
			Doc: doc("key index element", "Replaces the element at an index.", "O(distance from the nearer end)")},
		{Name: "linsert", Arity: 5, Flags: grows, Keys: key.Use(engine.RW | engine.Insert), ACL: engine.List, Run: linsert,
			Doc: doc("key BEFORE|AFTER pivot element", "Inserts an element next to another.", "O(N)")},
		{Name: "lrem", Arity: 4, Flags: engine.Write, Keys: key.Use(engine.RW | engine.Delete), ACL: engine.List, Run: lrem,
			Doc: doc("key count element", "Removes occurrences of an element.", "O(N)")},
		{Name: "ltrim", Arity: 4, Flags: engine.Write, Keys: key.Use(engine.RW | engine.Delete), ACL: engine.List, Run: ltrim,
			Doc: doc("key start stop", "Removes the elements outside a range.", "O(elements removed)")},
	}...)
}

func listOf(c *engine.Call, e *keyspace.Entry) list.List { return list.Of(e, c.Limits.ListPackedSize) }

// listChanged reports a change, and the deletion of the key if the change emptied the list.
func listChanged(c *engine.Call, e *keyspace.Entry, event string) {
	c.Changed(e, engine.Event{Name: event, Class: engine.ListEvents})
	if !e.Exists() {
		c.Changed(e, deleted)
	}
}

func replyListItems(c *engine.Call, l list.List, from list.End, skip, n int) {
	c.Reply.Array(n)
	if n == 0 {
		return
	}
	cursor := l.From(from, skip)
	for range n {
		c.Reply.Bulk(cursor.Next())
	}
}

// LLEN key
func llen(c *engine.Call) error {
	e, err := c.Find(1, list.Type)
	if err != nil {
		return err
	}
	c.Reply.Count(listOf(c, &e).Len())
	return nil
}

// parseListIndex reads an index, which counts from the tail if negative, and reports whether a list has it.
func parseListIndex(arg []byte, length int) (int, bool, error) {
	index, err := parseInt(arg)
	if index < 0 {
		index += int64(length)
	}
	return int(index), index >= 0 && index < int64(length), err
}

// LINDEX key index
func lindex(c *engine.Call) error {
	e, err := c.Find(1, list.Type)
	if err != nil {
		return err
	}
	l := listOf(c, &e)
	switch index, inside, err := parseListIndex(c.Args[2], l.Len()); {
	case err != nil && e.Exists():
		return err
	case inside:
		cursor := l.From(list.Head, index)
		c.Reply.Bulk(cursor.Next())
	default:
		c.Reply.Null()
	}
	return nil
}

// LSET key index element
func lset(c *engine.Call) error {
	e, err := c.Find(1, list.Type)
	if err != nil {
		return err
	}
	l := listOf(c, &e)
	index, inside, err := parseListIndex(c.Args[2], l.Len())
	switch {
	case !e.Exists():
		return engine.ErrNoSuchKey
	case err != nil:
		return err
	case !inside:
		return engine.Error("ERR index out of range")
	}
	l.Set(index, c.Args[3])
	listChanged(c, &e, "lset")
	c.Reply.OK()
	return nil
}

// findListRange reads "key start stop", and returns the part of the range that the list has.
func findListRange(c *engine.Call) (e keyspace.Entry, first, n int, err error) {
	var bounds [2]int64
	for i := range bounds {
		bounds[i], err = parseInt(c.Args[2+i])
		if err != nil {
			return e, 0, 0, err
		}
	}
	if e, err = c.Find(1, list.Type); err != nil {
		return e, 0, 0, err
	}
	length := int64(listOf(c, &e).Len())
	for i := range bounds {
		if bounds[i] < 0 {
			bounds[i] += length
		}
	}
	start, stop := max(bounds[0], 0), min(bounds[1], length-1)
	if start > stop {
		return e, 0, 0, nil
	}
	return e, int(start), int(stop - start + 1), nil
}

// LRANGE key start stop
func lrange(c *engine.Call) error {
	e, first, n, err := findListRange(c)
	if err != nil {
		return err
	}
	replyListItems(c, listOf(c, &e), list.Head, first, n)
	return nil
}

// LTRIM key start stop
func ltrim(c *engine.Call) error {
	e, first, n, err := findListRange(c)
	if err != nil {
		return err
	}
	switch l := listOf(c, &e); {
	case !e.Exists():
	case n == l.Len():
		c.Notify(&e, engine.Event{Name: "ltrim", Class: engine.ListEvents})
	default:
		l.Drop(list.Head, first)
		l.Drop(list.Tail, l.Len()-n)
		listChanged(c, &e, "ltrim")
	}
	c.Reply.OK()
	return nil
}

// LINSERT key BEFORE|AFTER pivot element
func linsert(c *engine.Call) error {
	shift := 0
	if engine.Is(c.Args[2], "after") {
		shift = 1
	} else if !engine.Is(c.Args[2], "before") {
		return engine.ErrSyntax
	}
	e, err := c.Find(1, list.Type)
	if err != nil {
		return err
	}
	if !e.Exists() {
		c.Reply.Int(0)
		return nil
	}
	l := listOf(c, &e)
	cursor := l.From(list.Head, 0)
	pivot := cursor.Find(c.Args[3], l.Len())
	if pivot == l.Len() {
		c.Reply.Int(-1)
		return nil
	}
	l.Insert(pivot+shift, c.Args[4])
	listChanged(c, &e, "linsert")
	c.Reply.Count(l.Len())
	return nil
}

// parseListCount reads a count whose sign says from which end of a list it counts.
func parseListCount(arg []byte) (list.End, int, error) {
	switch n, err := parseInt(arg); {
	case n == math.MinInt64:
		return 0, 0, engine.Errorf("ERR value is out of range, value must between %d and %d", -math.MaxInt64, math.MaxInt64)
	case n < 0:
		return list.Tail, int(-n), nil
	default:
		return list.Head, int(n), err
	}
}

// LREM key count element
func lrem(c *engine.Call) error {
	from, most, err := parseListCount(c.Args[2])
	if err != nil {
		return err
	}
	e, err := c.Find(1, list.Type)
	if err != nil {
		return err
	}
	removed := 0
	if e.Exists() {
		removed = listOf(c, &e).Remove(c.Args[3], from, cmp.Or(most, math.MaxInt))
	}
	if removed > 0 {
		listChanged(c, &e, "lrem")
	}
	c.Reply.Count(removed)
	return nil
}

type lposOptions struct {
	from   list.End
	rank   int
	count  int64 // 0 for all, and -1 for one that is not in an array
	maxLen int64 // 0 for all
}

func parseLposOptions(args [][]byte) (o lposOptions, err error) {
	for o.rank, o.count = 1, -1; len(args) > 0 && err == nil; args = args[2:] {
		switch {
		case len(args) == 1:
			return o, engine.ErrSyntax
		case engine.Is(args[0], "rank"):
			o.from, o.rank, err = parseListCount(args[1])
			if err == nil && o.rank == 0 {
				err = engine.Error("ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... " +
					"or use negative to start from the end of the list")
			}
		case engine.Is(args[0], "count"):
			o.count, err = parseAtLeast(args[1], 0, "ERR COUNT can't be negative")
		case engine.Is(args[0], "maxlen"):
			o.maxLen, err = parseAtLeast(args[1], 0, "ERR MAXLEN can't be negative")
		default:
			err = engine.ErrSyntax
		}
	}
	return o, err
}

// replyMatches writes the indexes that the options ask for, and returns their number.
func (o lposOptions) replyMatches(c *engine.Call, l list.List) (found int) {
	length, wanted := l.Len(), 1
	if o.count >= 0 {
		wanted = cmp.Or(int(o.count), length)
	}
	cursor, end := l.From(o.from, 0), min(length, cmp.Or(int(o.maxLen), length))
	for i := 0; found < wanted; i++ {
		i += cursor.Find(c.Args[2], end-i)
		if i == end {
			break
		}
		o.rank--
		if o.rank > 0 {
			continue
		}
		if o.from == list.Tail {
			c.Reply.Count(length - 1 - i)
		} else {
			c.Reply.Count(i)
		}
		found++
	}
	return found
}

// LPOS key element [RANK rank] [COUNT count] [MAXLEN length]
func lpos(c *engine.Call) error {
	options, err := parseLposOptions(c.Args[3:])
	if err != nil {
		return err
	}
	e, err := c.Find(1, list.Type)
	if err != nil {
		return err
	}
	start, found := c.Reply.Mark(), 0
	if e.Exists() {
		found = options.replyMatches(c, listOf(c, &e))
	}
	if options.count >= 0 {
		c.Reply.ArrayAt(start, found)
	} else if found == 0 {
		c.Reply.Null()
	}
	return nil
}
