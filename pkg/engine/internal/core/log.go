package core

import (
	"slices"
	"strconv"

	"github.com/slotkv/slotkv/internal/history"
	"github.com/slotkv/slotkv/internal/resp"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	multiRecord = "*1\r\n$5\r\nMULTI\r\n"
	execRecord  = "*1\r\n$4\r\nEXEC\r\n"

	keptLogBuffer = 4 << 20 // a larger buffer is not reused
)

// A Log collects the effects of commands, as Redis's replication stream, until the host takes them.
// What one command or transaction did is a unit; one of several records stands in MULTI and EXEC.
type Log struct {
	// On makes commands write to the log. While it is off, offsets stand still and mean nothing.
	On bool
	// Safe is how much of the log no reply need wait for. The host keeps it.
	Safe history.Offset

	out   resp.Writer
	start history.Offset // of out
	db    int            // selected at the end

	unitStart, unitRecords int
	unitSlots              []slots.Slot
	unitKeyless            bool

	lastWrite [slots.Count]history.Offset
	floor     history.Offset // every slot was last written here, or later

	export export
}

// End returns the offset after the last record.
func (l *Log) End() history.Offset { return l.start + history.Offset(len(l.out.Buf)) }

// Stamp returns where the data stands, if the log belongs to the given history.
func (l *Log) Stamp(of history.History) history.Stamp {
	return history.Stamp{History: of, Offset: l.End(), DB: l.db}
}

// Restart discards what was not taken and goes on from an offset at which db is selected.
func (l *Log) Restart(end history.Offset, db int) {
	l.out.Buf, l.start, l.db = l.out.Buf[:0], end, db
	l.floor, l.Safe = end, min(l.Safe, end)
	clear(l.lastWrite[:])
}

// DependOnAll makes reads of every slot depend on the whole log, as after a promotion.
func (l *Log) DependOnAll() { l.floor = l.End() }

// Take returns the records since the last call. They are valid until the next command.
func (l *Log) Take() []byte {
	l.start = l.End()
	return take(&l.out.Buf)
}

func take(buf *[]byte) []byte {
	taken := *buf
	if *buf = taken[:0]; cap(taken) > keptLogBuffer {
		*buf = nil
	}
	return taken
}

// Note adds a record that changes no data, such as PING.
func (l *Log) Note(words ...string) {
	if l.On {
		l.out.Strings(words...)
	}
}

func (l *Log) begin(db int) {
	if l.unitRecords == 0 {
		l.unitStart = len(l.out.Buf)
	}
	if db != l.db {
		l.db = db
		l.out.Strings("SELECT", strconv.Itoa(db))
		if l.unitRecords == 0 {
			l.unitStart = len(l.out.Buf)
		}
	}
	l.unitRecords++
}

func (l *Log) command(db int, frame []byte, args [][]byte) {
	if !l.On {
		return
	}
	if l.begin(db); len(frame) > 0 && frame[0] == '*' {
		l.out.Buf = append(l.out.Buf, frame...)
	} else {
		l.out.Bulks(args...)
	}
}

func (l *Log) named(db int, name string, args [][]byte) {
	if !l.On {
		return
	}
	l.begin(db)
	l.out.Array(1 + len(args))
	l.out.String(name)
	for _, arg := range args {
		l.out.Bulk(arg)
	}
}

func (l *Log) touch(slot slots.Slot) {
	if n := len(l.unitSlots); l.On && (n == 0 || l.unitSlots[n-1] != slot) {
		l.unitSlots = append(l.unitSlots, slot)
	}
}

func (l *Log) touchAll() { l.unitKeyless = l.On }

func (l *Log) endUnit() {
	if l.unitRecords > 0 {
		l.seal()
	}
}

func (l *Log) seal() {
	if l.export.on {
		l.export.endUnit(l.out.Buf[l.unitStart:], l.unitSlots, l.unitKeyless)
	}
	if l.unitRecords > 1 {
		l.out.Buf = enclose(l.out.Buf, l.unitStart)
	}
	end := l.End()
	if l.unitKeyless {
		l.floor = end
	}
	for _, slot := range l.unitSlots {
		l.lastWrite[slot] = end
	}
	l.unitRecords, l.unitSlots, l.unitKeyless = 0, l.unitSlots[:0], false
}

// enclose makes a transaction of the records from start on.
func enclose(records []byte, start int) []byte {
	return append(slices.Insert(records, start, []byte(multiRecord)...), execRecord...)
}

const dropCommand = "slotkv.drop"

func logCommands() []Command {
	return []Command{{Name: dropCommand, Arity: 2, Flags: Write | LogOnly, Run: func(c *Call) error {
		var set slots.Set
		if err := set.UnmarshalText(c.Args[1]); err != nil {
			return Errorf("ERR %v", err)
		}
		c.engine.drop(set)
		c.engine.Log.touchAll()
		c.unlogged = true
		return nil
	}}}
}

// Drop removes the keys of some slots, and logs that.
func (e *Engine) Drop(set slots.Set) {
	e.drop(set)
	e.Log.named(e.Log.db, dropCommand, [][]byte{[]byte(set.String())})
	e.Log.touchAll()
	e.Log.endUnit()
	e.wakeAll()
}

// Clear removes all keys and function libraries without logging that, before other data is loaded.
func (e *Engine) Clear() {
	e.libraries.Clear()
	e.drop(slots.Full())
	e.Invalidate(slots.Full())
}

func (e *Engine) drop(set slots.Set) {
	before := e.changes
	for _, db := range e.space.DBs {
		e.changes += int64(db.Drop(set))
	}
	if e.changes != before {
		e.invalidateSlots(set)
	}
	e.SpoilWatches(set)
}
