// Package records seals and opens the records of a TLS connection in memory, for a loop that reads and
// writes the socket itself and must never wait. The cryptography and the protocol are crypto/tls's.
//
// A goroutine shakes hands over a Transport, and may go on to talk as over any connection. Take then puts
// memory in the connection's place.
//
// A poller announces only what is in the socket, so no plain text may stay behind in here. Open therefore
// decrypts in place all that has come, for which it needs room for the start of a record that came earlier.
// Likewise plain text counts as sent only once its records are, so that the caller's limits, and its
// wait for room in the socket, need not know of TLS.
package records

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"slices"
)

const (
	// Largest is the most bytes that a record has.
	Largest = headerSize + 18<<10
	// piece is the most plain text that is sealed ahead of the socket.
	piece = 64 << 10
	// maxUnsent bounds the answers to key updates, which leave with the next output.
	maxUnsent = 2 * piece
)

var errKeyUpdates = errors.New("too many TLS key updates wait for an answer")

// A Conn is the TLS of one connection. One goroutine at a time may use it, besides one that writes through Share.
type Conn struct {
	tls    *tls.Conn
	wire   *transport
	sealed int   // bytes of plain text whose records have not all been sent
	err    error // why no more can be opened
}

// Take takes over a TLS connection that runs over a Transport. It returns the connection underneath, and the plain
// text that has been read ahead.
func Take(secured *tls.Conn) (c *Conn, raw net.Conn, unread []byte) {
	c = &Conn{tls: secured, wire: secured.NetConn().(*transport)}
	c.wire.inMemory = true
	var room [512]byte
	for {
		n, err := secured.Read(room[:])
		unread = append(unread, room[:n]...)
		if err != nil {
			c.note(err)
			return c, c.wire.Conn, unread
		}
	}
}

func (c *Conn) note(err error) {
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.err = err
		c.wire.held = 0 // a record that was refused may claim any size
	}
}

// Err returns why the input has ended, if it has: io.EOF if the peer has said so.
func (c *Conn) Err() error { return c.err }

// Held returns how many bytes have come of a record that is not whole yet. That is less than Largest.
func (c *Conn) Held() int { return c.wire.held }

// Open decrypts the ciphertext that follows the first Held bytes of buf, and returns how much plain text buf then starts with.
func (c *Conn) Open(buf []byte) (n int) {
	c.wire.in = buf[c.wire.held:]
	for len(c.wire.in) > 0 && c.err == nil {
		opened, err := c.tls.Read(buf[n:])
		n += opened
		c.note(err)
	}
	c.wire.in = nil
	if len(c.wire.unsent()) > maxUnsent {
		c.note(errKeyUpdates)
	}
	return n
}

// Seal returns the ciphertext to send next, for the start of p. Until Sent has counted them, p must start with the same bytes.
func (c *Conn) Seal(p []byte) (ciphertext []byte, err error) {
	if c.sealed == 0 {
		c.sealed, err = c.tls.Write(p[:min(len(p), piece)])
	}
	return c.wire.unsent(), err
}

// Sent takes how much of Seal's ciphertext has been sent, and returns how much of p now counts as sent.
func (c *Conn) Sent(ciphertext int, p []byte) (n int) {
	if c.wire.drop(ciphertext) {
		n = min(c.sealed, len(p))
		c.sealed -= n
	}
	return n
}

// End returns the last ciphertext to send, which tells the peer that no more follows.
func (c *Conn) End() []byte {
	_ = c.tls.CloseWrite() // fails after an alert, which is then what waits
	if out, _ := c.wire.claim(); out != nil {
		return out.Bytes()
	}
	return nil
}

// Release undoes Take, with another connection to the same peer.
func (c *Conn) Release(raw net.Conn) net.Conn {
	c.wire.Conn = raw
	c.wire.inMemory = false
	return c.tls
}

// Share returns a connection through which a goroutine can write to raw while Open goes on. It takes the plain
// text that does not count as sent, and returns the part that the goroutine must write first.
func (c *Conn) Share(raw net.Conn, unsent []byte) (net.Conn, []byte) {
	unsent = unsent[min(c.sealed, len(unsent)):]
	c.sealed = 0
	return writer{raw, c}, unsent
}

// A writer seals into memory too. If crypto/tls waited for the peer, it would hold a lock that Open may need.
type writer struct {
	net.Conn
	records *Conn
}

func (writer) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

func (w writer) Write(p []byte) (n int, err error) {
	if err := w.records.wire.flush(w.Conn); err != nil {
		return 0, err
	}
	for part := range slices.Chunk(p, piece) {
		if _, err := w.records.tls.Write(part); err != nil {
			return n, err
		}
		if err := w.records.wire.flush(w.Conn); err != nil {
			return n, err
		}
		n += len(part)
	}
	return n, nil
}

// CloseWrite cuts the connection's output off.
func (w writer) CloseWrite() error { return w.Conn.(*net.TCPConn).CloseWrite() }
