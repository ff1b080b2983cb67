package commands

import (
	"math"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/dict"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/table"
)

// This file has what the commands on hashes and on sets share.

// maxPicks is the most strings that fit in the longest reply. A request for more is refused at once.
const maxPicks = int64(1 << 30 / len("$0\r\n\r\n"))

// A dictReader answers from the first argument's key. It takes the entry by value, which keeps that off the heap.
type dictReader func(*engine.Call, keyspace.Entry) error

func withDict(t keyspace.Type, read dictReader) func(*engine.Call) error {
	return func(c *engine.Call) error {
		e, err := c.Find(1, t)
		if err != nil {
			return err
		}
		return read(c, e)
	}
}

// prefetchMembers starts to load what n look-ups will read in a big value, so that their cache misses overlap.
func prefetchMembers(e *keyspace.Entry, n int, member func(i int) []byte) {
	const least, most = 4, 1024 // more would not stay in the cache
	if n < least || !e.Exists() || !e.Encoding().HasTable {
		return
	}
	var fetcher table.Fetcher
	members := table.Table{Header: arena.As[table.Header](e.Payload()), Heap: e.Heap()}
	for i := range min(n, most) {
		fetcher.Add(members, table.Hash(member(i)))
	}
	fetcher.Run()
}

// prefetchWords is prefetchMembers for every step-th of some words.
func prefetchWords(e *keyspace.Entry, words [][]byte, step int) {
	prefetchMembers(e, len(words)/step, func(i int) []byte { return words[i*step] })
}

// HLEN key, SCARD key
func dictLen(c *engine.Call, e keyspace.Entry) error {
	c.Reply.Count(dict.Of(&e).Len())
	return nil
}

// HEXISTS key field, SISMEMBER key member
func dictContains(c *engine.Call, e keyspace.Entry) error {
	c.Reply.Flag(dict.Of(&e).Contains(c.Args[2]))
	return nil
}

func replyDictNames(c *engine.Call, d dict.Dict) {
	for name := range d.All() {
		c.Reply.Bulk(name)
	}
}

// HSCAN key cursor [MATCH pattern] [COUNT count] [NOVALUES], and SSCAN
func scanDict(t keyspace.Type) func(*engine.Call) error {
	return func(c *engine.Call) error {
		e, cursor, o, err := findScanned(c, t)
		if err != nil {
			return err
		}
		start, n := c.Reply.Mark(), 0
		cursor = dict.Of(&e).Scan(cursor, int64(o.count), func(name, value []byte) {
			if !o.matches(name) {
				return
			}
			c.Reply.Bulk(name)
			n++
			if t == dict.Hash && !o.namesOnly {
				c.Reply.Bulk(value)
				n++
			}
		})
		replyScan(c, start, n, cursor)
		return nil
	}
}

func removeFromDict(c *engine.Call, e *keyspace.Entry, event engine.Event) {
	prefetchWords(e, c.Args[2:], 1)
	removed := 0
	for _, name := range c.Args[2:] {
		if dict.Of(e).Remove(name) {
			removed++
		}
	}
	if removed > 0 {
		dictShrank(c, e, event)
	}
	c.Reply.Count(removed)
}

// dictShrank is Changed after a removal. It deletes the key if nothing is left.
func dictShrank(c *engine.Call, e *keyspace.Entry, event engine.Event) {
	c.Changed(e, event)
	if dict.Of(e).Len() == 0 {
		e.Delete()
		c.Changed(e, deleted)
	}
}

// parsePickCount reads the "count [option]" that follows the key of a command for random picks.
func parsePickCount(c *engine.Call, option string) (count int64, given bool, err error) {
	count, err = parseInt(c.Args[2])
	given = len(c.Args) > 3
	switch {
	case err != nil:
	case count == math.MinInt64:
		err = engine.Errorf("ERR value is out of range, value must between %d and %d", -math.MaxInt64, math.MaxInt64)
	case len(c.Args) > 4 || given && !engine.Is(c.Args[3], option):
		err = engine.ErrSyntax
	case given && max(count, -count) > math.MaxInt64/2:
		err = engine.Error("ERR value is out of range")
	}
	return count, given, err
}

func replyRandomName(c *engine.Call, t keyspace.Type) error {
	e, err := c.Find(1, t)
	switch {
	case err != nil:
		return err
	case dict.Of(&e).MayHaveDead():
		replyLivingName(c, e)
	case e.Exists():
		c.Reply.Bulk(dict.Of(&e).AppendRandom(make([]byte, 0, 128)))
	default:
		c.Reply.Null()
	}
	return nil
}

// replyLivingName takes the entry by value, which keeps the caller's off the heap.
func replyLivingName(c *engine.Call, e keyspace.Entry) {
	for name := range dict.Of(&e).Draws() {
		c.Reply.Bulk(name)
		return
	}
	c.Reply.Null()
}

// replyRandomNames picks up to count different names or, if count is negative, -count that may repeat.
func replyRandomNames(c *engine.Call, t keyspace.Type, count int64, withValues bool) error {
	e, err := c.Find(1, t)
	if err != nil {
		return err
	}
	d := dict.Of(&e)
	start, items := c.Reply.Mark(), 0
	reply := func(name, value []byte) {
		items++
		if withValues && c.Reply.RESP3 {
			c.Reply.Array(2)
		} else if withValues {
			items++
		}
		c.Reply.Bulk(name)
		if withValues {
			c.Reply.Bulk(value)
		}
	}
	switch {
	case count >= 0 || !e.Exists():
		d.Sample(int(min(max(count, 0), int64(d.Len()))), reply)
	case -count > maxPicks:
		return engine.ErrLongReply
	default:
		for name, value := range d.Draws() {
			reply(name, value)
			if c.ReplyTooLong() {
				return engine.ErrLongReply
			}
			count++
			if count == 0 {
				break
			}
		}
	}
	c.Reply.ArrayAt(start, items)
	return nil
}
