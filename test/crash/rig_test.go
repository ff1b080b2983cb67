// Package crash_test runs nodes in process, on a disk that fails and loses power at each of its operations.
package crash_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/node"
	"github.com/slotkv/slotkv/internal/platform/datadir"
	"github.com/slotkv/slotkv/test/harness"
)

var thorough = flag.Bool("thorough", false, "try both errors at each operation, and every crash after each")

func TestMain(m *testing.M) {
	logging.Disable()
	os.Exit(m.Run())
}

// A server is a node whose history is numbered transactions, each of which adds "PORT:NUMBER" to a list
// and sets a key to the same. So a gap, half a transaction and a mixture of two histories all show.
type server struct {
	*redis.Client
	t    *testing.T
	port int
	disk *disk
	stop func()

	written int
	// So many transactions must survive a kill, and a loss of power.
	acked, durable atomic.Int64
}

// start runs a node on the given files. It calls watch before the first operation.
func start(t *testing.T, files image, watch func(*server), options ...string) *server {
	t.Helper()
	dir, port := t.TempDir(), harness.Port(t)
	for name, data := range files {
		harness.Must(t, os.MkdirAll(filepath.Dir(dir+name), 0o750))
		harness.Must(t, os.WriteFile(dir+name, []byte(data), 0o600))
	}
	cfg, err := config.Load(append([]string{"--dir", dir, "--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--save", ""}, options...), nil)
	harness.Must(t, err)
	s := &server{t: t, port: port}
	s.disk, err = newDisk(dir)
	harness.Must(t, err)
	watch(s)

	ctx, cancel := context.WithCancel(context.Background())
	ready, ended := make(readiness), make(chan error, 1)
	go func() {
		ended <- node.RunOn(ctx, datadir.On(s.disk), cfg, slog.New(slog.NewTextHandler(ready, nil)), new(slog.LevelVar))
	}()
	s.Client = redis.NewClient(&redis.Options{Addr: fmt.Sprint("127.0.0.1:", port), MaxRetries: -1, ReadTimeout: harness.Patience, DisableIdentity: true, Protocol: 2})
	s.stop = sync.OnceFunc(func() {
		cancel()
		_ = s.Close()
		if err := <-ended; err != nil {
			t.Errorf("the node has failed: %v", err)
		}
	})
	t.Cleanup(s.stop)
	select {
	case <-ready:
	case err := <-ended:
		ended <- nil
		t.Fatalf("the node does not start: %v", err)
	}
	return s
}

// A readiness is a log that is closed when the node has loaded its data.
type readiness chan struct{}

func (r readiness) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "msg=ready") {
		close(r)
	}
	return len(line), nil
}

func unwatched(*server) {}

func (s *server) do(command string) string { return harness.Do(s.t, s.Client, command) }

// until repeats a command until its reply has a text.
func (s *server) until(command, want string) {
	s.t.Helper()
	harness.Await(s.t, command+" gives "+want, func() bool { return strings.Contains(s.do(command), want) })
}

// write adds transactions, trying each until the node takes it.
func (s *server) write(count int, promised ...*atomic.Int64) {
	for range count {
		s.written++
		item := fmt.Sprint(s.port, ":", s.written)
		harness.Await(s.t, "a write is taken", func() bool {
			_, err := s.TxPipelined(s.t.Context(), func(tx redis.Pipeliner) error {
				tx.RPush(s.t.Context(), "history", item)
				return tx.Set(s.t.Context(), "last", item, 0).Err()
			})
			return err == nil
		})
		s.promise(s.written, promised...)
	}
}

func (s *server) promise(count int, promised ...*atomic.Int64) {
	for _, p := range promised {
		p.Store(int64(count))
	}
}

// prefix returns how many transactions the node holds, and fails unless they are the first of one history.
func (s *server) prefix() int64 {
	s.t.Helper()
	items, err := s.LRange(s.t.Context(), "history", 0, -1).Result()
	harness.Must(s.t, err)
	last := "nil"
	for i, item := range items {
		writer, _, _ := strings.Cut(items[0], ":")
		last = fmt.Sprint(writer, ":", i+1)
		if item != last {
			s.t.Fatalf("the history is %v", items)
		}
	}
	if got := s.do("GET last"); got != last {
		s.t.Fatalf("the history ends with %s, and the key is %s", last, got)
	}
	return int64(len(items))
}

// A crash is what a restart would find, and what it owes.
type crash struct {
	files image
	owed  int64
	where string
}

// crashes holds each image once, with the most that was ever owed for it.
type crashes map[string]crash

func (all crashes) note(s *server, where string) {
	for kind, files := range s.disk.images() {
		c := crash{files, s.durable.Load(), fmt.Sprintf("kind %d before operation %d, %s", kind, s.disk.operations, where)}
		if kind == 0 {
			c.owed = max(c.owed, s.acked.Load())
		}
		named := maps.Clone(files) // A temporary file is removed unread, so one stands for all.
		maps.DeleteFunc(named, func(name, _ string) bool { return strings.Contains(name, "-temp-") })
		if key := fmt.Sprint(named, len(named) < len(files)); c.owed >= all[key].owed {
			all[key] = c
		}
	}
}

func (all crashes) restart(t *testing.T, options []string) {
	for _, c := range all {
		t.Run(c.where, func(t *testing.T) {
			s := start(t, c.files, unwatched, options...)
			if got := s.prefix(); got < c.owed {
				t.Errorf("%d transactions are left of %d", got, c.owed)
			}
			for _, pattern := range []string{"/*-temp-*", "/*/*-temp-*"} {
				if left, _ := filepath.Glob(s.disk.root + pattern); len(left) > 0 {
					t.Errorf("%s is still there", left)
				}
			}
		})
	}
}
