package listen

import (
	"errors"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const retryEvery = time.Millisecond

// A Lobby has Size places for connections that have yet to show who they are. Any goroutine may use it.
//
// A server cannot tell a peer from a client before it has read from the connection, so it must accept more
// than it has room for. If newcomers had to wait for a free place, idle connections could keep peers out.
// In a full Lobby a newcomer instead takes the place of one that has had its chance.
type Lobby struct {
	Size int
	// A connection keeps its place for at least Silent, and once it has sent something for at least Talking.
	Silent, Talking time.Duration

	mu      sync.Mutex
	tickets []*Ticket // oldest first
}

// A Ticket is one connection's place.
type Ticket struct {
	lobby   *Lobby
	conn    *net.TCPConn
	evict   func()
	since   time.Time
	talking atomic.Bool
}

// Enter gives conn a place, which takes up to Talking. If another connection needs that place before Leave
// is called, evict is called and must close conn.
func (l *Lobby) Enter(conn *net.TCPConn, evict func()) *Ticket {
	t := &Ticket{lobby: l, conn: conn, evict: evict}
	for {
		evicted, entered := l.tryEnter(t)
		if evicted != nil {
			evicted.evict()
		}
		if entered {
			return t
		}
		time.Sleep(retryEvery)
	}
}

func (l *Lobby) tryEnter(t *Ticket) (evicted *Ticket, entered bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.tickets) >= l.Size {
		i := slices.IndexFunc(l.tickets, (*Ticket).overdue)
		if i < 0 {
			return nil, false
		}
		evicted = l.tickets[i]
		l.tickets = slices.Delete(l.tickets, i, i+1)
	}
	t.since = time.Now()
	l.tickets = append(l.tickets, t)
	return evicted, true
}

// overdue asks the socket too, since on a busy machine the connection's goroutine may not have run yet.
func (t *Ticket) overdue() bool {
	age := time.Since(t.since)
	if age < t.lobby.Silent {
		return false
	}
	if raw, err := t.conn.SyscallConn(); err == nil && !t.talking.Load() {
		_ = raw.Control(func(fd uintptr) { t.peek(fd) }) // fails if it has been closed
	}
	return !t.talking.Load() || age >= t.lobby.Talking
}

// peek reports whether a read would return at once.
func (t *Ticket) peek(fd uintptr) bool {
	n, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK)
	if n > 0 {
		t.talking.Store(true)
	}
	return !errors.Is(err, unix.EAGAIN)
}

// AwaitInput must come before the connection's first read. It fails if nothing comes within the timeout.
func (t *Ticket) AwaitInput(timeout time.Duration) error {
	raw, err := t.conn.SyscallConn()
	if err != nil {
		return err
	}
	_ = t.conn.SetReadDeadline(time.Now().Add(timeout)) // If it fails, so does the read.
	if err := raw.Read(t.peek); err != nil {
		return err
	}
	return t.conn.SetReadDeadline(time.Time{})
}

// Leave frees the place, if the connection still has it.
func (t *Ticket) Leave() {
	l := t.lobby
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(l.tickets, t); i >= 0 {
		l.tickets = slices.Delete(l.tickets, i, i+1)
	}
}

// Descriptors returns how many files and sockets the process may have open.
func Descriptors() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // fails only for a wrong argument
	return int(min(limit.Cur, math.MaxInt32))
}
