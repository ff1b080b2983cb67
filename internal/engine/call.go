package engine

import (
	"time"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/limits"
	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/slots"
)

// MaxReply bounds a reply that repeats data, and so is not bounded by what is stored.
const MaxReply = 1 << 30

// A Call is what a handler gets. The engine reuses it, and Args are borrowed from the read buffer.
type Call struct {
	Args    [][]byte
	Command *Command
	DB      *keyspace.DB
	Reply   *resp.Writer
	Limits  *limits.Limits

	engine  *Engine
	session *Session
	start   resp.Mark
	keyAt   int
	hash    uint64
	slot    slots.Slot

	unlogged bool // the command has changed something
	logged   bool // it has said itself what to log
}

// Peek locates the key in an argument, without counting that as a use of it.
func (c *Call) Peek(i int) (e keyspace.Entry) {
	c.locate(&e, i)
	return e
}

func (c *Call) locate(e *keyspace.Entry, i int) {
	if key := c.Args[i]; i == c.keyAt {
		c.DB.LocateAt(e, key, c.slot, c.hash)
	} else {
		c.DB.LocateAt(e, key, slots.Of(key), table.Hash(key))
	}
}

// Key locates the key in an argument, whatever its type.
func (c *Call) Key(i int) (e keyspace.Entry) {
	c.use(&e, i)
	return e
}

// Find locates the key in an argument, which must have the given type if it exists.
func (c *Call) Find(i int, t keyspace.Type) (e keyspace.Entry, err error) {
	c.use(&e, i)
	if e.Exists() && e.Type() != t {
		err = ErrWrongType
	}
	return e, err
}

func (c *Call) use(e *keyspace.Entry, i int) {
	c.locate(e, i)
	if e.Exists() && (!c.session.NoTouch || c.Command.Flags&Touches != 0) {
		e.Touch()
	}
	if c.Command.Flags&ReadOnly != 0 {
		c.CountRead(e)
	}
}

// CountRead counts a hit or a miss. Key and Find do that themselves for a ReadOnly command.
func (c *Call) CountRead(e *keyspace.Entry) {
	if e.Exists() {
		c.engine.Stats.Hits++
	} else {
		c.engine.Stats.Misses++
		c.engine.notify(c.DB, e.Key, Event{"keymiss", MissEvents})
	}
}

// Changed is the one bookkeeping call, after each change to a key: WATCH, notifications, wake-ups, the log.
func (c *Call) Changed(e *keyspace.Entry, event Event) {
	c.unlogged = true
	c.engine.changed(e, event)
}

func (e *Engine) changed(entry *keyspace.Entry, event Event) {
	e.changes++
	e.Log.touch(entry.Slot)
	if len(e.watched) > 0 {
		for _, s := range e.watched[dbKey{entry.DB.Index, string(entry.Key)}] {
			s.tx.dirty = true
		}
	}
	if len(e.blocking.queues) > 0 {
		e.blocking.signal(e.blocking.queues[dbKey{entry.DB.Index, string(entry.Key)}])
	}
	if e.tracked.sessions != nil {
		e.invalidate(entry, event)
	}
	e.notify(entry.DB, entry.Key, event)
}

// ExpireNow deletes a key that was given a deadline which has Passed, and logs that in place of the request.
func (c *Call) ExpireNow(e *keyspace.Entry) {
	e.Delete()
	c.logged = true
	c.engine.expired(e)
}

// FinishFrees frees at once all that waits to be freed in the background.
func (c *Call) FinishFrees() {
	for space := c.engine.space; space.PendingFrees() > 0; {
		space.Reclaim()
	}
}

// Flush removes all keys of a database.
func (c *Call) Flush(db *keyspace.DB) {
	if visible, _ := db.Len(); visible < db.Total() {
		c.engine.flushes++
	}
	if db.Total() > 0 {
		db.Drop(slots.Full())
	}
	c.Flushed(db)
}

// Flushed is Changed for a database whose contents have been dropped or swapped.
func (c *Call) Flushed(db *keyspace.DB) {
	e := c.engine
	if !c.logged { // now, before the look-ups below can log an expiry
		c.logged = true
		e.Log.command(c.DB.Index, nil, c.Args)
	}
	e.changes++
	e.Log.touchAll()
	e.invalidateAll()
	for name, watchers := range e.watched {
		if name.db == db.Index {
			entry := db.Locate([]byte(name.key))
			for _, s := range watchers {
				s.tx.dirty = s.tx.dirty || entry.Exists() || s.tx.watches[name]
			}
		}
	}
	for name, q := range e.blocking.queues {
		if name.db == db.Index {
			e.blocking.signal(q)
		}
	}
}

// LogAs logs a command in place of the request, which would not have the same effect again: because it
// is random, blocks, or depends on the time or on Limits. Several calls make one atomic unit.
func (c *Call) LogAs(name string, args ...[]byte) {
	c.logged = true
	c.engine.Log.named(c.DB.Index, name, args)
}

// LogJoined is LogAs for arguments that come in two lists.
func (c *Call) LogJoined(name string, first, rest [][]byte) {
	c.logged = true
	c.engine.Log.named(c.DB.Index, name, first, rest)
}

// Now returns the time in Unix milliseconds. It stands still during a command or transaction.
func (c *Call) Now() int64 { return c.engine.space.Now }

// Time is Now at the clock's full precision.
func (c *Call) Time() time.Time { return c.engine.now }

// Replaying reports whether the command comes from a log or a file. Such a command must not be refused
// for a limit, which may have been higher where it first ran.
func (c *Call) Replaying() bool { return c.session.replays }

// Passed reports whether a key that is given this deadline must be deleted instead.
func (c *Call) Passed(deadline int64) bool { return deadline <= c.Now() && !c.Replaying() }

// Sharded reports whether the engine is part of a sharded cluster. A log is replayed without that
// mode's restrictions, since a node loads its files before it knows its mode.
func (c *Call) Sharded() bool { return c.engine.options.Sharded && !c.Replaying() }

// SetSharded changes Options.Sharded, between commands.
func (e *Engine) SetSharded(sharded bool) { e.options.Sharded = sharded }

// ReplyTooLong reports whether the handler must give up with ErrLongReply.
// A read may stop as soon as its reply is of no use, but a write must have its effect all the same.
func (c *Call) ReplyTooLong() bool {
	return int(c.Reply.Mark()-c.start)+c.Reply.Omitted > MaxReply || c.Reply.Refused && c.Command.Flags&Write == 0
}

// Commands returns all commands, by name.
func (c *Call) Commands() []*Command { return c.engine.commands.all }

// Lookup returns the command that args name, or nil. Check says whether they suit it.
func (c *Call) Lookup(args [][]byte) *Command { return c.engine.commands.findForClient(args) }

// directFrom is the size of value from which a system call of its own costs less than a copy.
const directFrom = 32 << 10

var lineEnd = []byte("\r\n")

// ReplyPayload is the last act of a command that reads one key and answers with its payload.
func (c *Call) ReplyPayload(e *keyspace.Entry) {
	value, s := e.Payload(), c.session
	if len(value) < directFrom || s.SendDirect == nil || !s.MayBlock() {
		c.Reply.Bulk(value)
		return
	}
	c.Reply.BulkHeader(len(value))
	s.Needs = max(s.Needs, c.engine.Log.lastWrites.Needs(e.Slot))
	sent := s.SendDirect(value, lineEnd)
	c.start -= resp.Mark(sent) // so that the reply's size includes those bytes
	c.Reply.Raw(value[min(sent, len(value)):])
	c.Reply.Raw(lineEnd[max(0, sent-len(value)):])
}

// MetadataChanged is Changed for what a value keeps beside its contents, such as a stream's consumer groups.
// As in Redis, that dirties no WATCH and wakes nobody.
func (c *Call) MetadataChanged(e *keyspace.Entry, event Event) {
	c.unlogged = true
	c.engine.changes++
	c.engine.Log.touch(e.Slot)
	c.engine.notify(e.DB, e.Key, event)
}

// Logging reports whether LogAs does anything. If not, a handler may spare itself the arguments.
func (c *Call) Logging() bool { return c.engine.Log.On }
