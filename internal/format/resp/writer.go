package resp

import (
	"slices"
	"strconv"

	"github.com/tidwall/redcon"

	"github.com/slotkv/slotkv/internal/platform/bulk"
)

// A Writer appends replies to a buffer. Callers name what a value means; the Writer picks the frame
// that the connection's protocol version has for it.
type Writer struct {
	Buf   []byte
	RESP3 bool
	// Room, if set, is asked before the buffer grows to a length and capacity. Once it has said no, Refused
	// is set and strings are left out, so the output is of no use. Marks stay valid.
	Room    func(length, capacity int) bool
	Refused bool
	// Omitted counts the bytes that have been left out since the last Settle.
	Omitted int
}

// OK writes the status OK.
func (w *Writer) OK() { w.Buf = redcon.AppendOK(w.Buf) }

// Status writes a simple string.
func (w *Writer) Status(text string) { w.Buf = redcon.AppendString(w.Buf, text) }

// Error writes an error whose text starts with its code. Line ends in it become spaces.
func (w *Writer) Error(text string) { w.Buf = redcon.AppendError(w.Buf, text) }

// Int writes an integer.
func (w *Writer) Int(n int64) { w.Buf = redcon.AppendInt(w.Buf, n) }

// Count writes an integer.
func (w *Writer) Count(n int) { w.Int(int64(n)) }

// Flag writes 1 or 0.
func (w *Writer) Flag(set bool) {
	if set {
		w.Int(1)
	} else {
		w.Int(0)
	}
}

// Bool writes a boolean, which RESP2 spells 1 or 0.
func (w *Writer) Bool(set bool) {
	switch {
	case !w.RESP3:
		w.Flag(set)
	case set:
		w.Buf = append(w.Buf, "#t\r\n"...)
	default:
		w.Buf = append(w.Buf, "#f\r\n"...)
	}
}

// Bulk writes a binary string.
func (w *Writer) Bulk(b []byte) {
	switch {
	case len(b) < 100 && cap(w.Buf)-len(w.Buf) >= len(b)+margin:
		w.shortBulk(b)
	case !w.fits(len(b)):
	case len(b) > bulk.Large:
		w.BulkHeader(len(b))
		w.Buf = append(bulk.Append(w.Buf, b), '\r', '\n')
	default:
		w.Buf = redcon.AppendBulk(w.Buf, b)
	}
}

// shortBulk writes a string whose length has at most two digits, and for which there is room.
// Replies that list a collection consist of little else.
func (w *Writer) shortBulk(b []byte) {
	start, size := len(w.Buf), uint8(len(b))
	out, at := (*[margin]byte)(w.Buf[start:start+margin]), 1
	out[0] = '$'
	if size >= 10 {
		out[at] = '0' + size/10
		at++
	}
	out[at], out[at+1], out[at+2] = '0'+size%10, '\r', '\n'
	end := at + 3 + len(b)
	out[end], out[end+1] = '\r', '\n'
	w.Buf = w.Buf[:start+end+2]
	copy(out[at+3:end], b)
}

// BulkHeader starts a binary string, whose bytes and line end the caller must add.
func (w *Writer) BulkHeader(size int) { w.header('$', size) }

// String writes a binary string.
func (w *Writer) String(s string) {
	if w.fits(len(s)) {
		w.Buf = redcon.AppendBulkString(w.Buf, s)
	}
}

// Strings writes an array of binary strings, which is also how a request is framed.
func (w *Writer) Strings(words ...string) {
	w.Array(len(words))
	for _, word := range words {
		w.String(word)
	}
}

// Bulks writes an array of binary strings, which is also how a request is framed.
func (w *Writer) Bulks(words ...[]byte) {
	w.Array(len(words))
	for _, word := range words {
		w.Bulk(word)
	}
}

// BulkInt writes the digits of n as a binary string.
func (w *Writer) BulkInt(n int64) {
	var room [20]byte
	w.Bulk(strconv.AppendInt(room[:0], n, 10))
}

// BulkFloat writes the text of f as a binary string in both protocols.
func (w *Writer) BulkFloat(f float64) {
	var room [40]byte
	w.Bulk(AppendFloat(room[:0], f))
}

// Float writes a double.
func (w *Writer) Float(f float64) {
	var room [32]byte
	w.FloatText(AppendFloat(room[:0], f))
}

// FloatText writes a double that is already spelt out.
func (w *Writer) FloatText(text []byte) {
	if !w.RESP3 {
		w.Bulk(text)
		return
	}
	w.Buf = append(append(append(w.Buf, ','), text...), '\r', '\n')
}

// Text writes prose that a terminal should show as it is.
func (w *Writer) Text(text string) {
	if !w.RESP3 {
		w.String(text)
		return
	}
	w.header('=', len("txt:")+len(text))
	w.Buf = append(append(append(w.Buf, "txt:"...), text...), '\r', '\n')
}

// Null writes the absence of a string.
func (w *Writer) Null() { w.null("$-1\r\n") }

// NullArray writes the absence of an array.
func (w *Writer) NullArray() { w.null("*-1\r\n") }

func (w *Writer) null(resp2 string) {
	if w.RESP3 {
		w.Buf = append(w.Buf, "_\r\n"...)
	} else {
		w.Buf = append(w.Buf, resp2...)
	}
}

// Array starts a list of n values.
func (w *Writer) Array(n int) { w.Buf = redcon.AppendArray(w.Buf, n) }

// Map starts n pairs of a name and a value.
func (w *Writer) Map(n int) { w.aggregate('%', n, 2*n) }

// Set starts n values whose order means nothing.
func (w *Writer) Set(n int) { w.aggregate('~', n, n) }

// Push starts a message of n values that no request asked for.
func (w *Writer) Push(n int) { w.aggregate('>', n, n) }

func (w *Writer) aggregate(kind byte, n, flat int) {
	if w.RESP3 {
		w.header(kind, n)
	} else {
		w.Array(flat)
	}
}

func (w *Writer) header(kind byte, n int) {
	w.Buf = append(strconv.AppendInt(append(w.Buf, kind), int64(n), 10), '\r', '\n')
}

// A Mark is a place in the buffer where a header goes once the number of values is known.
type Mark int

// Mark returns the current place.
func (w *Writer) Mark() Mark { return Mark(len(w.Buf)) }

// Rewind discards everything written since m.
func (w *Writer) Rewind(m Mark) { w.Buf = w.Buf[:m] }

// ArrayAt makes a list of the n values written since m.
func (w *Writer) ArrayAt(m Mark, n int) {
	var room [24]byte
	w.Buf = slices.Insert(w.Buf, int(m), redcon.AppendArray(room[:0], n)...)
}

// SetAt makes a set of the n values written since m.
func (w *Writer) SetAt(m Mark, n int) {
	w.ArrayAt(m, n)
	if w.RESP3 {
		w.Buf[m] = '~'
	}
}
