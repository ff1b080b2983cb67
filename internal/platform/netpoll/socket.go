// Package netpoll gives one goroutine non-blocking sockets, a poller, and a mailbox through which other
// goroutines hand it work.
package netpoll

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Socket is a connection that Go's runtime does not watch. Its calls never block.
type Socket int

// Take turns a connection into a Socket, and closes it.
func Take(conn net.Conn) (Socket, error) {
	defer func() { _ = conn.Close() }()
	return Copy(conn)
}

// Copy returns a Socket for the same thing as a net.Conn or a net.Listener. It must be closed too.
func Copy(conn io.Closer) (socket Socket, err error) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return 0, err
	}
	var dupErr error
	err = raw.Control(func(fd uintptr) { socket, dupErr = Socket(fd).dup() })
	return socket, errors.Join(err, dupErr)
}

func (s Socket) dup() (Socket, error) {
	fd, err := unix.FcntlInt(uintptr(s), unix.F_DUPFD_CLOEXEC, 0)
	return Socket(fd), err
}

// share returns a connection to the same peer, for a goroutine. It must be closed too.
func (s Socket) share() (net.Conn, error) {
	twin, err := s.dup()
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(twin), "socket")
	defer func() { _ = file.Close() }()
	return net.FileConn(file)
}

// Read returns what has arrived, which may be nothing, or io.EOF.
func (s Socket) Read(p []byte) (int, error) { return readResult(read(s, p)) }

func readResult(n int, err error) (int, error) {
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return withoutRetry(n, err)
}

// Write returns how many bytes the system has taken, which may be none.
func (s Socket) Write(p []byte) (int, error) { return withoutRetry(write(s, p)) }

func withoutRetry(n int, err error) (int, error) {
	if err == nil {
		return n, nil
	}
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
		err = nil
	}
	return 0, err
}

// Close releases the socket, which no Poller may be watching.
func (s Socket) Close() { _ = unix.Close(int(s)) }

// Interest is a set of things that can happen to a socket.
type Interest uint8

// A socket that has failed is reported as both.
const (
	Readable Interest = 1 << iota
	Writable
)

// An Event says that a socket is ready.
type Event struct {
	Socket Socket
	Ready  Interest
}
