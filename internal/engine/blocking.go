package engine

import (
	"container/heap"
	"container/list"
	"errors"
	"math"
	"time"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A waiter is a command that runs again when one of its keys gets a value of the type it wants.
type waiter struct {
	request  Request
	demand   Demand
	wants    keyspace.Type
	deadline int64
	retryAt  int64 // when it runs again though no key has changed
	places   map[*queue]*list.Element
	index    int // in the timeouts
	again    bool

	wakesOnDelete bool // it also runs again when a key has no such value
}

func (w *waiter) due() int64 { return min(w.deadline, w.retryAt) }

// A queue holds the waiters of one key, in order of arrival.
type queue struct {
	name    dbKey
	waiters list.List
	ready   bool

	wakesOnDelete bool // one of the waiters has done so
}

type blocking struct {
	queues   map[dbKey]*queue
	ready    []*queue
	timeouts timeouts
}

// timeouts is a heap of all waiters, by when they are due.
type timeouts []*waiter

func (t timeouts) Len() int           { return len(t) }
func (t timeouts) Less(i, j int) bool { return t[i].due() < t[j].due() }

func (t timeouts) Swap(i, j int) {
	t[i], t[j] = t[j], t[i]
	t[i].index, t[j].index = i, j
}

func (t *timeouts) Push(w any) {
	w.(*waiter).index = len(*t)
	*t = append(*t, w.(*waiter))
}

func (t *timeouts) Pop() any {
	last := len(*t) - 1
	(*t)[last], *t = nil, (*t)[:last]
	return nil
}

// BlockingUsage describes the sessions that wait for keys.
type BlockingUsage struct {
	Keys, KeysOnDelete int // that are waited for, and of those, that wake a waiter also when they are deleted
	Timed              int // waiters with a timeout
}

// BlockingUsage counts what is waited for now, in time that grows with that.
func (e *Engine) BlockingUsage() BlockingUsage {
	u, onDelete := BlockingUsage{Keys: len(e.blocking.queues)}, map[*queue]bool{}
	for _, w := range e.blocking.timeouts {
		if w.deadline != math.MaxInt64 {
			u.Timed++
		}
		if w.wakesOnDelete {
			for q := range w.places {
				onDelete[q] = true
			}
		}
	}
	u.KeysOnDelete = len(onDelete)
	return u
}

// MayBlock reports whether the handler may call Block. If not, it answers as for an empty key.
func (c *Call) MayBlock() bool { return c.session.MayBlock() }

// Block makes the session wait, without a reply, until one of keys has a value of the given type; the
// command then runs again. After timeout milliseconds, unless that is 0, the reply is a null array.
func (c *Call) Block(keys [][]byte, wants keyspace.Type, timeout int64) {
	s, b := c.session, &c.engine.blocking
	if s.blocked != nil { // it has run again in vain, and keeps its places
		s.blocked.again = true
		return
	}
	w := &waiter{wants: wants, deadline: math.MaxInt64, retryAt: math.MaxInt64, places: map[*queue]*list.Element{}}
	if timeout > 0 && timeout < math.MaxInt64-c.Now() {
		w.deadline = c.Now() + timeout
	}
	w.request, _ = (&Request{Session: s, Args: c.Args, command: c.Command}).clone()
	w.demand = Demand{Flags: c.Command.Flags, Slot: slots.Of(keys[0]), Keyed: true}
	for _, key := range keys {
		name := dbKey{c.DB.Index, string(key)}
		if b.queues[name] == nil {
			b.queues[name] = &queue{name: name}
		}
		if q := b.queues[name]; w.places[q] == nil {
			w.places[q] = q.waiters.PushBack(w)
		}
	}
	heap.Push(&b.timeouts, w)
	s.blocked = w
}

func (b *blocking) signal(q *queue) {
	if q != nil && !q.ready {
		q.ready = true
		b.ready = append(b.ready, q)
	}
}

// forgetSignals is for changes that can serve nobody: evictions, and the loading of files and imported slots.
func (b *blocking) forgetSignals() {
	for _, q := range b.ready {
		q.ready = false
	}
	b.ready = nil
}

func (b *blocking) remove(s *Session) {
	w := s.blocked
	if w == nil {
		return
	}
	for q, place := range w.places {
		q.waiters.Remove(place)
		if q.waiters.Len() == 0 {
			delete(b.queues, q.name)
		}
	}
	heap.Remove(&b.timeouts, w.index)
	s.blocked = nil
}

// serveBlocked runs the waiters of the keys that have changed. Those may change more keys.
func (e *Engine) serveBlocked() { e.serveBlockedExcept(0) }

// serveBlockedExcept lets the commands that have any of some flags wait on.
func (e *Engine) serveBlockedExcept(skipped Flags) {
	b := &e.blocking
	for i := 0; i < len(b.ready); i++ {
		q := b.ready[i]
		q.ready, b.ready[i] = false, nil
		e.serveQueue(q, skipped)
	}
	b.ready = b.ready[:0]
}

func (e *Engine) serveQueue(q *queue, skipped Flags) {
	key := []byte(q.name.key)
	for next := q.waiters.Front(); next != nil; {
		w := next.Value.(*waiter)
		next = next.Next()
		if w.demand.Flags&skipped != 0 {
			continue
		}
		entry := e.space.DBs[q.name.db].Locate(key)
		if !entry.Exists() && !q.wakesOnDelete {
			return
		}
		if !w.wakesOnDelete && (!entry.Exists() || entry.Type() != w.wants) {
			continue
		}
		e.runAgain(w)
	}
}

func (e *Engine) runAgain(w *waiter) {
	w.again = false
	e.answerLater(&w.request)
	e.settle(&w.request, w.demand)
	if !w.again {
		e.blocking.remove(w.request.Session)
		e.wake(w.request.Session)
	}
}

// RetryAfter follows Block for a command that time alone can serve. It runs again after so many milliseconds.
func (c *Call) RetryAfter(ms int64) { c.engine.retryAfter(c.session.blocked, ms) }

func (e *Engine) retryAfter(w *waiter, ms int64) {
	w.retryAt = e.space.Now + min(ms, time.Hour.Milliseconds())
	heap.Fix(&e.blocking.timeouts, w.index)
}

// retry runs a waiter whose time to do so has come, or puts that off while the host does not admit it.
func (e *Engine) retry(w *waiter) {
	const putOff = 100 // milliseconds
	e.retryAfter(w, putOff)
	if e.options.Host.Admit(w.request.Session, w.demand) == nil {
		e.runAgain(w)
		e.serveBlocked()
		e.wakeAll()
	}
}

// Unblock ends a session's wait with an error, or with nil as a timeout would. It reports whether the
// session was blocked.
func (e *Engine) Unblock(s *Session, err error) bool {
	w := s.blocked
	if w == nil {
		return false
	}
	e.blocking.remove(s)
	if err != nil {
		e.replyError(s, err)
	} else {
		s.Reply.NullArray() // which says that the keys have nothing
		e.serve(&w.request, w.demand)
	}
	e.options.Host.Wake(s)
	return true
}

// TimeOut ends the waits whose time is up, and returns how long the next one has left. That is 0 if a
// waiter has run again, which may have written to the log.
func (e *Engine) TimeOut() time.Duration {
	longest := time.Hour
	for t := &e.blocking.timeouts; len(*t) > 0; {
		first := (*t)[0]
		if left := first.due() - e.space.Now; left >= 0 {
			return time.Duration(min(left+1, longest.Milliseconds())) * time.Millisecond
		}
		if first.retryAt < first.deadline {
			e.retry(first)
			longest = 0
		} else {
			e.Unblock(first.request.Session, nil)
		}
	}
	return longest
}

// Recheck releases the waiters and shard subscribers that the host would no longer admit.
func (e *Engine) Recheck() {
	for _, w := range append(timeouts(nil), e.blocking.timeouts...) {
		if err := e.options.Host.Admit(w.request.Session, w.demand); refused(err) {
			e.Unblock(w.request.Session, err)
		}
	}
	for name, subscribers := range e.pubsub.topics[shardChannels] {
		demand := Demand{Flags: PubSub | Loading | Stale, Slot: slots.Of([]byte(name)), Keyed: true}
		for s := range subscribers {
			if refused(e.options.Host.Admit(s, demand)) {
				e.pubsub.unsubscribe(s, shardChannels, name)
				e.options.Host.Wake(s)
			}
		}
	}
}

func refused(err error) bool { return err != nil && !errors.Is(err, ErrHold) }

// SignalReady makes the commands that wait for a key run again.
func (c *Call) SignalReady(e *keyspace.Entry) {
	b := &c.engine.blocking
	b.signal(b.queues[dbKey{e.DB.Index, string(e.Key)}])
}

// BlockOrFailOnDelete is Block for a command that must also run again, to fail, when one of its keys is
// deleted or gets another type.
func (c *Call) BlockOrFailOnDelete(keys [][]byte, wants keyspace.Type, timeout int64) {
	c.Block(keys, wants, timeout)
	w := c.session.blocked
	w.wakesOnDelete = true
	for q := range w.places {
		q.wakesOnDelete = true
	}
}
