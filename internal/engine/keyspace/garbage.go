package keyspace

import (
	"bytes"
	"iter"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	lightWeight  = 64      // a value of more blocks is freed in the background
	freesPerStep = 2048    // about 100 µs
	unpaidBytes  = 1 << 20 // may be allocated while garbage waits
)

// garbage is what nothing refers to any more, and is too much to free at once.
type garbage struct {
	jobs   []func(pace func())
	resume func() (struct{}, bool) // of the coroutine that works through jobs
	cancel func()
	level  int64 // the least that the arena has held since there have been jobs
}

func (s *Space) discard(job func(pace func())) {
	g := &s.garbage
	if len(g.jobs) == 0 {
		g.level = s.Arena.Data()
	}
	g.jobs = append(g.jobs, job)
}

// PayFrees frees as much garbage as has been allocated since there has been some. Called after each command,
// it makes those pay who need the memory, however little time is left for the background.
func (s *Space) PayFrees() {
	g := &s.garbage
	for len(g.jobs) > 0 && s.Arena.Data() > g.level+unpaidBytes {
		s.Reclaim()
	}
	g.level = min(g.level, s.Arena.Data())
}

func (g *garbage) run(yield func(struct{}) bool) {
	done, pausing := 0, true
	pace := func() {
		done++
		if done%freesPerStep == 0 && pausing {
			pausing = yield(struct{}{})
		}
	}
	for len(g.jobs) > 0 && pausing {
		g.jobs[0](pace)
		g.jobs[0], g.jobs = nil, g.jobs[1:]
	}
}

func (g *garbage) stop() {
	if g.cancel != nil {
		g.cancel()
	}
	g.resume, g.cancel = nil, nil
}

// PendingFrees returns how many values and flushed databases wait to be freed.
func (s *Space) PendingFrees() int { return len(s.garbage.jobs) }

// Reclaim takes a bounded step of freeing, or of compacting and returning memory to the system, and
// reports whether there is more to do.
func (s *Space) Reclaim() bool {
	g := &s.garbage
	if len(g.jobs) == 0 {
		compacting := s.compact()
		return s.Arena.Trim() || compacting
	}
	if g.resume == nil {
		g.resume, g.cancel = iter.Pull(g.run)
	}
	if _, more := g.resume(); !more {
		g.stop()
	}
	return true
}

// releaseValue frees what the entry's block refers to.
func (e *Entry) releaseValue(l layout) {
	s := e.DB.space
	if encoding := &s.types.encodings[l.form()]; encoding.Release != nil {
		e.unlist()
		heap, payload := e.Heap(), e.Payload()
		if encoding.Weight(payload) <= lightWeight {
			encoding.Release(heap, payload, func() {})
		} else {
			kept := bytes.Clone(payload)
			s.discard(func(pace func()) { encoding.Release(heap, kept, pace) })
		}
	}
	if l.flags&isOutside != 0 {
		e.Heap().Free(l.outside(e.block()).ref)
	}
}

// releaseTable frees a slot's table that has been taken out of its database.
func (s *Space) releaseTable(slot slots.Slot, header table.Header, pace func()) {
	e := Entry{DB: s.DBs[0], Slot: slot}
	header.Release(e.Heap(), func(ref arena.Ref) {
		e.ref = ref
		if release := e.Encoding().Release; release != nil {
			release(e.Heap(), e.Payload(), pace)
		}
		if l := layoutOf(e.block()); l.flags&isOutside != 0 {
			e.Heap().Free(l.outside(e.block()).ref)
		}
		e.Heap().Free(ref)
		pace()
	})
}

// Drop removes all keys of some slots at once, frees them in the background, and returns their number.
func (db *DB) Drop(set slots.Set) int {
	s, had := db.space, db.keys.total
	if db.timed != nil {
		db.timed.Drop(set)
	}
	var dropped []root
	for slot := range set.All() {
		if header := *db.header(slot); header.Len() > 0 {
			dropped = append(dropped, root{slot: slot, header: header})
			db.keys.add(slot, -header.Len())
			db.countDeadlines(slot, -db.slotDeadlines(slot))
			*db.header(slot) = table.Header{}
		}
	}
	if len(dropped) > 0 {
		s.discard(func(pace func()) {
			for _, r := range dropped {
				s.releaseTable(r.slot, r.header, pace)
			}
		})
	}
	return had - db.keys.total
}

// Discard frees a part that has been taken out of the entry's value: at once if it has few blocks,
// and otherwise in the background.
func (e *Entry) Discard(weight int, release func(pace func())) {
	if weight <= lightWeight {
		release(func() {})
	} else {
		e.DB.space.discard(release)
	}
}
