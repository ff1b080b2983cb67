package iothread

import (
	"sync/atomic"
	"time"

	"github.com/slotkv/slotkv/internal/platform/netpoll"
)

const (
	// window is how much output a Relay holds for one socket. The rest stays with the loop, whose limits apply.
	window = 128 << 10
	// linger is how long a closed line may go on sending what it was given.
	linger = 10 * time.Second
)

// A Line is a socket that a Relay has taken over. To the loop it is like a socket with a larger send buffer.
type Line struct {
	// Owner is the loop's.
	Owner any

	relay  *Relay
	socket netpoll.Socket
	unsent atomic.Int64 // given to Write, and not yet taken by the system

	// The rest is the relay's.
	interest  netpoll.Interest
	room      int    // for the next read
	rest      []byte // that the system has had no room for
	wantsRoom bool
	failed    bool
	closeBy   time.Time // zero until the loop has closed it
}

// Add takes over a socket, which the loop must have stopped watching.
func (r *Relay) Add(socket netpoll.Socket, owner any) *Line {
	l := &Line{Owner: owner, relay: r, socket: socket, room: netpoll.LeastRoom}
	r.stage(order{line: l, verb: open}, nil)
	return l
}

// Write returns how many bytes it has taken. If not all, a Delivery with no input follows when there is room.
func (l *Line) Write(p []byte) int {
	n := min(len(p), window-l.Unsent())
	l.unsent.Add(int64(n))
	l.relay.stage(order{line: l, verb: send, wantsRoom: n < len(p)}, p[:n])
	return n
}

// SetDeaf stops the reading of the socket, or goes on with it.
func (l *Line) SetDeaf(deaf bool) {
	verb := listen
	if deaf {
		verb = ignore
	}
	l.relay.stage(order{line: l, verb: verb}, nil)
}

// Unsent returns how many bytes the line holds.
func (l *Line) Unsent() int { return int(l.unsent.Load()) }

// TakeBack waits for the relay, and returns the bytes that it holds and will now not send.
func (l *Line) TakeBack() (unsent []byte) {
	done := make(chan struct{})
	l.relay.Flush()
	l.relay.post(func() {
		unsent = l.discard()
		close(done)
	})
	<-done
	return unsent
}

// Close ends the connection once what it was given has been sent. Deliveries may still come for it.
func (l *Line) Close() { l.relay.stage(order{line: l, verb: end}, nil) }

// The methods below run on the relay's thread.

func (l *Line) watch(what netpoll.Interest, on bool) {
	was := l.interest
	l.interest &^= what
	if on {
		l.interest |= what
	}
	if err := l.relay.poller.Watch(l.socket, was, l.interest); err != nil && !l.failed {
		l.fail(err)
	}
}

func (l *Line) discard() []byte {
	rest := l.rest
	l.rest = nil
	l.unsent.Add(-int64(len(rest)))
	l.watch(netpoll.Writable, false)
	return rest
}

func (l *Line) fail(err error) {
	l.failed = true
	l.discard()
	l.watch(netpoll.Readable, false)
	l.relay.notices = append(l.relay.notices, Delivery{Line: l, Err: err})
}

// wrote takes the results of writing p, which is all that was left over if anything was.
func (l *Line) wrote(p []byte, n int, err error) {
	if err != nil {
		l.fail(err)
		return
	}
	l.unsent.Add(-int64(n))
	if n < len(p) {
		l.rest = append(l.rest[:0], p[n:]...)
		l.watch(netpoll.Writable, true)
		return
	}
	if len(l.rest) > 0 {
		l.rest = nil
		l.watch(netpoll.Writable, false)
	}
	if l.wantsRoom {
		l.wantsRoom = false
		l.relay.notices = append(l.relay.notices, Delivery{Line: l})
	}
}

// release closes the socket of a line that the loop has closed, unless it has more to send and time for that.
func (l *Line) release(now time.Time) bool {
	if len(l.rest) > 0 && now.Before(l.closeBy) {
		return false
	}
	l.failed = true
	l.watch(netpoll.Readable|netpoll.Writable, false)
	l.relay.lines[l.socket] = nil
	l.socket.Close()
	return true
}
