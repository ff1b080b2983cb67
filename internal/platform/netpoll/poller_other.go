//go:build !linux || portable

package netpoll

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// API names the system call that a Poller waits in.
const API = "poll"

func read(s Socket, p []byte) (int, error) { return unix.Read(int(s), p) }

func write(s Socket, p []byte) (int, error) { return unix.Write(int(s), p) }

func writeAll(s Socket, pieces [][]byte) (int, error) { return unix.Writev(int(s), pieces) }

// A Poller waits for sockets to become ready, for as long as they are. This one uses poll, whose cost
// grows with the number of sockets: it is for development on systems without epoll.
type Poller struct {
	fds    []unix.PollFd
	events []Event
}

// NewPoller returns a Poller that watches nothing.
func NewPoller() (*Poller, error) { return &Poller{}, nil }

// Close releases the Poller.
func (p *Poller) Close() { p.fds = nil }

// submit leaves every transfer to a call of its own.
func (p *Poller) submit([]Op, bool) int { return 0 }

// Watch changes the interest in a socket from what it was.
func (p *Poller) Watch(s Socket, was, now Interest) error {
	if was == now {
		return nil
	}
	p.fds = slices.DeleteFunc(p.fds, func(fd unix.PollFd) bool { return fd.Fd == int32(s) })
	fd := unix.PollFd{Fd: int32(s)}
	if now&Readable != 0 {
		fd.Events |= unix.POLLIN
	}
	if now&Writable != 0 {
		fd.Events |= unix.POLLOUT
	}
	if now != 0 {
		p.fds = append(p.fds, fd)
	}
	return nil
}

// Wait returns the ready sockets, valid until the next call. It may return early with none.
func (p *Poller) Wait(timeout time.Duration) []Event {
	p.events = p.events[:0]
	if n, _ := unix.Poll(p.fds, milliseconds(timeout)); n <= 0 { // fails only if interrupted
		return nil
	}
	for _, fd := range p.fds {
		event := Event{Socket: Socket(fd.Fd)}
		if fd.Revents&^unix.POLLOUT != 0 {
			event.Ready |= Readable
		}
		if fd.Revents&^unix.POLLIN != 0 {
			event.Ready |= Writable
		}
		if event.Ready != 0 {
			p.events = append(p.events, event)
		}
	}
	return p.events
}
