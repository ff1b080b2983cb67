package resp

import "github.com/slotkv/slotkv/internal/platform/bulk"

const (
	// askFrom is the length up to which a Writer's buffer grows unasked.
	askFrom = 4 << 10
	// margin is room for a string's frame, and for the headers and numbers between two strings.
	margin = 128
)

// fits makes room for a string of the given size, and reports whether it may be written.
func (w *Writer) fits(size int) bool { return cap(w.Buf)-len(w.Buf) >= size+margin || w.grow(size) }

func (w *Writer) grow(size int) bool {
	length := len(w.Buf)
	if w.Room == nil || length+size < askFrom {
		return true
	}
	room := max(size, min(length, 1<<20), length/4) + margin
	w.Refused = w.Refused || !w.Room(length+size, length+room)
	if w.Refused {
		w.Omitted += size + 1
		return false
	}
	w.Buf = bulk.Grow(w.Buf, room)
	return true
}

// Raw adds bytes that are framed already.
func (w *Writer) Raw(p []byte) {
	if w.fits(len(p)) {
		w.Buf = bulk.Append(w.Buf, p)
	}
}

// Settle is for whoever repeats replies. It asks Room about all that has been written, numbers included,
// and if that is too much, discards what has been written since m.
func (w *Writer) Settle(m Mark) {
	w.Omitted = 0
	if w.Room == nil || len(w.Buf) < askFrom {
		return
	}
	w.Refused = w.Refused || !w.Room(len(w.Buf), cap(w.Buf))
	if w.Refused {
		w.Rewind(m)
	}
}
