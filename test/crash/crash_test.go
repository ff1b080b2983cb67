package crash_test

import (
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// A story is what a node goes through. It must get to its end whichever operations fail for a while.
type story struct {
	options []string
	restart []string // further options of the restarts
	tell    func(s *server)
}

var (
	always   = []string{"--appendonly", "yes", "--appendfsync", "always"}
	everysec = []string{"--appendonly", "yes"}
)

var stories = map[string]story{
	"save": {tell: func(s *server) {
		for range 2 {
			s.write(2)
			s.until("SAVE", "OK")
			s.promise(s.written, &s.durable)
		}
	}},
	"rewrite": {options: always, tell: func(s *server) {
		s.write(1, &s.durable)
		s.rewrite(func() { s.write(2, &s.durable) })
		s.write(1, &s.durable)
	}},
	"second rewrite under everysec": {options: everysec, tell: func(s *server) {
		for range 2 {
			s.rewrite(func() { s.write(1, &s.acked) })
		}
		s.write(1, &s.acked)
	}},
	"turning the AOF on": {options: []string{"--appendfsync", "always"}, restart: always, tell: func(s *server) {
		s.write(2)
		s.until("SAVE", "OK")
		s.promise(s.written, &s.durable)
		s.until("CONFIG SET appendonly yes", "OK")
		s.rewrite(func() {})
		s.write(1, &s.durable)
	}},
	"full resync": {options: always, tell: func(s *server) {
		s.write(2, &s.durable)
		primary := s.resync()
		s.until("INFO", "aof_last_write_status:ok")
		on := primary.Conn() // WAITAOF is about the writes of its connection.
		defer on.Close()
		primary.write(1)
		on.Set(s.t.Context(), "mark", "", 0)
		if got := fmt.Sprint(on.Do(s.t.Context(), "WAITAOF", 0, 1, 0).Val()); got != "[0 1]" {
			s.t.Fatalf("WAITAOF gave %s", got)
		}
		s.promise(primary.written, &s.durable)
	}},
	"full resync without an AOF": {tell: func(s *server) {
		s.write(2)
		s.until("SAVE", "OK")
		s.promise(s.written, &s.durable)
		s.resync()
	}},
}

// rewrite returns once one more rewrite has succeeded.
func (s *server) rewrite(meanwhile func()) {
	meanwhile = sync.OnceFunc(meanwhile)
	for done := false; !done; {
		s.do("BGREWRITEAOF")
		meanwhile()
		s.until("INFO", "aof_rewrite_in_progress:0")
		done = strings.Contains(s.do("INFO"), "aof_last_bgrewrite_status:ok")
	}
}

// resync makes the node a replica of one with another, longer history.
func (s *server) resync() *server {
	primary := start(s.t, nil, unwatched)
	primary.write(5)
	s.until(fmt.Sprint("REPLICAOF 127.0.0.1 ", primary.port), "OK")
	s.until("INFO", "master_link_status:up")
	if got := s.prefix(); got != 5 {
		s.t.Fatalf("the replica has %d transactions", got)
	}
	return primary
}

// run tells a story, and returns the crashes at its end, or at every operation, and how many operations it took.
func (st story) run(t *testing.T, f fault, everyOperation bool) (all crashes, operations int) {
	all = crashes{}
	s := start(t, nil, func(s *server) {
		if everyOperation {
			s.disk.before = func(operation string) { all.note(s, operation) }
		}
	}, st.options...)
	s.disk.mu.Lock()
	atStart := s.disk.operations
	f.first += atStart
	s.disk.fault = f
	s.disk.mu.Unlock()

	st.tell(s)

	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	all.note(s, "the end")
	s.disk.before, s.disk.fault = func(string) {}, fault{}
	return all, s.disk.operations - atStart
}

func TestCrashesAndFaults(t *testing.T) {
	// A run has up to three nodes, each of which reserves 1 TiB of the 128 that a process can address.
	room := make(chan struct{}, 20)
	for name, st := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			restart := append(st.restart, st.options...) //nolint:gocritic // a literal has no room to share
			all, operations := st.run(t, fault{}, true)
			t.Logf("%d operations, %d different crashes", operations, len(all))
			all.restart(t, restart)

			var faults sync.WaitGroup // They spend their time waiting for the node's next try.
			defer faults.Wait()
			for first := range operations {
				// A full disk stays so for a while, which also fails the cleaning up.
				for i, f := range []fault{{first, 3, syscall.ENOSPC}, {first, 1, syscall.EIO}} {
					if !*thorough && i != first%2 {
						continue
					}
					room <- struct{}{}
					faults.Go(func() {
						defer func() { <-room }()
						t.Run(fmt.Sprint(f.errno, " at ", first), func(t *testing.T) {
							all, _ := st.run(t, f, *thorough)
							all.restart(t, restart)
						})
					})
				}
			}
		})
	}
}
