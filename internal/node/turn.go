package node

import (
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/pkg/slots"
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

// turn is one pass of the loop: read, execute, pass the log on, answer, and do a slice of background work.
func (n *node) turn() {
	events := n.Mailbox.Wait(n.poller, n.timers.wait)
	now := time.Now()
	n.Front.Now = now
	n.Engine.SetTime(now)

	n.Front.Serve(events)
	if n.stopped { // perhaps in the middle of a script, whose changes must go nowhere
		return
	}
	n.acceptReady(events)
	n.Mailbox.Run()
	n.timers.wait = n.Engine.TimeOut()
	n.periodic(now)
	n.settle()

	logged := n.Engine.Log.End()
	expiring, evicting, reclaiming := n.Engine.Expire(), n.Engine.Evict(), n.Engine.Reclaim()
	n.timers.within(n.hub.Cuts.Step())
	if expiring || evicting || reclaiming || n.Engine.Log.End() != logged || n.Front.Busy() {
		n.timers.within(0)
	}
}

func (n *node) periodic(now time.Time) {
	if period := time.Second / time.Duration(n.Config.Hz); due(&n.timers.tick, now, period) {
		t, commands := &n.timers, n.Engine.Stats.Commands
		t.resting, t.commands = commands == t.commands && n.Engine.Usage().Deadlines == 0, commands
		if t.resting {
			t.tick = t.tick.Add(period)
		}
		n.Engine.Tick(period)
		n.hub.Store.Tick(now)
		n.refresh()
	}
	n.timers.within(n.timers.tick.Sub(now))
	if !due(&n.timers.second, now, time.Second) {
		return
	}
	n.Front.Sweep()
	n.rate.sample(now, n.Engine.Stats.Commands, n.Front.Stats.BytesIn, n.Front.Stats.BytesOut)
	if n.cluster != nil {
		n.dropStrays()
	} else if len(n.hub.Replicas) > 0 && due(&n.timers.ping, now, min(pingEvery, n.Config.ReplTimeout/3)) {
		n.Engine.Log.Note("PING")
	}
}

// settle passes the log on, and sends the replies that the gate releases.
func (n *node) settle() {
	n.hub.Ship()
	if n.leading && n.Config.IOThreads == 1 { // with more, the loop is bound to its thread
		n.hub.Store.Expedite()
	}
	n.hub.Store.Poll()
	for _, r := range n.hub.Replicas {
		r.Tend()
	}
	if n.link != nil {
		n.link.Tend(n.Config.AppendFsync == config.FsyncAlways)
	}
	gate := n.gate()
	n.Engine.Log.Safe = gate.Safe
	if n.cluster != nil {
		n.tendCluster()
	}
	n.checkCongestion()
	if len(n.waiters) > 0 {
		n.tendWaiters()
	}
	if gate.Leased != n.door.leased || (n.hub.Store.Progress.Err != nil) != n.door.diskFault {
		if n.door.leased && !gate.Leased { // another node may take over, whose writes this one would not see
			n.Engine.Invalidate(slots.Full())
		}
		n.door.leased, n.door.leaseChanged = gate.Leased, n.Front.Now
		n.refresh()
	}
	n.Front.Flush(gate)
	if n.cluster != nil {
		n.serveGate()
	}
	if !gate.Leased && n.Front.Now.Sub(n.door.leaseChanged) > n.cluster.patience() {
		n.Front.CloseUnreleased()
	}
}
