package timed

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

func TestASilentPeerTimesOut(t *testing.T) {
	near, far := net.Pipe()
	defer far.Close()
	c := Wrap(t.Context(), near, time.Millisecond)
	_, readErr := c.Read(make([]byte, 1))
	_, writeErr := c.Write([]byte("x"))
	if !os.IsTimeout(readErr) || !os.IsTimeout(writeErr) {
		t.Errorf("got %v and %v", readErr, writeErr)
	}
}

func TestTheContextEndsARead(t *testing.T) {
	near, far := net.Pipe()
	defer far.Close()
	ctx, cancel := context.WithCancel(t.Context())
	c := Wrap(ctx, near, time.Hour)
	cancel()
	if _, err := c.Read(make([]byte, 1)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestAReleasedConnectionStaysOpen(t *testing.T) {
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		_, _ = far.Write([]byte("ab"))
		_, _ = far.Write([]byte("c"))
	}()
	c := Wrap(t.Context(), near, time.Hour)
	_, _ = c.Read(make([]byte, 1))
	conn, unread := c.Release()
	c.Close()
	if rest, err := io.ReadAll(conn); string(unread) != "b" || string(rest) != "c" {
		t.Errorf("got %q, %q and %v", unread, rest, err)
	}
}
