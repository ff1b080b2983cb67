//go:build !portable

package netpoll

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// API names the system call that a Poller waits in.
const API = "epoll"

// These calls never block, so they skip the scheduler's bookkeeping.

func read(s Socket, p []byte) (int, error) { return transfer(unix.SYS_RECVFROM, s, p, 0) }

func write(s Socket, p []byte) (int, error) {
	return transfer(unix.SYS_SENDTO, s, p, unix.MSG_NOSIGNAL)
}

func writeAll(s Socket, pieces [][]byte) (int, error) {
	vectors := make([]unix.Iovec, 0, 4)
	for _, p := range pieces {
		vectors = append(vectors, unix.Iovec{Base: unsafe.SliceData(p), Len: uint64(len(p))})
	}
	message := unix.Msghdr{Iov: unsafe.SliceData(vectors), Iovlen: uint64(len(vectors))}
	n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, uintptr(s), uintptr(unsafe.Pointer(&message)), unix.MSG_NOSIGNAL)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

func transfer(call uintptr, s Socket, p []byte, flags uintptr) (int, error) {
	n, _, errno := unix.RawSyscall6(call, uintptr(s), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// A Poller waits for sockets to become ready, for as long as they are.
type Poller struct {
	submitter
	fd     int
	raw    [256]unix.EpollEvent
	events []Event
	streak int // waits in a row that have found something

	quiet time.Duration // spent in waits that have found nothing, since the loop was last busy
	bed   *bed          // while it rests
}

// NewPoller returns a Poller that watches nothing.
func NewPoller() (*Poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	return &Poller{fd: fd}, err
}

// Close releases the Poller.
func (p *Poller) Close() {
	p.getUp()
	p.destroy()
	_ = unix.Close(p.fd)
}

// Watch changes the interest in a socket from what it was.
func (p *Poller) Watch(s Socket, was, now Interest) error {
	op, event := unix.EPOLL_CTL_MOD, unix.EpollEvent{Fd: int32(s)}
	switch {
	case was == now:
		return nil
	case was == 0:
		op = unix.EPOLL_CTL_ADD
	case now == 0:
		op = unix.EPOLL_CTL_DEL
	}
	if now&Readable != 0 {
		event.Events |= unix.EPOLLIN
	}
	if now&Writable != 0 {
		event.Events |= unix.EPOLLOUT
	}
	return unix.EpollCtl(p.fd, op, int(s), &event)
}

// Wait returns some of the ready sockets, valid until the next call. It may return early with none.
func (p *Poller) Wait(timeout time.Duration) []Event {
	n := p.wait(timeout)
	p.events = p.events[:0]
	for _, raw := range p.raw[:max(n, 0)] {
		event := Event{Socket: Socket(raw.Fd)}
		if raw.Events&^unix.EPOLLOUT != 0 {
			event.Ready |= Readable
		}
		if raw.Events&^unix.EPOLLIN != 0 {
			event.Ready |= Writable
		}
		p.events = append(p.events, event)
	}
	return p.events
}

// wait keeps Go's processor through the short waits of a busy loop. Told of a wait, the runtime
// takes the processor away within microseconds and wakes other threads to look for work, which can cost
// more than the request. Other loops do tell it, or the runtime would never rest.
func (p *Poller) wait(timeout time.Duration) int {
	const busy, brief = 4, 8 * time.Millisecond
	if p.streak >= busy {
		p.getUp()
	}
	var n int
	switch {
	case p.streak >= busy || timeout <= 0:
		n = p.poll(min(timeout, brief))
	case p.bed != nil:
		n = p.rest(timeout)
	default:
		n, _ = unix.EpollWait(p.fd, p.raw[:], milliseconds(timeout))
	}
	// They fail only if interrupted. The runtime does that to every busy loop, so it is no sign of quiet.
	if n > 0 {
		p.streak++
	} else if n == 0 && timeout > 0 {
		p.streak = 0
		p.noteQuiet(timeout)
	}
	return n
}

// poll waits without the runtime's knowledge.
func (p *Poller) poll(timeout time.Duration) int {
	ready, _, _ := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.fd), uintptr(unsafe.Pointer(&p.raw)), uintptr(len(p.raw)),
		uintptr(milliseconds(timeout)), 0, 0)
	return int(ready)
}
