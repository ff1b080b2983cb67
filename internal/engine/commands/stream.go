package commands

import (
	"bytes"
	"math"
	"strconv"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/stream"
)

const errStreamID engine.Error = "ERR Invalid stream ID specified as stream command argument"

// streams has the handlers of the family that need room to work in, so that they allocate none.
type streams struct {
	record logRecord
}

func streamCommands() []engine.Command {
	const (
		writes = engine.Write | engine.Fast
		trim   = "MAXLEN|MINID [=|~] threshold [LIMIT count]"
		read   = "[COUNT count] [BLOCK milliseconds]"
		from   = "STREAMS key [key ...] id [id ...]"
		seeks  = "O(log n + entries)"
		ids    = "IDS numids id [id ...]"
		each   = "O(log n) for each ID"
	)
	x, one := &streams{}, engine.KeyAt(1)
	named := engine.Keys{Extra: streamKeys, Keyword: "STREAMS"}
	return []engine.Command{
		{Name: "xadd", Arity: -5, Flags: writes | engine.DenyOOM, Keys: one.Use(engine.RW | engine.Update), ACL: engine.Stream, Run: x.add,
			Doc: doc("key [NOMKSTREAM] "+policySyntax+" ["+trim+"] *|id field value [field value ...]", "Appends an entry to a stream.", "O(1), and as XTRIM")},
		{Name: "xtrim", Arity: -4, Flags: engine.Write, Keys: one.Use(engine.RW | engine.Delete), ACL: engine.Stream, Run: x.trim,
			Doc: doc("key "+trim+" "+policySyntax, "Removes the oldest entries of a stream.", "O(blocks removed), or O(entries * groups) with DELREF or ACKED")},
		{Name: "xdel", Arity: -3, Flags: writes, Keys: one.Use(engine.RW | engine.Delete), ACL: engine.Stream, Run: xdel,
			Doc: doc("key id [id ...]", "Removes entries of a stream.", each)},
		{Name: "xdelex", Arity: -5, Flags: writes, Keys: one.Use(engine.RW | engine.Delete), ACL: engine.Stream, Run: x.deleteEntries,
			Doc: doc("key "+policySyntax+" "+ids, "Removes entries of a stream, with regard to its groups.", each+" and group")},
		{Name: "xackdel", Arity: -6, Flags: writes, Keys: one.Use(engine.RW | engine.Update | engine.Delete), ACL: engine.Stream, Run: x.ackAndDelete,
			Doc: doc("key group "+policySyntax+" "+ids, "Acknowledges pending entries, and removes them as XDELEX does.", each+" and group")},
		{Name: "xnack", Arity: -7, Flags: writes, Keys: one.Use(engine.RW | engine.Update), ACL: engine.Stream, Run: x.release,
			Doc: doc("key group SILENT|FAIL|FATAL "+ids+" [RETRYCOUNT count] [FORCE]", "Releases pending entries, for any consumer to claim at once.", each)},
		{Name: "xsetid", Arity: -3, Flags: writes | engine.DenyOOM, Keys: one.Use(engine.RW | engine.Update), ACL: engine.Stream, Run: xsetid,
			Doc: doc("key last-id [ENTRIESADDED count] [MAXDELETEDID id]", "Sets what a stream remembers of past entries.", "O(log n)")},
		{Name: "xlen", Arity: 2, Flags: engine.ReadOnly | engine.Fast, Keys: one.Use(engine.RO), ACL: engine.Stream, Run: xlen,
			Doc: doc("key", "Returns the number of entries of a stream.", "O(1)")},
		{Name: "xrange", Arity: -4, Flags: engine.ReadOnly, Keys: one, ACL: engine.Stream, Run: xrange,
			Doc: doc("key start end [COUNT count]", "Returns the entries between two IDs.", seeks)},
		{Name: "xrevrange", Arity: -4, Flags: engine.ReadOnly, Keys: one, ACL: engine.Stream, Run: xrevrange,
			Doc: doc("key end start [COUNT count]", "Is XRANGE from the newest entry down.", seeks)},
		{Name: "xread", Arity: -4, Flags: engine.ReadOnly | engine.Blocking, Keys: named, ACL: engine.Stream, Run: x.read,
			Doc: doc(read+" "+from, "Returns the entries after an ID of each stream, or waits for some.", seeks+" for each key")},
		{Name: "xreadgroup", Arity: -7, Flags: engine.Write | engine.Blocking, Keys: named.Use(engine.RO | engine.Access),
			ACL: engine.Stream, Run: x.read,
			Doc: doc("GROUP group consumer "+read+" [CLAIM min-idle-time] [NOACK] "+from, "Gives a consumer new entries, or its pending ones again.",
				"O(log n) for each entry")},
		{Name: "xack", Arity: -4, Flags: writes, Keys: one.Use(engine.RW | engine.Update), ACL: engine.Stream, Run: xack,
			Doc: doc("key group id [id ...]", "Acknowledges pending entries.", each)},
		{Name: "xpending", Arity: -3, Flags: engine.ReadOnly, Keys: one, ACL: engine.Stream, Run: xpending,
			Doc: doc("key group [[IDLE milliseconds] start end count [consumer]]", "Sums up or lists the pending entries of a group.", "O(consumers), or O(log n) for each entry looked at")},
		{Name: "xclaim", Arity: -6, Flags: writes, Keys: one.Use(engine.RW | engine.Update), ACL: engine.Stream, Run: x.claim,
			Doc: doc("key group consumer min-idle-time id [id ...] [IDLE milliseconds] [TIME unix-milliseconds] [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id]",
				"Gives pending entries to another consumer.", each)},
		{Name: "xautoclaim", Arity: -6, Flags: writes, Keys: one.Use(engine.RW | engine.Delete), ACL: engine.Stream, Run: x.autoClaim,
			Doc: doc("key group consumer min-idle-time start [COUNT count] [JUSTID]", "Claims the idle pending entries from an ID on.", "O(count log n)")},
		xgroupCommand(),
		xinfoCommand(),
		streamLoadCommand(),
		producerCommand("xcfgset"),
		producerCommand("xidmprecord"),
	}
}

func streamEvent(name string) engine.Event {
	return engine.Event{Name: name, Class: engine.StreamEvents}
}

// parseIDPart reads a number as C's strtoull does.
func parseIDPart(text []byte) (n uint64, ok bool) {
	for len(text) > 0 && (text[0] == ' ' || text[0]-'\t' <= '\r'-'\t') {
		text = text[1:]
	}
	text = bytes.TrimPrefix(text, []byte("+"))
	for _, c := range text {
		digit := uint64(c - '0')
		if digit > 9 || n > math.MaxUint64/10 || n*10+digit < digit {
			return 0, false
		}
		n = n*10 + digit
	}
	return n, len(text) > 0
}

// parseID reads "ms-seq", or "ms" with the given seq.
func parseID(arg []byte, seq uint64) (stream.ID, error) {
	const longest = 127
	first, second, both := bytes.Cut(arg, []byte("-"))
	ms, ok := parseIDPart(first)
	if ok && both {
		seq, ok = parseIDPart(second)
	}
	if !ok || len(arg) > longest {
		return stream.ID{}, errStreamID
	}
	return stream.ID{Ms: ms, Seq: seq}, nil
}

// parseIDOrEnd also takes - and + for the least and the greatest ID.
func parseIDOrEnd(arg []byte, seq uint64) (stream.ID, error) {
	switch string(arg) {
	case "-":
		return stream.ID{}, nil
	case "+":
		return stream.MaxID, nil
	}
	return parseID(arg, seq)
}

func checkIDs(args [][]byte) error {
	for _, arg := range args {
		if _, err := parseID(arg, 0); err != nil {
			return err
		}
	}
	return nil
}

// parseStart reads the lower end of an interval, which a ( before it leaves out.
func parseStart(arg []byte) (stream.ID, error) {
	return parseIntervalEnd(arg, 0, stream.ID.Next, "ERR invalid start ID for the interval")
}

func parseInterval(start, end []byte) (low, high stream.ID, err error) {
	if low, err = parseStart(start); err == nil {
		high, err = parseIntervalEnd(end, math.MaxUint64, stream.ID.Previous, "ERR invalid end ID for the interval")
	}
	return low, high, err
}

func parseIntervalEnd(arg []byte, seq uint64, inward func(stream.ID) (stream.ID, bool), none engine.Error) (stream.ID, error) {
	if len(arg) < 2 || arg[0] != '(' {
		return parseIDOrEnd(arg, seq)
	}
	id, err := parseID(arg[1:], seq)
	id, ok := inward(id)
	if err == nil && !ok {
		err = none
	}
	return id, err
}

func replyID(c *engine.Call, id stream.ID) {
	var room [stream.MaxIDText]byte
	c.Reply.Bulk(id.Append(room[:0]))
}

func replyElement(c *engine.Call, e stream.Element) {
	if e.Text != nil {
		c.Reply.Bulk(e.Text)
	} else {
		c.Reply.BulkInt(e.Number)
	}
}

func replyEntry(c *engine.Call, e *stream.Entry) {
	c.Reply.Array(2)
	replyIDAndFields(c, e)
}

func replyIDAndFields(c *engine.Call, e *stream.Entry) {
	replyID(c, e.ID)
	c.Reply.Array(2 * e.Pairs)
	for range e.Pairs {
		field, value := e.NextPair()
		replyElement(c, field)
		replyElement(c, value)
	}
}

// replyEntries replies with up to most entries of a cursor, and returns their number.
func replyEntries(c *engine.Call, cursor stream.Cursor, most int64) (n int) {
	start := c.Reply.Mark()
	for ; int64(n) < most && cursor.Next(); n++ {
		replyEntry(c, &cursor.Entry)
	}
	c.Reply.ArrayAt(start, n)
	return n
}

// A logRecord collects the arguments of a command for the log.
type logRecord struct {
	args [][]byte
	text []byte // of the arguments that are made here
}

func (r *logRecord) add(args ...[]byte) *logRecord {
	r.args = append(r.args, args...)
	return r
}

func (r *logRecord) made(text []byte) *logRecord {
	r.args = append(r.args, text[len(r.text):])
	r.text = text
	return r
}

func (r *logRecord) word(w string) *logRecord   { return r.made(append(r.text, w...)) }
func (r *logRecord) number(n int64) *logRecord  { return r.made(strconv.AppendInt(r.text, n, 10)) }
func (r *logRecord) id(id stream.ID) *logRecord { return r.made(id.Append(r.text)) }

// log logs the arguments with a command, and forgets them.
func (r *logRecord) log(c *engine.Call, command string) {
	const mostKept = 4096
	c.LogAs(command, r.args...)
	clear(r.args)
	r.args, r.text = r.args[:0], r.text[:0]
	if cap(r.args) > mostKept {
		r.args = nil
	}
}
