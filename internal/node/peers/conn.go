package peers

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/replication"
)

const (
	dialTimeout = 2 * time.Second
	// deadAfter is how long another member's kernel may leave bytes unacknowledged. A node that is merely
	// busy cannot cause that, unless it is sent more than its socket holds.
	deadAfter = 5 * time.Second
	// MarkSize is the length of the random text that ends a snapshot of unknown size.
	MarkSize = 40
)

// A Target is a node to dial.
type Target struct {
	Addr  string
	Hello []string // nil outside a cluster
}

// TargetOf returns how self reaches another node of a map. See topology.CmdHello for epoch.
func TargetOf(m *topology.Map, self topology.Member, id topology.NodeID, epoch replication.Epoch) Target {
	t := Target{Hello: []string{topology.CmdHello, m.Cluster, string(id), string(self.ID), string(self.Run), fmt.Sprint(epoch), fmt.Sprint(m.Version)}}
	if node := m.Node(id); node != nil {
		t.Addr = node.Addr
	}
	return t
}

// A Conn is a connection on which each read and write may take only so long.
type Conn struct {
	conn    net.Conn
	in      *bufio.Reader
	timeout time.Duration
	detach  func() bool
	given   atomic.Bool // to the loop, whose bridge goes on using a TLS connection
}

// Dial connects, logs in and greets. The connection is closed when ctx ends.
func Dial(ctx context.Context, target Target, timeout time.Duration) (*Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	if target.Hello != nil {
		dialer.Control = noticeDeath
		dialer.KeepAliveConfig = net.KeepAliveConfig{Enable: true, Idle: deadAfter, Interval: deadAfter}
	}
	conn, err := dialer.DialContext(ctx, "tcp", target.Addr)
	if err != nil {
		return nil, err
	}
	introducing, cancel := context.WithTimeout(ctx, max(timeout, dialTimeout))
	defer cancel()
	if conn, err = credentialsOf(ctx).Introduce(introducing, conn, target.Addr); err != nil {
		return nil, err
	}
	c := Wrap(ctx, conn, timeout)
	if err = c.logIn(ctx); err == nil && target.Hello != nil {
		_, err = c.Ask(target.Hello...)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// noticeDeath makes a connection fail when its packets stop getting through. Otherwise a replica whose
// heartbeats still arrive would wait for its log until TCP gives up, after a quarter of an hour.
func noticeDeath(_, _ string, raw syscall.RawConn) error {
	// A kernel that lacks the option is no reason to do without the connection.
	return raw.Control(func(fd uintptr) { _ = limitUnacknowledged(int(fd)) })
}

// Wrap is Dial for a connection that exists.
func Wrap(ctx context.Context, conn net.Conn, timeout time.Duration) *Conn {
	c := &Conn{conn: conn, timeout: timeout, detach: context.AfterFunc(ctx, func() { _ = conn.Close() })}
	c.in = bufio.NewReaderSize(timedReader{c}, 64<<10)
	return c
}

type timedReader struct{ *Conn }

func (r timedReader) Read(p []byte) (int, error) {
	_ = r.conn.SetReadDeadline(time.Now().Add(r.timeout)) // fails only if Read will
	return r.conn.Read(p)
}

func (c *Conn) Read(p []byte) (int, error) { return c.in.Read(p) }

func (c *Conn) Write(p []byte) (int, error) {
	_ = c.conn.SetWriteDeadline(time.Now().Add(c.timeout)) // fails only if Write will
	return c.conn.Write(p)
}

// Close ends the connection, unless it has been released.
func (c *Conn) Close() {
	c.detach()
	if !c.given.Load() {
		_ = c.conn.Close()
	}
}

// LocalAddr returns this end's address.
func (c *Conn) LocalAddr() net.Addr { return c.conn.LocalAddr() }

// Send writes a command.
func (c *Conn) Send(words ...string) error {
	var w resp.Writer
	w.Strings(words...)
	_, err := c.Write(w.Buf)
	return err
}

// Ask sends a command and returns its status reply.
func (c *Conn) Ask(words ...string) (string, error) {
	if err := c.Send(words...); err != nil {
		return "", err
	}
	return c.line('+')
}

// line returns the next line, which must be of the given kind. Empty ones only keep the connection alive.
func (c *Conn) line(kind byte) (string, error) {
	for {
		raw, err := c.in.ReadSlice('\n')
		if err != nil {
			return "", err
		}
		if text := strings.TrimRight(string(raw), "\r\n"); text != "" {
			if text[0] != kind {
				return "", fmt.Errorf("the peer answered %.200q", text)
			}
			return text[1:], nil
		}
	}
}

// Snapshot returns the snapshot that comes next, in either of Redis's two framings.
func (c *Conn) Snapshot() (io.Reader, error) {
	header, err := c.line('$')
	if err != nil {
		return nil, err
	}
	if mark, ok := strings.CutPrefix(header, "EOF:"); ok && len(mark) == MarkSize {
		return &markedReader{in: c.in, mark: []byte(mark)}, nil
	}
	size, err := strconv.ParseInt(header, 10, 64)
	return io.LimitReader(c.in, size), err
}

// A markedReader ends where its mark comes.
type markedReader struct {
	in    *bufio.Reader
	mark  []byte
	ended bool
}

func (r *markedReader) Read(p []byte) (int, error) {
	if r.ended {
		return 0, io.EOF
	}
	if _, err := r.in.Peek(MarkSize); errors.Is(err, io.EOF) {
		return 0, io.ErrUnexpectedEOF
	} else if err != nil {
		return 0, err
	}
	window, _ := r.in.Peek(min(r.in.Buffered(), len(p)+MarkSize))
	size := bytes.Index(window, r.mark)
	r.ended = size == 0
	if r.ended {
		_, _ = r.in.Discard(MarkSize)
		return 0, io.EOF
	}
	if size < 0 {
		size = len(window) - MarkSize + 1
	}
	return r.in.Discard(copy(p, window[:size]))
}

// KeepAlive tells the peer each second that this side is still at work, until the result is called.
func (c *Conn) KeepAlive() (stop func()) {
	quit, done := make(chan struct{}), make(chan struct{})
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

// Release ends the use of the Conn, and returns its connection and the input that has been read ahead.
func (c *Conn) Release() (conn net.Conn, unread []byte) {
	c.detach()
	c.given.Store(true)
	unread, _ = c.in.Peek(c.in.Buffered())
	return c.conn, unread
}

// Retry calls try until ctx ends, with a pause between calls. It logs an error unless it repeats the last.
func Retry(ctx context.Context, pause time.Duration, log *slog.Logger, what string, try func() error) {
	for last := ""; ; {
		if err := try(); err == nil {
			last = ""
		} else if ctx.Err() == nil && err.Error() != last {
			last = err.Error()
			log.Warn(what, "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// AskForAnyType goes before PSYNC. Without it, a Valkey that has a value which Redis 7.2 lacks ends the
// connection and gives no reason; with it, the value comes and the error names its key. Others refuse it.
func (c *Conn) AskForAnyType() { _, _ = c.Ask("REPLCONF", "version", "9.0.0") }
