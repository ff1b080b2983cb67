package planner

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// Limits on nodes. A node past one of them is refused.
const (
	MaxNodes   = 2048 // so that an opinion of them all fits in one datagram
	maxID      = 64
	maxAddress = 300
)

// ErrRemoved is why a node that has been removed is not admitted.
var ErrRemoved = errors.New("the node has been removed from the cluster; stop it, or give it an empty --dir to join again")

// ErrSuperseded is why a run is not admitted again once a later one has had its place.
var ErrSuperseded = errors.New("another process has taken this node's place, with a copy of its folder; stop this one")

// Bootstrap makes the first map.
type Bootstrap struct {
	Cluster   string        `json:"cluster"`
	DownAfter time.Duration `json:"down_after"`

	Protocol topology.Protocol `json:"protocol,omitempty"`
	Lease    time.Duration     `json:"lease,omitempty"`
}

func (f *Bootstrap) check(m *topology.Map) error {
	if m.Cluster != "" {
		return errOutdated
	}
	if f.Cluster == "" || f.DownAfter <= 0 {
		return errors.New("a cluster needs an id and a positive down-after")
	}
	return nil
}

func (f *Bootstrap) apply(m *topology.Map) {
	m.Cluster = f.Cluster
	m.DownAfter = f.DownAfter
	m.Lease = f.Lease
	m.Protocol = f.Protocol
}

func (f *Bootstrap) describe(*topology.Map) string { return "founded cluster " + f.Cluster }

// Register adds a node, or records its new run or addresses.
type Register struct {
	topology.Member
	Addr    string         `json:"addr"`
	Outside string         `json:"outside,omitempty"`
	Zone    string         `json:"zone,omitempty"`
	PrevRun topology.RunID `json:"prev_run,omitempty"` // what the map must have; empty for a new node

	Speaks  topology.Protocol `json:"speaks,omitempty"`
	Machine string            `json:"machine,omitempty"`
	// Rejoins lets in a node that has been removed. It is then a spare that has left a shard.
	Rejoins bool `json:"rejoins,omitempty"`
}

func registration(m *topology.Map, report *topology.Report) *Register {
	r := &Register{Member: report.Member, Addr: report.Addr, Outside: report.Outside, Zone: report.Zone, Speaks: report.Speaks.Newest}
	r.Machine = report.Machine
	r.Rejoins = report.Rejoins
	if node := m.Node(report.ID); node != nil {
		r.PrevRun = node.Run
	}
	return r
}

// Admit says why the node that sent a report cannot belong to the cluster, whose map may be nil.
func Admit(m *topology.Map, report *topology.Report) error {
	if m == nil {
		m = new(topology.Map)
	} else if report.Cluster != "" && report.Cluster != m.Cluster {
		wayOut := "correct --join, or give the node an empty --dir"
		if m.LastShard == 0 {
			wayOut = "if the sentinels have lost their folders, run `clusterctl recover`; otherwise " + wayOut
		}
		return fmt.Errorf("the node belongs to cluster %.64s and this sentinel to cluster %s; %s", report.Cluster, m.Cluster, wayOut)
	}
	if superseded(m, report) {
		return ErrSuperseded
	}
	return cmp.Or(registration(m, report).check(m), report.Speaks.Check(m.InUse()))
}

// superseded reports whether a run has been in the map, and a later one is now. An earlier one can be: its
// last report may reach a new leader after it has ended.
func superseded(m *topology.Map, report *topology.Report) bool {
	node := m.Node(report.ID)
	return node != nil && node.Run != "" && node.Run != report.Run && report.Registered && m.Includes(report.Seen) && !slices.Contains(report.Ancestors, node.Run)
}

func (r *Register) check(m *topology.Map) error {
	switch node := m.Node(r.ID); {
	case !isWord(string(r.ID), maxID) || !isWord(string(r.Run), maxID):
		return fmt.Errorf("a node id and a run id must have 1 to %d printable characters", maxID)
	case !isAddress(r.Addr):
		return fmt.Errorf("the address %.80q is not host:port", r.Addr)
	case r.Outside != "" && !isAddress(r.Outside):
		return fmt.Errorf("the outside address %.80q is not host:port", r.Outside)
	case r.Zone != "" && !isWord(r.Zone, maxID):
		return fmt.Errorf("a zone must have at most %d printable characters", maxID)
	case r.Machine != "" && !isWord(r.Machine, maxAddress):
		return fmt.Errorf("a machine's name must have at most %d printable characters", maxAddress)
	case node == nil && slices.Contains(m.Removed, r.ID) && !r.Rejoins:
		return ErrRemoved
	case node == nil && len(m.Nodes) >= MaxNodes:
		return fmt.Errorf("the cluster has %d nodes, which is the most", MaxNodes)
	case node == nil && r.PrevRun != "", node != nil && node.Run != r.PrevRun:
		return errOutdated
	}
	return nil
}

func (r *Register) apply(m *topology.Map) {
	if m.Node(r.ID) == nil {
		m.Nodes = append(m.Nodes, topology.Node{Member: r.Member, Foreign: slices.Contains(m.Removed, r.ID)})
		m.Removed = slices.DeleteFunc(m.Removed, func(id topology.NodeID) bool { return id == r.ID })
	}
	node := m.Node(r.ID)
	node.Excused = node.Excused && node.Run == r.Run
	node.Run = r.Run
	node.Addr = r.Addr
	node.Outside = r.Outside
	node.Zone = r.Zone
	node.Machine = r.Machine
	node.Speaks = r.Speaks
}

func (r *Register) describe(*topology.Map) string {
	what := "restarted"
	switch r.PrevRun {
	case "":
		what = "joined"
	case r.Run:
		what = "is now"
	}
	return fmt.Sprintf("node %.8s %s at %s", r.ID, what, r.Addr)
}

// isWord keeps out what would break the lines of CLUSTER NODES or of a log.
func isWord(text string, limit int) bool {
	return text != "" && len(text) <= limit && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

func isAddress(text string) bool {
	host, port, err := net.SplitHostPort(text)
	return err == nil && host != "" && port != "" && isWord(text, maxAddress)
}

// MarkHealth records that a node is down, or up again.
type MarkHealth struct {
	topology.Member
	Down bool `json:"down"`
}

func (k *MarkHealth) check(m *topology.Map) error {
	if !isCurrent(m, k.Member) || m.Node(k.ID).Down == k.Down {
		return errOutdated
	}
	return nil
}

func (k *MarkHealth) apply(m *topology.Map) { m.Node(k.ID).Down = k.Down }

func (k *MarkHealth) describe(m *topology.Map) string {
	if k.Down {
		return name(m, k.ID) + " is down"
	}
	return name(m, k.ID) + " is up"
}

// Excuse records that a member should leave its in-sync set, or with no reason that it may come back.
type Excuse struct {
	topology.Member
	Reason string `json:"reason,omitempty"`
}

func (e *Excuse) check(m *topology.Map) error {
	if !isCurrent(m, e.Member) || m.Node(e.ID).Excused == (e.Reason != "") {
		return errOutdated
	}
	return nil
}

func (e *Excuse) apply(m *topology.Map) { m.Node(e.ID).Excused = e.Reason != "" }

func (e *Excuse) describe(m *topology.Map) string {
	return name(m, e.ID) + " " + cmp.Or(e.Reason, "is fit for its role again")
}

// isCurrent reports whether a member is its node's latest run, as far as the map knows.
func isCurrent(m *topology.Map, member topology.Member) bool {
	node := m.Node(member.ID)
	return node != nil && node.Run == member.Run
}

// name returns what people know a node by.
func name(m *topology.Map, id topology.NodeID) string {
	if node := m.Node(id); node != nil {
		return node.Addr
	}
	return fmt.Sprintf("%.64q", id)
}

func names(m *topology.Map, members []topology.Member) string {
	list := make([]string, len(members))
	for i, member := range members {
		list[i] = name(m, member.ID)
	}
	return strings.Join(list, ", ")
}
