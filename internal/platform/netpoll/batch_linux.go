//go:build !portable

package netpoll

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// Fewer ops than this are made one by one, so that a quiet node never needs a context.
	fewestSubmitted = 3

	opRead, opWrite = 0, 1
	ringMagic       = 0xa10a10a1
)

// A submitter uses io_submit, which on sockets does all its work before it returns. Unlike io_uring,
// which is no faster for this, Docker allows it by default.
type submitter struct {
	ring     *ring // the kernel's name for the context is this address
	tried    bool  // to get one
	requests [BatchSize]request
	list     [BatchSize]*request
}

// A request is the kernel's struct iocb.
type request struct {
	id        uint64
	_         [2]uint32
	op        uint16
	_         int16
	fd        uint32
	buf, size uint64
	_         [3]uint64
}

// A completion is the kernel's struct io_event.
type completion struct {
	id, _     uint64
	result, _ int64 // a count of bytes, or an error's number, negated
}

// A ring is the header of the memory in which the kernel queues completions. They follow it.
type ring struct {
	_, size    uint32
	head, tail atomic.Uint32
	magic      uint32
	_          uint32
	changes    uint32 // to the layout, that an older reader must not ignore
	_          uint32
}

// open gets a context at the first need, since they are limited across the system (fs.aio-max-nr).
// Sandboxes that imitate the kernel do their work later, and show that by the lack of a ring.
func (s *submitter) open() bool {
	if !s.tried {
		s.tried = true
		_, _, errno := unix.Syscall(unix.SYS_IO_SETUP, BatchSize, uintptr(unsafe.Pointer(&s.ring)), 0)
		if errno == 0 && (s.ring.magic != ringMagic || s.ring.changes != 0) {
			s.destroy()
		}
	}
	return s.ring != nil
}

func (s *submitter) destroy() {
	if s.ring != nil {
		_, _, _ = unix.Syscall(unix.SYS_IO_DESTROY, uintptr(unsafe.Pointer(s.ring)), 0, 0)
		s.ring = nil
	}
}

// submit returns how many of the ops, from the first on, it has made.
func (s *submitter) submit(ops []Op, writing bool) int {
	if len(ops) < fewestSubmitted || !s.open() {
		return 0
	}
	op := uint16(opRead)
	if writing {
		op = opWrite
	}
	for i := range ops {
		t := &ops[i]
		s.list[i] = &s.requests[i]
		s.requests[i] = request{
			id: uint64(i), op: op, fd: uint32(t.Conn.Socket), buf: uint64(uintptr(unsafe.Pointer(unsafe.SliceData(t.wire)))), size: uint64(len(t.wire)),
		}
	}
	done, _, errno := unix.RawSyscall(unix.SYS_IO_SUBMIT, uintptr(unsafe.Pointer(s.ring)), uintptr(len(ops)), uintptr(unsafe.Pointer(&s.list)))
	if errno != 0 {
		return 0
	}
	s.ring.reap(ops[:done])
	return int(done)
}

func (r *ring) reap(ops []Op) {
	completions := unsafe.Slice((*completion)(unsafe.Add(unsafe.Pointer(r), unsafe.Sizeof(*r))), r.size)
	at, tail := r.head.Load(), r.tail.Load()
	for range ops {
		if at == tail {
			panic("netloop: the kernel has put off the transfer of a socket that does not block")
		}
		c := completions[at]
		t := &ops[c.id]
		t.N = int(c.result)
		t.Err = nil
		if c.result < 0 {
			t.N, t.Err = 0, unix.Errno(-c.result)
		}
		at++
		if at == r.size {
			at = 0
		}
	}
	r.head.Store(at)
}
