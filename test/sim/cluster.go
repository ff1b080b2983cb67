package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// newWorld starts the processes of a cluster that has just been created. Sentinels are s1 to s3. The
// first shard's primary is a, and its replicas are a1, a2 and so on.
func newWorld(random *rand.Rand, s shape) *world {
	w := &world{shape: s, random: random, byNodeID: map[topology.NodeID]*host{}, cuts: map[route]int{}}
	for i := range sentinels {
		w.raft.voters = append(w.raft.voters, w.addHost(fmt.Sprint("s", i+1)).sentinel.id)
	}
	changes := []planner.Change{{Bootstrap: &planner.Bootstrap{Cluster: "sim", DownAfter: s.downAfter, Lease: s.lease, Protocol: topology.Spoken().Newest}}}
	create := new(planner.AddShards)
	if s.unsharded {
		create.Name = "sim"
	}
	register := func(name string) topology.Member {
		h := w.addHost(name)
		w.byNodeID[h.node.self.ID] = h
		changes = append(changes, planner.Change{Register: &planner.Register{Member: h.node.self, Addr: name + port}})
		return h.node.self
	}
	for shard := range s.shards {
		name := string(rune('a' + shard%26))
		if shard >= 26 {
			name += fmt.Sprint(shard/26, "-")
		}
		var members []topology.Member
		for i := range 1 + s.replicas {
			members = append(members, register(fmt.Sprintf("%s%.0d", name, i)))
		}
		create.Shards = append(create.Shards, members)
	}
	for i := range s.spares {
		register(fmt.Sprint("spare", i+1))
	}
	w.commit(append(changes, planner.Change{AddShards: create})...)
	if !s.unsharded {
		w.thinSlots()
	}
	w.elect(w.hosts[0].sentinel)
	w.stepRaft()
	return w
}

func (w *world) addHost(name string) *host {
	h := &host{name: name, addr: name + port, rate: 1000}
	if !w.calm {
		h.rate += pick[time.Duration](w, -maxDrift, 0, maxDrift)
	}
	w.hosts = append(w.hosts, h)
	w.start(h)
	return h
}

func (w *world) start(h *host) {
	if slices.Index(w.hosts, h) < sentinels {
		w.startSentinel(h)
	} else {
		w.startNode(h)
	}
}

// thinSlots leaves the shards only the slots that have keys, so that emptying one takes one attempt.
func (w *world) thinSlots() {
	var used slots.Set
	for k := range key(keys) {
		used.Add(k.slot())
	}
	for i := range w.raft.committed.Shards {
		shard := &w.raft.committed.Shards[i]
		shard.Slots = shard.Slots.Intersect(used)
	}
}

// A crash is a way for a process to end.
type crash string

const (
	kill     crash = "kill"      // what it has written stays
	powerOff crash = "power-off" // what it has synced stays, and its peers get no word
	wipe     crash = "wipe"      // nothing stays, but a node's id
	restore  crash = "restore"   // a node's folder is replaced by an earlier copy
)

// loses reports whether a crash would cost a running node something that it may have acknowledged.
func (n *node) loses(how crash) bool {
	had := n.Stamp
	left := n.host.disk.written
	if n.loading {
		had = left.Stamp
	}
	if how == powerOff {
		left = n.host.disk.synced
	}
	return how == wipe || how == restore || !n.fsyncAlways && left.Stamp != had
}

func (w *world) crash(h *host, how crash) {
	if n := h.node; n != nil {
		w.oracle.harmed = w.oracle.harmed || how != kill || w.noAOF || n.diskFault
		if n.loses(how) {
			h.disk.lostUpTo = h.runs
		}
		n.unreleased = append(n.unreleased, n.waiting...)
		n.closeUnreleased()
	}
	h.process.die(how == powerOff)
	switch how {
	case powerOff:
		h.disk.reboot()
	case wipe:
		h.disk = disk{slow: h.disk.slow, lostUpTo: h.disk.lostUpTo}
		h.identity = ""
	case restore:
		lostUpTo, slow := h.disk.lostUpTo, h.disk.slow
		h.disk = h.backup
		h.disk.lostUpTo, h.disk.slow, h.disk.restoredAfter = lostUpTo, slow, h.runs
	}
	w.checkGuarantee()
}

// startCopy starts a node on a new host, from a copy of another's folder.
func (w *world) startCopy(of *host, name string) {
	h := &host{name: name, addr: name + port, rate: of.rate, runs: of.runs + 100, disk: of.disk, copyOf: topology.NodeID(of.name)}
	w.hosts = append(w.hosts, h)
	w.byNodeID[h.copyOf] = h
	w.oracle.void, w.oracle.harmed = true, true
	w.start(h)
}

// restoreSentinels starts all sentinels again with an earlier map, as from a copy of their folders.
func (w *world) restoreSentinels(m *topology.Map) {
	w.raft.committed = m
	w.raft.leader = nil
	w.raft.era++
	for _, h := range w.sentinelHosts() {
		w.crash(h, kill)
		w.start(h)
	}
}

func (n *node) setDiskFault(fault bool) {
	n.inLoop(func() {
		n.diskFault = fault
		if !n.loading {
			n.persist()
		}
	})
}
