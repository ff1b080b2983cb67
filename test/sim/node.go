package sim

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

const (
	checkEvery    = 50 * time.Millisecond
	busyDownAfter = 10 * time.Second
	// sentinelSilence is when a node dials a sentinel again.
	sentinelSilence = 3 * time.Second
	// port makes an address of a host's name.
	port = ":6379"
)

// A node drives packages shard and replication as internal/node does.
type node struct {
	*process
	store
	self    topology.Member
	promise *replication.Promise

	busy    bool // in a long command: the loop stands still, and the goroutines go on
	mailbox []func()
	loading bool

	newest, current *topology.Map
	shard           *topology.Shard
	role            shard.Role
	greeted         []greeting

	registration shard.Registration
	receipts     *shard.Receipts
	present      shard.Conditions

	leads     bool
	gate      *shard.Gate // of its last time as a primary, until it follows another
	replicas  []*replicaStream
	migration *migration
	yield     shard.Yield
	leased    bool // at the last report

	primaryLink *primaryLink // while following
	heartbeats  *caller

	waiting, unreleased []*command

	sentinels  []*sentinelLink
	reported   *topology.Report
	reportedAt time.Duration
	changed    bool // since then, perhaps
	stopping   bool
}

type sentinelLink struct {
	*caller
	hear func(*topology.Report) // at the sentinel, on this connection
}

func (w *world) startNode(h *host) {
	n := &node{process: w.newProcess(h), self: topology.Member{ID: cmp.Or(h.copyOf, topology.NodeID(h.name)), Run: topology.RunID(strconv.Itoa(h.runs))}}
	if w.without == runIDCheck {
		n.self.Run = "1"
	}
	n.registration = shard.NewRegistration(h.disk.receipts)
	n.receipts = shard.NewReceipts(slices.Clone(h.disk.receipts), n.conditions())
	h.disk.receipts = append(slices.Clone(n.receipts.Earlier), topology.Receipt{Run: n.self.Run, AckPolicy: n.receipts.InForce()})
	h.node = n
	n.promise = replication.NewPromise(n.clock())
	n.reported = new(topology.Report)
	n.load(w.between(5*time.Millisecond, 200*time.Millisecond), func() { n.image = h.disk.written })
	n.review()
	for _, to := range w.sentinelHosts() {
		n.callSentinel(to)
	}
	check := func() { n.changed = true }
	n.every(checkEvery, func() { n.inLoop(check) })
	n.every(min(topology.ReportEvery, w.downAfter/topology.ReportsPerDownAfter), n.sendReport)
	n.every(time.Second, func() {
		n.inLoop(n.deleteShedKeys)
		if h.disk.synced.Stamp != n.Stamp && !n.loading {
			n.syncWanted = true
			n.persist()
		}
	})
	if w.noAOF {
		n.every(saveEvery, func() { n.inLoop(n.saveAndAsk) })
	}
}

func (n *node) leading() bool { return n.leads }

// inLoop is one turn of the loop, which does something, or with nil nothing, and then settles.
func (n *node) inLoop(do func()) {
	if n.busy {
		n.mailbox = append(n.mailbox, do)
		return
	}
	if do != nil {
		do()
	}
	if n.primaryLink != nil {
		n.acknowledge()
	}
	if n.migration != nil {
		n.migration.advance()
	}
	n.retry()
	n.release()
	if n.leading() && n.shard.Handover.ID != 0 {
		if g := n.pass(); n.yield.TryYield(n.gate.Quorum, n.shard, n.Offset, g.leased && (g.safe == n.Offset || n.diskFault)) {
			n.tell("%s: drained and yielded", n.host.name)
			n.changed = true
		}
	}
	if n.changed {
		n.review()
	}
	n.serveGate()
}

func (n *node) stall(d time.Duration) {
	n.busy = true
	n.after(d, func() {
		mailbox := n.mailbox
		n.busy = false
		n.mailbox = nil
		for _, do := range mailbox {
			n.inLoop(do)
		}
	})
}

// load replaces the node's data. It keeps its role until that is done.
func (n *node) load(takes time.Duration, install func()) {
	n.loading, n.changed = true, true
	n.after(takes, func() {
		n.inLoop(func() {
			install()
			n.loading = false
			n.changed = true
			n.applyMap()
		})
	})
}

func (n *node) receiveMap(m *topology.Map) {
	if (n.newest == nil || m.Version > n.newest.Version) && m.Includes(n.host.disk.seen) {
		n.newest = m
		n.host.disk.seen = m.ID()
		n.inLoop(n.applyMap)
	}
}

func (n *node) applyMap() {
	if n.newest == nil || n.loading {
		return
	}
	shard, role := shard.RoleIn(n.newest, n.self)
	changed := role != n.role
	if changed {
		n.leaveRole()
	}
	if n.registration.Observe(n.newest, n.self) {
		n.tell("%s: superseded", n.host.name)
	}
	n.current = n.newest
	n.shard = shard
	n.role = role
	n.changed = true
	n.receipts.Observe(shard, n.self)
	if changed {
		n.takeRole()
	}
	if n.leading() {
		n.gate.Observe(n.current, shard)
		for _, f := range slices.Clone(n.replicas) {
			if n.checkReplica(f.replica.self, role.Epoch) != nil {
				f.close()
			}
		}
	}
	n.applyMoves()
	n.answerGreetings()
}

func (n *node) leaveRole() {
	n.promise.Withdraw()
	n.heartbeats.stop()
	if n.primaryLink != nil {
		n.primaryLink.stop()
	}
	if n.leading() {
		n.release()
		n.closeUnreleased()
	}
	for len(n.replicas) > 0 {
		n.replicas[0].close()
	}
	n.leads = false
	n.primaryLink = nil
	n.heartbeats = nil
}

func (n *node) takeRole() {
	switch {
	case n.role.Primary == n.self:
		n.leads = true
		n.History = n.Branch(n.role.Epoch, n.Offset)
		n.gate = shard.NewGate(replication.NewQuorum(n.self, n.current.Lease(), busyDownAfter), n.History)
		n.dependOnAll()
		n.persist()
	case n.role.Addr != "":
		n.gate = nil
		n.connectToPrimary()
		n.answerHeartbeats()
	}
}

func (n *node) checkReplica(caller topology.Member, epoch replication.Epoch) error {
	return shard.CheckReplica(n.current, n.shard, n.self, caller, epoch)
}

// review rebuilds the report, and sends it at once if it has news.
func (n *node) review() {
	r := topology.Report{Speaks: topology.Spoken(), Member: n.self, Addr: n.host.name + port, Loading: n.loading, Stopping: n.stopping, Yielded: uint64(n.yield)}
	r.Cluster = "sim"
	r.Seen = n.host.disk.seen
	n.registration.Describe(&r)
	r.Logs = !n.noAOF
	r.Memory = n.memory()
	r.MaxMemory = n.host.maxMemory
	if n.without != highWater && n.without != gate {
		r.Committed = n.gate.Committed(n.conditions())
	}
	if n.ID != "" && !n.loading {
		r.Position = n.Position()
	}
	if n.values != [keys]*value{} {
		r.Keys = 1
	}
	if n.without == epochComparison {
		r.Position.Epoch = min(r.Position.Epoch, 1)
	}
	if n.diskFault {
		r.DiskFault = "the disk is full"
	}
	if n.current != nil {
		r.MapVersion = n.current.Version
	}
	if n.migration != nil {
		r.Migration = n.migration.Report(int64(n.migration.acked + n.migration.applied))
	}
	if n.leading() {
		r.InSyncRequest = topology.InSyncRequest(n.gate.Step(n.clock(), n.Offset))
	} else if !n.loading {
		r.Candidacy, _ = shard.Candidacy(n.current, n.shard, n.promise, n.clock())
	}
	if r.Candidacy != 0 {
		r.Receipts = n.receipts.Earlier
	}
	n.narrateReport(&r)
	n.changed = false
	n.reportedAt = n.clock()
	if news := r.IsNews(n.reported); news || r.Position != n.reported.Position || r.MaxMemory != n.reported.MaxMemory || r.Committed != n.reported.Committed || r.Seen != n.reported.Seen || r.Migration != n.reported.Migration {
		n.reported = new(r)
		if news {
			n.sendReport()
		}
	}
}

func (n *node) narrateReport(r *topology.Report) {
	leased := n.leading() && n.pass().leased
	if n.leased && !leased && n.leading() {
		n.tell("%s: lease lapsed", n.host.name)
	}
	n.leased = leased
	if r.Candidacy != n.reported.Candidacy && r.Candidacy != 0 {
		n.tell("%s: stands, with %d records of epoch %d", n.host.name, r.Position.Offset/recordSize, r.Position.Epoch)
	}
}

func (n *node) callSentinel(to *host) {
	l := new(sentinelLink)
	n.sentinels = append(n.sentinels, l)
	l.caller = n.call(func() *end {
		var s *sentinel
		var accepted *link
		first := n.reported
		l.hear = func(report *topology.Report) { s.hear(accepted, report) }
		e := n.dial(to, func(e *end) {
			s = to.sentinel
			accepted = to.sentinel.accept(e, n)
			s.hear(accepted, first)
		})
		e.expect(sentinelSilence)
		return e
	})
}

// sendReport needs no turn of the loop.
func (n *node) sendReport() {
	report := n.reported
	if n.clock()-n.reportedAt > busyDownAfter {
		stuck := *report
		stuck.Stuck = true
		report = &stuck
	}
	for _, l := range n.sentinels {
		hear := l.hear
		n.measure(l.peer.owner, report)
		l.send(func() { hear(report) })
	}
}
