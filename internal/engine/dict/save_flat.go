package dict

import (
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/rdb"
)

func saveInts(s *keyspace.Saver) {
	s.Ints = AppendInts(s.Ints[:0], s.Payload())
	s.Begin(rdb.IntSet)
	s.Out.Ints(s.Ints)
}

// savePackedHash writes a listpack, so that the hash is compressed as a whole.
func savePackedHash(s *keyspace.Saver) {
	r := run{s.Payload(), true}
	if !r.isPortable() {
		r.savePlain(s, rdb.Hash)
		return
	}
	s.Begin(rdb.PackedHash)
	at := s.Out.BeginListpack()
	var digits [maxDigits]byte
	for pair := (span{end: runHeader}); pair.end < len(r.bytes); {
		pair = r.spanAt(pair.end)
		s.Out.Element(r.spell(pair, &digits))
		s.Out.Element(r.value(pair))
	}
	s.Out.EndListpack(at, 2*r.len())
}

// savePackedSet writes the plain type, since Redis 7.0 knows no listpack of a set.
func savePackedSet(s *keyspace.Saver) { run{s.Payload(), false}.savePlain(s, rdb.Set) }

func (r run) savePlain(s *keyspace.Saver, t rdb.Type) {
	s.Begin(t)
	s.Out.Length(r.len())
	var digits [maxDigits]byte
	for pair := (span{end: runHeader}); pair.end < len(r.bytes); {
		pair = r.spanAt(pair.end)
		s.Out.String(r.spell(pair, &digits))
		if r.values {
			s.Out.String(r.value(pair))
		}
	}
}

// isPortable reports whether no pair is long enough to have an rdb.Unportable string.
func (r run) isPortable() bool {
	for at := runHeader; len(r.bytes)-at >= rdb.Unportable; {
		pair := r.spanAt(at)
		if pair.end-at >= rdb.Unportable {
			return false
		}
		at = pair.end
	}
	return true
}

// spell returns the name of a pair, which may be in digits.
func (r run) spell(s span, digits *[maxDigits]byte) []byte {
	if s.code&1 == 0 {
		return r.bytes[s.name:s.value]
	}
	return r.appendName(digits[:0], s)
}
