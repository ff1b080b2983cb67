package resptest

import (
	"bufio"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// patience is how long a server may take to start or to answer.
const patience = time.Minute

// A Valkey is a real server that lasts for one test.
type Valkey struct{ Dir string }

// StartValkey runs the valkey-server on the PATH. It listens only on a Unix socket in its folder.
func StartValkey(t testing.TB, options ...string) *Valkey { return start(t, "valkey-server", options) }

// StartRedis is StartValkey for redis-server.
func StartRedis(t testing.TB, options ...string) *Valkey { return start(t, "redis-server", options) }

func start(t testing.TB, program string, options []string) *Valkey {
	t.Helper()
	dir, err := os.MkdirTemp("", "valkey") // t.TempDir can be too long for a socket's name
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	v := &Valkey{Dir: dir}
	server := exec.Command(program, append([]string{"--port", "0", "--unixsocket", v.socket(), "--dir", dir, "--save", "", "--locale-collate", "C"}, options...)...)
	if err := server.Start(); err != nil {
		t.Fatalf("%v; `make test-valkey` fetches one", err)
	}
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	return v
}

func (v *Valkey) socket() string { return filepath.Join(v.Dir, "socket") }

// Dial connects to the server, waiting for it to start.
func (v *Valkey) Dial(t testing.TB) *Conn {
	t.Helper()
	for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		conn, err := net.Dial("unix", v.socket())
		if err == nil {
			t.Cleanup(func() { conn.Close() })
			return &Conn{Conn: conn, t: t, in: bufio.NewReader(conn)}
		}
		if time.Since(start) > patience {
			t.Fatal(err)
		}
	}
}

// A Conn is a client's connection.
type Conn struct {
	net.Conn
	t  testing.TB
	in *bufio.Reader
}

// Send writes commands without waiting for their replies, and returns their size.
func (c *Conn) Send(commands ...[]string) int {
	c.t.Helper()
	var out resp.Writer
	for _, args := range commands {
		out.Strings(args...)
	}
	if _, err := c.Write(out.Buf); err != nil {
		c.t.Fatal(err)
	}
	return len(out.Buf)
}

// Read reads bytes that Receive has not.
func (c *Conn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(patience))
	return c.in.Read(p)
}

// Receive reads the next reply.
func (c *Conn) Receive() (Reply, error) {
	if c.in.Buffered() == 0 {
		_ = c.SetReadDeadline(time.Now().Add(patience))
	}
	return Read(c.in)
}

// Do sends a command and returns its reply.
func (c *Conn) Do(args ...string) Reply {
	c.t.Helper()
	c.Send(args)
	reply, err := c.Receive()
	if err != nil {
		c.t.Fatalf("%q: %v", args, err)
	}
	return reply
}
