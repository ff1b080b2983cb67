package rdb

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/replication"
)

// An Encoder appends the parts of a file to Buf, which the caller may empty between any two calls.
type Encoder struct {
	Buf     []byte
	Dialect Dialect

	// With Noting, Long lists the strings for an Indexer. It must be emptied with Buf.
	Noting bool
	Long   []Span
}

// Header starts a file.
func (e *Encoder) Header() {
	e.Buf = append(e.Buf, dialects[e.Dialect].magic...)
	e.Aux("redis-ver", "7.2.4")
	e.Aux("redis-bits", "64")
	e.Aux(auxVersion, formatVersion)
}

// Aux writes a named field. Readers pass over names that they do not know.
func (e *Encoder) Aux(name, value string) {
	e.Buf = append(e.Buf, opAux)
	e.text(name)
	e.text(value)
}

// Stamp records where in the log the file's data stands.
func (e *Encoder) Stamp(at replication.Stamp) {
	e.Aux(auxStamp, at.String())
	if at.DB != 0 { // for a replica that is not slotkv
		e.Aux(auxStreamDB, strconv.Itoa(at.DB))
	}
}

// SelectDB names the database of the keys and commands that follow.
func (e *Encoder) SelectDB(db int) {
	e.Buf = append(e.Buf, opSelectDB)
	e.Length(db)
}

// Deadline gives the next Key a deadline, in milliseconds since 1970.
func (e *Encoder) Deadline(ms int64) {
	e.Buf = binary.LittleEndian.AppendUint64(append(e.Buf, opDeadlineMs), uint64(ms))
}

// Key starts an entry. Its value must follow, in the layout of t.
func (e *Encoder) Key(t Type, key []byte) {
	e.Buf = append(e.Buf, byte(t))
	e.String(key)
}

// Length writes the number of elements, members or fields of a collection.
func (e *Encoder) Length(n int) {
	switch {
	case n < 1<<6:
		e.Buf = append(e.Buf, length6|byte(n))
	case n < 1<<14:
		e.Buf = append(e.Buf, length14|byte(n>>8), byte(n))
	case uint64(n) <= math.MaxUint32:
		e.Buf = binary.BigEndian.AppendUint32(append(e.Buf, length32), uint32(n))
	default:
		e.Buf = binary.BigEndian.AppendUint64(append(e.Buf, length64), uint64(n))
	}
}

// String writes a binary string.
func (e *Encoder) String(b []byte) {
	if len(b) < minCompressed {
		e.Buf = append(append(e.Buf, length6|byte(len(b))), b...)
		return
	}
	e.StringHeader(len(b))
	e.Buf = append(e.Buf, b...)
}

// StringHeader starts a string whose size bytes the caller appends.
func (e *Encoder) StringHeader(size int) {
	e.note(len(e.Buf), size)
	e.Length(size)
}

func (e *Encoder) note(at, size int) {
	if e.Noting && size >= minCompressed && size <= maxCompressed {
		e.Long = append(e.Long, Span{at, size})
	}
}

func (e *Encoder) text(s string) {
	e.Length(len(s))
	e.Buf = append(e.Buf, s...)
}

// Float writes a sorted set's score.
func (e *Encoder) Float(f float64) {
	e.Buf = binary.LittleEndian.AppendUint64(e.Buf, math.Float64bits(f))
}

// Command writes, between entries, a command that rebuilds a value for which Redis has no type.
// It travels as an AUX field, because Redis skips those but refuses a file with a module's value.
func (e *Encoder) Command(args ...[]byte) {
	e.Buf = append(e.Buf, opAux)
	e.text(auxCommand)
	size := headerSize(len(args))
	for _, arg := range args {
		size += headerSize(len(arg)) + len(arg) + len("\r\n")
	}
	e.Length(size)
	w := resp.Writer{Buf: e.Buf}
	w.Bulks(args...)
	e.Buf = w.Buf
}

// headerSize returns the size of the RESP line that announces n values or bytes.
func headerSize(n int) int {
	size := len("$0\r\n")
	for ; n >= 10; n /= 10 {
		size++
	}
	return size
}

// End writes the last item. A Sealer adds the checksum that follows it.
func (e *Encoder) End() { e.Buf = append(e.Buf, opEOF) }
