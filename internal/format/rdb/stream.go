package rdb

import (
	"cmp"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// The types of a stream. What is in brackets is missing from the oldest, and "active" from the two oldest.
// Redis 8.6 adds "producers", and Redis 8.8 "released": the pending entries that no consumer has.
//
//	stream   = length (rawID-as-string listpack)* entries last [first max-deleted added] length group* producers
//	group    = name last [read] length (rawID int64-time deliveries)* length consumer* released
//	consumer = name int64-seen int64-active length rawID*
//	released = length rawID*
//	producers = duration most length (name length (name ID)*)* added repeats
//
// An ID is two Numbers, and a rawID two big-endian uint64. A listpack counts its IDs from the one before it:
//
//	listpack = live deleted count field* 0 (flags ms seq (value* | count (field value)*) elements)*
const (
	oldestStream       Type = 15
	Stream             Type = 19
	StreamWithActivity Type = 21

	streamWithProducers Type = 26
	streamWithReleases  Type = 27
)

// ReleasedTo is the consumer that gets a stream's released entries. Redis's XPENDING gives them this name too.
const ReleasedTo = ""

// A stream is rebuilt by XADD, XGROUP CREATE and the two forms of this command:
//
//	StreamCommand key StreamHistory last-id max-deleted-id entries-added
//	StreamCommand key StreamConsumer group consumer seen active [id time deliveries ...]
const (
	StreamCommand  = "slotkv.stream"
	StreamHistory  = "history"
	StreamConsumer = "consumer"
)

const (
	rawIDSize = 16

	// maxEntrySize is the most that XADD takes of fields and values.
	maxEntrySize = 1 << 30
)

// Number writes a number in the form of a Length.
func (e *Encoder) Number(n uint64) {
	if n > math.MaxInt64 {
		e.Buf = binary.BigEndian.AppendUint64(append(e.Buf, length64), n)
	} else {
		e.Length(int(n))
	}
}

type streamID struct{ ms, seq uint64 }

func (id streamID) compare(other streamID) int {
	return cmp.Or(cmp.Compare(id.ms, other.ms), cmp.Compare(id.seq, other.seq))
}

func (id streamID) write(w *resp.Writer) {
	var room [41]byte
	w.Bulk(strconv.AppendUint(append(strconv.AppendUint(room[:0], id.ms, 10), '-'), id.seq, 10))
}

// A streamReader checks all that the commands it emits would refuse, so that they cannot fail. It leaves the blocks
// that it passes on in parts to their reader.
type streamReader struct {
	*decoder
	kind       Type
	entries    uint64
	first, top streamID // of the entries so far
	last       streamID
	fields     [][]byte // the listpack from each of its first entry's fields on
}

func (d *decoder) stream(kind Type) {
	s := streamReader{decoder: d, kind: kind}
	for blocks := d.length(); blocks > 0 && d.err == nil; blocks-- {
		s.nextBlock()
	}
	s.claimKey()
	s.history()
	groups := map[string]bool{}
	for n := d.length(); n > 0 && d.err == nil; n-- {
		s.group(s.name(groups))
	}
	if kind >= streamWithProducers {
		s.skipProducers()
	}
	d.expire()
}

// nextBlock passes a block on whole if it can. The oldest type has to be counted here, for its history.
func (s *streamReader) nextBlock() {
	var raw [rawIDSize]byte
	text := s.string()
	base := s.rawID(text)
	copy(raw[:], text)
	switch packed := s.contents(); {
	case s.skimming:
	case s.inParts && s.kind != oldestStream && mayBeBlock(packed):
		s.part(Stream, raw[:], packed)
		s.emitFull()
	default:
		s.claimKey()
		s.block(base, &cursor{rest: packed})
	}
}

// claimKey has the key checked for being new, which the commands that follow would not do.
func (s *streamReader) claimKey() {
	if s.inParts && !s.values.begun {
		s.part(Stream, nil, nil)
	}
}

// skipProducers passes over what Redis remembers in order to refuse a producer's repeats.
func (s *streamReader) skipProducers() {
	s.skipLengths(2)
	for producers := s.length(); producers > 0 && s.err == nil; producers-- {
		s.string()
		for n := s.length(); n > 0 && s.err == nil; n-- {
			s.string()
			s.id()
		}
	}
	s.skipLengths(2)
}

func (s *streamReader) require(sound bool, fault string) {
	if !sound {
		s.fail("the stream %.100q has %s", s.key, fault)
	}
}

func (s *streamReader) id() streamID { return streamID{s.length(), s.length()} }

func (s *streamReader) rawID(raw []byte) streamID {
	s.require(len(raw) == rawIDSize, "a damaged ID")
	if s.err != nil {
		return streamID{}
	}
	return streamID{binary.BigEndian.Uint64(raw), binary.BigEndian.Uint64(raw[8:])}
}

// A blockCursor counts the elements that it reads.
type blockCursor struct {
	*cursor
	elements uint64
}

func (c *blockCursor) element() []byte {
	c.elements++
	return c.listpackEntry()
}

func (c *blockCursor) number() int64 {
	n, ok := resp.ParseInt(c.element())
	c.require(ok)
	return n
}

func (c *blockCursor) pairCount() int {
	n := c.number()
	c.require(n > 0 && n <= int64(len(c.rest)))
	if c.damaged {
		return 0
	}
	return int(n)
}

func (s *streamReader) block(base streamID, packed *cursor) {
	c := blockCursor{cursor: packed}
	c.size()
	announced, had := c.uint(2), s.entries
	live, deleted := c.number(), c.number()
	s.fields = s.fields[:0]
	for n := c.pairCount(); n > 0 && !c.damaged; n-- {
		s.fields = append(s.fields, c.rest)
		c.element()
	}
	for c.require(c.number() == 0); len(c.rest) > 1 && s.err == nil; deleted-- {
		s.streamEntry(base, &c)
	}
	c.end(announced, c.elements)
	s.require(!c.damaged && uint64(live) == s.entries-had && live+deleted == 0, "a damaged block")
}

func (s *streamReader) streamEntry(base streamID, c *blockCursor) {
	const isDeleted, sameFields = 1, 2
	mark, before := s.out.Mark(), c.elements
	flags := c.number()
	id := streamID{base.ms + uint64(c.number()), base.seq + uint64(c.number())}
	pairs, live := len(s.fields), flags&isDeleted == 0
	if flags&sameFields == 0 {
		pairs = c.pairCount()
	}
	size := 0
	put := func(text []byte) {
		if live {
			size += len(text)
			s.out.Bulk(text)
		}
	}
	if live {
		s.begin("XADD", 1+2*pairs)
		id.write(&s.out)
	}
	var shared cursor
	for i := 0; i < pairs && !c.damaged; i++ {
		if flags&sameFields == 0 {
			put(c.element())
		} else {
			shared.rest = s.fields[i]
			put(shared.listpackEntry())
		}
		put(c.element())
	}
	elements := c.elements - before
	c.require(uint64(c.number()) == elements)
	if c.damaged || !live {
		s.out.Rewind(mark)
		return
	}
	s.require(id.compare(s.top) > 0, "entries out of order")
	s.require(size <= maxEntrySize, "an entry of more than 1 GiB")
	if s.entries == 0 {
		s.first = id
	}
	s.top = id
	s.entries++
	s.emitFull()
}

func (s *streamReader) history() {
	s.length() // of the entries, which some servers have miscounted
	s.last = s.id()
	s.require(s.last.compare(s.top) >= 0, "an entry above its last ID")
	maxDeleted, added := streamID{}, s.entries
	if s.kind != oldestStream {
		s.id() // the first entry's
		maxDeleted, added = s.id(), s.length()
	}
	if s.skimming {
		return
	}
	s.begin(StreamCommand, 4)
	s.out.String(StreamHistory)
	s.last.write(&s.out)
	maxDeleted.write(&s.out)
	s.out.BulkInt(int64(added))
}
