package sim

import (
	"fmt"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// storeMap writes a map to the node's folder, which takes a while, or for ever if the host's maps are stuck.
func (n *node) storeMap(m *topology.Map) {
	if n.host.mapsStuck {
		return
	}
	takes := n.between(time.Millisecond/10, 20*time.Millisecond)
	if n.host.disk.slow {
		takes += 100 * time.Millisecond
	}
	n.after(takes, func() {
		if m.Version > n.present.StoredMap {
			n.host.disk.stored = m
			n.present.StoredMap = m.Version
			n.inLoop(nil)
		}
	})
}

// stickMaps keeps a host's node from storing maps, or lets it catch up.
func (h *host) stickMaps(stuck bool) {
	h.mapsStuck = stuck
	if n := h.node; n != nil && n.newest != nil {
		n.storeMap(n.newest)
	}
}

// held returns the newest map that the node has, or nil.
func (n *node) held() *topology.Map {
	if n.newest != nil {
		return n.newest
	}
	return n.host.disk.stored
}

func (n *node) seen() (id topology.MapID) {
	if m := n.held(); m != nil {
		id = m.ID()
	}
	return id
}

// loseSentinels ends them all for good, with whatever they had yet to commit.
func (w *world) loseSentinels() {
	w.raft.leader = nil
	w.raft.era++
	for _, h := range w.sentinelHosts() {
		if h.process != nil {
			w.crash(h, powerOff)
		}
	}
}

// recoverCluster is `clusterctl recover` at blank sentinels, which hear every node that runs. It reports whether it went ahead.
func (w *world) recoverCluster(acceptDataLoss bool) bool {
	var survey planner.Survey
	for _, h := range w.nodeHosts() {
		if n := h.node; n != nil && n.running() {
			survey.Nodes = append(survey.Nodes, topology.Holding{
				Member: n.self, Addr: h.addr, Holds: topology.CopyID{Cluster: "sim", Seen: n.seen()}, Copy: &topology.Copy{Map: n.held()},
			})
		}
	}
	plan, change, err := planner.PlanRecovery(survey, fmt.Sprint("recovery", w.raft.era), 0)
	if err != nil {
		w.tell("refused: %v", err)
		return false
	}
	for _, doubt := range plan.Doubts {
		w.tell("shard %d may lose writes: %s", doubt.Shard, doubt.Text)
	}
	if len(plan.Doubts) > 0 && !acceptDataLoss {
		w.tell("refused")
		return false
	}
	if len(plan.Doubts) > 0 {
		w.oracle.void, w.oracle.harmed = true, true
	}
	w.loseSentinels()
	w.oracle.outdated = false
	w.raft.committed, w.raft.voters, w.raft.spares = nil, nil, nil
	for _, h := range w.sentinelHosts() {
		h.identity = ""
		w.start(h)
		w.raft.voters = append(w.raft.voters, h.identity)
	}
	w.commit(planner.Change{Recover: change})
	return true
}
