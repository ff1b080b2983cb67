package sentinel

import (
	"errors"
	"net"
	"strconv"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/release"
	"github.com/slotkv/slotkv/internal/platform/telemetry"
)

var errNoMap = errors.New("the sentinels have not formed their group")

// serveHTTP tells this sentinel's own view, and never asks the leader: it matters most when there is none.
func (s *sentinel) serveHTTP() (stop func(), err error) {
	return telemetry.Serve(telemetry.Options{Bind: s.Bind, Port: s.HTTPPort, Pprof: s.Pprof, Log: s.Logger}, telemetry.Source{
		Metrics:   s.describe,
		Health:    func() error { return nil }, // A sentinel that cannot keep its state exits.
		Readiness: s.unready,
		Targets:   s.targets,
		Protected: func() bool { return s.ProtectedMode && !s.access.HasSecret() },
		Admits:    s.admits,
	})
}

func (s *sentinel) unready() error {
	switch {
	case s.raft.Map() == nil:
		return errNoMap
	case s.raft.Leader() == "":
		return errors.New(topology.NoLeader)
	}
	return nil
}

func (s *sentinel) ownStatus() topology.Status {
	status, _ := s.status(nil) // which never fails
	return status.(topology.Status)
}

func (s *sentinel) describe(sheet *telemetry.Sheet) {
	status := s.ownStatus()
	sheet.Gauge("build_info", "Is 1, and names the version and the mode.", 1, "version", release.Version, "mode", "sentinel")
	sheet.Flag("ready", "Whether the process does what its role asks.", s.unready() == nil)
	sheet.Flag("sentinel_leader", "Whether this sentinel leads the group.", s.raft.Leading())
	sheet.Flag("sentinel_outdated", "Whether this sentinel leads, and decides nothing since a node has had a newer map.", status.Outdated != "")
	sheet.Gauge("sentinels_expected", "The option sentinels.", float64(status.Expected))
	for _, other := range status.Sentinels {
		sheet.Flag("sentinel_up", "Whether this sentinel hears from a sentinel.", other.Up, "sentinel", other.Addr)
	}
	if status.Map != nil {
		describeMap(sheet, &status)
	}
}

// describeMap counts by the map's own counters, which are the same at each sentinel and outlast restarts.
func describeMap(sheet *telemetry.Sheet, status *topology.Status) {
	m := status.Map
	moving := 0
	for _, move := range m.Moves {
		moving += move.Slots.Len()
	}
	sheet.Gauge("map_version", "Version of the cluster map.", float64(m.Version))
	sheet.Counter("failovers_total", "Failovers begun, planned ones too.", m.Failovers())
	sheet.Counter("move_attempts_total", "Attempts to move a batch of slots.", m.Attempts())
	sheet.Gauge("slots_moving", "Slots that have yet to move.", float64(moving))
	sheet.Gauge("losses", "Shards with a loss of writes that nobody has acknowledged.", float64(len(m.Losses)))
	sheet.Gauge("imports_unfinished", "Imports that are running, or have ended before they were done.", float64(len(m.Imports)))
	sheet.Gauge("spares", "Nodes with no role.", float64(len(m.NodesOf(0))))
	for _, shard := range m.Shards {
		label := []string{"shard", strconv.Itoa(int(shard.ID))}
		sheet.Flag("shard_up", "Whether a shard has a primary that is up.", !shard.Fenced() && status.Nodes[shard.Primary.ID].Up, label...)
		sheet.Gauge("shard_nodes", "Nodes of a shard.", float64(len(m.NodesOf(shard.ID))), label...)
		sheet.Gauge("shard_in_sync", "Nodes that hold every acknowledged write of a shard, its primary included.", float64(len(shard.InSync)), label...)
		sheet.Gauge("shard_slots", "Slots that a shard owns.", float64(shard.Slots.Len()), label...)
	}
	for _, up := range []bool{true, false} { // A node that is up hides a dead one whose address it has taken.
		for _, node := range m.Nodes {
			if status.Nodes[node.ID].Up == up {
				sheet.Flag("node_up", "Whether this sentinel hears from a node.", up, "node", node.Addr, "shard", strconv.Itoa(int(node.Shard)))
			}
		}
	}
}

// targets lists the processes that have told this sentinel of an HTTP port. Each is named by its address for clients.
func (s *sentinel) targets() (all []telemetry.Target, err error) {
	status := s.ownStatus()
	if status.Map == nil {
		return nil, errNoMap
	}
	add := func(kind, addr string, port int) {
		if host, _, err := net.SplitHostPort(addr); err == nil && port != 0 {
			all = append(all, telemetry.Target{
				Addrs:  []string{net.JoinHostPort(host, strconv.Itoa(port))},
				Labels: map[string]string{"cluster": status.Map.Cluster, "kind": kind, "instance": addr},
			})
		}
	}
	ports := map[string]int{s.id: s.HTTPPort}
	for _, peer := range s.gossip.Peers() {
		ports[peer.ID] = peer.HTTPPort
	}
	for _, other := range status.Sentinels {
		add("sentinel", other.Addr, ports[other.ID])
	}
	for _, node := range status.Map.Nodes {
		add("node", node.Addr, status.Nodes[node.ID].Report.HTTPPort)
	}
	return all, nil
}
