package rdb

import (
	"encoding/binary"
	"errors"
	"io"
)

// Compressing takes too long for the loop that encodes a file. So the Encoder only notes where the long strings are,
// an Indexer puts those notes among the bytes, and Compress makes a file of that on another goroutine:
//
//	indexed = (size:uint32 stretch* bytes)*
//	stretch = plain:uint64 string:uint32
//
// A stretch stands for so many plain bytes, and then for a string of that size with its length, unless the size is 0.
const (
	// A shorter string seldom shrinks. A longer one stays as it is, since LZF needs all of it in memory.
	minCompressed = 1 << 6
	maxCompressed = 4 << 20

	indexHeader = 4
	stretchSize = 12

	// flushSize is how much Compress gathers for one write.
	flushSize = 256 << 10
)

// A Span is a string that is worth compressing. Its length starts At a place in Buf; its end may be yet to come.
type Span struct{ At, Size int }

// headSize returns the size of the length before such a string.
func headSize(size int) int {
	if size < 1<<14 {
		return 2
	}
	return 5
}

// An Indexer turns the successive contents of an Encoder's Buf into the input of Compress.
type Indexer struct {
	owed  int // of a string that began in an earlier chunk
	index []byte
}

// Add passes a chunk and the index of its Long strings to write, which must not keep what it gets.
func (x *Indexer) Add(chunk []byte, long []Span, write func([]byte)) {
	start := min(x.owed, len(chunk))
	write(chunk[:start])
	x.owed -= start
	if start == len(chunk) {
		return
	}
	x.index = append(x.index[:0], make([]byte, indexHeader)...)
	at := start
	for _, s := range long {
		x.stretch(s.At-at, s.Size)
		at = s.At + headSize(s.Size) + s.Size
	}
	x.stretch(max(len(chunk)-at, 0), 0)
	x.owed = max(at-len(chunk), 0)
	binary.LittleEndian.PutUint32(x.index, uint32(len(x.index)-indexHeader))
	write(x.index)
	write(chunk[start:])
}

func (x *Indexer) stretch(plain, size int) {
	x.index = binary.LittleEndian.AppendUint64(x.index, uint64(plain))
	x.index = binary.LittleEndian.AppendUint32(x.index, uint32(size))
}

// Compress writes the file that an Indexer was given, without a checksum. next returns the Indexer's output in any
// pieces, each valid until the next call, and then io.EOF.
func Compress(w io.Writer, next func() ([]byte, error)) error {
	c := compression{w: w, next: next}
	var index []byte
	for c.fill() {
		size := littleEndian(c.take(indexHeader))
		index = append(index[:0], c.take(int(size))...)
		for rest := index; len(rest) > 0 && c.err == nil; rest = rest[stretchSize:] {
			c.pass(int(binary.LittleEndian.Uint64(rest)))
			if size := binary.LittleEndian.Uint32(rest[8:]); size > 0 {
				c.string(int(size))
			}
		}
		if errors.Is(c.err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
	}
	if errors.Is(c.err, io.EOF) {
		return nil
	}
	return c.err
}

type compression struct {
	w    io.Writer
	next func() ([]byte, error)
	err  error

	in       []byte
	gathered []byte // what lay in several pieces
	out      Encoder
	packed   []byte
	lzf      compressor
}

// fill reports whether there is input. It holds back no output while it waits for some.
func (c *compression) fill() bool {
	for len(c.in) == 0 && c.err == nil {
		c.flush()
		if c.err == nil {
			c.in, c.err = c.next()
		}
	}
	return c.err == nil
}

func (c *compression) flush() {
	c.write(c.out.Buf)
	c.out.Buf = c.out.Buf[:0]
}

func (c *compression) write(p []byte) {
	if len(p) > 0 && c.err == nil {
		_, c.err = c.w.Write(p)
	}
}

func (c *compression) put(p []byte) {
	if len(c.out.Buf)+len(p) <= flushSize {
		c.out.Buf = append(c.out.Buf, p...)
		return
	}
	c.flush()
	c.write(p)
}

// piece returns up to n bytes of the input that is at hand.
func (c *compression) piece(n int) []byte {
	piece := c.in[:min(n, len(c.in))]
	c.in = c.in[len(piece):]
	return piece
}

// take returns the next n bytes, or fewer after an error. They are valid until the next read.
func (c *compression) take(n int) []byte {
	if n <= len(c.in) {
		return c.piece(n)
	}
	c.gathered = c.gathered[:0]
	for len(c.gathered) < n && c.fill() {
		c.gathered = append(c.gathered, c.piece(n-len(c.gathered))...)
	}
	return c.gathered
}

func (c *compression) pass(n int) {
	for n > 0 && c.fill() {
		piece := c.piece(n)
		c.put(piece)
		n -= len(piece)
	}
}

// string compresses the next string, if that saves more than the few bytes that would not repay the reader's time.
func (c *compression) string(size int) {
	const overhead, leastShare = 6, 32
	whole := c.take(headSize(size) + size)
	if c.err != nil {
		return
	}
	var smaller bool
	c.packed, smaller = c.lzf.compress(c.packed[:0], whole[headSize(size):], size-overhead-size/leastShare)
	if !smaller {
		c.put(whole)
		return
	}
	c.out.Buf = append(c.out.Buf, stringLZF)
	c.out.Length(len(c.packed))
	c.out.Length(size)
	c.put(c.packed)
}
