package records

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"sync"
)

// headerSize is that of a record's header, which ends with the length of the rest.
const headerSize = 5

var errCutOff = errors.New("the TLS connection's output has been cut off")

// buffers hold ciphertext. A connection has one only while some is unsent.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// A transport is what crypto/tls reads and writes: a connection, or after Take, memory.
type transport struct {
	net.Conn
	inMemory bool

	in     []byte // ciphertext that crypto/tls has yet to read
	header [headerSize]byte
	held   int // bytes that it has read of a record that is not whole yet

	// The rest is under mu, since one goroutine may read while another writes, and a read can write too.
	mu     sync.Mutex
	out    *bytes.Buffer // unsent ciphertext, or nil
	midway bool          // a goroutine has taken some and has not sent it all, so nothing may follow
}

// Transport wraps a connection on which TLS is about to start, so that Take can take it over later.
func Transport(conn net.Conn) net.Conn { return &transport{Conn: conn} }

// Read gives crypto/tls at most one record from memory, so that no whole record ever waits in its buffers.
func (t *transport) Read(p []byte) (int, error) {
	if !t.inMemory {
		n, err := t.Conn.Read(p)
		for at := 0; at < n; {
			at += t.follow(p[at:n])
		}
		return n, err
	}
	if len(t.in) == 0 {
		return 0, os.ErrDeadlineExceeded // after which crypto/tls can read on
	}
	n := t.follow(t.in[:min(len(p), len(t.in))])
	copy(p, t.in[:n])
	t.in = t.in[n:]
	return n, nil
}

// follow takes note of the next ciphertext up to the end of a record, and returns how much that is.
func (t *transport) follow(p []byte) (n int) {
	if t.held < headerSize {
		n = copy(t.header[t.held:], p)
		t.held += n
	}
	if t.held < headerSize {
		return n
	}
	missing := headerSize + int(binary.BigEndian.Uint16(t.header[3:])) - t.held
	if len(p)-n < missing {
		t.held += len(p) - n
		return len(p)
	}
	t.held = 0
	return n + missing
}

func (t *transport) Write(p []byte) (int, error) {
	if !t.inMemory {
		if err := t.flush(t.Conn); err != nil {
			return 0, err
		}
		return t.Conn.Write(p)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.out == nil {
		t.out = buffers.Get().(*bytes.Buffer)
	}
	return t.out.Write(p)
}

// unsent returns the ciphertext that waits.
func (t *transport) unsent() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.out == nil {
		return nil
	}
	return t.out.Bytes()
}

// drop forgets ciphertext that has been sent, and reports whether that was all.
func (t *transport) drop(n int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.out == nil {
		return true
	}
	t.out.Next(n)
	if t.out.Len() > 0 {
		return false
	}
	t.out.Reset()
	buffers.Put(t.out)
	t.out = nil
	return true
}

// flush sends the ciphertext that waits. It holds no lock while it waits for the peer.
func (t *transport) flush(conn net.Conn) error {
	out, err := t.claim()
	if out == nil {
		return err
	}
	if _, err := out.WriteTo(conn); err != nil {
		return err
	}
	buffers.Put(out)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.midway = false
	return nil
}

// claim returns the ciphertext that waits, for the caller to send, or nil. It fails if none may be sent.
func (t *transport) claim() (*bytes.Buffer, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.midway {
		return nil, errCutOff
	}
	out := t.out
	t.out = nil
	t.midway = out != nil
	return out, nil
}
