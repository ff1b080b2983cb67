// Package node_test tests a standalone node as a real process.
package node_test

import (
	"bufio"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// A wire is a bare connection.
type wire struct {
	*net.TCPConn
	t  *testing.T
	in *bufio.Reader
}

func dial(t *testing.T, p *harness.Process) *wire {
	t.Helper()
	conn, err := net.Dial("tcp", p.Addr())
	harness.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	harness.Must(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	return &wire{conn.(*net.TCPConn), t, bufio.NewReader(conn)}
}

func (w *wire) send(text string) *wire {
	w.t.Helper()
	_, err := io.WriteString(w, text)
	harness.Must(w.t, err)
	return w
}

func (w *wire) expect(want string) *wire {
	w.t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(w.in, got); string(got) != want {
		w.t.Fatalf("got %.300q (%v), want %.300q", got[:n], err, want)
	}
	return w
}

// rest returns all that comes until the node closes the connection.
func (w *wire) rest() string {
	w.t.Helper()
	got, err := io.ReadAll(w.in)
	if os.IsTimeout(err) {
		w.t.Fatal("the connection stays open")
	}
	return string(got)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in %.2000q", part, text)
		}
	}
}
