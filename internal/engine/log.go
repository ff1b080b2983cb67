package engine

import (
	"slices"
	"strconv"

	"github.com/slotkv/slotkv/internal/cluster/footprint"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/platform/bulk"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	multiRecord = "*1\r\n$5\r\nMULTI\r\n"
	execRecord  = "*1\r\n$4\r\nEXEC\r\n"
	// maxUntaken is how much of a log in parts may wait before the host is told.
	maxUntaken = 16 << 20
)

// A Log collects the effects of commands, as Redis's replication stream, until the host takes them.
// What one command or transaction did is a unit; one of several records stands in MULTI and EXEC.
type Log struct {
	// On makes commands write to the log. While it is off, offsets stand still and mean nothing.
	On bool
	// Safe is how much of the log no reply need wait for. The host keeps it.
	Safe replication.Offset

	// OnPileUp, if set, makes the log come in parts: the host must call Take until it returns nothing, and
	// must not write again to a Frame, or a primary's input, that is larger than bulk.Large, which the log
	// then uses without copying. It is called when so much waits that the host should admit no more writes.
	OnPileUp func()

	parts [][]byte // that come before out
	taken replication.Offset
	out   resp.Writer
	start replication.Offset // of out
	db    int                // selected at the end

	unitStart, unitRecords int
	unitDB                 int // selected at unitStart
	unit                   footprint.Unit

	lastWrites footprint.LastWrites

	export export
	marks  marks
}

// End returns the offset after the last record.
func (l *Log) End() replication.Offset { return l.start + replication.Offset(len(l.out.Buf)) }

// InUnit reports whether the running transaction or script has logged anything.
func (l *Log) InUnit() bool { return l.unitRecords > 0 }

// Stamp returns where the data stands, if the log belongs to the given history.
func (l *Log) Stamp(of replication.History) replication.Stamp {
	return replication.Stamp{History: of, Offset: l.End(), DB: l.db}
}

// Restart discards what was not taken and goes on from an offset at which db is selected.
func (l *Log) Restart(end replication.Offset, db int) {
	l.out.Buf = l.out.Buf[:0]
	l.start = end
	l.db = db
	l.parts, l.taken = nil, end
	l.Safe = min(l.Safe, end)
	l.lastWrites.Restart(end)
}

// DependOnAll makes reads of every slot depend on the whole log, as after a promotion.
func (l *Log) DependOnAll() { l.lastWrites.DependOnAll(l.End()) }

// Take returns the records since the last call. They are valid until the next command, or for good if
// they are larger than bulk.Large.
func (l *Log) Take() []byte {
	if len(l.parts) == 0 {
		l.start = l.End()
		l.taken = l.start
		return take(&l.out.Buf)
	}
	part := l.parts[0]
	l.parts[0], l.parts = nil, l.parts[1:]
	l.taken += replication.Offset(len(part))
	return part
}

// Taken returns the offset after the records that have been taken.
func (l *Log) Taken() replication.Offset { return l.taken }

// endPart sets aside what is in out, which must be whole units.
func (l *Log) endPart() {
	if len(l.out.Buf) == 0 {
		return
	}
	l.start = l.End()
	l.parts = append(l.parts, l.out.Buf)
	l.out.Buf, l.unitStart = nil, 0
	if l.start-l.taken > maxUntaken {
		l.OnPileUp()
	}
}

// addLarge adds large records from the host. With first, no unit is open but the one that they begin.
func (l *Log) addLarge(records []byte, first bool) {
	if l.OnPileUp == nil || !first {
		l.out.Buf = bulk.Append(l.out.Buf, records)
		return
	}
	l.endPart()
	l.out.Buf = slices.Clip(records)
}

// endLargePart keeps what follows from making a large buffer grow. No unit may be open.
func (l *Log) endLargePart() {
	if len(l.out.Buf) > bulk.Large && l.OnPileUp != nil {
		l.endPart()
	}
}

// pass adds whole units of a primary's log.
func (l *Log) pass(records []byte) {
	if len(records) > bulk.Large {
		l.addLarge(records, true)
	} else {
		l.out.Buf = append(l.out.Buf, records...)
	}
	l.endLargePart()
}

func take(buf *[]byte) []byte {
	taken := *buf
	*buf = taken[:0]
	if cap(taken) > bulk.Large {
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
		if l.marks.due {
			l.MarkNow()
		}
		l.unitStart, l.unitDB = len(l.out.Buf), db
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
	l.begin(db)
	switch {
	case len(frame) == 0 || frame[0] != '*':
		l.out.Bulks(args...)
	case len(frame) > bulk.Large:
		l.addLarge(frame, l.unitRecords == 1)
	default:
		l.out.Buf = append(l.out.Buf, frame...)
	}
}

func (l *Log) named(db int, name string, lists ...[][]byte) {
	if !l.On {
		return
	}
	l.begin(db)
	count := 1
	for _, args := range lists {
		count += len(args)
	}
	l.out.Array(count)
	l.out.String(name)
	for _, args := range lists {
		for _, arg := range args {
			l.out.BulkHeader(len(arg))
			l.out.Buf = append(bulk.Append(l.out.Buf, arg), "\r\n"...)
		}
	}
}

func (l *Log) touch(slot slots.Slot) {
	if l.On {
		l.unit.Touch(slot)
	}
}

func (l *Log) touchAll() { l.unit.Keyless = l.On }

func (l *Log) endUnit() {
	if l.unitRecords > 0 {
		l.seal()
	}
}

func (l *Log) seal() {
	if l.export.on {
		l.export.endUnit(l.out.Buf[l.unitStart:], l.unitDB, &l.unit)
	}
	if l.unitRecords > 1 {
		l.out.Buf = enclose(l.out.Buf, l.unitStart)
	}
	l.lastWrites.Add(&l.unit, l.End())
	l.unitRecords = 0
	l.unit.Reset()
	l.endLargePart()
}

// enclose makes a transaction of the records from start on.
func enclose(records []byte, start int) []byte {
	if len(records)-start > bulk.Large {
		enclosed := bulk.Append(append(records[:start:start], multiRecord...), records[start:])
		return append(enclosed, execRecord...)
	}
	return append(slices.Insert(records, start, []byte(multiRecord)...), execRecord...)
}

// dropCommand takes some slots, and empties them in one database if it names one, and otherwise in all.
const dropCommand = "slotkv.drop"

func logCommands() []Command {
	return []Command{{Name: dropCommand, Arity: -2, Flags: Write | LogOnly, Run: func(c *Call) error {
		var set slots.Set
		if err := set.UnmarshalText(c.Args[1]); err != nil {
			return Errorf("ERR %v", err)
		}
		dbs := c.engine.space.Filled()
		if len(c.Args) > 3 {
			return ErrSyntax
		}
		if len(c.Args) == 3 {
			db, err := c.ParseDB(c.Args[2])
			if err != nil {
				return err
			}
			dbs = []*keyspace.DB{db}
		}
		c.engine.drop(set, dbs)
		c.engine.Log.touchAll()
		c.unlogged = true
		return nil
	}}}
}

// Drop removes the keys of some slots from all databases, and logs that.
func (e *Engine) Drop(set slots.Set) {
	e.drop(set, e.space.Filled())
	e.Log.named(e.Log.db, dropCommand, [][]byte{[]byte(set.String())})
	e.Log.touchAll()
	e.Log.endUnit()
	e.wakeAll()
}

// Clear removes all keys and function libraries without logging that, before other data is loaded.
func (e *Engine) Clear() {
	e.libraries.Clear()
	e.drop(slots.Full(), e.space.Filled())
	e.Invalidate(slots.Full())
}

func (e *Engine) drop(set slots.Set, dbs []*keyspace.DB) {
	before := e.changes
	for _, db := range dbs {
		e.changes += int64(db.Drop(set))
	}
	if e.changes != before {
		e.invalidateSlots(set)
	}
	e.DirtyWatches(set)
}
