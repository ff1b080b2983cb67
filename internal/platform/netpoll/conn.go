package netpoll

import (
	"crypto/tls"
	"net"

	"golang.org/x/sys/unix"

	"github.com/slotkv/slotkv/internal/platform/records"
)

// mostSealed is the most plain text that one write encrypts: about what a socket can take at once.
const mostSealed = 4 << 20

// A Conn is a connected Socket, with its TLS if it has any. Its reads and writes are of plain text, and never block.
type Conn struct {
	Socket Socket
	tls    *records.Conn
}

// Adopt is Take for a connection that may have TLS. It also returns the input that TLS has read ahead.
func Adopt(conn net.Conn) (c Conn, unread []byte, err error) {
	if secured, ok := conn.(*tls.Conn); ok {
		c.tls, conn, unread = records.Take(secured)
	}
	c.Socket, err = Take(conn)
	if err == nil && c.tls != nil {
		c.announceEnd()
	}
	return c, unread, err
}

// Room returns how much room a read must have, given how much is wanted.
func (c Conn) Room(wanted int) int {
	if c.tls != nil && c.tls.Held() > 0 {
		return max(wanted, 2*records.Largest)
	}
	return wanted
}

// Read returns what has arrived, which may be nothing, or io.EOF. p must have Room.
func (c Conn) Read(p []byte) (int, error) {
	op := Op{Conn: c, Buf: p}
	op.beginRead()
	op.N, op.Err = read(c.Socket, op.wire)
	op.endRead()
	return op.N, op.Err
}

// Write returns how many bytes have been sent, which may be none. The next write must start with the rest.
func (c Conn) Write(p []byte) (int, error) {
	if c.tls == nil {
		return c.Socket.Write(p)
	}
	return c.writeSealed(p, 0)
}

// writeSealed goes on with a write of which so much has been sent.
func (c Conn) writeSealed(p []byte, sent int) (int, error) {
	for sent < min(len(p), mostSealed) {
		ciphertext, err := c.tls.Seal(p[sent:])
		if err != nil {
			return sent, err
		}
		n, err := c.Socket.Write(ciphertext)
		sent += c.tls.Sent(n, p[sent:])
		if err != nil || n < len(ciphertext) {
			return sent, err
		}
	}
	return sent, nil
}

// WriteAll is Write for several pieces in a row. With TLS it sends nothing, since they would be copied anyway.
func (c Conn) WriteAll(pieces ...[]byte) (int, error) {
	if c.tls != nil {
		return 0, nil
	}
	return withoutRetry(writeAll(c.Socket, pieces))
}

// announceEnd makes the socket readable for good once TLS says that the input has ended. The peer need not
// have closed its side, and without an event nobody would read again and learn of it.
func (c Conn) announceEnd() {
	if c.tls.Err() != nil {
		_ = unix.Shutdown(int(c.Socket), unix.SHUT_RD) // fails if the connection has ended, which is an event too
	}
}

// Share returns a connection through which a goroutine can write while the Conn is only read. It must be closed too.
// Share takes the output that has not been sent, and returns what the goroutine must write of it.
func (c Conn) Share(unsent []byte) (net.Conn, []byte, error) {
	conn, err := c.Socket.share()
	if err == nil && c.tls != nil {
		conn, unsent = c.tls.Share(conn, unsent)
	}
	return conn, unsent, err
}

// Detach returns the connection for a goroutine to go on with. Afterwards the Conn may only be closed.
func (c *Conn) Detach() (net.Conn, error) {
	conn, err := c.Socket.share()
	if err == nil && c.tls != nil {
		conn = c.tls.Release(conn)
		c.tls = nil
	}
	return conn, err
}

// Close releases the socket, which no Poller may be watching. It tells a peer with TLS, if the socket has room for that.
func (c Conn) Close() {
	if c.tls != nil {
		_, _ = c.Socket.Write(c.tls.End())
	}
	c.Socket.Close()
}
