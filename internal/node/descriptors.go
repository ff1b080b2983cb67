package node

import (
	"math"
	"net"

	"golang.org/x/sys/unix"
)

const (
	// The last keptDescriptors, or a quarter of all if that is less, are never a client's: files and the
	// links that the node dials need them.
	keptDescriptors = 128
	// maxAccepts connections are taken from a listener in one turn. More wait in the system's queue, where
	// they take no descriptor.
	maxAccepts = 64
	// maxArriving TLS connections may be on their way to the loop.
	maxArriving = 8
	// maxHandshakes TLS handshakes may be under way. More connections wait in the system's queue.
	maxHandshakes = 1024
)

// An entrance is what the goroutines that accept TLS connections share with the loop.
type entrance struct {
	arriving, handshakes chan struct{}
	// lastSocket is the highest number that a client's socket may have. The system hands out the
	// lowest free one, so a higher number means that few are left.
	lastSocket int
}

func newEntrance() *entrance {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // fails only for a wrong argument
	descriptors := int(min(limit.Cur, math.MaxInt32))
	return &entrance{
		arriving: make(chan struct{}, maxArriving), handshakes: make(chan struct{}, maxHandshakes),
		lastSocket: descriptors - min(keptDescriptors, descriptors/4) - 1,
	}
}

// scarce reports whether a new connection has taken one of the descriptors that are kept.
func (e *entrance) scarce(conn net.Conn) (is bool) {
	raw, err := conn.(*net.TCPConn).SyscallConn()
	return err != nil || raw.Control(func(fd uintptr) { is = int(fd) > e.lastSocket }) != nil || is
}
