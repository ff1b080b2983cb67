// Package spool queues bytes between the loop, which must never wait, and a goroutine that may be slow.
// What does not fit in a little memory waits on disk.
package spool

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/slotkv/slotkv/internal/platform/bulk"
	"github.com/slotkv/slotkv/internal/platform/datadir"
)

const (
	segmentSize = 256 << 10
	// keptInMemory is how much may wait before any of it goes to disk.
	keptInMemory = 4 << 20
	// maxUnspilled is how far the disk may fall behind before the writer should wait.
	maxUnspilled = 16 << 20
	maxSpare     = keptInMemory / segmentSize
)

// A segment is a stretch of the queue.
type segment struct {
	data   []byte // nil once it is on disk
	size   int    // on disk,
	cell   int64  // at this offset
	taken  bool   // by the reader
	shared bool   // data is part of what the writer gave
}

func (seg *segment) full() bool { return seg.shared || len(seg.data) == segmentSize }

// A Spool has one writer and one reader.
//
//	queue:  | on disk, or soon to be read | in memory |
//	        0                           spilt
type Spool struct {
	dir   string
	limit int64

	mu        sync.Mutex
	news      sync.Cond
	queue     []*segment
	spilt     int
	size      int64
	unspilled int64
	drained   int64 // bytes that have left memory
	closed    bool
	err       error

	spilling *segment // is being written by the goroutine, which runs only while this is set
	file     datadir.File
	fileSize int64
	cells    []int64  // of the file, that are free
	spare    [][]byte // buffers
	lent     []byte   // to the reader
}

// New returns a Spool that fails if more than limit bytes wait. It makes its file, which has no name, in dir.
// Abort must end it.
func New(dir string, limit int64) *Spool {
	s := &Spool{dir: dir, limit: limit}
	s.news.L = &s.mu
	return s
}

// Write adds a copy of p, or p itself if it is larger than bulk.Large. A failure shows in Err, and at the reader.
func (s *Spool) Write(p []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.size+int64(len(p)) > s.limit {
		s.fail(fmt.Errorf("more than repl-spool-limit (%d bytes) waits to be sent", s.limit))
	}
	if s.err != nil {
		return
	}
	s.size += int64(len(p))
	s.unspilled += int64(len(p))
	if len(p) > bulk.Large {
		for piece := range slices.Chunk(p, segmentSize) {
			s.queue = append(s.queue, &segment{data: piece, shared: true})
		}
		p = nil
	}
	for len(p) > 0 {
		if len(s.queue) == s.spilt || s.queue[len(s.queue)-1].full() {
			s.queue = append(s.queue, &segment{data: s.buffer()})
		}
		last := s.queue[len(s.queue)-1]
		n := min(len(p), segmentSize-len(last.data))
		last.data = append(last.data, p[:n]...)
		p = p[n:]
	}
	if s.spilling == nil && s.chooseToSpill() {
		go s.spill()
	}
	s.news.Signal()
}

func (s *Spool) buffer() []byte {
	if n := len(s.spare) - 1; n >= 0 {
		buf := s.spare[n]
		s.spare = s.spare[:n]
		return buf
	}
	return make([]byte, 0, segmentSize)
}

func (s *Spool) recycle(buf []byte) {
	if buf != nil && len(s.spare) < maxSpare {
		s.spare = append(s.spare, buf[:0])
	}
}

// chooseToSpill never chooses the last segment, which may still grow.
func (s *Spool) chooseToSpill() bool {
	s.spilling = nil
	if s.err == nil && s.unspilled > keptInMemory {
		s.spilling = s.queue[s.spilt]
		s.spilt++
		if n := len(s.cells) - 1; n >= 0 {
			s.spilling.cell, s.cells = s.cells[n], s.cells[:n]
		} else {
			s.spilling.cell = s.fileSize
			s.fileSize += segmentSize
		}
	}
	return s.spilling != nil
}

func (s *Spool) spill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for more := true; more; more = s.chooseToSpill() {
		seg, file := s.spilling, s.file
		s.mu.Unlock()
		var err error
		if file == nil {
			file, err = createNameless(s.dir)
		}
		if err == nil {
			_, err = file.WriteAt(seg.data, seg.cell)
		}
		s.mu.Lock()
		s.file = file
		switch {
		case err != nil || s.err != nil:
			s.fail(fmt.Errorf("spooling to disk: %w", err))
		case seg.taken:
			s.cells = append(s.cells, seg.cell)
		default:
			s.unspilled -= int64(len(seg.data))
			s.drained += int64(len(seg.data))
			if !seg.shared {
				s.recycle(seg.data)
			}
			seg.data, seg.size = nil, len(seg.data)
		}
	}
}

func createNameless(dir string) (datadir.File, error) {
	temp, err := datadir.CreateTemp(dir)
	if err != nil {
		return nil, err
	}
	return temp.File, os.Remove(temp.Name())
}

// CloseWrite says that nothing more will be written.
func (s *Spool) CloseWrite() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.news.Signal()
}

// Abort drops what waits. The reader gets err, unless the spool has failed before.
func (s *Spool) Abort(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fail(err)
}

func (s *Spool) fail(err error) {
	if s.err == nil {
		s.err = err
	}
	if s.file != nil {
		go s.file.Close() // freeing a large file takes time, and nothing in it is wanted
	}
	s.file = nil
	s.queue = nil
	s.spare = nil
	s.spilt = 0
	s.size = 0
	s.unspilled = 0
	s.news.Signal()
}

// Next waits for the next bytes, which are valid until the next call. It returns io.EOF after the last.
func (s *Spool) Next() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recycle(s.lent)
	s.lent = nil
	for len(s.queue) == 0 && !s.closed && s.err == nil {
		s.news.Wait()
	}
	if s.err != nil {
		return nil, s.err
	}
	if len(s.queue) == 0 {
		return nil, io.EOF
	}
	seg := s.queue[0]
	s.queue[0], s.queue, s.spilt, seg.taken = nil, s.queue[1:], max(s.spilt-1, 0), true
	if seg.data == nil {
		return s.readBack(seg)
	}
	s.size -= int64(len(seg.data))
	s.unspilled -= int64(len(seg.data))
	s.drained += int64(len(seg.data))
	if seg != s.spilling && !seg.shared {
		s.lent = seg.data
	}
	return seg.data, nil
}

func (s *Spool) readBack(seg *segment) ([]byte, error) {
	buf, file := s.buffer()[:seg.size], s.file
	s.size -= int64(seg.size)
	s.mu.Unlock()
	_, err := file.ReadAt(buf, seg.cell)
	s.mu.Lock()
	if err != nil {
		s.fail(fmt.Errorf("reading the spool: %v", err)) //nolint:errorlint // an io.EOF here must not pass for the end
		return nil, s.err
	}
	s.lent = buf
	s.cells = append(s.cells, seg.cell)
	return buf, nil
}

// Len returns how many bytes wait.
func (s *Spool) Len() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size
}

// Congested reports whether so many of them are in memory that the writer should wait. progress rises
// for as long as the disk or the reader takes any.
func (s *Spool) Congested() (congested bool, progress int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unspilled > maxUnspilled, s.drained
}

// Err returns why the spool has failed, or nil.
func (s *Spool) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}
