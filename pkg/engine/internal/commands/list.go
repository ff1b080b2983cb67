package commands

import (
	"bytes"
	"cmp"
	"math"

	"github.com/slotkv/slotkv/pkg/engine/internal/core"
	"github.com/slotkv/slotkv/pkg/engine/internal/keyspace"
	"github.com/slotkv/slotkv/pkg/engine/internal/list"
)

func listFamily(kinds *keyspace.Kinds) []core.Command {
	list.AddKinds(kinds)
	const grows = core.Write | core.DenyOOM
	key := core.KeyAt(1)
	return append(listEndCommands(), []core.Command{
		{Name: "llen", Arity: 2, Flags: core.ReadOnly | core.Fast, Keys: key, ACL: core.List, Run: llen,
			Doc: doc("key", "Returns the length of a list.", "O(1)")},
		{Name: "lindex", Arity: 3, Flags: core.ReadOnly, Keys: key, ACL: core.List, Run: lindex,
			Doc: doc("key index", "Returns the element at an index.", "O(distance from the nearer end)")},
		{Name: "lrange", Arity: 4, Flags: core.ReadOnly, Keys: key, ACL: core.List, Run: lrange,
			Doc: doc("key start stop", "Returns a range of elements.", "O(distance from the nearer end + elements returned)")},
		{Name: "lpos", Arity: -3, Flags: core.ReadOnly, Keys: key, ACL: core.List, Run: lpos,
			Doc: doc("key element [RANK rank] [COUNT count] [MAXLEN length]", "Returns the indexes at which an element stands.", "O(N)")},
		{Name: "lset", Arity: 4, Flags: grows, Keys: key, ACL: core.List, Run: lset,
			Doc: doc("key index element", "Replaces the element at an index.", "O(distance from the nearer end)")},
		{Name: "linsert", Arity: 5, Flags: grows, Keys: key, ACL: core.List, Run: linsert,
			Doc: doc("key BEFORE|AFTER pivot element", "Inserts an element next to another.", "O(N)")},
		{Name: "lrem", Arity: 4, Flags: core.Write, Keys: key, ACL: core.List, Run: lrem,
			Doc: doc("key count element", "Removes occurrences of an element.", "O(N)")},
		{Name: "ltrim", Arity: 4, Flags: core.Write, Keys: key, ACL: core.List, Run: ltrim,
			Doc: doc("key start stop", "Removes the elements outside a range.", "O(elements removed)")},
	}...)
}

func listOf(c *core.Call, e *keyspace.Entry) list.List { return list.Of(e, c.Limits.ListPackedSize) }

// listChanged reports a change, and the deletion of the key if the change emptied the list.
func listChanged(c *core.Call, e *keyspace.Entry, event string) {
	c.Changed(e, core.Event{Name: event, Class: core.ListEvents})
	if !e.Exists() {
		c.Changed(e, deleted)
	}
}

func replyListItems(c *core.Call, l list.List, from list.End, skip, n int) {
	if c.Reply.Array(n); n == 0 {
		return
	}
	cursor := l.From(from, skip)
	for range n {
		c.Reply.Bulk(cursor.Next())
	}
}

// LLEN key
func llen(c *core.Call) error {
	e, err := c.Find(1, keyspace.List)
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
func lindex(c *core.Call) error {
	e, err := c.Find(1, keyspace.List)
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
func lset(c *core.Call) error {
	e, err := c.Find(1, keyspace.List)
	if err != nil {
		return err
	}
	l := listOf(c, &e)
	index, inside, err := parseListIndex(c.Args[2], l.Len())
	switch {
	case !e.Exists():
		return core.ErrNoSuchKey
	case err != nil:
		return err
	case !inside:
		return core.Error("ERR index out of range")
	}
	l.Set(index, c.Args[3])
	listChanged(c, &e, "lset")
	c.Reply.OK()
	return nil
}

// findListRange reads "key start stop", and returns the part of the range that the list has.
func findListRange(c *core.Call) (e keyspace.Entry, first, n int, err error) {
	var bounds [2]int64
	for i := range bounds {
		if bounds[i], err = parseInt(c.Args[2+i]); err != nil {
			return e, 0, 0, err
		}
	}
	if e, err = c.Find(1, keyspace.List); err != nil {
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
func lrange(c *core.Call) error {
	e, first, n, err := findListRange(c)
	if err != nil {
		return err
	}
	replyListItems(c, listOf(c, &e), list.Head, first, n)
	return nil
}

// LTRIM key start stop
func ltrim(c *core.Call) error {
	e, first, n, err := findListRange(c)
	if err != nil {
		return err
	}
	switch l := listOf(c, &e); {
	case !e.Exists():
	case n == l.Len():
		c.Notify(&e, core.Event{Name: "ltrim", Class: core.ListEvents})
	default:
		l.Drop(list.Head, first)
		l.Drop(list.Tail, l.Len()-n)
		listChanged(c, &e, "ltrim")
	}
	c.Reply.OK()
	return nil
}

// LINSERT key BEFORE|AFTER pivot element
func linsert(c *core.Call) error {
	shift := 0
	if core.Is(c.Args[2], "after") {
		shift = 1
	} else if !core.Is(c.Args[2], "before") {
		return core.ErrSyntax
	}
	e, err := c.Find(1, keyspace.List)
	if err != nil {
		return err
	}
	if !e.Exists() {
		c.Reply.Int(0)
		return nil
	}
	l := listOf(c, &e)
	cursor := l.From(list.Head, 0)
	for i := range l.Len() {
		if bytes.Equal(cursor.Next(), c.Args[3]) {
			l.Insert(i+shift, c.Args[4])
			listChanged(c, &e, "linsert")
			c.Reply.Count(l.Len())
			return nil
		}
	}
	c.Reply.Int(-1)
	return nil
}

// parseListCount reads a count whose sign says from which end of a list it counts.
func parseListCount(arg []byte) (list.End, int, error) {
	switch n, err := parseInt(arg); {
	case n == math.MinInt64:
		return 0, 0, core.Errorf("ERR value is out of range, value must between %d and %d", -math.MaxInt64, math.MaxInt64)
	case n < 0:
		return list.Tail, int(-n), nil
	default:
		return list.Head, int(n), err
	}
}

// LREM key count element
func lrem(c *core.Call) error {
	from, most, err := parseListCount(c.Args[2])
	if err != nil {
		return err
	}
	e, err := c.Find(1, keyspace.List)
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
			return o, core.ErrSyntax
		case core.Is(args[0], "rank"):
			if o.from, o.rank, err = parseListCount(args[1]); err == nil && o.rank == 0 {
				err = core.Error("ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... " +
					"or use negative to start from the end of the list")
			}
		case core.Is(args[0], "count"):
			o.count, err = parseAtLeast(args[1], 0, "ERR COUNT can't be negative")
		case core.Is(args[0], "maxlen"):
			o.maxLen, err = parseAtLeast(args[1], 0, "ERR MAXLEN can't be negative")
		default:
			err = core.ErrSyntax
		}
	}
	return o, err
}

// replyMatches writes the indexes that the options ask for, and returns their number.
func (o lposOptions) replyMatches(c *core.Call, l list.List) (found int) {
	length, wanted := l.Len(), 1
	if o.count >= 0 {
		wanted = cmp.Or(int(o.count), length)
	}
	cursor := l.From(o.from, 0)
	for i := range min(length, cmp.Or(int(o.maxLen), length)) {
		if !bytes.Equal(cursor.Next(), c.Args[2]) {
			continue
		}
		if o.rank--; o.rank > 0 {
			continue
		}
		if o.from == list.Tail {
			i = length - 1 - i
		}
		c.Reply.Count(i)
		if found++; found == wanted {
			break
		}
	}
	return found
}

// LPOS key element [RANK rank] [COUNT count] [MAXLEN length]
func lpos(c *core.Call) error {
	options, err := parseLposOptions(c.Args[3:])
	if err != nil {
		return err
	}
	e, err := c.Find(1, keyspace.List)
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
