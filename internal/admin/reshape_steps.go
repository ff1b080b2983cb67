package admin

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// A ReshapeStep is one operation of a ReshapePlan.
type ReshapeStep struct {
	Kind  StepKind
	Shard topology.ShardID // that it is about, or 0
	Node  topology.Node    // likewise

	shards *ShardsPlan // of AddShards
}

// A StepKind says what a ReshapeStep does.
type StepKind int

// The kinds of steps.
const (
	FinishMoves StepKind = iota
	RemoveShard
	AddReplica
	Relieve // removes a node that has a role
	AddShards
	Rebalance
	Forget // removes a spare
)

// String returns the step as an order, such as "remove shard 3".
func (s ReshapeStep) String() string {
	switch s.Kind {
	case FinishMoves:
		return "finish the moves that are running"
	case RemoveShard:
		return fmt.Sprintf("move the slots of shard %d to the others, and remove it", s.Shard)
	case AddReplica:
		return fmt.Sprintf("make %s a replica of shard %d", s.Node.Addr, s.Shard)
	case Relieve:
		return fmt.Sprintf("take %s out of shard %d", s.Node.Addr, s.Shard)
	case AddShards:
		return "add " + Count(len(s.shards.Shards), "shard")
	case Rebalance:
		return "rebalance the slots"
	}
	return "remove " + s.Node.Addr
}

// unsettled says which shard lacks a primary, or which node that is to stay is not in sync, or returns "".
func unsettled(status *topology.Status, options *ReshapeOptions) string {
	for _, shard := range status.Map.Shards {
		kept, others := options.divide(status.Map.NodesOf(shard.ID))
		if why := outage(status, &shard); why != "" {
			if i := slices.IndexFunc(others, func(node topology.Node) bool { return node.Down }); i >= 0 {
				why += fmt.Sprintf("; if %s was stopped too early, start it again on its folder", others[i].Addr)
			}
			return fmt.Sprintf("shard %d: %s", shard.ID, why)
		}
		for _, node := range kept {
			if what := memberTrouble(status, &shard, node); what != "" {
				return fmt.Sprintf("shard %d: %s is %s", shard.ID, node.Addr, what)
			}
		}
	}
	return ""
}

// absent says which of the nodes have yet to join, or returns "". Placement is better with all of them to choose from.
func absent(m *topology.Map, addrs []string) string {
	addrs = slices.DeleteFunc(slices.Clone(addrs), func(addr string) bool {
		return slices.ContainsFunc(m.Nodes, func(node topology.Node) bool { return node.Addr == addr })
	})
	if len(addrs) == 0 {
		return ""
	}
	return list(addrs) + " to join"
}

// A reshaping is a plan in the making.
type reshaping struct {
	*ReshapeOptions
	status *topology.Status
	steps  []ReshapeStep
	free   []topology.Node // that stay, and have no role after the steps so far
	gone   []topology.Node // that do not stay, and are still in the map after those steps
}

// planReshape returns the steps from a status to a shape, or what must be waited for first. Steps that free
// nodes come before those that need them.
func planReshape(status *topology.Status, options *ReshapeOptions) (steps []ReshapeStep, missing string) {
	m := status.Map
	if missing := cmp.Or(absent(m, options.Nodes), unsettled(status, options)); missing != "" {
		return nil, missing
	}
	r := &reshaping{ReshapeOptions: options, status: status}
	free, unfit := freeNodes(status)
	r.free, _ = r.divide(free)
	_, r.gone = r.divide(m.NodesOf(0))
	if len(m.Moves) > 0 {
		r.add(ReshapeStep{Kind: FinishMoves})
	}
	shards := r.removeShards()
	vacancies := r.trim(shards)
	added := Shape{Shards: r.Shards - len(shards), Replicas: r.Replicas}
	if need := len(vacancies) + added.Size(); len(r.free) < need {
		return nil, shortage(len(r.free), need, unfit)
	}
	r.fill(vacancies)
	for _, shard := range shards {
		_, others := r.divide(m.NodesOf(shard.ID))
		r.relieve(primaryLast(others, &shard))
	}
	r.grow(shards, added)
	if !r.Vacate {
		for _, node := range r.gone {
			r.add(ReshapeStep{Kind: Forget, Node: node})
		}
	}
	return r.steps, ""
}

func (r *reshaping) add(step ReshapeStep) { r.steps = append(r.steps, step) }

// removeShards returns the shards that stay. Those with the fewest nodes that stay go, since the least must
// then be copied, and among equals the latest.
func (r *reshaping) removeShards() (staying []topology.Shard) {
	m := r.status.Map
	kept := map[topology.ShardID]int{}
	for _, node := range m.Nodes {
		if r.keeps(node) {
			kept[node.Shard]++
		}
	}
	shards := slices.Clone(m.Shards)
	slices.SortStableFunc(shards, func(a, b topology.Shard) int { return kept[b.ID] - kept[a.ID] })
	for _, shard := range shards {
		if !shard.Retiring && len(staying) < r.Shards {
			staying = append(staying, shard)
			continue
		}
		r.add(ReshapeStep{Kind: RemoveShard, Shard: shard.ID})
		freed, others := r.divide(m.NodesOf(shard.ID))
		r.release(freed)
		r.gone = append(r.gone, others...)
	}
	return staying
}

func (r *reshaping) release(nodes []topology.Node) {
	for _, node := range nodes {
		if !r.status.Map.IsDrained(&node) {
			r.free = append(r.free, node)
		}
	}
}

// A vacancy is a place in a shard for one more replica.
type vacancy struct {
	shard   topology.ShardID
	members []topology.Node // that the shard keeps
	node    topology.Node   // that is to fill it
}

// trim takes replicas out of the shards that have too many, and returns the vacancies of those that have too few.
func (r *reshaping) trim(shards []topology.Shard) (vacancies []vacancy) {
	for _, shard := range shards {
		candidates, _ := r.divide(r.status.Map.NodesOf(shard.ID))
		candidates = primaryLast(candidates, &shard)
		slices.Reverse(candidates)
		var members []topology.Node
		for len(members) <= r.Replicas && len(candidates) > 0 {
			byCrowding(candidates, members)
			members = append(members, candidates[0])
			candidates = candidates[1:]
		}
		r.relieve(candidates)
		for range 1 + r.Replicas - len(members) {
			vacancies = append(vacancies, vacancy{shard: shard.ID, members: members})
		}
	}
	return vacancies
}

// primaryLast orders nodes so that taking them out of their shard in turn needs one handover at most.
func primaryLast(nodes []topology.Node, shard *topology.Shard) []topology.Node {
	if i := slices.IndexFunc(nodes, func(node topology.Node) bool { return node.ID == shard.Primary.ID }); i >= 0 {
		return slices.Concat(nodes[:i], nodes[i+1:], nodes[i:i+1])
	}
	return nodes
}

func (r *reshaping) relieve(nodes []topology.Node) {
	for _, node := range nodes {
		r.add(ReshapeStep{Kind: Relieve, Shard: node.Shard, Node: node})
		switch {
		case !r.status.Nodes[node.ID].Report.Rejoins:
		case r.keeps(node):
			r.release([]topology.Node{node})
		default:
			r.gone = append(r.gone, node)
		}
	}
}

// fill gives each vacancy the free node that has the least in common with its shard. Since an early choice may take
// the only node that suits a later vacancy, it then swaps nodes for as long as that helps.
func (r *reshaping) fill(vacancies []vacancy) {
	neighbours := func(i int) []topology.Node {
		nodes := slices.Clone(vacancies[i].members)
		for j, other := range vacancies {
			if j != i && other.shard == vacancies[i].shard && other.node.ID != "" {
				nodes = append(nodes, other.node)
			}
		}
		return nodes
	}
	for i := range vacancies {
		byCrowding(r.free, neighbours(i))
		vacancies[i].node = r.free[0]
		r.free = r.free[1:]
	}
	for again := true; again; {
		again = false
		for i := range vacancies {
			for j := range i {
				a, b := &vacancies[i], &vacancies[j]
				ofA, ofB := neighbours(i), neighbours(j)
				if a.shard != b.shard && b.node.Crowding(ofA)+a.node.Crowding(ofB) < a.node.Crowding(ofA)+b.node.Crowding(ofB) {
					a.node, b.node = b.node, a.node
					again = true
				}
			}
		}
	}
	for _, v := range vacancies {
		r.add(ReshapeStep{Kind: AddReplica, Shard: v.shard, Node: v.node})
	}
}

// grow adds shards, and rebalances only for a shard that has no slots. An operator's own balance is otherwise kept.
func (r *reshaping) grow(shards []topology.Shard, added Shape) {
	m := r.status.Map
	if !created(m) {
		added.Mode = r.Mode
	}
	if added.Shards > 0 {
		r.add(ReshapeStep{Kind: AddShards, shards: planShards(m, r.free, added)})
	}
	if added.Shards > 0 && created(m) || slices.ContainsFunc(shards, func(shard topology.Shard) bool { return lacksSlots(m, &shard) }) {
		r.add(ReshapeStep{Kind: Rebalance})
	}
}
