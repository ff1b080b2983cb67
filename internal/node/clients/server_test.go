package clients_test

import (
	"slices"
	"testing"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/test/looptest"
)

func TestRepliesWaitForTheGateAndKeepTheirOrder(t *testing.T) {
	for _, threads := range []string{"1", "2"} {
		t.Run("io-threads "+threads, func(t *testing.T) {
			rig := looptest.New(t)
			n := rig.Node("--io-threads", threads).Start()
			n.Shipper.Lead(0)
			writer, reader := n.Dial(), n.Dial()
			writer.Expect("SET other 0", "OK")

			n.Gate.Safe = n.Engine.Log.End()
			writer.Send("SET k 1", "PING")
			rig.Until("the write is held", func() bool { return n.Clients.Gated() == 1 })
			reader.Expect("GET other", `"0"`)
			reader.Send("GET k")
			rig.Until("the read of its key is held too", func() bool { return n.Clients.Gated() == 2 })

			n.Gate.Safe = n.Engine.Log.End()
			writer.Receive("OK", "PONG")
			reader.Receive(`"1"`)
		})
	}
}

func TestWithoutTheLeaseOnlyRepliesThatShowNoDataLeave(t *testing.T) {
	rig := looptest.New(t)
	n := rig.Node().Start()
	n.Gate.Leased = false
	reader, other := n.Dial(), n.Dial()
	reader.Send("GET k")
	rig.Until("the read is held", func() bool { return n.Clients.Gated() == 1 })
	other.Expect("PING", "PONG")

	n.Clients.CloseUnreleased()
	reader.Receive(looptest.Closed)
	other.Expect("PING", "PONG")
}

func TestAHeldRequestRunsOnceAfterRetry(t *testing.T) {
	rig := looptest.New(t)
	n := rig.Node().Start()
	n.Refusal = engine.ErrHold
	c := n.Dial()
	c.Send("INCR n", "INCR n")
	rig.Until("the client waits", func() bool { return slices.ContainsFunc(n.Clients.Clients(), (*clients.Client).Waiting) })
	if keys := n.Engine.Usage().Keys; keys != 0 {
		t.Fatalf("a held request has made %d keys", keys)
	}

	n.Refusal = nil
	n.Clients.Retry()
	c.Receive("(integer) 1", "(integer) 2")
}

func TestAClientPastMaxclientsIsRefusedUntilAnotherLeaves(t *testing.T) {
	n := looptest.New(t).Node("--maxclients", "1").Start()
	n.Dial().Expect("PING", "PONG")
	n.Dial().Receive("(error) ERR max number of clients reached", looptest.Closed)

	n.Clients.Clients()[0].Close()
	n.Dial().Expect("PING", "PONG")
	if stats := n.Clients.Stats; stats.Accepted != 2 || stats.Rejected != 1 {
		t.Errorf("%d accepted and %d rejected, want 2 and 1", stats.Accepted, stats.Rejected)
	}
}

func TestAConnectionFollowsItsUser(t *testing.T) {
	n := looptest.New(t).Node("--requirepass", "root", "--user", "reader", "on", ">pw", "~*", "+get").Start()
	c := n.Dial()
	c.Expect("GET k", "(error) NOAUTH Authentication required.")

	client := n.Clients.Clients()[0]
	if n.Access.LogIn(client, []byte("reader"), []byte("root")) == nil {
		t.Fatal("another user's password was taken")
	}
	if err := n.Access.LogIn(client, []byte("reader"), []byte("pw")); err != nil {
		t.Fatal(err)
	}
	c.Expect("GET k", "(nil)")
	c.Expect("SET k v", "(error) NOPERM User reader has no permissions to run the 'set' command")
	if denials := len(n.Access.Denials.Entries); denials != 2 {
		t.Errorf("%d denials were noted, want 2", denials)
	}

	n.Access.Users.Apply(n.Access.Users.PlanDelete([]string{"reader"}))
	n.Access.Enforce(nil)
	c.Receive(looptest.Closed)
}
