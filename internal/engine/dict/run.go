package dict

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/slotkv/slotkv/internal/engine/packed"
)

const (
	runHeader = 2
	maxDigits = 40 // a longer name of digits is stored as it is
	longCode  = 0x80
)

// A run is the payload of a PackedHash or a PackedSet:
//
//	| count: 2 | code: uvarint | name | value length: uvarint | value | code | ...
//
// A set has neither of the value's parts. The code is twice the name's length, plus one if the name
// is all digits, which then lie two to a byte. That halves numbers, with leading zeros or without.
// Values stay as they are, so that reading one copies nothing.
//
// Ten fields of 12 digits with 32-byte values take 2 + 10 x (1+6+1+32) = 402 bytes. A listpack takes
// 447, or 487 if the names have leading zeros.
type run struct {
	bytes  []byte
	values bool
}

// A span says where the parts of one pair lie in a run.
// It has only four fields, since the compiler keeps no more in registers.
type span struct{ name, value, end, code int }

func (s span) start() int { return s.name - (bits.Len(uint(s.code)|1)+6)/7 }

func (r run) len() int { return int(binary.LittleEndian.Uint16(r.bytes)) }

// encode returns the code of a name and the bytes that stand for it, which may be in buf.
func encode(name []byte, buf *[maxDigits / 2]byte) (code int, body []byte) {
	if len(name) > maxDigits {
		return len(name) << 1, name
	}
	for i, c := range name {
		c -= '0'
		if c > 9 {
			return len(name) << 1, name
		}
		buf[i/2] |= c << (i & 1 * 4)
	}
	return len(name)<<1 | 1, buf[:(len(name)+1)/2]
}

// bodySize returns the bytes that stand for the name with a code.
func bodySize(code int) int {
	if code&1 != 0 {
		return (code + 1) >> 2
	}
	return code >> 1
}

func (r run) spanAt(at int) span {
	s := span{name: at + 1, code: int(r.bytes[at])}
	if s.code >= longCode {
		code, n := binary.Uvarint(r.bytes[at:])
		s.code = int(code)
		s.name = at + n
	}
	s.value = s.name + bodySize(s.code)
	s.end = s.value
	if r.values {
		_, s.end = packed.Next(r.bytes, s.value)
	}
	return s
}

func (r run) find(name []byte) (span, bool) {
	var buf [maxDigits / 2]byte
	code, body := encode(name, &buf)
	if code >= longCode || len(body) == 0 {
		return r.findFrom(runHeader, code, body)
	}
	// This loop is for pairs whose lengths take one byte each. It calls nothing, so its state stays in registers.
	b, last := r.bytes, body[len(body)-1]
	for at := runHeader; at < len(b); {
		next := at + 1 + len(body) // a guess that is mostly right, so that the next load need not wait for this one
		switch c := int(b[at]); {
		case c >= longCode:
			return r.findFrom(at, code, body)
		case c != code:
			next = at + 1 + bodySize(c)
		case b[next-1] == last && same(b[at+1:next], body): // names tend to differ at the end
			return r.spanAt(at), true
		}
		if r.values {
			if b[next] >= longCode {
				return r.findFrom(at, code, body)
			}
			next += 1 + int(b[next])
		}
		at = next
	}
	return span{}, false
}

// same compares short strings of one length.
func same(a, b []byte) bool {
	for i := len(a) - 1; i >= 0; i-- {
		if a[i] != b[i] {
			return false
		}
	}
	return true
}

func (r run) findFrom(at, code int, body []byte) (span, bool) {
	for at < len(r.bytes) {
		s := r.spanAt(at)
		if s.code == code && bytes.Equal(r.bytes[s.name:s.value], body) {
			return s, true
		}
		at = s.end
	}
	return span{}, false
}

// appendName appends the name of a pair to dst.
func (r run) appendName(dst []byte, s span) []byte {
	body := r.bytes[s.name:s.value]
	if s.code&1 == 0 {
		return append(dst, body...)
	}
	dst = slices.Grow(dst, s.code>>1)
	for i := range s.code >> 1 {
		dst = append(dst, '0'+body[i/2]>>(i&1*4)&0xf)
	}
	return dst
}

func (r run) value(s span) (value []byte) {
	if r.values {
		value, _ = packed.Next(r.bytes, s.value)
	}
	return value
}

// pair returns a name and its value. It spells out digits in *buf.
func (r run) pair(s span, buf *[]byte) (name, value []byte) {
	if s.code&1 == 0 {
		return r.bytes[s.name:s.value:s.value], r.value(s)
	}
	*buf = r.appendName((*buf)[:0], s)
	return *buf, r.value(s)
}

func (r run) each(yield func(name, value []byte) bool) {
	var buf []byte
	for at := runHeader; at < len(r.bytes); {
		var name, value []byte
		if code := int(r.bytes[at]); code&(longCode|1) == 0 { // the usual name, which needs no call
			end := at + 1 + code>>1
			name, at = r.bytes[at+1:end:end], end
		} else {
			s := r.spanAt(at)
			name, _ = r.pair(s, &buf)
			at = s.value
		}
		if r.values {
			value, at = packed.Next(r.bytes, at)
		}
		if !yield(name, value) {
			return
		}
	}
}

// skip returns the offset that lies n pairs after another.
func (r run) skip(at, n int) int {
	for range n {
		code := int(r.bytes[at])
		if code >= longCode {
			at = r.spanAt(at).end
			continue
		}
		at += 1 + bodySize(code)
		if r.values {
			_, at = packed.Next(r.bytes, at)
		}
	}
	return at
}

func (r run) nth(n int) span { return r.spanAt(r.skip(runHeader, n)) }

// withPair appends a pair to a run on Go's heap, and leaves the count to the caller.
func (r run) withPair(name, value []byte) run {
	var buf [maxDigits / 2]byte
	code, body := encode(name, &buf)
	r.bytes = append(binary.AppendUvarint(r.bytes, uint64(code)), body...)
	if r.values {
		r.bytes = append(binary.AppendUvarint(r.bytes, uint64(len(value))), value...)
	}
	return r
}

// appendToRun adds a pair whose name is not in the run.
func (d Dict) appendToRun(name, value []byte) {
	r := d.run()
	pair := run{make([]byte, 0, 160), r.values}.withPair(name, value)
	d.setRunLen(r.len() + 1)
	copy(d.e.Splice(len(r.bytes), 0, len(pair.bytes)), pair.bytes)
}

func (d Dict) removeFromRun(s span) {
	d.setRunLen(d.run().len() - 1)
	d.e.Splice(s.start(), s.end-s.start(), 0)
}

func (d Dict) setRunLen(n int) { binary.LittleEndian.PutUint16(d.e.Edit(0, runHeader), uint16(n)) }
