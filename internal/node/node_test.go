package node

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/platform/datadir"
	"github.com/slotkv/slotkv/test/resptest"
)

// A running node has one client.
type running struct {
	t       *testing.T
	conn    net.Conn
	replies *bufio.Reader
	stop    func() error
}

// readyWriter is a log that says when the node has loaded its data.
type readyWriter chan struct{}

func (w readyWriter) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "msg=ready") {
		close(w)
	}
	return len(line), nil
}

func freePort(t *testing.T) string {
	probe, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer probe.Close()
	return strconv.Itoa(probe.Addr().(*net.TCPAddr).Port)
}

// start returns a node that is ready, or why it did not start.
func start(t *testing.T, dir string, options ...string) (*running, error) {
	return startOn(t, datadir.Disk{}, dir, options...)
}

func startOn(t *testing.T, disk datadir.Disk, dir string, options ...string) (*running, error) {
	port := freePort(t)
	cfg, err := config.Load(append([]string{"--bind", "127.0.0.1", "--port", port, "--dir", dir}, options...), func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ready, ended := make(readyWriter), make(chan struct{})
	var outcome error
	go func() {
		defer close(ended)
		outcome = RunOn(ctx, disk, cfg, slog.New(slog.NewTextHandler(ready, nil)), new(slog.LevelVar))
	}()
	stop := func() error {
		cancel()
		<-ended
		return outcome
	}
	t.Cleanup(func() { _ = stop() })
	select {
	case <-ready:
	case <-ended:
		if errors.Is(outcome, syscall.EADDRINUSE) { // another process was quicker
			return startOn(t, disk, dir, options...)
		}
		return nil, outcome
	}
	n := dial(t, "127.0.0.1:"+port)
	n.stop = stop
	return n, nil
}

func dial(t *testing.T, addr string) *running {
	conn, err := net.Dial("tcp", addr)
	if err == nil {
		err = conn.SetDeadline(time.Now().Add(time.Minute))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return &running{t: t, conn: conn, replies: bufio.NewReader(conn)}
}

func mustStart(t *testing.T, dir string, options ...string) *running {
	n, err := start(t, dir, options...)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func (n *running) expect(command, want string) {
	n.t.Helper()
	fmt.Fprintf(n.conn, "%s\r\n", command)
	if got, err := resptest.Read(n.replies); err != nil || got.String() != want {
		n.t.Fatalf("%s: got %v (%v), want %s", command, got, err, want)
	}
}

func TestANodeSavesWhenItsContextEndsAndFreesItsFolder(t *testing.T) {
	dir := t.TempDir()
	first := mustStart(t, dir)
	first.expect("SET k v", "OK")
	if _, err := start(t, dir); err == nil {
		t.Fatal("a second node started in the same folder")
	}
	if err := first.stop(); err != nil {
		t.Fatal(err)
	}
	mustStart(t, dir).expect("GET k", `"v"`)
}

func TestAdmissionFollowsTheRoleAndTheOptions(t *testing.T) {
	n := mustStart(t, t.TempDir(), "--min-replicas-to-write", "1")
	n.expect("SET k v", "(error) "+string(errNoReplicas))
	n.expect("CONFIG SET min-replicas-to-write 0", "OK")
	n.expect("SET k v", "OK")
	n.expect("REPLICAOF 127.0.0.1 0", "OK")
	n.expect("SET k w", "(error) "+string(errReadOnly))
	n.expect("GET k", `"v"`)
	n.expect("REPLICAOF NO ONE", "OK")
	n.expect("SET k w", "OK")
}

func TestAMemberWithoutAMapShowsNoData(t *testing.T) {
	silent, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	n := mustStart(t, t.TempDir(), "--join", silent.Addr().String())
	n.expect("GET k", "(error) "+string(errClusterDown))
	n.expect("DBSIZE", "(error) "+string(errClusterDown))
	n.expect("PING", "PONG")
}
