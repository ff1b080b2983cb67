package commands

import (
	"strconv"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/list"
)

// A listEnd is an end of a list with its names, which serve as events and as commands in the log.
type listEnd struct {
	list.End
	push, pop string
}

var (
	listHead = &listEnd{list.Head, "lpush", "lpop"}
	listTail = &listEnd{list.Tail, "rpush", "rpop"}
)

func listEndCommands() []engine.Command {
	const (
		pushes = engine.Write | engine.DenyOOM | engine.Fast
		moves  = engine.Write | engine.DenyOOM
		waits  = engine.Write | engine.Blocking
		mpop   = "numkeys key [key ...] LEFT|RIGHT [COUNT count]"
		move   = "source destination LEFT|RIGHT LEFT|RIGHT"
	)
	one, two, several := engine.KeyAt(1), engine.KeyRange(1, 2), engine.KeyRange(1, -2)
	return []engine.Command{
		{Name: "lpush", Arity: -3, Flags: pushes, Keys: one.Use(engine.RW | engine.Insert), ACL: engine.List, Run: listHead.pushCommand(true),
			Doc: doc("key element [element ...]", "Adds elements at the head of a list.", "O(1) for each element")},
		{Name: "rpush", Arity: -3, Flags: pushes, Keys: one.Use(engine.RW | engine.Insert), ACL: engine.List, Run: listTail.pushCommand(true),
			Doc: doc("key element [element ...]", "Adds elements at the tail of a list.", "O(1) for each element")},
		{Name: "lpushx", Arity: -3, Flags: pushes, Keys: one.Use(engine.RW | engine.Insert), ACL: engine.List, Run: listHead.pushCommand(false),
			Doc: doc("key element [element ...]", "Is LPUSH for a list that exists.", "O(1) for each element")},
		{Name: "rpushx", Arity: -3, Flags: pushes, Keys: one.Use(engine.RW | engine.Insert), ACL: engine.List, Run: listTail.pushCommand(false),
			Doc: doc("key element [element ...]", "Is RPUSH for a list that exists.", "O(1) for each element")},
		{Name: "lpop", Arity: -2, Flags: engine.Write | engine.Fast, Keys: one.Use(engine.RW | engine.Access | engine.Delete),
			ACL: engine.List, Run: listHead.popCommand,
			Doc: doc("key [count]", "Removes and returns the first elements of a list.", "O(1) for each element")},
		{Name: "rpop", Arity: -2, Flags: engine.Write | engine.Fast, Keys: one.Use(engine.RW | engine.Access | engine.Delete),
			ACL: engine.List, Run: listTail.popCommand,
			Doc: doc("key [count]", "Removes and returns the last elements of a list.", "O(1) for each element")},
		{Name: "blpop", Arity: -3, Flags: waits, Keys: several.Use(engine.RW | engine.Access | engine.Delete),
			ACL: engine.List, Run: listHead.blockingPopCommand,
			Doc: doc("key [key ...] timeout", "Pops the head of the first list that exists, or waits for one.", "O(keys)")},
		{Name: "brpop", Arity: -3, Flags: waits, Keys: several.Use(engine.RW | engine.Access | engine.Delete),
			ACL: engine.List, Run: listTail.blockingPopCommand,
			Doc: doc("key [key ...] timeout", "Pops the tail of the first list that exists, or waits for one.", "O(keys)")},
		{Name: "lmpop", Arity: -4, Flags: engine.Write, Keys: engine.Keys{Counted: 1}.Use(engine.RW | engine.Access | engine.Delete),
			ACL: engine.List, Run: lmpop,
			Doc: doc(mpop, "Pops elements of the first list that exists.", "O(keys + elements)")},
		{Name: "blmpop", Arity: -5, Flags: waits, Keys: engine.Keys{Counted: 2}.Use(engine.RW | engine.Access | engine.Delete),
			ACL: engine.List, Run: lmpop,
			Doc: doc("timeout "+mpop, "Is LMPOP, but waits for a list.", "O(keys + elements)")},
		{Name: "lmove", Arity: 5, Flags: moves, Keys: two.Use(engine.RW|engine.Access|engine.Delete, engine.RW|engine.Insert),
			ACL: engine.List, Run: lmove,
			Doc: doc(move, "Pops an element of one list and pushes it to another.", "O(1)")},
		{Name: "blmove", Arity: 6, Flags: moves | waits, Keys: two.Use(engine.RW|engine.Access|engine.Delete, engine.RW|engine.Insert),
			ACL: engine.List, Run: lmove,
			Doc: doc(move+" timeout", "Is LMOVE, but waits for the source.", "O(1)")},
		{Name: "rpoplpush", Arity: 3, Flags: moves, Keys: two.Use(engine.RW|engine.Access|engine.Delete, engine.RW|engine.Insert),
			ACL: engine.List, Run: rpoplpush,
			Doc: doc("source destination", "Is LMOVE with RIGHT LEFT.", "O(1)")},
		{Name: "brpoplpush", Arity: 4, Flags: moves | waits, Keys: two.Use(engine.RW|engine.Access|engine.Delete, engine.RW|engine.Insert),
			ACL: engine.List, Run: rpoplpush,
			Doc: doc("source destination timeout", "Is BLMOVE with RIGHT LEFT.", "O(1)")},
	}
}

func parseListEnd(arg []byte) (*listEnd, error) {
	switch {
	case engine.Is(arg, "left"):
		return listHead, nil
	case engine.Is(arg, "right"):
		return listTail, nil
	}
	return nil, engine.ErrSyntax
}

// LPUSH key element [element ...], and RPUSH, LPUSHX and RPUSHX
func (end *listEnd) pushCommand(creates bool) func(*engine.Call) error {
	return func(c *engine.Call) error {
		e, err := c.Find(1, list.Type)
		if err != nil {
			return err
		}
		l := listOf(c, &e)
		if creates || e.Exists() {
			l.PushAll(end.End, c.Args[2:])
			listChanged(c, &e, end.push)
		}
		c.Reply.Count(l.Len())
		return nil
	}
}

// popOne replies with an element, and removes it.
func (end *listEnd) popOne(c *engine.Call, e *keyspace.Entry) {
	l := listOf(c, e)
	cursor := l.From(end.End, 0)
	c.Reply.Bulk(cursor.Next())
	l.Drop(end.End, 1)
	listChanged(c, e, end.pop)
}

// popMany replies with an array of up to count elements, removes them, and returns their number.
func (end *listEnd) popMany(c *engine.Call, e *keyspace.Entry, count int64) int {
	l := listOf(c, e)
	n := min(int(count), l.Len())
	replyListItems(c, l, end.End, 0, n)
	if n > 0 {
		l.Drop(end.End, n)
		listChanged(c, e, end.pop)
	}
	return n
}

// LPOP key [count], and RPOP
func (end *listEnd) popCommand(c *engine.Call) (err error) {
	count := int64(-1)
	if len(c.Args) > 3 {
		return c.Command.WrongArity()
	} else if len(c.Args) == 3 {
		if count, err = parseAtLeast(c.Args[2], 0, "ERR value is out of range, must be positive"); err != nil {
			return err
		}
	}
	switch e, err := c.Find(1, list.Type); {
	case err != nil:
		return err
	case e.Exists() && count < 0:
		end.popOne(c, &e)
	case e.Exists():
		end.popMany(c, &e, count)
	case count < 0:
		c.Reply.Null()
	default:
		c.Reply.NullArray()
	}
	return nil
}

// BLPOP key [key ...] timeout, and BRPOP
func (end *listEnd) blockingPopCommand(c *engine.Call) error {
	e, err := firstToPop(c, list.Type, 2, 1, len(c.Args)-2, len(c.Args)-1)
	if err != nil || !e.Exists() {
		return err
	}
	end.popOne(c, &e)
	c.LogAs(end.pop, e.Key)
	return nil
}

// LMPOP numkeys key [key ...] LEFT|RIGHT [COUNT count], and BLMPOP, which has a timeout first
func lmpop(c *engine.Call) error {
	e, end, count, err := findMultiPop(c, list.Type, parseListEnd)
	if err != nil || !e.Exists() {
		return err
	}
	var digits [20]byte
	c.LogAs(end.pop, e.Key, strconv.AppendInt(digits[:0], int64(end.popMany(c, &e, count)), 10))
	return nil
}

// LMOVE source destination LEFT|RIGHT LEFT|RIGHT, and BLMOVE, which has a timeout last
func lmove(c *engine.Call) error {
	from, err := parseListEnd(c.Args[3])
	if err != nil {
		return err
	}
	to, err := parseListEnd(c.Args[4])
	if err != nil {
		return err
	}
	return moveListItem(c, from, to, "lmove")
}

// RPOPLPUSH source destination, and BRPOPLPUSH, which has a timeout last
func rpoplpush(c *engine.Call) error { return moveListItem(c, listTail, listHead, "rpoplpush") }

func moveListItem(c *engine.Call, from, to *listEnd, plainName string) (err error) {
	blocking, last := c.Command.Flags&engine.Blocking != 0, len(c.Args)-1
	var timeout int64
	if blocking {
		if timeout, err = parseTimeout(c, c.Args[last]); err != nil {
			return err
		}
	}
	source, err := c.Find(1, list.Type)
	switch {
	case err != nil:
		return err
	case source.Exists():
		err = transferListItem(c, &source, from, to)
		if err == nil && blocking {
			c.LogAs(plainName, c.Args[1:last]...)
		}
	case blocking && c.MayBlock():
		c.Block(c.Args[1:2], list.Type, timeout)
	default:
		c.Reply.Null()
	}
	return err
}

// transferListItem pushes before it pops, so that a list of one that is rotated keeps its key and deadline.
func transferListItem(c *engine.Call, source *keyspace.Entry, from, to *listEnd) error {
	found, err := c.Find(2, list.Type)
	if err != nil {
		return err
	}
	cursor := listOf(c, source).From(from.End, 0)
	target, item := &found, cursor.Next()
	if string(source.Key) == string(target.Key) {
		var room [512]byte
		target, item = source, append(room[:0], item...)
	}
	listOf(c, target).Push(to.End, item)
	listChanged(c, target, to.push)
	from.popOne(c, source)
	return nil
}
