package crash_test

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/test/harness"
)

const mib = 1 << 20

// stall makes every change to the disk wait, until the result is called.
func (s *server) stall() (release func()) {
	s.disk.mu.Lock()
	release = sync.OnceFunc(s.disk.mu.Unlock)
	s.t.Cleanup(release)
	return release
}

func (s *server) number(section, field string) int {
	_, rest, _ := strings.Cut(s.do("INFO "+section), "\n"+field+":")
	digits, _, _ := strings.Cut(rest, "\r")
	n, _ := strconv.Atoi(digits)
	return n
}

// flood writes a mebibyte so many times, to a number of keys, in one pipeline. The result waits for its end.
func (s *server) flood(count, keys int) (wait func()) {
	done := make(chan error, 1)
	go func() {
		value := strings.Repeat("x", mib)
		_, err := s.Pipelined(s.t.Context(), func(p redis.Pipeliner) error {
			for i := range count {
				p.Set(s.t.Context(), fmt.Sprint("{k}", i%keys), value, 0)
			}
			return p.Set(s.t.Context(), "last", count, 0).Err()
		})
		done <- err
	}()
	return func() { harness.Must(s.t, <-done) }
}

// expectQueueToStop checks that the AOF's queue fills to its bound and no further, while the loop keeps turning.
func (s *server) expectQueueToStop() {
	s.t.Helper()
	harness.Await(s.t, "the queue is full", func() bool { return s.number("persistence", "aof_buffer_length") > 16*mib })
	for range 200 {
		queued, buffered := s.number("persistence", "aof_buffer_length"), s.number("memory", "mem_clients_normal")+s.number("memory", "mem_clients_slaves")
		if queued > 20*mib || buffered > 12*mib {
			s.t.Fatalf("%d bytes wait for the AOF, and %d in the connections' buffers", queued, buffered)
		}
	}
}

var withAOF = []string{"--appendonly", "yes", "--appendfsync", "no", "--auto-aof-rewrite-percentage", "0"}

func TestWritesWaitForAStalledDisk(t *testing.T) {
	for _, threads := range []string{"1", "2"} {
		s := start(t, nil, unwatched, append([]string{"--io-threads", threads}, withAOF...)...)
		s.until("SET before 1", "OK")
		release := s.stall()
		wait := s.flood(48, 1)
		s.expectQueueToStop()
		s.until("GET before", "1")
		release()
		wait()
		s.until("GET last", "48")
		s.stop()
	}
}

func TestAReplicaWaitsForItsStalledDisk(t *testing.T) {
	primary := start(t, nil, unwatched)
	replica := start(t, nil, unwatched, append([]string{"--replicaof", "127.0.0.1", strconv.Itoa(primary.port)}, withAOF...)...)
	replica.until("INFO replication", "master_link_status:up")
	release := replica.stall()
	primary.flood(48, 1)()
	replica.expectQueueToStop()
	release()
	replica.until("GET last", "48")
	if full := primary.number("stats", "sync_full"); full != 1 {
		t.Errorf("there were %d full resyncs", full)
	}
}

func TestASnapshotOnAStalledDiskIsGivenUpBeforeItFillsTheMemory(t *testing.T) {
	s := start(t, nil, unwatched, "--maxmemory", "64mb")
	s.flood(60, 60)()
	release := s.stall()
	s.until("BGSAVE", "started")
	wait := s.flood(60, 60)
	harness.Await(t, "the writes are through", func() bool {
		if used := s.number("memory", "used_memory"); used > 84*mib {
			t.Fatalf("the data and its copies take %d bytes", used)
		}
		return s.number("persistence", "rdb_changes_since_last_save") >= 122
	})
	wait()
	release()
	s.until("SAVE", "OK")
}
