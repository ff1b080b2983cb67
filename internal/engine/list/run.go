package list

import (
	"bytes"

	"github.com/slotkv/slotkv/internal/engine/packed"
)

// A run is items end to end. Each repeats its length, so that a run can be read from either end:
//
//	| length: uvarint | bytes | the same uvarint, last byte first |
type run []byte

func sizeOf(item []byte) int { return 2*packed.Size(item) - len(item) }

// put fills dst, which has the size of the item.
func put(dst, item []byte) {
	trailer := packed.Put(dst, item)
	for i := range trailer {
		trailer[len(trailer)-1-i] = dst[i]
	}
}

func (r run) first() (item []byte, rest run) {
	item, next := packed.Next(r, 0)
	return item, r[2*next-len(item):]
}

func (r run) last() (item []byte, rest run) {
	size, width := 0, 0
	for more := true; more; width++ {
		b := r[len(r)-1-width]
		size, more = size|int(b&0x7f)<<(7*width), b >= 0x80
	}
	end := len(r) - width
	return r[end-size : end : end], r[:end-size-width]
}

// offset returns where item i of the run's count items starts. It walks from the nearer end.
func (r run) offset(i, count int) int {
	rest := r
	if 2*i <= count {
		for range i {
			_, rest = rest.first()
		}
		return len(r) - len(rest)
	}
	for range count - i {
		_, rest = rest.last()
	}
	return len(rest)
}

// locate returns the bytes of item i of the run's count.
func (r run) locate(i, count int) (at, size int) {
	at = r.offset(i, count)
	item, _ := r[at:].first()
	return at, sizeOf(item)
}

// span returns the bytes of the n items at one end of the run's count.
func (r run) span(end End, n, count int) (at, size int) {
	if end == Head {
		return 0, r.offset(n, count)
	}
	at = r.offset(count-n, count)
	return at, len(r) - at
}

// choose picks up to most occurrences of an item, those nearest to one end, as arguments for squeeze.
func (r run) choose(wanted []byte, from End, most int) (spare, n int) {
	for len(r) > 0 && (n < most || from == Tail) {
		var item []byte
		item, r = r.first()
		if bytes.Equal(item, wanted) {
			n++
		}
	}
	return max(0, n-most), min(n, most)
}

// squeeze closes up over n occurrences of an item, after sparing some, and returns the size that is left.
func (r run) squeeze(unwanted []byte, spare, n int) (size int) {
	for rest := r; len(rest) > 0; {
		item, after := rest.first()
		drop := n > 0 && bytes.Equal(item, unwanted)
		if drop && spare == 0 {
			n--
		} else {
			if drop {
				spare--
			}
			size += copy(r[size:], rest[:len(rest)-len(after)])
		}
		rest = after
	}
	return size
}
