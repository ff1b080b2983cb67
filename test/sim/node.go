package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/footprint"
	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

const (
	checkEvery    = 50 * time.Millisecond
	busyDownAfter = 10 * time.Second
	// port makes an address of a host's name.
	port = ":6379"
)

// A node is a shard.Machine with a model of all that surrounds one. It decides nothing itself.
type node struct {
	*process
	store
	machine *shard.Machine
	self    topology.Member
	present shard.Conditions

	busy    bool // in a long command: the loop stands still, and the goroutines go on
	mailbox []func()
	left    []func() // for the next turn, whenever that comes
	wakeAt  replication.Instant
	loading bool
	loads   int // that have begun

	newest  *topology.Map
	greeted []greeting

	replicas    []*replicaStream
	senders     []*sender
	primaryLink *primaryLink // while following
	heartbeats  *caller
	migration   *migration

	waiting, unreleased []*command
	used, readmitted    bool

	sentinels  []*sentinelLink
	reported   *topology.Report
	reportedAt time.Duration
	reportDue  bool

	stopped func() // set once it has been told to stop
}

func (w *world) startNode(h *host) {
	n := &node{process: w.newProcess(h), present: w.options(), reported: new(topology.Report), wakeAt: replication.Never}
	n.lastWrites = new(footprint.LastWrites)
	self := topology.Member{ID: cmp.Or(h.copyOf, topology.NodeID(h.name)), Run: topology.RunID(strconv.Itoa(h.runs))}
	n.machine = shard.New(self, h.disk.receipts, n.clock(), n.conditions())
	n.self = n.machine.Self()
	h.disk.keep(n.machine.FirstReceipts())
	h.node = n
	n.load(w.between(5*time.Millisecond, 200*time.Millisecond), func() { n.image = h.disk.written })
	n.renewReport()
	for _, to := range w.sentinelHosts() {
		n.callSentinel(to)
	}
	tick := func() { n.reportDue, n.readmitted = true, true }
	n.every(min(100*time.Millisecond, w.downAfter/5), func() { n.inLoop(tick) })
	n.every(min(topology.ReportEvery, w.downAfter/topology.ReportsPerDownAfter), n.sendReport)
	n.every(time.Second, func() {
		if h.disk.synced.Stamp != n.Stamp && !n.loading {
			n.syncWanted = true
			n.persist()
		}
	})
	if w.noAOF {
		n.every(saveEvery, n.save)
	}
}

// inLoop is one turn of the loop, which does something, or with nil nothing, and then settles.
func (n *node) inLoop(do func()) {
	if n.busy {
		n.mailbox = append(n.mailbox, do)
		return
	}
	if do != nil {
		do()
	}
	for _, do := range n.left {
		do()
	}
	n.left = n.left[:0]
	for n.flush(); n.readmitted && len(n.waiting) > 0 && !n.dead; n.flush() {
		n.readmitted = false
		n.waiting = slices.DeleteFunc(n.waiting, n.offer)
	}
	if due := n.machine.Due(); due < n.wakeAt {
		n.wakeAt = due
		wait := due - n.clock()
		if wait < -time.Microsecond { // A machine without its lease stays due, and would be stepped each nanosecond.
			wait = time.Millisecond
		}
		n.after(wait, func() {
			if n.wakeAt == due {
				n.wakeAt = replication.Never
				n.inLoop(nil)
			}
		})
	}
}

// flush does all that the machine asks, and sends the replies that its gate then releases.
func (n *node) flush() {
	n.acknowledge()
	for !n.dead {
		actions := n.machine.Step(n.clock(), n.conditions())
		n.used = false
		if len(actions) == 0 {
			break
		}
		for _, action := range actions {
			if !n.dead {
				n.perform(action)
			}
		}
	}
	if len(n.unreleased) > 0 {
		n.release(n.gate())
	}
	if n.reportDue && !n.dead {
		n.renewReport()
	}
}

func (n *node) gate() replication.Gate { return n.machine.Gate(n.clock(), n.conditions()) }

func (n *node) perform(action shard.Action) {
	switch a := action.(type) {
	case shard.Resign:
		n.giveUp(a.Last)
	case shard.Detach:
		n.detach()
	case shard.Lead:
		n.History = a.History
		n.lastWrites.DependOnAll(n.Offset)
		n.persist()
	case shard.Follow:
		n.connectToPrimary(a.Role)
		n.answerHeartbeats(a)
	case shard.Unlink:
		n.unlink(a.Replica)
	case shard.Remapped:
		if a.Superseded {
			n.tell("%s: superseded", n.host.name)
		}
		n.answerGreetings()

	case shard.Readmit:
		n.readmitted = true
	case shard.GiveUp:
		n.giveUp(a.Last)
	case shard.Invalidate:
		n.tell("%s: lease lapsed", n.host.name)
	case shard.Delete:
		n.drop(&a.Slots)
	case shard.SyncEach:
		n.syncsEach = a.On
		if a.On && n.host.disk.synced.Stamp != n.Stamp {
			n.persist()
		}
	case shard.StoreReceipts:
		takes := n.between(time.Millisecond, 20*time.Millisecond)
		if n.host.disk.slow {
			takes += 100 * time.Millisecond
		}
		n.after(takes, func() {
			n.host.disk.keep(a)
			n.inLoop(n.machine.ReceiptsStored)
		})

	case shard.Beat:
		for _, s := range n.senders {
			s.pause()
		}
	case shard.Redial:
		n.tell("%s: dials its primary again", n.host.name)
		n.primaryLink.close()
	case shard.ReportLate:
	case shard.Announce:
		n.reportDue = true
	case shard.Exit:
		n.exit()

	case shard.StartExport:
		n.migration = &migration{Migration: &a.Migration, node: n, export: a.Export}
	case shard.StartImport:
		n.startImport(a)
	case shard.SendMarker, shard.Secure, shard.Acknowledge, shard.Digest, shard.HangUp:
		n.migration.perform(a)
	default:
		panic(fmt.Sprintf("the simulator cannot perform %T", a))
	}
}

func (n *node) stall(d time.Duration) {
	n.busy = true
	n.after(d, func() {
		mailbox := n.mailbox
		n.busy = false
		n.mailbox = nil
		for _, do := range mailbox {
			n.run(func() { n.inLoop(do) })
		}
	})
}

// load replaces the node's data. A later load takes the place of one that is under way.
func (n *node) load(takes time.Duration, install func()) {
	n.loading = true
	n.loads++
	this := n.loads
	n.after(takes, func() {
		n.inLoop(func() {
			if this != n.loads {
				return
			}
			install()
			n.lastWrites.Restart(n.Offset)
			n.loading = false
		})
	})
}

// stop is SIGTERM. It calls then when the process has ended.
func (n *node) stop(then func()) {
	n.stopped = then
	n.run(func() {
		n.inLoop(func() {
			if !n.machine.Depart(n.clock(), n.conditions()) {
				n.exit()
			}
		})
	})
}

func (n *node) exit() {
	if !n.diskFault && !n.loading {
		n.host.disk.written, n.host.disk.synced = n.image, n.image
	}
	if last, due := n.machine.LastReceipts(n.conditions()); due {
		n.host.disk.keep(last)
	}
	n.tell("%s: stopped", n.host.name)
	n.crash(n.host, kill)
	n.stopped()
}
