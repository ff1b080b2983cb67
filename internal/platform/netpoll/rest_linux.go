//go:build !portable

package netpoll

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// restAfter is how long a loop waits in vain before it rests.
const restAfter = time.Second

// A bed is the Poller's descriptor, as Go's own poller watches it. Each time a goroutine blocks in a system call, the
// runtime's monitor wakes some fifty times before it takes the processor away, and that would be much of an idle node's
// work. A goroutine that waits in Go's poller costs nothing. But then every event wakes that too, so a busy loop has no bed.
type bed struct {
	file *os.File
	conn syscall.RawConn
}

// noteQuiet makes a bed once the loop has waited for long enough. Without a free descriptor it does without.
func (p *Poller) noteQuiet(waited time.Duration) {
	p.quiet += waited
	if p.quiet < restAfter || p.bed != nil {
		return
	}
	p.quiet = 0
	fd, err := unix.FcntlInt(uintptr(p.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return
	}
	_ = unix.SetNonblock(fd, true) // If that fails, so does the deadline below.
	file := os.NewFile(uintptr(fd), "epoll")
	conn, err := file.SyscallConn()
	if err != nil || file.SetReadDeadline(time.Time{}) != nil {
		_ = file.Close()
		return
	}
	p.bed = &bed{file, conn}
}

func (p *Poller) rest(timeout time.Duration) (n int) {
	_ = p.bed.file.SetReadDeadline(time.Now().Add(timeout))
	_ = p.bed.conn.Read(func(uintptr) bool { // It fails at the deadline.
		n = p.poll(0)
		return n > 0
	})
	return n
}

func (p *Poller) getUp() {
	p.quiet = 0
	if p.bed != nil {
		_ = p.bed.file.Close()
		p.bed = nil
	}
}
