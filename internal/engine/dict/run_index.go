package dict

import (
	"bytes"

	"github.com/slotkv/slotkv/internal/engine/packed"
)

// maxIndexed is the default limit of a packed hash.
const maxIndexed = 512

// A runIndex serves several look-ups in a run of less than 64 KiB. It has a byte for each name, and the processor
// searches dozens of those at once.
type runIndex struct {
	run
	count  int
	prints [maxIndexed]byte
	starts [maxIndexed]uint16
}

// fingerprint sums up the end of a name, where names tend to differ.
func fingerprint(code int, body []byte) byte {
	sum := byte(code)
	if n := len(body); n > 0 {
		sum += body[n-1]*13 + body[max(n-2, 0)]*130 + body[max(n-3, 0)]*21
	}
	return sum
}

func (r run) getAll(names [][]byte, visit func(value []byte, found bool) bool) {
	var x runIndex
	x.fill(r)
	for _, name := range names {
		if !visit(x.get(name)) {
			return
		}
	}
}

func (x *runIndex) fill(r run) {
	x.run, x.count = r, r.len()
	at := runHeader
	for i := range x.count {
		x.starts[i] = uint16(at)
		code, name := int(r.bytes[at]), at+1
		if code >= longCode {
			s := r.spanAt(at)
			code, name = s.code, s.name
		}
		at = name + bodySize(code)
		x.prints[i] = fingerprint(code, r.bytes[name:at])
		if r.values {
			_, at = packed.Next(r.bytes, at)
		}
	}
}

func (x *runIndex) get(name []byte) (value []byte, found bool) {
	var buf [maxDigits / 2]byte
	code, body := encode(name, &buf)
	wanted := fingerprint(code, body)
	for i := 0; ; i++ {
		skipped := bytes.IndexByte(x.prints[i:x.count], wanted)
		if skipped < 0 {
			return nil, false
		}
		i += skipped
		if s := x.spanAt(int(x.starts[i])); s.code == code && bytes.Equal(x.bytes[s.name:s.value], body) {
			return x.value(s), true
		}
	}
}
