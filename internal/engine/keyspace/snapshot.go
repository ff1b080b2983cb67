package keyspace

import (
	"iter"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	chunkSize    = 64 << 10 // a step of a snapshot ends after about this many bytes,
	pacesPerStep = 2048     // or after this many blocks
)

// A root is the table of one slot of one database, as it was at some moment.
type root struct {
	db     int
	slot   slots.Slot
	header table.Header
}

// A Snapshot writes some slots as they were when it began, in RDB without the checksum, a step at a time.
type Snapshot struct {
	saver  Saver
	resume func() (struct{}, bool)
	cancel func()
}

// Snapshot begins a snapshot. It must be stepped to its end, or closed, before the next one begins.
func (s *Space) Snapshot(set slots.Set, stamp replication.Stamp) *Snapshot {
	var roots []root // by slot, so that each can be thawed early
	for slot := range set.All() {
		for _, db := range s.DBs {
			if db.keys.total > 0 && db.SlotLen(slot) > 0 {
				roots = append(roots, root{db.Index, slot, *db.header(slot)})
			}
		}
	}
	s.snapshotting = true
	c := &Snapshot{saver: Saver{View: s.Arena.Freeze(set), For: s.Dialect}}
	if s.hasTimedKeys(set) {
		c.saver.Out.Dialect = s.Dialect
	}
	c.resume, c.cancel = iter.Pull(func(yield func(struct{}) bool) {
		c.saver.yield = yield
		c.saver.Out.Header()
		c.saver.Out.Time(s.Now)
		if stamp.ID != "" {
			c.saver.Out.Stamp(stamp)
		}
		c.saver.Pause()
		s.saveRoots(&c.saver, roots)
		c.saver.Out.End()
		s.Arena.ThawAll(c.saver.Pace)
		s.snapshotting = false
	})
	c.resume() // so that Close always finds it started
	return c
}

func (s *Space) saveRoots(saver *Saver, roots []root) {
	selected, thawed := -1, slots.Slot(0)
	for _, r := range roots {
		for ; thawed < r.slot; thawed++ {
			s.Arena.Thaw(thawed, saver.Pace)
		}
		if r.db != selected {
			selected = r.db
			saver.Out.SelectDB(r.db)
		}
		for ref := range r.header.Items(saver.View) {
			if saver.abandoned {
				return
			}
			saver.ref, saver.block = ref, saver.View.Block(ref)
			saver.layout = layoutOf(saver.block)
			s.types.encodings[saver.layout.form()].Save(saver)
			saver.Pace()
		}
	}
}

// Step does a bounded amount of work. It returns the next bytes, which may be none and are valid until
// the next call, and whether the snapshot goes on.
func (c *Snapshot) Step() (chunk []byte, more bool) {
	c.saver.Out.Long = c.saver.Out.Long[:0]
	_, more = c.resume()
	chunk, c.saver.Out.Buf = c.saver.Out.Buf, c.saver.Out.Buf[:0]
	return chunk, more
}

// NoteLong makes the steps from now on note their Long strings.
func (c *Snapshot) NoteLong() { c.saver.Out.Noting = true }

// Long returns the strings of the last step that are worth compressing.
func (c *Snapshot) Long() []rdb.Span { return c.saver.Out.Long }

// Abandon makes the remaining steps skip what they can. Their bytes are then of no use.
func (c *Snapshot) Abandon() { c.saver.abandoned = true }

// Close abandons the snapshot and takes all remaining steps at once.
func (c *Snapshot) Close() {
	c.Abandon()
	c.cancel()
}

// A Saver is what Encoding.Save gets. It reads the frozen image, while commands run whenever it pauses.
// Every slice of the arena is invalidated by a pause, so copy headers by value first.
type Saver struct {
	Out  rdb.Encoder
	View arena.View
	Ints []int64     // for Save to use as it likes
	For  rdb.Dialect // whose way to write what Redis and Valkey cannot both read, even if Out has their shared version

	ref       arena.Ref
	block     []byte
	layout    layout
	paces     int
	yield     func(struct{}) bool
	abandoned bool
	valueOnly bool // the key and its deadline are left out
}

// Key returns the key that is being saved.
func (s *Saver) Key() []byte {
	if s.valueOnly {
		return nil
	}
	start, end := table.KeyBounds(s.entry(), prefixSize)
	return s.entry()[start:end]
}

func (s *Saver) entry() []byte {
	if s.block == nil {
		s.block = s.View.Block(s.ref)
	}
	return s.block
}

// Deadline returns the key's deadline, or NoDeadline.
func (s *Saver) Deadline() int64 {
	if s.valueOnly {
		return NoDeadline
	}
	return s.layout.deadline(s.entry())
}

// Begin writes the key and its deadline. The value must follow.
func (s *Saver) Begin(t rdb.Type) {
	if s.valueOnly {
		s.Out.Buf = append(s.Out.Buf, byte(t))
		return
	}
	if deadline := s.Deadline(); deadline != NoDeadline {
		s.Out.Deadline(deadline)
	}
	s.Out.Key(t, s.Key())
}

// Payload returns the value's payload.
func (s *Saver) Payload() []byte {
	if s.layout.flags&isOutside != 0 {
		out := s.layout.outside(s.entry())
		return s.View.Read(out.ref, 0, out.size)
	}
	return s.entry()[s.layout.start:][:s.layout.size]
}

// PayloadString writes the payload as a string. It may pause.
func (s *Saver) PayloadString() {
	if s.layout.flags&isOutside == 0 {
		s.Out.String(s.Payload())
		return
	}
	out := s.layout.outside(s.entry())
	s.BlockString(out.ref, 0, out.size)
}

// BlockString writes part of a block as a string. It may pause.
func (s *Saver) BlockString(ref arena.Ref, offset, size int) {
	s.Out.StringHeader(size)
	for ; size > chunkSize && !s.abandoned; offset, size = offset+chunkSize, size-chunkSize {
		s.Out.Buf = append(s.Out.Buf, s.View.Read(ref, offset, chunkSize)...)
		s.Pause()
	}
	s.Out.Buf = append(s.Out.Buf, s.View.Read(ref, offset, min(size, chunkSize))...)
}

// Pace must be called after each item of a big value. It pauses when the step is over.
func (s *Saver) Pace() {
	s.paces++
	if s.paces >= pacesPerStep || len(s.Out.Buf) >= chunkSize {
		s.Pause()
	}
}

// Pause ends the step.
func (s *Saver) Pause() {
	s.paces, s.block = 0, nil
	if s.yield != nil && !s.yield(struct{}{}) {
		s.yield = nil
	}
	if s.abandoned {
		s.Out.Buf = s.Out.Buf[:0]
	}
}

// AddLibrary writes a function library. It must come before the first Step.
func (c *Snapshot) AddLibrary(code string) { c.saver.Out.Library(code) }

// Dump returns the key's value as a payload of DUMP, which is valid until the next call.
func (e *Entry) Dump() []byte {
	space := e.DB.space
	saver := &space.dumper
	*saver = Saver{
		Out: rdb.Encoder{Buf: saver.Out.Buf[:0]}, View: e.Heap().View(), Ints: saver.Ints, For: space.Dialect,
		ref: e.ref, layout: layoutOf(e.block()), valueOnly: true,
	}
	if e.Encoding().Reap != nil {
		saver.Out.Dialect = space.Dialect
	}
	e.Encoding().Save(saver)
	saver.Out.EndPayload()
	payload := saver.Out.Buf
	if cap(payload) > chunkSize {
		saver.Out.Buf = nil
	}
	return payload
}
