package replicas_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/internal/node/replicas"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/test/looptest"
)

// A pair is a primary and a replica that follows it.
type pair struct {
	*looptest.Rig
	primary, replica *looptest.Node
	link             *replicas.PrimaryLink
}

func startPrimary(rig *looptest.Rig, options ...string) *looptest.Node {
	n := rig.Node(options...)
	n.Handle("replconf", func(c *clients.Client, _ [][]byte) {
		c.AsPeer().Native = true
		c.AsPeer().EOFMark = true
		c.Session.Reply.OK()
	})
	n.Handle("psync", func(c *clients.Client, args [][]byte) {
		next, _ := resp.ParseInt(args[2])
		n.Replicas.Attach(c, string(args[1]), replication.Offset(next-1), func() {})
	})
	n.Start().Shipper.Lead(0)
	return n
}

func follow(t *testing.T, rig *looptest.Rig, primary *looptest.Node) *pair {
	n := rig.Node().Start()
	link := replicas.Follow(t.Context(), replicas.LinkOptions{
		Engine: n.Engine, Clients: n.Clients, Shipper: n.Shipper, Store: n.Store, Config: n.Config, Mailbox: n.Mailbox, Logger: n.Logger,
		Primary: peers.Target{Addr: primary.Addr}, Pause: time.Millisecond, Hooks: n.Hooks(), Fatal: func(err error) { t.Error(err) },
	})
	n.EachTurn = link.Acknowledge
	p := &pair{rig, primary, n, link}
	p.catchUp()
	return p
}

func (p *pair) catchUp() {
	p.Until("the replica has acknowledged the whole log", func() bool {
		all := p.primary.Replicas.All
		return p.link.State == replicas.Connected && len(all) == 1 && all[0].Online && all[0].Acked == p.primary.Engine.Log.End()
	})
}

func TestAReplicaGetsASnapshotAndThenTheLog(t *testing.T) {
	rig := looptest.New(t)
	primary := startPrimary(rig)
	c := primary.Dial()
	c.Expect("SET old 1", "OK")
	p := follow(t, rig, primary)
	c.Expect("SET new 2", "OK")
	p.catchUp()

	p.replica.Dial().Expect("MGET old new", `["1", "2"]`)
	if got, want := p.replica.Shipper.Ship(), primary.Shipper.Ship(); got != want {
		t.Errorf("the replica stands at %v, want %v", got, want)
	}
	if here, there := p.link.Client().Kind(), primary.Replicas.All[0].Client.Kind(); here != clients.Primary || there != clients.Replica {
		t.Errorf("the link's ends are listed as %s and %s", here, there)
	}
}

func TestAReplicaResumesOnlyWithinTheBacklog(t *testing.T) {
	rig := looptest.New(t)
	primary := startPrimary(rig, "--repl-backlog-size", "16kb")
	p := follow(t, rig, primary)
	for _, outage := range []struct {
		missed int
		want   replicas.Stats
	}{
		{100, replicas.Stats{Full: 1, PartialOK: 1}},
		{32 << 10, replicas.Stats{Full: 2, PartialOK: 1, PartialErr: 1}},
	} {
		primary.Replicas.DropAll()
		request := []engine.Request{{Session: primary.Engine.NewSession(nil), Args: [][]byte{[]byte("SET"), []byte("k"), make([]byte, outage.missed)}}}
		primary.Engine.Prepare(request)
		primary.Engine.Execute(&request[0])
		p.catchUp()

		p.replica.Dial().Expect("STRLEN k", fmt.Sprint("(integer) ", outage.missed))
		if got := primary.Replicas.Stats; got != outage.want {
			t.Errorf("after missing %d bytes: %+v, want %+v", outage.missed, got, outage.want)
		}
	}
}

func TestAWaiterCountsTheReplicasThatHaveAcknowledged(t *testing.T) {
	rig := looptest.New(t)
	primary := startPrimary(rig)
	waiters := replicas.NewWaiters(&primary.Engine.Log, primary.Replicas, primary.Store)
	primary.Handle("wait", func(c *clients.Client, args [][]byte) {
		timeout, _ := time.ParseDuration(string(args[1]))
		waiters.Add(&replicas.Waiter{Client: c, Replicas: 1, Timeout: timeout}, false)
	})
	primary.EachTurn = func() { waiters.Answer(primary.Clients.Now, true) }
	p := follow(t, rig, primary)

	p.replica.EachTurn = func() {}
	c := primary.Dial()
	c.Expect("SET k v", "OK")
	c.Expect("WAIT 5ms", "(integer) 0")

	c.Send("WAIT 0")
	p.replica.EachTurn = p.link.Acknowledge
	c.Receive("(integer) 1")
}

// A restart would not load an AOF whose first rewrite has yet to end.
func TestAReplicaReportsNoWriteAsSyncedWhileItsAOFIsIncomplete(t *testing.T) {
	rig := looptest.New(t)
	primary := startPrimary(rig)
	c := primary.Dial()
	c.Expect("SET old 1", "OK")
	p := follow(t, rig, primary)
	store := p.replica.Store
	if err := store.StartAOF(p.replica.Shipper.Ship()); err != nil {
		t.Fatal(err)
	}
	c.Expect("SET new 2", "OK")
	p.catchUp()
	store.RequestSync()
	end := primary.Engine.Log.End()
	rig.Until("the replica has written it", func() bool { return store.Progress.Written == end })
	c.Expect("SET newer 3", "OK")
	p.catchUp()
	replica := primary.Replicas.All[0]
	if replica.Synced >= end {
		t.Fatalf("the replica claims %d bytes on disk", replica.Synced)
	}

	store.Rewrite()
	rig.Until("the complete AOF is reported", func() bool { return replica.Persists && replica.Synced >= end })
}
