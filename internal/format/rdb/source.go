package rdb

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
)

const (
	// ReadSize is how much Decode reads at a time.
	ReadSize = 256 << 10

	// maxString bounds one key, value or packed collection. A file that announces more is refused.
	maxString = 4 << 30
)

// A source reads the lengths and strings of a file. It keeps the first fault, and gives zeros and
// empty strings from then on, so only loops need to look at err.
type source struct {
	r      *bufio.Reader // nil if window is all there is
	limit  uint64        // of a string
	window []byte        // r's buffer, not yet discarded
	at     int           // the next byte of window
	passed int64         // the bytes before window
	crc    uint64        // of those bytes
	err    error

	long, compressed []byte // room for strings that do not lie in window as they are
}

func (s *source) offset() int64 { return s.passed + int64(s.at) }

func (s *source) failAt(offset int64, err error) {
	if s.err == nil {
		s.err = fmt.Errorf("at byte %d: %w", offset, err)
	}
}

// release hands the bytes that have been read back to r, and adds them to crc.
func (s *source) release() {
	s.crc = checksum(s.crc, s.window[:s.at])
	s.passed += int64(s.at)
	_, _ = s.r.Discard(s.at) // They are buffered.
	s.window, s.at = nil, 0
}

// take returns the next n bytes, n <= ReadSize, or nil. They are valid until the next read.
func (s *source) take(n int) []byte {
	if s.err != nil {
		return nil
	}
	if n > len(s.window)-s.at {
		if s.r == nil {
			s.failAt(int64(len(s.window)), io.ErrUnexpectedEOF)
			return nil
		}
		s.release()
		if rest, err := s.r.Peek(n); err != nil {
			if errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF
			}
			s.failAt(s.passed+int64(len(rest)), err)
			return nil
		}
		s.window, _ = s.r.Peek(s.r.Buffered())
	}
	s.at += n
	return s.window[s.at-n : s.at]
}

func (s *source) byte() byte {
	if s.at >= len(s.window) || s.err != nil {
		return byte(s.uint(1))
	}
	s.at++
	return s.window[s.at-1]
}

// uint reads a little-endian number of size bytes.
func (s *source) uint(size int) uint64 { return littleEndian(s.take(size)) }

func littleEndian(b []byte) (n uint64) {
	for i, c := range b {
		n |= uint64(c) << (8 * i)
	}
	return n
}

// signed extends the sign of a number of so many bits.
func signed(n uint64, bits int) int64 { return int64(n<<(64-bits)) >> (64 - bits) }

func (s *source) length() uint64 { return s.lengthFrom(s.byte()) }

func (s *source) lengthFrom(first byte) uint64 {
	var wide [8]byte
	switch {
	case first < length14:
		return uint64(first)
	case first < length32:
		return uint64(first-length14)<<8 | uint64(s.byte())
	case first == length32:
		copy(wide[4:], s.take(4))
	case first == length64:
		copy(wide[:], s.take(8))
	default:
		s.failAt(s.offset()-1, fmt.Errorf("no length starts with %#x", first))
	}
	return binary.BigEndian.Uint64(wide[:])
}

// string reads a string in any of its forms. It is valid until the next read.
func (s *source) string() []byte {
	if start, end := plainString(s.window, s.at); end <= len(s.window) && s.err == nil {
		s.at = end
		return s.window[start:end]
	}
	switch first := s.byte(); first {
	case stringInt8, stringInt16, stringInt32:
		size := 1 << (first - stringInt8)
		s.long = strconv.AppendInt(s.long[:0], signed(s.uint(size), 8*size), 10)
		return s.long
	case stringLZF:
		return s.compressedString()
	default:
		return s.bytes(s.stringSize(first), &s.long)
	}
}

// skipString passes over a string without expanding it.
func (s *source) skipString() {
	var size int
	switch first := s.byte(); first {
	case stringInt8, stringInt16, stringInt32:
		size = 1 << (first - stringInt8)
	case stringLZF:
		size = s.stringSize(s.byte())
		s.stringSize(s.byte())
	default:
		size = s.stringSize(first)
	}
	for ; size > 0 && s.err == nil; size -= ReadSize {
		s.take(min(size, ReadSize))
	}
}

func (s *source) stringSize(first byte) int {
	start := s.offset() - 1
	size := s.lengthFrom(first)
	if size > s.limit {
		s.failAt(start, fmt.Errorf("a string of %d bytes is over the limit of %d", size, s.limit))
		return 0
	}
	return int(size)
}

// bytes reads size bytes. If they need room, it grows only as they really arrive.
func (s *source) bytes(size int, room *[]byte) []byte {
	if size <= ReadSize || s.r == nil {
		return s.take(size)
	}
	*room = (*room)[:0]
	for len(*room) < size {
		piece := s.take(min(size-len(*room), ReadSize))
		if s.err != nil {
			return nil
		}
		*room = append(*room, piece...)
	}
	return *room
}

func (s *source) compressedString() []byte {
	start := s.offset() - 1
	compressedSize := s.stringSize(s.byte())
	size := s.stringSize(s.byte())
	var ok bool
	s.long, ok = expandLZF(s.long[:0], s.bytes(compressedSize, &s.compressed), size)
	if !ok {
		s.failAt(start, errors.New("damaged compressed string"))
		return nil
	}
	return s.long
}
