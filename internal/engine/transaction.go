package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/pkg/slots"
)

// maxTransaction bounds the bytes of the queued commands. One more is refused, which aborts the transaction.
const maxTransaction = 1 << 30

type transaction struct {
	open      bool
	failed    bool // a command was refused
	dirty     bool // a watched key has changed
	crossSlot bool
	selects   bool // the queue has a SELECT, and has yet to run
	db        int  // of the last of those
	queue     []Request
	bytes     int
	demand    Demand
	watches   map[dbKey]bool // whether the key existed
}

func transactionCommands() []Command {
	const anytime = NoScript | Loading | Stale | Fast
	return []Command{
		{Name: "multi", Arity: 1, Flags: anytime | NoMulti | AllowBusy | opensTransaction, ACL: Transaction, Run: multi,
			Doc: Doc{"", "Starts a transaction.", "O(1)"}},
		{Name: "exec", Arity: 1, Flags: anytime&^Fast | Immediate | runsTransaction, ACL: Transaction, Run: exec,
			Doc: Doc{"", "Runs the queued commands as one, unless a watched key has changed.", "That of the commands"}},
		{Name: "discard", Arity: 1, Flags: anytime | Immediate | AllowBusy, ACL: Transaction, Run: discard,
			Doc: Doc{"", "Gives up the transaction.", "O(N) in queued commands"}},
		{Name: "watch", Arity: -2, Flags: anytime | NoMulti, Keys: KeyRange(1, -1).Use(RO), ACL: Transaction, Run: watch,
			Doc: Doc{"key [key ...]", "Makes the next EXEC fail if one of the keys changes first.", "O(N) in keys"}},
		{Name: "unwatch", Arity: 1, Flags: anytime | AllowBusy, ACL: Transaction, Run: unwatch,
			Doc: Doc{"", "Forgets the watched keys.", "O(N) in watched keys"}},
	}
}

func isExec(c *Command) bool { return c != nil && c.Flags&runsTransaction != 0 }

func (e *Engine) validateInTransaction(r *Request, d *Demand) error {
	tx := &r.Session.tx
	switch {
	case r.command.Flags&NoMulti != 0:
		return Errorf("ERR Command '%s' not allowed inside a transaction", r.command.FullName())
	case !isExec(r.command):
		if tx.bytes > maxTransaction && r.command.Flags&Immediate == 0 {
			return Error("ERR the transaction is larger than 1 GiB")
		}
	case tx.crossSlot:
		return ErrCrossSlot
	case !tx.failed:
		d.add(tx.demand)
		if len(tx.watches) > 0 {
			d.Flags |= ReadOnly
		}
	}
	return nil
}

func (e *Engine) enqueue(r *Request, d Demand) {
	tx := &r.Session.tx
	if !tx.failed {
		kept, size := r.clone()
		tx.queue = append(tx.queue, kept)
		tx.bytes += size
		if !tx.demand.add(d) && e.options.Sharded {
			tx.crossSlot = true
		}
		if r.command.Flags&selects != 0 {
			if db, ok := e.dbNumber(r.Args[1]); ok {
				tx.selects, tx.db = true, db
			}
		}
	}
	r.Session.Reply.Status("QUEUED")
}

// refuse replies to a request that did not run. That dooms an open transaction.
func (e *Engine) refuse(r *Request, err error) {
	s := r.Session
	if s.Guard != nil && (r.command == nil || r.command.Flags&NoAuth == 0) {
		err = cmp.Or(s.Guard(nil), err)
	}
	if isExec(r.command) {
		e.discard(s)
		if code, _, _ := strings.Cut(err.Error(), " "); code != "MOVED" && code != "CROSSSLOT" && code != "CLUSTERDOWN" {
			err = Error("EXECABORT Transaction discarded because of: " + strings.TrimPrefix(err.Error(), "ERR "))
		}
	}
	s.tx.failed = s.tx.open
	if r.command != nil {
		r.command.stats.rejected++
	}
	if s.tracking != nil && !s.tx.open {
		s.tracking.Caching = false
	}
	e.replyError(s, err)
}

func (e *Engine) discard(s *Session) {
	e.unwatch(s)
	s.tx = transaction{}
}

func (e *Engine) unwatch(s *Session) {
	for name := range s.tx.watches {
		if others := slices.DeleteFunc(e.watched[name], func(o *Session) bool { return o == s }); len(others) > 0 {
			e.watched[name] = others
		} else {
			delete(e.watched, name)
		}
	}
	s.tx.watches, s.tx.dirty = nil, false
}

// DirtyWatches fails the transactions that watch a key of some slots, whose changes this engine may not see.
func (e *Engine) DirtyWatches(set slots.Set) {
	for name, watchers := range e.watched {
		if set.Has(slots.Of([]byte(name.key))) {
			for _, s := range watchers {
				s.tx.dirty = true
			}
		}
	}
}

func multi(c *Call) error {
	c.session.tx.open = true
	c.Reply.OK()
	return nil
}

func discard(c *Call) error {
	if !c.session.tx.open {
		return Error("ERR DISCARD without MULTI")
	}
	c.engine.discard(c.session)
	c.Reply.OK()
	return nil
}

func exec(c *Call) error {
	e, s := c.engine, c.session
	if !s.tx.open {
		return Error("ERR EXEC without MULTI")
	}
	defer e.discard(s)
	if s.tx.failed {
		return Error("EXECABORT Transaction discarded because of previous errors.")
	}
	for name, existed := range s.tx.watches {
		entry := e.space.DBs[name.db].Locate([]byte(name.key))
		s.tx.dirty = s.tx.dirty || existed && !entry.Exists()
		e.Log.endUnit() // its expiry is no part of the transaction, and may lie in another slot
	}
	if s.tx.dirty {
		s.Reply.NullArray()
		return nil
	}
	queue := s.tx.queue
	s.tx.selects = false
	s.Reply.Array(len(queue))
	for i := range queue {
		if s.tx.bytes > bigCall && requestSize(&queue[i]) > bigCall { // It has no Frame to tell that it must be timed.
			e.settleSample(&queue[i].command.stats)
		}
		mark := s.Reply.Mark()
		e.answerLater(&queue[i])
		s.Reply.Settle(mark)
	}
	return nil
}

func watch(c *Call) error {
	tx := &c.session.tx
	if tx.watches == nil {
		tx.watches = map[dbKey]bool{}
	}
	for i := 1; i < len(c.Args); i++ {
		entry, name := c.Peek(i), dbKey{c.DB.Index, string(c.Args[i])}
		if _, watched := tx.watches[name]; !watched {
			tx.watches[name] = entry.Exists()
			c.engine.watched[name] = append(c.engine.watched[name], c.session)
		}
	}
	c.Reply.OK()
	return nil
}

func unwatch(c *Call) error {
	c.engine.unwatch(c.session)
	c.Reply.OK()
	return nil
}
