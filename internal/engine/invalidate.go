package engine

import (
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// maxTrackedBytes bounds the table of tracked keys. Past it, as past LimitTracking, keys are invalidated.
	maxTrackedBytes = 256 << 20
	// A key takes about trackedKeyBytes besides its name, and trackedItemBytes for each reader.
	trackedKeyBytes, trackedItemBytes = 64, 8
	// maxNamedLoss is how many keys of lost slots are invalidated by name. With more, clients forget all.
	maxNamedLoss = 10_000
)

// tracked is who must be told when a key changes. Like Redis it ignores the key's database.
type tracked struct {
	sessions map[uint64]*Tracking // nil while there are none
	prefixes map[string][]*Tracking
	readers
	lastID  uint64
	maxKeys int
	due     []*Tracking // have something to be told
}

// readers has for each key the sorted ids of those who have read it. Some may have stopped tracking since.
type readers struct {
	bySlot             *[slots.Count]map[string][]uint64
	keys, items, bytes int
	victim             slots.Slot
}

func (r *readers) size() int { return r.bytes + trackedKeyBytes*r.keys + trackedItemBytes*r.items }

func (x *tracked) start() {
	x.sessions, x.prefixes = map[uint64]*Tracking{}, map[string][]*Tracking{}
	x.readers = readers{bySlot: new([slots.Count]map[string][]uint64)}
}

func (x *tracked) remember(key []byte, t *Tracking) {
	slot := slots.Of(key)
	ids := x.bySlot[slot][string(key)]
	if _, known := slices.BinarySearch(ids, t.id); known {
		return
	}
	if ids == nil {
		x.keys++
		x.bytes += len(key)
	}
	x.items -= len(ids)
	if len(ids) == cap(ids) {
		ids = slices.DeleteFunc(ids, func(id uint64) bool { return x.sessions[id] == nil })
	}
	if x.bySlot[slot] == nil {
		x.bySlot[slot] = map[string][]uint64{}
	}
	at, _ := slices.BinarySearch(ids, t.id)
	x.bySlot[slot][string(key)], x.items = slices.Insert(ids, at, t.id), x.items+len(ids)+1
}

// LimitTracking says how many keys may be tracked at once; 0 is any number.
func (e *Engine) LimitTracking(keys int) { e.tracked.maxKeys = keys }

func (e *Engine) trimTracked() {
	for x := &e.tracked; x.maxKeys > 0 && x.keys > x.maxKeys || x.size() > maxTrackedBytes; {
		for x.bySlot[x.victim] == nil { // Staying in a slot until it is empty spares a walk past all others for each key.
			x.victim = (x.victim + 1) % slots.Count
		}
		for key := range x.bySlot[x.victim] {
			e.forget(x.victim, key, nil)
			break
		}
	}
}

// invalidate tells of a change to a key.
func (e *Engine) invalidate(entry *keyspace.Entry, event Event) {
	x, key, by := &e.tracked, entry.Key, e.running
	if e.quiet { // clients cannot see what is being loaded or imported
		return
	}
	if event.Name == "expired" || event.Name == "evicted" { // which NOLOOP does not hide
		by = nil
	}
	if x.bySlot[entry.Slot][string(key)] != nil {
		e.forget(entry.Slot, string(key), by)
	}
	for prefix, listeners := range x.prefixes {
		if len(key) >= len(prefix) && string(key[:len(prefix)]) == prefix {
			name := string(key)
			for _, t := range listeners {
				e.tell(t, name, by)
			}
		}
	}
}

// forget tells the readers of a key that it has changed. by is the session that has done that, if any.
func (e *Engine) forget(slot slots.Slot, key string, by *Session) {
	x := &e.tracked
	ids := x.bySlot[slot][key]
	delete(x.bySlot[slot], key)
	if len(x.bySlot[slot]) == 0 {
		x.bySlot[slot] = nil
	}
	x.keys--
	x.items -= len(ids)
	x.bytes -= len(key)
	for _, id := range ids {
		if t := x.sessions[id]; t != nil {
			e.tell(t, key, by)
		}
	}
}

func (e *Engine) tell(t *Tracking, key string, by *Session) {
	if n := len(t.stale); (!t.NoLoop || t.session != by) && (n == 0 || t.stale[n-1] != key) {
		t.stale = append(t.stale, key)
		e.owe(t)
	}
}

// owe puts off a session's invalidations until the running command has been answered.
func (e *Engine) owe(t *Tracking) {
	if !t.due {
		t.due, e.tracked.due = true, append(e.tracked.due, t)
		e.wake(t.session)
	}
}

func (e *Engine) invalidateAll() {
	x := &e.tracked
	for _, t := range x.sessions {
		t.flush = true
		e.owe(t)
	}
	if x.keys > 0 {
		x.readers = readers{bySlot: new([slots.Count]map[string][]uint64)}
	}
}

// Invalidate makes clients forget what they have cached of some slots, whose changes this engine may
// not see. That tells of no write, so it waits for none. No command may be running.
func (e *Engine) Invalidate(set slots.Set) {
	earlier := len(e.woken)
	e.invalidateSlots(set)
	for _, s := range e.woken[earlier:] {
		s.woken = false
	}
	e.woken = slices.Delete(e.woken, earlier, len(e.woken))
	e.sendInvalidations(e.options.Host.Wake)
}

func (e *Engine) invalidateSlots(set slots.Set) {
	x, lost := &e.tracked, 0
	if x.sessions == nil || set == (slots.Set{}) {
		return
	}
	for slot := range set.All() {
		lost += len(x.bySlot[slot])
	}
	if lost > maxNamedLoss || set == slots.Full() {
		e.invalidateAll()
		return
	}
	for slot := range set.All() {
		for key := range x.bySlot[slot] {
			e.forget(slot, key, nil)
		}
	}
	for _, t := range x.sessions {
		if t.Broadcast { // what it holds is unknown
			t.flush = true
			e.owe(t)
		}
	}
}

// sendInvalidations writes what is due, and calls wrote for each session that gets some.
func (e *Engine) sendInvalidations(wrote func(*Session)) {
	for _, t := range e.tracked.due {
		if to := t.send(); to != nil {
			wrote(to)
		}
		t.stale = nil
		t.flush = false
		t.due = false
	}
	e.tracked.due = nil
}

func (t *Tracking) send() (to *Session) {
	to = t.session
	if t.Redirect != nil {
		to = t.Redirect()
	}
	if to == nil {
		t.Broken = true
		if !t.session.Reply.RESP3 {
			return nil
		}
		w := t.session.pushes()
		w.Push(2)
		w.String("tracking-redir-broken")
		w.Int(t.RedirectID)
		return t.session
	}
	if !to.Reply.RESP3 && (t.Redirect == nil || !to.Subscribed()) { // RESP2 has no other way to send what was not asked for
		return nil
	}
	switch w := to.pushes(); {
	case t.flush:
		startInvalidation(w)
		w.Null()
	case t.Broadcast:
		t.sendByPrefix(w)
	default:
		for _, key := range t.stale {
			startInvalidation(w)
			w.Strings(key)
		}
	}
	return to
}

// sendByPrefix writes one message for each prefix that has stale keys.
func (t *Tracking) sendByPrefix(w *resp.Writer) {
	slices.Sort(t.stale)
	keys := slices.Compact(t.stale)
	for _, prefix := range t.Prefixes {
		first, _ := slices.BinarySearch(keys, prefix)
		end := first
		for end < len(keys) && strings.HasPrefix(keys[end], prefix) {
			end++
		}
		if end > first {
			startInvalidation(w)
			w.Strings(keys[first:end]...)
		}
	}
}

func startInvalidation(w *resp.Writer) {
	if w.RESP3 {
		w.Push(2)
		w.String("invalidate")
		return
	}
	w.Array(3)
	w.String("message")
	w.String("__redis__:invalidate")
}
