package keyspace

import (
	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/pkg/slots"
)

// Active expiry must find the values whose fields have deadlines without a walk over all keys. So a database that has
// had one keeps a second database, timed, with an empty string under the name of each. No client or snapshot sees that.

// IsDead reports whether a deadline of one of the value's fields has passed.
func (e *Entry) IsDead(deadline int64) bool { return e.DB.space.isDead(deadline) }

// Recast gives a value another form and a small payload, which takes over the blocks that the old one referred to.
func (e *Entry) Recast(form Form, payload []byte) {
	e.unlist()
	deadline := e.Deadline()
	l := plan(e.Key, form, deadline, len(payload))
	ref, block := e.build(l, deadline)
	copy(block[l.start:], payload)
	e.install(ref)
	e.list()
}

// list must follow whatever may give a key a form with Encoding.Reap, and unlist come before whatever takes one away.
func (e *Entry) list() {
	if e.Encoding().Reap == nil {
		return
	}
	if e.DB.timed == nil {
		e.DB.timed = e.DB.space.NewScratch()
	}
	listing := e.listing()
	listing.Create(PlainString, 0, NoDeadline)
	e.DB.oweExpiry()
}

func (e *Entry) unlist() {
	if e.Encoding().Reap != nil {
		listing := e.listing()
		listing.unlink()
	}
}

func (e *Entry) listing() (listing Entry) {
	e.DB.timed.LocateAt(&listing, e.Key, e.Slot, e.hash)
	return listing
}

// TimedKeys returns the number of keys, outside the hidden slots, that have a field with a deadline.
func (db *DB) TimedKeys() (keys int) {
	if db.timed != nil {
		keys, _ = db.timed.Len()
	}
	return keys
}

func (s *Space) hasTimedKeys(set slots.Set) bool {
	for _, db := range s.DBs {
		if db.timed == nil || db.timed.keys.total == 0 {
			continue
		}
		for slot := range set.All() {
			if db.timed.SlotLen(slot) > 0 {
				return true
			}
		}
	}
	return false
}

// OweExpiry must be called for each field that is given its first deadline.
func (e *Entry) OweExpiry() { e.DB.oweExpiry() }

// SweepFields is Sweep for the values whose fields have deadlines. It gives each to reap, which returns how many fields
// it has removed, and whether more may be dead. A value that has more is the next call's first.
func (db *DB) SweepFields(want int, reap func(*Entry) (removed int, more bool)) (seen, stale, removed int) {
	const bucketsPerKey, enough = 20, 256
	s, timed := db.space, db.timed
	if timed == nil {
		return 0, 0, 0
	}
	wanted := func(slot slots.Slot) bool { return timed.SlotLen(slot) > 0 && s.Expirable.Has(slot) }
	want = min(want, timed.keys.total)
	for buckets, wrapped := 0, false; seen < want && removed < enough && buckets < want*bucketsPerKey; buckets++ {
		timed.sweep = timed.sweep.seek(&timed.keys, wanted)
		if timed.sweep == cursorEnd {
			timed.sweep = 0
			if wrapped {
				break
			}
			wrapped = true
			continue
		}
		var position table.Cursor
		slot, unfinished := timed.sweep.Slot(), false
		s.scratch, position = timed.Table(slot).Scan(table.Cursor(timed.sweep), s.scratch[:0])
		for _, listing := range s.scratch {
			s.reapedKey = append(s.reapedKey[:0], timed.Table(slot).Key(listing)...)
			db.LocateAt(&s.reaped, s.reapedKey, slot, table.Hash(s.reapedKey))
			n, more := 0, false
			if s.reaped.Exists() {
				n, more = reap(&s.reaped)
			}
			seen++
			removed += n
			unfinished = unfinished || more
			if n > 0 || more {
				stale++
			}
		}
		if unfinished {
			return seen, seen, removed
		}
		timed.sweep = timed.sweep.then(position)
	}
	return seen, stale, removed
}
