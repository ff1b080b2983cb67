package node

import (
	"context"
	"time"

	"github.com/slotkv/slotkv/internal/node/commands"
	"github.com/slotkv/slotkv/internal/platform/goheap"
	"github.com/slotkv/slotkv/internal/platform/standby"
	"github.com/slotkv/slotkv/pkg/replication"
)

// pingEvery is how often a standalone primary shows its replicas that it is alive.
const pingEvery = 10 * time.Second

type timers struct {
	wait               time.Duration // for the next turn, at most
	tick, second, ping time.Time     // when each is next due

	// A node rests if no command has run since the last tick, and no key can expire. It then ticks half as
	// often, since waking up is most of what an idle node does.
	resting  bool
	commands int64 // at the last tick
}

// within makes the next turn come no later than after d.
func (t *timers) within(d time.Duration) { t.wait = min(t.wait, d) }

func due(next *time.Time, now time.Time, period time.Duration) bool {
	if now.Before(*next) {
		return false
	}
	*next = now.Add(period)
	return true
}

// loop loads the data and takes turns until the node has stopped. The end of ctx asks it to.
func (n *node) loop(ctx context.Context) error {
	go n.load()
	go goheap.Limit(n.ctx)
	forget := context.AfterFunc(ctx, func() {
		n.mailbox.Post(func() { n.Shutdown(nil, commands.Shutdown{}, func() {}) })
	})
	defer forget()
	n.ended = make(chan struct{})
	if n.config.IOThreads > 1 {
		n.takeTurns()
	} else {
		n.standby = standby.New(n.resumeTurns)
		go n.takeTurns() // not on this goroutine, which must not be the one that a disk keeps
	}
	<-n.ended
	return n.failure
}

// takeTurns is the loop. A turn reads and executes, passes the log on, answers, and does a slice of background work.
// It returns when the node has stopped, or another goroutine has become the loop.
func (n *node) takeTurns() {
	for !n.stopped {
		n.serve()
		if n.stopped { // perhaps in the middle of a script, whose changes must go nowhere
			break
		}
		if !n.writeAOF() {
			return
		}
		n.finishTurn()
	}
	close(n.ended)
}

// resumeTurns goes on in place of a goroutine that is stuck in writeAOF.
func (n *node) resumeTurns() {
	n.finishTurn()
	n.takeTurns()
}

// serve waits for something to do, executes the requests that have come, and takes new connections.
func (n *node) serve() {
	events := n.mailbox.Wait(n.poller, n.timers.wait)
	now := time.Now()
	n.clients.Now = now
	n.clients.Stats.Turns++
	n.engine.SetTime(now)

	n.clients.Serve(events)
	if !n.stopped {
		n.acceptor.AcceptReady(events)
	}
}

// writeAOF makes a small write itself, since replies wait for it and waking the AOF's writer takes longer.
// It reports false if the disk has kept it for so long that another goroutine is the loop by now.
func (n *node) writeAOF() bool {
	if n.standby == nil || !n.leading || !n.store.Stageable() || !n.standby.Ready(n.clients.Now) {
		return true
	}
	return n.standby.Cover(n.store.Stage().WriteStaged)
}

func (n *node) finishTurn() {
	now := n.clients.Now
	n.mailbox.Run()
	n.timers.wait = n.engine.TimeOut()
	n.periodic(now)
	n.flush()

	n.engine.CatchUp(now)
	logged := n.engine.Log.End()
	expiring, evicting, reclaiming := n.engine.Expire(), n.engine.Evict(), n.engine.Reclaim()
	n.timers.within(n.shipper.Snapshots.Step(now))
	if expiring || evicting || reclaiming || n.engine.Log.End() != logged || n.clients.Busy() {
		n.timers.within(0)
	}
}

func (n *node) periodic(now time.Time) {
	if period := time.Second / time.Duration(n.config.Hz); due(&n.timers.tick, now, period) {
		t, commands := &n.timers, n.engine.Stats.Commands
		t.resting = commands == t.commands && n.engine.Usage().Deadlines == 0
		t.commands = commands
		if t.resting {
			t.tick = t.tick.Add(period)
		}
		n.engine.Tick(period)
		n.engine.Survey()
		n.store.Tick(now)
		n.updateAdmission()
	}
	n.timers.within(n.timers.tick.Sub(now))
	if !due(&n.timers.second, now, time.Second) {
		return
	}
	n.clients.Sweep()
	n.status.Sample(now)
	if n.cluster != nil {
		n.cluster.settings.Tick(now)
	}
	if n.cluster == nil && len(n.replicas.All) > 0 && due(&n.timers.ping, now, min(pingEvery, n.config.ReplTimeout/3)) {
		n.engine.Log.Note("PING")
	}
}

// ship passes the log on, and takes in how far the AOF has got.
func (n *node) ship() {
	n.shipper.Ship()
	if n.leading && n.config.IOThreads == 1 { // with more, the loop is bound to its thread
		n.store.Expedite()
	}
	n.store.Poll()
	n.replicas.Advance()
	if n.link != nil {
		n.link.Acknowledge()
	}
}

// flush ships the log, and sends the replies that the gate then releases.
func (n *node) flush() {
	n.ship()
	var gate replication.Gate
	if n.cluster == nil {
		gate = n.gate()
	} else {
		gate = n.stepMachine()
		n.renewReport()
		n.commitArchives(gate, false)
	}
	n.engine.Log.Safe = gate.Safe
	n.checkCongestion()
	n.timers.within(n.waiters.Answer(n.clients.Now, n.leading))
	if (n.store.Progress.Err != nil) != n.admission.diskFault {
		n.updateAdmission()
	}
	held := n.clients.Holding()
	n.clients.Flush(gate)
	if !gate.Leased && !held && n.clients.Holding() { // The machine has yet to learn that the lease is needed.
		n.timers.within(0)
	}
}
