package engine

import (
	"bytes"
	"strconv"
	"time"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// MarkEvery is how long a stretch of the log one Mark stands for.
const MarkEvery = 100 * time.Millisecond

const markPrefix = "slotkv "

// A Mark puts a time into the log, so that it can be replayed up to a moment. It is a PING with a message, which
// every reader of a Redis log passes over:
//
//	PING "slotkv <Before, in Unix milliseconds> <Note>"
//
// A mark comes before the writes that it speaks of. So it is in every copy of the log that has them, and a log
// without writes gets none.
type Mark struct {
	// Before is a time by which all commands up to the next mark had arrived. None ran more than MarkEvery earlier.
	Before time.Time
	// Note is what the host has had to say since the last mark, if anything.
	Note []byte
}

// ParseMark returns the mark that a record is, if it is one.
func ParseMark(args [][]byte) (m Mark, ok bool) {
	if len(args) != 2 || !Is(args[0], "ping") {
		return m, false
	}
	text, ours := bytes.CutPrefix(args[1], []byte(markPrefix))
	number, note, _ := bytes.Cut(text, []byte(" "))
	before, ok := resp.ParseInt(number)
	return Mark{time.UnixMilli(before), note}, ok && ours
}

// marks are what a Log needs to write them. Times are in Unix milliseconds.
type marks struct {
	on     bool
	now    int64
	before int64 // of the last
	note   []byte
	due    bool // the next record needs one
}

func (m *marks) expired() bool { return m.now >= m.before || m.now < m.before-MarkEvery.Milliseconds() }

func (m *marks) setTime(now int64) {
	m.now = now
	m.due = m.on && (m.note != nil || m.expired())
}

// Annotate gives the next mark a note, and makes the log have marks from now on.
func (l *Log) Annotate(note []byte) {
	l.marks.on = true
	l.marks.note = note
	l.marks.due = true
}

// MarkNow writes a mark without waiting for a write. No unit may be open.
func (l *Log) MarkNow() {
	m := &l.marks
	if m.expired() {
		m.before = m.now + MarkEvery.Milliseconds()
	}
	var room [64]byte
	l.out.Array(2)
	l.out.String("PING")
	l.out.Bulk(append(append(strconv.AppendInt(append(room[:0], markPrefix...), m.before, 10), ' '), m.note...))
	m.note = nil
	m.due = false
}

// KeyPlaces appends where a record of a log has its keys. A channel is no key.
func (e *Engine) KeyPlaces(args [][]byte, places []int) []int {
	c := e.commands.find(args)
	if c == nil || c.Keys.Channels || !c.accepts(len(args)) {
		return places
	}
	return c.Keys.Places(args, places)
}
