package commands

import (
	"cmp"
	"math"
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/stream"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// XLEN key
func xlen(c *engine.Call) error {
	e, err := c.Find(1, stream.Type)
	if err != nil || !e.Exists() {
		c.Reply.Int(0)
		return err
	}
	c.Reply.Count(stream.Of(&e).Len)
	return nil
}

// XRANGE key start end [COUNT count]
func xrange(c *engine.Call) error { return replyStreamRange(c, false) }

// XREVRANGE key end start [COUNT count]
func xrevrange(c *engine.Call) error { return replyStreamRange(c, true) }

func replyStreamRange(c *engine.Call, backward bool) error {
	start, end := c.Args[2], c.Args[3]
	if backward {
		start, end = end, start
	}
	low, high, err := parseInterval(start, end)
	count := int64(math.MaxInt64)
	for args := c.Args[4:]; len(args) > 0 && err == nil; args = args[2:] {
		if len(args) < 2 || !engine.Is(args[0], "count") {
			return engine.ErrSyntax
		}
		count, err = parseInt(args[1])
	}
	if err != nil {
		return err
	}
	switch e, err := c.Find(1, stream.Type); {
	case err != nil:
		return err
	case !e.Exists():
		c.Reply.Array(0)
	case count <= 0:
		c.Reply.NullArray()
	case backward:
		replyEntries(c, stream.Of(&e).Reverse(low, high), count)
	default:
		replyEntries(c, stream.Of(&e).Range(low, high), count)
	}
	return nil
}

// streamKeys finds the keys of XREAD and XREADGROUP. A group or a consumer may well be called "streams".
func streamKeys(args [][]byte, places []int) []int {
	for i := 1; i < len(args); i++ {
		switch rest := len(args) - i - 1; {
		case engine.Is(args[i], "group"):
			i += 2
		case engine.Is(args[i], "count"), engine.Is(args[i], "block"), engine.Is(args[i], "claim"):
			i++
		case engine.Is(args[i], "streams"):
			for k := 1; k <= rest/2 && rest%2 == 0; k++ {
				places = append(places, i+k)
			}
			return places
		}
	}
	return places
}

// readOptions are those of XREAD and XREADGROUP.
type readOptions struct {
	grouped, blocks, noAck bool
	groupAt                int // in the arguments; the consumer follows
	keysAt, keys           int
	count, timeout         int64

	claims  bool
	minIdle int64
	pause   int64 // after which there may be an entry to claim
}

func (o *readOptions) parse(c *engine.Call) (err error) {
	for i := 1; i < len(c.Args) && o.keysAt == 0 && err == nil; i++ {
		switch arg, rest := c.Args[i], len(c.Args)-i-1; {
		case rest > 0 && engine.Is(arg, "streams"):
			o.keysAt = i + 1
			o.keys = rest / 2
			if rest%2 != 0 {
				err = o.unbalanced(c)
			}
		case rest > 0 && engine.Is(arg, "count"):
			i++
			o.count, err = parseInt(c.Args[i])
		case rest > 0 && engine.Is(arg, "block"):
			i++
			o.blocks = true
			o.timeout, err = parseMilliseconds(c, c.Args[i])
		case rest > 0 && engine.Is(arg, "claim"):
			i++
			o.claims = true
			o.minIdle, err = parseMinIdle(c.Args[i])
			o.pause = max(o.minIdle, leastClaimPause) // for entries that are delivered meanwhile
			err = cmp.Or(o.needsGroup("CLAIM"), err)
		case rest > 1 && engine.Is(arg, "group"):
			o.groupAt, i, err = i+1, i+2, o.needsGroup("GROUP")
		case engine.Is(arg, "noack"):
			o.noAck, err = true, o.needsGroup("NOACK")
		default:
			err = engine.ErrSyntax
		}
	}
	switch {
	case err != nil:
		return err
	case o.keysAt == 0:
		return engine.ErrSyntax
	case o.grouped && o.groupAt == 0:
		return engine.Error("ERR Missing GROUP option for XREADGROUP")
	case o.count <= 0:
		o.count = math.MaxInt64
	}
	return nil
}

func (o *readOptions) unbalanced(c *engine.Call) error {
	symbol := '$'
	if o.grouped {
		symbol = '>'
	}
	return engine.Errorf("ERR Unbalanced '%s' list of streams: for each stream key an ID or '%c' must be specified.", c.Command.Name, symbol)
}

func (o *readOptions) needsGroup(option string) error {
	if o.grouped {
		return nil
	}
	return engine.Errorf("ERR The %s option is only supported by XREADGROUP. You called XREAD instead.", option)
}

func parseMilliseconds(c *engine.Call, arg []byte) (int64, error) {
	switch ms, ok := resp.ParseInt(arg); {
	case !ok:
		return 0, engine.Error("ERR timeout is not an integer or out of range")
	case ms < 0:
		return 0, engine.Error("ERR timeout is negative")
	case ms > math.MaxInt64-c.Now():
		return 0, engine.Error("ERR timeout is out of range")
	default:
		return ms, nil
	}
}

// A streamSource is one of the streams that a command reads.
type streamSource struct {
	entry keyspace.Entry
	group stream.Group
	after stream.ID // for a group, MaxID asks for new entries
}

func (s *streamSource) open(c *engine.Call, o *readOptions, i int) (err error) {
	s.entry, err = c.Find(o.keysAt+i, stream.Type)
	if err != nil {
		return err
	}
	if o.grouped {
		s.group, err = groupIn(&s.entry, c.Args[o.groupAt])
		if err != nil {
			return engine.Errorf("%v in XREADGROUP with GROUP option", err)
		}
	}
	switch arg := c.Args[o.keysAt+o.keys+i]; {
	case string(arg) == ">" && o.grouped:
		s.after = stream.MaxID
	case string(arg) == ">":
		return engine.Error("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.")
	case string(arg) != "$" && string(arg) != "+":
		s.after, err = parseID(arg, 0)
	case o.grouped:
		return engine.Errorf("ERR The %[1]s ID is meaningless in the context of XREADGROUP: you want to read the history of this consumer by "+
			"specifying a proper ID, or use the > ID to get new messages. The %[1]s ID would just return an empty result set.", arg)
	case s.entry.Exists() && arg[0] == '$':
		s.after = stream.Of(&s.entry).Last
	case s.entry.Exists():
		s.after, _ = stream.Of(&s.entry).Last.Previous()
	}
	return err
}

// XREAD [COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]
// XREADGROUP GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] [NOACK] STREAMS key [key ...] id [id ...]
//
// Once the reply is too long, the remaining streams are left for the next call.
func (x *streams) read(c *engine.Call) error {
	o := readOptions{grouped: c.Command.Flags&engine.Write != 0}
	if err := o.parse(c); err != nil {
		return err
	}
	var few [2]streamSource
	sources := slices.Grow(few[:0], o.keys)[:o.keys]
	for i := range sources {
		if err := sources[i].open(c, &o, i); err != nil {
			return err
		}
	}
	start, served := c.Reply.Mark(), 0
	for i := 0; i < len(sources) && !c.ReplyTooLong(); i++ {
		mark := c.Reply.Mark()
		if !c.Reply.RESP3 {
			c.Reply.Array(2)
		}
		c.Reply.Bulk(sources[i].entry.Key)
		if x.serve(c, &o, &sources[i]) {
			served++
		} else {
			c.Reply.Rewind(mark)
		}
	}
	switch keys := c.Args[o.keysAt:][:o.keys]; {
	case served > 0:
		c.Reply.ArrayAt(start, served)
		if c.Reply.RESP3 {
			c.Reply.Buf[start] = '%' // which has no brackets around each key and its entries
		}
	case !o.blocks || !c.MayBlock():
		c.Reply.NullArray()
	case o.grouped:
		c.BlockOrFailOnDelete(keys, stream.Type, o.timeout)
		if o.claims {
			c.RetryAfter(o.pause)
		}
	default:
		c.Args = slices.Clone(c.Args) // When it runs again, $ must mean what it means now.
		for i, arg := range c.Args[o.keysAt+o.keys:] {
			if string(arg) == "$" {
				c.Args[o.keysAt+o.keys+i] = sources[i].after.Append(nil)
			}
		}
		c.Block(keys, stream.Type, o.timeout)
	}
	return nil
}

// serve replies with the entries of one stream, and reports whether it belongs in the reply.
func (x *streams) serve(c *engine.Call, o *readOptions, s *streamSource) bool {
	from, more := s.after.Next()
	if !o.grouped {
		return more && s.entry.Exists() && replyEntries(c, stream.Of(&s.entry).Range(from, stream.MaxID), o.count) > 0
	}
	m := x.join(c, &s.entry, s.group, c.Args[o.groupAt+1])
	if more {
		m.deliverAgain(from, o.count)
		return true
	}
	start, n := c.Reply.Mark(), 0
	if o.claims {
		n = m.deliverIdle(o)
	}
	n += m.deliverNew(o.count-int64(n), o)
	c.Reply.ArrayAt(start, n)
	return n > 0
}
