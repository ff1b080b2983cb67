package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// checkSpare says why a node that has no role cannot take one.
func (v View) checkSpare(node *topology.Node) error {
	switch report := v.report(node.Member); {
	case report == nil:
		return fmt.Errorf("%s is down", node.Addr)
	case report.Loading:
		return fmt.Errorf("%s is loading", node.Addr)
	case reasonToLeave(node, report) != "":
		return fmt.Errorf("%s %s", node.Addr, reasonToLeave(node, report))
	case report.Keys > 0 && !node.Foreign:
		return fmt.Errorf("%s holds keys; give it an empty --dir", node.Addr)
	case report.Libraries > 0 && !node.Foreign:
		return fmt.Errorf("%s holds function libraries; give it an empty --dir", node.Addr)
	}
	return nil
}

// AssignReplica makes a replica of a member that has no role.
type AssignReplica struct {
	topology.Member
	Shard    topology.ShardID `json:"shard"`
	Replaces topology.NodeID  `json:"replaces,omitempty"`
}

// NewReplica turns a request into a change.
func NewReplica(v View, request topology.AddReplica) (Change, error) {
	node := v.Map.Node(request.Node)
	if node == nil {
		return Change{}, fmt.Errorf("no node has the id %.64q", request.Node)
	}
	assign := &AssignReplica{Member: node.Member, Shard: request.Shard}
	return Change{AssignReplica: assign}, cmp.Or(assign.check(v.Map), v.checkSpare(node))
}

func (a *AssignReplica) check(m *topology.Map) error {
	if m.Shard(a.Shard) == nil {
		return fmt.Errorf("there is no shard %d", a.Shard)
	}
	return checkMembers(m, 0, []topology.Member{a.Member})
}

func (a *AssignReplica) apply(m *topology.Map) {
	node := m.Node(a.ID)
	node.Shard = a.Shard
	node.Replaces = a.Replaces
	node.New = true
}

func (a *AssignReplica) describe(m *topology.Map) string {
	text := fmt.Sprintf("shard %d: %s is a new replica", a.Shard, name(m, a.ID))
	if a.Replaces != "" {
		text += fmt.Sprintf(", since %s has stayed down", name(m, a.Replaces))
	}
	return text
}

// ReleaseReplica makes a spare of a replica that is outside the in-sync set.
type ReleaseReplica struct {
	ShardVersion
	Node topology.NodeID `json:"node"`
}

func (r *ReleaseReplica) check(m *topology.Map) error {
	if node := m.Node(r.Node); node == nil || node.Shard != r.Shard || r.compare(m, false) != nil || m.Shard(r.Shard).Lists(r.Node) {
		return errOutdated
	}
	return nil
}

func (r *ReleaseReplica) apply(m *topology.Map) { release(m, m.Node(r.Node)) }

func (r *ReleaseReplica) describe(m *topology.Map) string {
	return fmt.Sprintf("shard %d: %s is a spare now, since another replica has its place", r.Shard, name(m, r.Node))
}

// release takes a node out of its shard. Whichever replaces it inherits the node that it replaced.
func release(m *topology.Map, node *topology.Node) {
	for i := range m.Nodes {
		if m.Nodes[i].Replaces == node.ID {
			m.Nodes[i].Replaces = node.Replaces
		}
	}
	node.Shard = 0
	node.Replaces = ""
	node.Excused = false
	node.New = false
	node.Foreign = true
}

// replaceReplicas gives a shard a spare for each replica that stays down, or at once if a spare has that one's
// address. Of the two, the one that is in sync first keeps the place, so no copy of the data is given up before
// there is another.
func (p *Planner) replaceReplicas(s *step) {
	var concerned []topology.Node
	for _, node := range s.Map.Nodes {
		if node.Replaces != "" || node.Down {
			concerned = append(concerned, node)
		}
	}
	if len(concerned) == 0 {
		return
	}
	hasSpares := len(s.Map.NodesOf(0)) > 0
	heirs := s.heirs(concerned)
	for _, node := range concerned {
		if node.Replaces != "" {
			s.settleReplacement(s.Map.Node(node.ID))
			hasSpares = true // it may have made one
		}
		overdue := node.Down && node.Shard != 0 && !node.Retiring && p.ReplaceAfter > 0 && p.downNodes.lasted(node.ID, s.now) >= p.ReplaceAfter
		switch heir, hasHeir := heirs[node.Addr]; {
		case !node.Down || node.Retiring:
		case hasHeir && s.Map.Node(heir).Shard == 0:
			s.replace(s.Map.Node(node.ID), []topology.Node{*s.Map.Node(heir)})
		case overdue && hasSpares:
			s.replace(s.Map.Node(node.ID), slices.DeleteFunc(s.Map.NodesOf(0), func(spare topology.Node) bool { return s.Map.IsDrained(&spare) }))
		}
	}
}

// heirs returns, by address, the spares that can take a role where one of some others is down, as after the loss of a folder.
func (v View) heirs(others []topology.Node) map[string]topology.NodeID {
	vacated := map[string]bool{}
	for _, node := range others {
		vacated[node.Addr] = vacated[node.Addr] || node.Down
	}
	heirs := map[string]topology.NodeID{}
	for i := range v.Map.Nodes {
		if node := &v.Map.Nodes[i]; node.Shard == 0 && vacated[node.Addr] && v.checkSpare(node) == nil {
			heirs[node.Addr] = node.ID
		}
	}
	return heirs
}

func (s *step) settleReplacement(node *topology.Node) {
	shard := s.Map.Shard(node.Shard)
	old := s.Map.Node(node.Replaces)
	switch {
	case shard == nil || old == nil || s.lacksPrimary(shard):
	case shard.IsInSync(node.Member):
		s.propose(Change{ReleaseReplica: &ReleaseReplica{versionOf(shard), old.ID}})
	case shard.IsInSync(old.Member):
		s.propose(Change{ReleaseReplica: &ReleaseReplica{versionOf(shard), node.ID}})
	}
}

func (s *step) replace(dead *topology.Node, spares []topology.Node) {
	shard := s.Map.Shard(dead.Shard)
	if shard == nil || shard.Retiring || s.lacksPrimary(shard) || shard.Lists(dead.ID) {
		return
	}
	members := s.Map.NodesOf(shard.ID)
	spares = slices.DeleteFunc(spares, func(spare topology.Node) bool { return s.checkSpare(&spare) != nil })
	if len(spares) == 0 || slices.ContainsFunc(members, func(n topology.Node) bool { return n.Replaces == dead.ID }) {
		return
	}
	members = slices.DeleteFunc(members, func(n topology.Node) bool { return n.Down })
	spare := slices.MinFunc(spares, func(a, b topology.Node) int { return a.Crowding(members) - b.Crowding(members) })
	s.propose(Change{AssignReplica: &AssignReplica{spare.Member, shard.ID, dead.ID}})
}

// ForgetSpare takes out of the map a spare that is down, and whose address another node has. It may join again.
type ForgetSpare struct {
	Node topology.NodeID `json:"node"`
	Addr string          `json:"addr"`
}

func (f *ForgetSpare) check(m *topology.Map) error {
	if node := m.Node(f.Node); node == nil || node.Shard != 0 || !node.Down {
		return errOutdated
	}
	return nil
}

func (f *ForgetSpare) apply(m *topology.Map) { dropNode(m, f.Node) }

func (f *ForgetSpare) describe(*topology.Map) string {
	return fmt.Sprintf("forgot node %.8s, since another is at %s", f.Node, f.Addr)
}

func (s *step) forgetSpares() {
	dead := map[string]topology.NodeID{}
	for i := range s.Map.Nodes {
		if node := &s.Map.Nodes[i]; node.Shard == 0 && node.Down {
			dead[node.Addr] = node.ID
		}
	}
	var changes []Change
	for i := 0; i < len(s.Map.Nodes) && len(dead) > 0; i++ {
		node := &s.Map.Nodes[i]
		if id, vacated := dead[node.Addr]; vacated && s.report(node.Member) != nil {
			changes = append(changes, Change{ForgetSpare: &ForgetSpare{id, node.Addr}})
		}
	}
	for _, change := range changes {
		s.propose(change)
	}
}
