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

// short is the first length that takes more than a byte.
const short = 0x80

// put fills dst, which has the size of the item.
func put(dst, item []byte) {
	if len(item) < short {
		dst[0], dst[len(dst)-1] = byte(len(item)), byte(len(item))
		copy(dst[1:], item)
		return
	}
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
	if 2*i <= count {
		return r.skipFirst(i)
	}
	return r.skipLast(count - i)
}

// skipFirst returns the offset after n items. Neighbours often have one length, and a loop that counts
// on that need not wait for each length before it reads the next.
func (r run) skipFirst(n int) (at int) {
	for n > 0 {
		size := r[at]
		if size >= short {
			item, _ := r[at:].first()
			at += sizeOf(item)
			n--
			continue
		}
		for ; n > 0 && r[at] == size; n-- {
			at += int(size) + 2
		}
	}
	return at
}

// skipLast is skipFirst from the other end.
func (r run) skipLast(n int) int {
	at := len(r)
	for n > 0 {
		size := r[at-1]
		if size >= short {
			_, rest := r[:at].last()
			at = len(rest)
			n--
			continue
		}
		for ; n > 0 && r[at-1] == size; n-- {
			at -= int(size) + 2
		}
	}
	return at
}

// passFirst counts the first items, up to most, that are short and not the wanted one. It returns the rest too.
func (r run) passFirst(wanted []byte, most int) (n int, rest run) {
	at, sign := 0, signOf(wanted)
	for ; n < most && at < len(r) && r[at] < short; n++ {
		next := at + int(r[at]) + 2
		if uint16(r[next-2])|uint16(r[next-1])<<8 == sign && string(r[at+1:next-1]) == string(wanted) {
			break
		}
		at = next
	}
	return n, r[at:]
}

// passLast is passFirst from the other end.
func (r run) passLast(wanted []byte, most int) (n int, rest run) {
	at, sign := len(r), signOf(wanted)
	for ; n < most && at > 0 && r[at-1] < short; n++ {
		next := at - int(r[at-1]) - 2
		if uint16(r[at-2])|uint16(r[at-1])<<8 == sign && string(r[next+1:at-1]) == string(wanted) {
			break
		}
		at = next
	}
	return n, r[:at]
}

// signOf returns the last two bytes that a short item has in a run, which tell most items apart.
func signOf(item []byte) uint16 {
	if len(item) == 0 {
		return 0
	}
	return uint16(item[len(item)-1]) | uint16(len(item))<<8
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
		_, r = r.passFirst(wanted, len(r))
		if len(r) == 0 {
			break
		}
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
