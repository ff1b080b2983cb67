package replication

// A Backlog keeps the tail of the log so that a replica can resume after a short outage.
// The zero value keeps nothing.
//
//	overwritten | resumable | not yet written
//	          start        end
type Backlog struct {
	ring       []byte // the byte at offset n is ring[n%len(ring)]
	start, end Offset // 0 <= end-start <= len(ring)
}

// Reset empties the backlog, whose next byte will have the given offset.
func (b *Backlog) Reset(end Offset) { b.start, b.end = end, end }

// Resize sets how many bytes are kept, and keeps what it can.
func (b *Backlog) Resize(size int) {
	if size == len(b.ring) {
		return
	}
	first, second, _ := b.Since(b.start)
	b.ring = make([]byte, size)
	b.Reset(b.start)
	b.Append(first)
	b.Append(second)
}

// Append adds the next bytes of the log.
func (b *Backlog) Append(records []byte) {
	size := Offset(len(b.ring))
	b.end += Offset(len(records))
	b.start = max(b.start, b.end-size)
	if kept := records[max(0, len(records)-len(b.ring)):]; len(kept) > 0 {
		n := copy(b.ring[(b.end-Offset(len(kept)))%size:], kept)
		copy(b.ring, kept[n:])
	}
}

// Size returns how many bytes can be kept.
func (b *Backlog) Size() int { return len(b.ring) }

// Span returns the offsets from which a replica can resume, both included.
func (b *Backlog) Span() (start, end Offset) { return b.start, b.end }

// Since returns the log from an offset on, in two parts that are valid until the next change, and
// whether the backlog has all of that.
func (b *Backlog) Since(from Offset) (first, second []byte, ok bool) {
	if from < b.start || from >= b.end {
		return nil, nil, from == b.end
	}
	at := int(from % Offset(len(b.ring)))
	size := int(b.end - from)
	first = b.ring[at:min(at+size, len(b.ring))]
	return first, b.ring[:size-len(first)], true
}
