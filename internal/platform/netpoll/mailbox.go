package netpoll

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// ErrStopped means that the loop has ended.
var ErrStopped = errors.New("the node is stopping")

// A Mailbox takes functions from any goroutine and runs them, in order, on the loop.
type Mailbox struct {
	bell   [2]int      // the loop watches the first; a byte to the second wakes it
	asleep atomic.Bool // the loop is in Wait, or about to be
	rung   atomic.Bool // there is news that the loop has not looked at
	left   atomic.Bool // likewise, but it can wait

	posted Queue

	mu      sync.Mutex // keeps Stop from closing the bell while it is rung
	stopped chan struct{}
}

// NewMailbox returns a Mailbox that can wake a Poller.
func NewMailbox(p *Poller) (*Mailbox, error) {
	bell, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	m := &Mailbox{bell: bell, stopped: make(chan struct{})}
	return m, errors.Join(unix.SetNonblock(bell[0], true), unix.SetNonblock(bell[1], true), p.Watch(Socket(bell[0]), 0, Readable))
}

// Wake makes the loop take a turn soon.
func (m *Mailbox) Wake() {
	if m.rung.Swap(true) || !m.asleep.Load() {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case <-m.stopped:
	default:
		_, _ = Socket(m.bell[1]).Write([]byte{0}) // a full bell is ringing already
	}
}

// Post has the loop run f, unless it stops first.
func (m *Mailbox) Post(f func()) {
	m.Leave(f)
	m.Wake()
}

// Leave has the loop run f in its next turn, and does not wake it.
func (m *Mailbox) Leave(f func()) {
	m.posted.Add(f)
	m.left.Store(true)
}

// Call has the loop run f, and waits for its result. The loop itself must not use it.
func (m *Mailbox) Call(f func() error) error {
	result := make(chan error, 1)
	m.Post(func() { result <- f() })
	select {
	case err := <-result:
		return err
	case <-m.stopped:
		return ErrStopped
	}
}

// Stopped is closed when the loop has ended.
func (m *Mailbox) Stopped() <-chan struct{} { return m.stopped }

// Wait is the Poller's Wait, cut short by news. The events may include the Mailbox's own socket.
func (m *Mailbox) Wait(p *Poller, timeout time.Duration) []Event {
	m.asleep.Store(timeout > 0)
	if m.rung.Load() || m.left.Load() {
		timeout = 0
	}
	events := p.Wait(timeout)
	m.asleep.Store(false)
	for _, event := range events {
		if event.Socket == Socket(m.bell[0]) {
			var rings [64]byte
			_, _ = event.Socket.Read(rings[:])
		}
	}
	return events
}

// Run runs what has been posted.
func (m *Mailbox) Run() {
	if !m.rung.Load() && !m.left.Load() {
		return
	}
	m.rung.Store(false)
	m.left.Store(false)
	m.posted.Run()
}

// Stop says that the loop has ended.
func (m *Mailbox) Stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	close(m.stopped)
	Socket(m.bell[0]).Close()
	Socket(m.bell[1]).Close()
}

func milliseconds(timeout time.Duration) int {
	return int((max(timeout, 0) + time.Millisecond - 1) / time.Millisecond)
}
