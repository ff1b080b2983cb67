package resp

import (
	"io"
	"slices"
)

const streamReadSize = 16 << 10

// A Stream reads requests from a blocking source, for goroutines that own a connection or a file.
type Stream struct {
	source     io.Reader
	maxRequest int
	parser     Parser
	buf        []byte
	start      int // of the bytes in buf that have not been returned
	args       [][]byte
}

// NewStream returns a Stream that refuses requests of more than maxRequest bytes.
func NewStream(source io.Reader, maxRequest int) *Stream {
	return &Stream{source: source, maxRequest: maxRequest, parser: Parser{MaxBulk: maxRequest}}
}

// SetLimit changes how many bytes the requests to come may have.
func (s *Stream) SetLimit(maxRequest int) { s.maxRequest, s.parser.MaxBulk = maxRequest, maxRequest }

// Next returns the next request that has arguments, and its bytes as they came. Both are valid until
// the next call. A source that ends inside a request gives io.ErrUnexpectedEOF.
func (s *Stream) Next() (args [][]byte, frame []byte, err error) {
	for {
		var size int
		s.args, size, err = s.parser.Next(s.buf[s.start:], s.args[:0])
		if err != nil {
			return nil, nil, err
		}
		if size > s.maxRequest {
			return nil, nil, errLongRequest
		}
		frame = s.buf[s.start : s.start+size]
		s.start += size
		if len(s.args) > 0 {
			return s.args, frame, nil
		}
		if size == 0 {
			if err := s.fill(); err != nil {
				return nil, nil, err
			}
		}
	}
}

// Buffered returns the bytes that have been read from the source and not yet returned.
func (s *Stream) Buffered() []byte { return s.buf[s.start:] }

func (s *Stream) fill() error {
	if len(s.buf)-s.start > s.maxRequest {
		return errLongRequest
	}
	if s.start > 0 {
		s.buf, s.start = s.buf[:copy(s.buf, s.buf[s.start:])], 0
	}
	s.buf = slices.Grow(s.buf, streamReadSize)
	n, err := io.ReadAtLeast(s.source, s.buf[len(s.buf):cap(s.buf)], 1)
	s.buf = s.buf[:len(s.buf)+n]
	if err == io.EOF && len(s.buf) > 0 {
		return io.ErrUnexpectedEOF
	}
	return err
}
