package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	moved     = engine.Error("MOVED 15495 127.0.0.1:7001")
	crossSlot = "(error) CROSSSLOT Keys in request don't hash to the same slot"
)

// refuseSlot makes a server give err to the commands for a key's slot.
func refuseSlot(s *enginetest.Server, key string, err error) {
	s.Gate = func(_ *engine.Session, d engine.Demand) error {
		if d.Keyed && d.Slot == slots.Of([]byte(key)) {
			return err
		}
		return nil
	}
}

func TestTheHostLearnsWhatACommandDemands(t *testing.T) {
	const dataFlags = engine.Write | engine.ReadOnly | engine.Publishes
	a := slots.Of([]byte("a"))
	for commands, want := range map[string]engine.Demand{
		"PING":                         {},
		"GET a":                        {Flags: engine.ReadOnly, Slot: a, Keyed: true},
		"SINTERCARD 2 {a}1 {a}2":       {Flags: engine.ReadOnly, Slot: a, Keyed: true},
		"LMPOP 1 a LEFT":               {Flags: engine.Write, Slot: a, Keyed: true},
		"SPUBLISH a x":                 {Flags: engine.Publishes, Slot: a, Keyed: true},
		"FLUSHALL":                     {Flags: engine.Write, Flushes: true},
		"MULTI; PING; SET a 1; EXEC":   {Flags: engine.Write, Slot: a, Keyed: true},
		"MULTI; FLUSHDB; GET a; EXEC":  {Flags: engine.Write | engine.ReadOnly, Slot: a, Keyed: true, Flushes: true},
		"MULTI; SET a 1; NOSUCH; EXEC": {},
	} {
		s, c := start(enginetest.Sharded(t))
		var got engine.Demand
		s.Gate = func(_ *engine.Session, d engine.Demand) error {
			got = d
			return nil
		}
		run(c, commands)
		got.Flags &= dataFlags
		if got != want {
			t.Errorf("%s demands %+v, want %+v", commands, got, want)
		}
	}
}

func TestKeysMustShareASlot(t *testing.T) {
	_, c := start(enginetest.Sharded(t))
	for _, command := range []string{"MGET a b", "MSET a 1 b 2", "SINTERCARD 2 a b", "WATCH a b", "SSUBSCRIBE a b", "BLPOP a b 0"} {
		c.Want(command, crossSlot)
	}
	c.Want("MSET a b {a}2 b", "OK")
	run(c, "MULTI; SET a 1")
	c.Want("SET b 1", "QUEUED")
	c.Want("EXEC", crossSlot)
	c.Want("GET a", `"b"`)
}

func TestAHeldCommandHasDoneNothing(t *testing.T) {
	s, c := start(enginetest.Sharded(t))
	run(c, "MULTI; INCR a")
	refuseSlot(s, "a", engine.ErrHold)
	if c.Send("INCR", "a") || c.Send("EXEC") {
		t.Error("it was not held")
	}
	c.Expect()
	s.Gate = nil
	c.Want("EXEC", "[(integer) 1]")
}

func TestARefusalEndsATransaction(t *testing.T) {
	for refusal, want := range map[engine.Error]string{
		moved:                 string(moved),
		"READONLY no writing": "EXECABORT Transaction discarded because of: READONLY no writing",
	} {
		s, c := start(enginetest.Sharded(t))
		run(c, "MULTI; SET a 1")
		refuseSlot(s, "a", refusal)
		c.Want("EXEC", "(error) "+want)
		c.Want("MULTI", "OK")
		c.Want("SET a 1", "(error) "+string(refusal))
		c.Want("EXEC", "(error) EXECABORT Transaction discarded because of previous errors.")
		c.Want("DBSIZE", "(integer) 0")
	}
}

func TestWaitersAndShardListenersAreReleasedWhenTheirSlotLeaves(t *testing.T) {
	s, waiter := start(enginetest.Sharded(t))
	other, listener := s.Client(), s.Client()
	run(waiter, "BLPOP a 0")
	run(other, "BLPOP b 0")
	run(listener, "SSUBSCRIBE a; SSUBSCRIBE b; SUBSCRIBE a")

	refuseSlot(s, "a", engine.ErrHold)
	s.Recheck()
	waiter.Expect()
	listener.Expect()

	refuseSlot(s, "a", moved)
	s.Recheck()
	waiter.Expect("(error) " + string(moved))
	listener.Expect(`["sunsubscribe", "a", (integer) 1]`)
	if waiter.Blocked() || !other.Blocked() || waiter.Wakes != 1 || listener.Wakes != 1 {
		t.Errorf("%+v, after %d and %d wake-ups", s.Usage(), waiter.Wakes, listener.Wakes)
	}
}

func TestWaitsEndInTheOrderOfTheirTimeouts(t *testing.T) {
	s, late := start(enginetest.Standalone(t))
	early, never := s.Client(), s.Client()
	run(late, "BLPOP q 2")
	run(early, "BLPOP q other 0.5")
	run(never, "BLPOP q 0")
	for _, c := range []*enginetest.Client{early, late} {
		left := s.TimeOut()
		s.Wait(left - time.Millisecond)
		c.Expect()
		s.Wait(time.Millisecond)
		c.Expect("(nil array)")
	}
	if elapsed := s.Now().Sub(epoch); elapsed != 2001*time.Millisecond || !never.Blocked() || s.TimeOut() != time.Hour {
		t.Errorf("after %v the next timeout is in %v", elapsed, s.TimeOut())
	}
}

func TestInAClusterTheHostForwardsMessagesAndTheLogCarriesShardMessages(t *testing.T) {
	s, c := start(enginetest.Sharded(t))
	run(c, "PUBLISH news x; SPUBLISH news y")
	log := s.Log.Take()
	wantLog(t, log, "SPUBLISH news y")
	if !slices.Equal(s.Forwarded, []string{"news", "x"}) {
		t.Errorf("%q was forwarded", s.Forwarded)
	}

	replica, listener := start(enginetest.Sharded(t))
	run(listener, "SUBSCRIBE news; SSUBSCRIBE news")
	replica.Publish([]byte("news"), []byte("x"))
	replica.Replay(replica.NewReplayer(engine.FromPrimary, nil), log)
	listener.Expect(`["message", "news", "x"]`, `["smessage", "news", "y"]`)
	if listener.Wakes != 2 || replica.Forwarded != nil {
		t.Errorf("%d wake-ups, and %q was forwarded again", listener.Wakes, replica.Forwarded)
	}
}

func TestAResetSessionLeavesNothingBehind(t *testing.T) {
	s, c := start(enginetest.Standalone(t))
	queuing := s.Client()
	run(c, "HELLO 3; SELECT 1; WATCH a b; SUBSCRIBE a; PSUBSCRIBE a*; SSUBSCRIBE a; BLPOP a b a 0")
	run(queuing, "WATCH a; MULTI; SET a 1")
	if want := (engine.Usage{Blocked: 1, WatchedKeys: 3, Channels: 1, Patterns: 1, ShardChannels: 1}); s.Usage() != want {
		t.Errorf("got %+v, want %+v", s.Usage(), want)
	}
	s.Reset(c.Session)
	s.Reset(queuing.Session)
	if s.Usage() != (engine.Usage{}) {
		t.Errorf("%+v is left", s.Usage())
	}
	queuing.Want("RPUSH a x", "(integer) 1")
	c.Want("LPOP a", `"x"`)
	c.Want("LPOP a", "(nil)")
}

func TestHostCommandsAreCheckedAndQueuedLikeOthers(t *testing.T) {
	s, c := start(enginetest.Standalone(t))
	s.Extend([]engine.HostCommand{{Name: "host", Arity: -2, Subcommands: []engine.HostCommand{
		{Name: "fail", Arity: 2, Summary: "Fails.", Run: func(s *engine.Session, _ [][]byte) error {
			s.Reply.Array(2)
			return engine.ErrSyntax
		}},
	}}})
	c.Want("HOST FAIL now", "(error) ERR wrong number of arguments for 'host|fail' command")
	c.Want("HOST HELP", "[HOST takes these subcommands:, FAIL,     Fails., HELP,     Lists the subcommands.]")
	run(c, "MULTI; Host Fail; PING")
	c.Want("EXEC", "[(error) ERR syntax error, PONG]")
}
