package engine_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// epoch is the time at which these tests start, so that deadlines are short to write.
var epoch = time.UnixMilli(1000)

// start sets a server's clock to the epoch, and returns it with a client.
func start(s *enginetest.Server) (*enginetest.Server, *enginetest.Client) {
	s.SetTime(epoch)
	return s, s.Client()
}

// run sends commands, with "; " between them, and drops their replies.
func run(c *enginetest.Client, commands string) {
	for command := range strings.SplitSeq(commands, "; ") {
		c.Send(strings.Fields(command)...)
	}
	c.Replies()
}

func wantLog(t *testing.T, log []byte, want string) {
	t.Helper()
	var records []string
	for _, args := range enginetest.Commands(t, log) {
		records = append(records, strings.Join(args, " "))
	}
	if got := strings.Join(records, "; "); got != want {
		t.Fatalf("the log is %q, want %q", got, want)
	}
}

func slotsOf(keys ...string) (set slots.Set) {
	for _, key := range keys {
		set.Add(slots.Of([]byte(key)))
	}
	return set
}

func TestWhatIsLogged(t *testing.T) {
	for _, test := range []struct{ commands, log string }{
		{"GET a; DEL a; SET a; NOSUCH; SELECT 1; PING", ""},
		{"SET a 1; SELECT 2; SET a 2; SET b 2; SELECT 0; DEL a", "SET a 1; SELECT 2; SET a 2; SET b 2; SELECT 0; DEL a"},
		{"MULTI; GET a; EXEC; MULTI; SET a 1; DISCARD", ""},
		{"MULTI; SET a x; INCR a; GET a; EXEC", "SET a x"},
		{"SELECT 1; MULTI; SET a 1; SELECT 2; SET a 2; EXEC", "SELECT 1; MULTI; SET a 1; SELECT 2; SET a 2; EXEC"},
		{"PUBLISH news x; SPUBLISH news y", "PUBLISH news x; SPUBLISH news y"},
	} {
		s, c := start(enginetest.Standalone(t))
		run(c, test.commands)
		wantLog(t, s.Log.Take(), test.log)
	}
}

func TestALogThatIsOffStandsStill(t *testing.T) {
	s, c := start(enginetest.Standalone(t))
	s.Log.On = false
	run(c, "SELECT 1; MULTI; SET a 1; SET b 1; FLUSHALL; EXEC")
	s.Log.Note("PING")
	s.Log.On = true
	run(c, "SET a 2")
	s.Log.Note("PING")
	end, log := s.Log.End(), s.Log.Take()
	wantLog(t, log, "SELECT 1; SET a 2; PING")
	if end != replication.Offset(len(log)) || s.Log.End() != end {
		t.Errorf("%d bytes end at %d, and at %d once taken", len(log), end, s.Log.End())
	}
}

func TestAReplyNeedsTheWritesThatItMayTellOf(t *testing.T) {
	s, writer := start(enginetest.Sharded(t))
	write := func(commands string) replication.Offset {
		run(writer, commands)
		return s.Log.End()
	}
	check := func(commands string, want replication.Offset) {
		t.Helper()
		c := s.Client()
		run(c, commands)
		if c.Needs != want {
			t.Errorf("%s needs %d of the log, want %d", commands, c.Needs, want)
		}
	}
	a, b := write("SET a 1"), write("SET b 1 PX 5")
	if writer.Needs != b || !writer.Served {
		t.Errorf("a write needs %d of the log, want %d", writer.Needs, b)
	}
	check("GET quiet", 0)
	check("PING; MULTI; GET a", 0)
	check("GET a", a)
	check("MGET {a}missing {a}too", a)
	check("SADD a wrongtype", a)
	for _, command := range []string{"DBSIZE", "MEMORY STATS", "FUNCTION STATS", "FUNCTION LIST", "PUBLISH news x", "SCAN 0"} {
		check(command, b)
	}
	check("OBJECT ENCODING a", a)
	check("MEMORY USAGE a", a)
	check("MULTI; GET a; EXEC", b)
	check("WATCH a; MULTI; EXEC", b)

	s.SetTime(epoch.Add(time.Second))
	check("GET b", b+replication.Offset(len("*2\r\n$3\r\nDEL\r\n$1\r\nb\r\n")))
	s.Log.DependOnAll()
	check("GET quiet", s.Log.End())
	check("GET quiet", write("FLUSHALL"))
	s.Log.Safe = s.Log.End()
	check("GET a; DBSIZE", 0)
}

func TestAReplyFromSeveralSlotsNeedsThemAll(t *testing.T) {
	s, writer := start(enginetest.Standalone(t))
	run(writer, "SET a 1; SET b 1")
	c := s.Client()
	run(c, "MGET a b")
	if c.Needs != s.Log.End() {
		t.Errorf("it needs %d of %d", c.Needs, s.Log.End())
	}
}

func TestWakeUpsNeedTheWritesThatCausedThem(t *testing.T) {
	s, c := start(enginetest.Sharded(t))
	waiter, listener := s.Client(), s.Client()
	s.SetNotifications("KA")
	run(waiter, "BLPOP q 0")
	run(listener, "SUBSCRIBE __keyspace@0__:q")
	run(c, "RPUSH q x")
	wantLog(t, bytes.ToLower(s.Log.Take()), "rpush q x; lpop q")
	for _, woken := range []*enginetest.Client{waiter, listener} {
		if woken.Needs != s.Log.End() || woken.Wakes != 1 {
			t.Errorf("%v needs %d of %d after %d wake-ups", woken.Replies(), woken.Needs, s.Log.End(), woken.Wakes)
		}
	}
}

func TestTheNilOfAWaitThatEndsNeedsTheWritesBeforeIt(t *testing.T) {
	s, c := start(enginetest.Sharded(t))
	late, unblocked, refused := s.Client(), s.Client(), s.Client()
	run(c, "RPUSH q x; LPOP q")
	popped := s.Log.End()
	run(c, "SET elsewhere 1")
	for waiter, timeout := range map[*enginetest.Client]string{late: "1", unblocked: "0", refused: "0"} {
		run(waiter, "BLPOP q "+timeout)
		waiter.Needs, waiter.Served = 0, false // as a host does, with no output yet
	}
	s.Wait(2 * time.Second)
	s.Unblock(unblocked.Session, nil)
	for _, waiter := range []*enginetest.Client{late, unblocked} {
		waiter.Expect("(nil array)")
		if waiter.Needs != popped || !waiter.Served {
			t.Errorf("the nil needs %d of the log, want %d; it tells of data: %t", waiter.Needs, popped, waiter.Served)
		}
	}
	s.Unblock(refused.Session, errors.New("MOVED"))
	if refused.Needs != 0 || refused.Served {
		t.Error("a refusal waits for the gate")
	}
}

func TestOnlyAMessageFromThisNodeNeedsItsLease(t *testing.T) {
	s, c := start(enginetest.Sharded(t))
	s.SetNotifications("KA")
	for _, command := range []string{"PUBLISH news x", "SET k v", ""} {
		listener := s.Client()
		run(listener, "PSUBSCRIBE *")
		if command == "" {
			s.Publish([]byte("news"), []byte("x"))
		} else {
			run(c, command)
		}
		if len(listener.Replies()) != 1 || listener.Needs != s.Log.End() || listener.Served != (command != "") {
			t.Errorf("after %q the message needs %d of %d, and the lease: %t", command, listener.Needs, s.Log.End(), listener.Served)
		}
	}
}
