package clients

import (
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	bridgeBuffer = 16 << 10 // one TLS record, in each direction
	// bridgeLinger is how long a peer may take no output once the loop has closed its connection.
	bridgeLinger = 5 * time.Second
)

// A bridge lets the loop, which knows only sockets, serve a TLS connection.
//
//	peer <-- outer --> two goroutines <-- inner, one of a pair of sockets --> the loop
type bridge struct {
	outer *tls.Conn
	inner *net.UnixConn
}

// bridged takes over a TLS connection, and returns a socket that carries its plain text.
func bridged(outer *tls.Conn) (net.Conn, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, errors.Join(err, outer.NetConn().Close())
	}
	var ends [2]net.Conn
	for i, fd := range pair {
		file := os.NewFile(uintptr(fd), "bridge")
		end, failure := net.FileConn(file)
		ends[i], err = end, errors.Join(err, failure, file.Close())
	}
	if err = errors.Join(err, outer.SetDeadline(time.Time{})); err != nil {
		for _, conn := range append(ends[:], outer.NetConn()) {
			if conn != nil {
				_ = conn.Close()
			}
		}
		return nil, err
	}
	b := bridge{outer, ends[0].(*net.UnixConn)}
	go b.carryIn()
	go b.carryOut()
	return ends[1], nil
}

// carryIn passes on the end of the input as a half-close, so that the replies still go out.
func (b bridge) carryIn() {
	_, _ = io.CopyBuffer(struct{ io.Writer }{b.inner}, b.outer, make([]byte, bridgeBuffer))
	_ = b.inner.CloseWrite() // fails if carryOut has ended
}

func (b bridge) carryOut() {
	defer b.outer.Close()
	defer b.inner.Close()
	var stalled *time.Timer
	defer func() { stalled.Stop() }()
	stalled = time.AfterFunc(math.MaxInt64, func() {
		if b.abandoned() {
			_ = b.outer.NetConn().Close()
		} else {
			stalled.Reset(bridgeLinger)
		}
	})
	for buf := make([]byte, bridgeBuffer); ; {
		n, err := b.inner.Read(buf)
		if err != nil {
			return
		}
		stalled.Reset(bridgeLinger)
		_, err = b.outer.Write(buf[:n])
		stalled.Stop()
		if err != nil {
			return
		}
	}
}

// abandoned reports whether the loop has closed its end, which carryOut cannot see while it is writing.
func (b bridge) abandoned() (closed bool) {
	raw, err := b.inner.SyscallConn()
	return err != nil || raw.Control(func(fd uintptr) {
		socket := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		_, _ = unix.Poll(socket, 0) // after a failure, it is asked again
		closed = socket[0].Revents&unix.POLLHUP != 0
	}) != nil || closed
}
