package archive

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"

	"github.com/slotkv/slotkv/internal/admin/place"
	"github.com/slotkv/slotkv/internal/admin/source"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/replication"
)

const (
	// segmentName has the end first, so that a listing can start at the segment that holds an offset.
	segmentName = "log-%020d-%020d.zst"
	// segmentHeader ties a segment to its place. It is a comment, so that the rest reads as an AOF.
	segmentHeader = "#slotkv-log format=1 chain=%s start=%d end=%d\r\n"

	// segmentSize is where a follower ends a segment even if a second has not passed. A transaction is never split.
	segmentSize = 4 << 20
	// maxSegment bounds what a follower holds, and what a reader believes.
	maxSegment = 8 << 30
	// Segments are fetched ahead, since most are small, until there are this many or they have this size.
	fetchedAhead, bytesAhead = 16, 4 * segmentSize
)

var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20)) // fails only for bad options
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxSegment+1<<10)) // likewise
		return d
	})
)

// A segment is a part of a chain's log that ends at a commit.
type segment struct {
	folder     string
	start, end replication.Offset
}

func (s segment) name() string   { return s.folder + fmt.Sprintf(segmentName, s.end, s.start) }
func (s segment) header() []byte { return fmt.Appendf(nil, segmentHeader, s.folder, s.start, s.end) }

// pack makes one frame, so that its checksum covers the header too. It writes over the log.
func (s segment) pack(log []byte) []byte {
	return encoder().EncodeAll(slices.Insert(log, 0, s.header()...), nil)
}

func (s segment) fetch(ctx context.Context, from place.Place, size *atomic.Int64) (log []byte, err error) {
	err = place.Check(ctx, from, s.name(), func(r io.Reader) error {
		header, length := s.header(), int64(s.end-s.start)
		packed, err := io.ReadAll(io.LimitReader(source.Counted(r, size), 2*length+1<<10))
		if err != nil {
			return err
		}
		var frame zstd.Header
		if frame.Decode(packed) == nil && frame.FrameContentSize > uint64(length)+uint64(len(header)) {
			return errors.New("it is longer than its name says")
		}
		whole, err := decoder().DecodeAll(packed, nil)
		var own bool
		log, own = bytes.CutPrefix(whole, header)
		if err == nil && (!own || int64(len(log)) != length) {
			err = errors.New("it is not the file that was saved under this name")
		}
		return err
	})
	return log, err
}

// listSegments returns those of a chain that end after an offset, by their ends. Two writers may have left some that overlap.
func listSegments(ctx context.Context, from place.Place, folder string, after replication.Offset) (all []segment, err error) {
	names, err := from.List(ctx, folder+"log-", segment{folder, math.MaxInt64, after}.name())
	for _, name := range names {
		s := segment{folder: folder}
		_, bad := fmt.Sscanf(name[len(folder):], segmentName, &s.end, &s.start)
		if bad == nil && s.name() == name && s.start >= 0 && s.start < s.end && s.end-s.start <= maxSegment {
			all = append(all, s)
		}
	}
	return all, err
}

// A piece is a stretch of a chain's log, or why it cannot be had.
type piece struct {
	start, end replication.Offset
	segment    segment
	log        []byte
	err        error
}

// tile cuts a range of the log into pieces. One that no segment holds has an error.
func tile(segments []segment, folder string, start, end replication.Offset) (pieces []piece) {
	slices.SortFunc(segments, func(a, b segment) int { return cmp.Compare(a.start, b.start) })
	for _, s := range append(segments, segment{start: end, end: end + 1}) {
		if s.end <= start || start >= end {
			continue
		}
		if s.start > start {
			hole := min(s.start, end)
			pieces = append(pieces, piece{start: start, end: hole, err: place.Damaged(folder, fmt.Errorf("the log from offset %d to %d is missing", start, hole))})
			start = hole
		}
		if start < end {
			pieces = append(pieces, piece{start: start, end: min(s.end, end), segment: s})
			start = s.end
		}
	}
	return pieces
}

// readLog passes the pieces of a range of a chain's log to use, in order, until that returns an error.
func readLog(ctx context.Context, from place.Place, folder string, start, end replication.Offset, size *atomic.Int64, use func(piece) error) error {
	segments, err := listSegments(ctx, from, folder, start)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pieces := tile(segments, folder, start, end)
	var fetching []chan piece
	for i, next := 0, 0; i < len(pieces); i++ {
		for ; next < len(pieces) && next-i < fetchedAhead && pieces[next].start-pieces[i].start < bytesAhead; next++ {
			p, done := pieces[next], make(chan piece, 1)
			fetching = append(fetching, done)
			go func() {
				if p.err == nil {
					p.log, p.err = p.segment.fetch(ctx, from, size)
				}
				if p.err == nil {
					p.log = p.log[p.start-p.segment.start : p.end-p.segment.start]
				}
				done <- p
			}()
		}
		p := <-fetching[0]
		fetching = fetching[1:]
		if err := cmp.Or(context.Cause(ctx), use(p)); err != nil {
			return err
		}
	}
	return nil
}

// eachRecord passes on the piece's records, each with its bytes.
func (p piece) eachRecord(visit func(args [][]byte, record []byte) error) error {
	if p.err != nil {
		return p.err
	}
	parser := resp.Parser{MaxBulk: maxSegment}
	var args [][]byte
	for log := p.log; len(log) > 0; {
		var size int
		args, size, _ = parser.Next(log, args[:0])
		if len(args) == 0 || size == 0 {
			return place.Damaged(p.segment.name(), errors.New("it holds no log"))
		}
		if err := visit(args, log[:size]); err != nil {
			return err
		}
		log = log[size:]
	}
	return nil
}
