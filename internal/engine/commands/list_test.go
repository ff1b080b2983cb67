package commands_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
)

// wantEffects takes a server's log, which must be the given commands with semicolons between.
func wantEffects(t *testing.T, s *enginetest.Server, want string) {
	t.Helper()
	var got []string
	for _, args := range enginetest.Commands(t, s.Log.Take()) {
		got = append(got, strings.Join(args, " "))
	}
	if got := strings.Join(got, "; "); !strings.EqualFold(got, want) {
		t.Fatalf("the log has %q, want %q", got, want)
	}
}

func TestBlockingListCommandsAreLoggedAsWhatTheyDid(t *testing.T) {
	const push = "RPUSH q a b"
	for _, c := range []struct{ command, reply, effect string }{
		{"BLPOP none q 0", `["q", "a"]`, "LPOP q"},
		{"BRPOP none q 5", `["q", "b"]`, "RPOP q"},
		{"BLMPOP 0 2 none q RIGHT COUNT 9", `["q", ["b", "a"]]`, "RPOP q 2"},
		{"BLMOVE q to LEFT RIGHT 0", `"a"`, "LMOVE q to LEFT RIGHT"},
		{"BRPOPLPUSH q to 0", `"b"`, "RPOPLPUSH q to"},
	} {
		t.Run(c.command, func(t *testing.T) {
			s := enginetest.Standalone(t)
			waiter, pusher := s.Client(), s.Client()
			waiter.Want(c.command)
			wantEffects(t, s, "")
			pusher.Want(push, "(integer) 2")
			waiter.Expect(c.reply)
			if waiter.Wakes != 1 || waiter.Needs != s.Log.End() {
				t.Errorf("%d wakes, and the reply waits for offset %d of %d", waiter.Wakes, waiter.Needs, s.Log.End())
			}
			wantEffects(t, s, push+"; "+c.effect)

			s.Clear()
			pusher.Want(push, "(integer) 2")
			waiter.Want(c.command, c.reply)
			wantEffects(t, s, push+"; "+c.effect)
		})
	}
}

func TestListWaitersAreServedInOrderOfArrival(t *testing.T) {
	s := enginetest.Standalone(t)
	push, waiters := []string{"RPUSH", "q"}, make([]*enginetest.Client, 100)
	for i := range waiters {
		waiters[i] = s.Client()
		waiters[i].Want(fmt.Sprintf("BLPOP own%d q %d", i, 1000-i))
		push = append(push, strconv.Itoa(i))
	}
	s.Reset(waiters[0].Session) // it has gone, and must take nothing
	s.Client().Do(push...)
	waiters[0].Expect()
	for i, waiter := range waiters[1:] {
		waiter.Expect(fmt.Sprintf(`["q", "%d"]`, i))
	}
	s.Client().Want("LRANGE q 0 -1", `["99"]`)
}

func TestListWaitEndsNoSoonerThanItsTimeout(t *testing.T) {
	s := enginetest.Standalone(t)
	brief, long, endless := s.Client(), s.Client(), s.Client()
	long.Want("BLMOVE q to LEFT LEFT 1.5")
	brief.Want("BLPOP q 0.0001")
	endless.Want("BLPOP q 0")
	s.Wait(1500 * time.Millisecond)
	brief.Expect("(nil array)")
	long.Expect()
	s.Wait(time.Millisecond)
	long.Expect("(nil array)")
	s.Wait(1000 * time.Hour)
	wantEffects(t, s, "")
	s.Client().Want("RPUSH q a", "(integer) 1")
	endless.Expect(`["q", "a"]`)
}

func TestListWaiterIsReleasedWhenItsSlotGoes(t *testing.T) {
	old, owner := enginetest.Sharded(t), enginetest.Sharded(t)
	waiter := old.Client()
	waiter.Want("BLPOP q 0")
	old.Gate = func(*engine.Session, engine.Demand) error { return engine.Error("MOVED 11958 owner:6379") }
	old.Recheck()
	waiter.Expect("(error) MOVED 11958 owner:6379")

	owner.Client().Want("RPUSH q a b c", "(integer) 3")
	old.Replay(old.NewReplayer(engine.FromPrimary, nil), owner.Log.Take())
	old.Gate = nil
	waiter.Want("LRANGE q 0 -1", `["a", "b", "c"]`)
}
