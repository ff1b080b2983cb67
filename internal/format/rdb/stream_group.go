package rdb

import (
	"slices"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// A delivery is a pending entry. Those of a group come before the consumers that say whose they are.
type delivery struct {
	id          streamID
	time, count int64
	owned       bool
}

// name reads the name of a group or a consumer, which must not be among those seen.
func (s *streamReader) name(seen map[string]bool) string {
	name := string(s.string())
	s.require(!seen[name], "two groups or consumers of one name")
	seen[name] = true
	return name
}

func (s *streamReader) group(name string) {
	delivered := s.id()
	read := s.guessRead(delivered)
	if s.kind != oldestStream {
		read = max(int64(s.length()), -1)
	}
	s.out.Array(7)
	s.out.String("XGROUP")
	s.out.String("CREATE")
	s.out.Bulk(s.key)
	s.out.String(name)
	delivered.write(&s.out)
	s.out.String("ENTRIESREAD")
	s.out.BulkInt(read)
	s.emitFull()

	var pending []delivery
	for n := s.length(); n > 0 && s.err == nil; n-- {
		d := delivery{id: s.rawID(s.take(rawIDSize)), time: max(int64(s.uint(8)), 0), count: max(int64(s.length()), 0)}
		s.require(len(pending) == 0 || d.id.compare(pending[len(pending)-1].id) > 0, "pending entries out of order")
		pending = append(pending, d)
	}
	consumers := map[string]bool{}
	for n := s.length(); n > 0 && s.err == nil; n-- {
		s.consumer(name, s.name(consumers), pending)
	}
	if s.kind == streamWithReleases {
		if n := s.length(); n > 0 {
			s.owned(name, ReleasedTo, 0, -1, n, pending)
		}
	}
	s.require(!slices.ContainsFunc(pending, func(d delivery) bool { return !d.owned }), "a pending entry of no consumer")
}

// guessRead returns how many entries a group has read, for a file that does not say, or -1.
func (s *streamReader) guessRead(delivered streamID) int64 {
	switch {
	case s.entries == 0 || delivered == s.last:
		return int64(s.entries)
	case delivered.compare(s.first) <= 0:
		return int64(1 + delivered.compare(s.first))
	}
	return -1
}

func (s *streamReader) consumer(group, name string, pending []delivery) {
	seen := int64(s.uint(8))
	active := seen
	if s.kind >= StreamWithActivity {
		active = int64(s.uint(8))
	}
	s.owned(group, name, seen, active, s.length(), pending)
}

// owned reads the IDs of a consumer's n pending entries, and emits the consumer.
func (s *streamReader) owned(group, name string, seen, active int64, n uint64, pending []delivery) {
	var owned resp.Writer
	count := 0
	flush := func() {
		s.begin(StreamCommand, 5+3*count)
		s.out.String(StreamConsumer)
		s.out.String(group)
		s.out.String(name)
		s.out.BulkInt(seen)
		s.out.BulkInt(active)
		s.out.Buf = append(s.out.Buf, owned.Buf...)
		owned.Buf, count = owned.Buf[:0], 0
		s.emitFull()
	}
	for ; n > 0; n-- {
		i, found := slices.BinarySearchFunc(pending, s.rawID(s.take(rawIDSize)), func(d delivery, id streamID) int { return d.id.compare(id) })
		s.require(found && !pending[i].owned, "a consumer with an entry that is not pending for it")
		if s.err != nil {
			return
		}
		if len(owned.Buf) >= max(batchSize, len(s.key)+len(group)+len(name)) { // Each command repeats the names.
			flush()
		}
		pending[i].owned = true
		pending[i].id.write(&owned)
		owned.BulkInt(pending[i].time)
		owned.BulkInt(pending[i].count)
		count++
	}
	flush()
}
