// Package timed is a connection for a goroutine that talks to another server: each read and write has a
// deadline, and the connection ends with a context.
package timed

import (
	"bufio"
	"context"
	"net"
	"sync/atomic"
	"time"
)

const bufferSize = 64 << 10

// A Conn is a connection on which each read and write may take only so long. Its input is buffered.
type Conn struct {
	conn     net.Conn
	in       *bufio.Reader
	timeout  time.Duration
	detach   func() bool // keeps the context from closing conn
	released atomic.Bool
}

// Wrap takes over a connection, and closes it when ctx ends.
func Wrap(ctx context.Context, conn net.Conn, timeout time.Duration) *Conn {
	c := &Conn{conn: conn, timeout: timeout}
	c.detach = context.AfterFunc(ctx, func() { _ = conn.Close() })
	c.in = bufio.NewReaderSize(timedReader{c}, bufferSize)
	return c
}

type timedReader struct{ *Conn }

func (r timedReader) Read(p []byte) (int, error) {
	_ = r.conn.SetReadDeadline(time.Now().Add(r.timeout)) // fails only if Read will
	return r.conn.Read(p)
}

// Reader returns the buffer that Read reads from.
func (c *Conn) Reader() *bufio.Reader { return c.in }

func (c *Conn) Read(p []byte) (int, error) { return c.in.Read(p) }

func (c *Conn) Write(p []byte) (int, error) {
	_ = c.conn.SetWriteDeadline(time.Now().Add(c.timeout)) // fails only if Write will
	return c.conn.Write(p)
}

// LocalAddr returns this end's address.
func (c *Conn) LocalAddr() net.Addr { return c.conn.LocalAddr() }

// KeepAlive writes a newline each second until the result is called. A primary takes that as a sign that
// its replica is still loading.
func (c *Conn) KeepAlive() (stop func()) {
	quit := make(chan struct{})
	done := make(chan struct{})
	go func() {
		defer close(done)
		for tick := time.Tick(time.Second); ; {
			select {
			case <-tick:
				_, _ = c.Write([]byte{'\n'}) // the reader will notice a failure
			case <-quit:
				return
			}
		}
	}()
	return func() {
		close(quit)
		<-done
	}
}

// Close ends the connection, unless it has been released.
func (c *Conn) Close() {
	c.detach()
	if !c.released.Load() {
		_ = c.conn.Close()
	}
}

// Release ends the use of the Conn, and returns its connection and the input that has been read ahead.
func (c *Conn) Release() (conn net.Conn, unread []byte) {
	c.detach()
	c.released.Store(true)
	unread, _ = c.in.Peek(c.in.Buffered())
	return c.conn, unread
}
