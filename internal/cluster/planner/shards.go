package planner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// AddShards makes shards of members that have no role.
type AddShards struct {
	LastShard topology.ShardID    `json:"last_shard"`
	Shards    [][]topology.Member `json:"shards"` // each with its primary first
	topology.Mode
}

// NewShards turns a request into a change, once it has checked what only the nodes' reports can tell.
func NewShards(v View, request topology.AddShards) (Change, error) {
	add := &AddShards{LastShard: request.LastShard, Mode: request.Mode}
	for _, ids := range request.Shards {
		var members []topology.Member
		for _, id := range ids {
			node := v.Map.Node(id)
			if node == nil {
				return Change{}, fmt.Errorf("no node has the id %.64q", id)
			}
			members = append(members, node.Member)
		}
		add.Shards = append(add.Shards, members)
	}
	if err := add.check(v.Map); err != nil {
		return Change{}, err
	}
	for _, member := range slices.Concat(add.Shards...) {
		if err := v.checkSpare(v.Map.Node(member.ID)); err != nil {
			return Change{}, err
		}
	}
	return Change{AddShards: add}, nil
}

func (a *AddShards) check(m *topology.Map) error {
	if a.LastShard != m.LastShard {
		return fmt.Errorf("the last shard is %d, not %d; look at the status and ask again", m.LastShard, a.LastShard)
	}
	if len(a.Shards) == 0 || slices.ContainsFunc(a.Shards, func(members []topology.Member) bool { return len(members) == 0 }) {
		return errors.New("give at least one shard, and at least one node for each")
	}
	switch {
	case !m.Sharded(), !a.Sharded() && len(a.Shards) > 1:
		return errors.New("an unsharded cluster has one shard; it can only get more replicas")
	case m.LastShard > 0 && a.Mode != topology.Mode{}:
		return errors.New("the mode is fixed when the cluster is created")
	case !a.Sharded() && !isWord(a.Name, maxID):
		return fmt.Errorf("a name must have 1 to %d printable characters, and no space", maxID)
	}
	return checkMembers(m, 0, slices.Concat(a.Shards...))
}

func (a *AddShards) apply(m *topology.Map) {
	shares := make([]slots.Set, len(a.Shards))
	if m.LastShard == 0 {
		shares = slots.Divide(len(a.Shards))
		m.Mode = a.Mode
	}
	for i, members := range a.Shards {
		m.LastShard++
		m.Epoch++
		primary := members[0]
		m.Shards = append(m.Shards, topology.Shard{
			ID: m.LastShard, Version: 1, Epoch: m.Epoch, Slots: shares[i], PrimaryEpoch: m.Epoch,
			Primary: primary, LastPrimary: primary.ID, InSync: []topology.Member{primary},
		})
		for _, member := range members {
			m.Node(member.ID).Shard = m.LastShard
		}
		if node := m.Node(primary.ID); node.Foreign {
			node.Foreign = false
			m.Shard(m.LastShard).Shed = slots.Full().Without(shares[i])
		}
	}
}

func (a *AddShards) describe(m *topology.Map) string {
	if len(a.Shards) == 1 {
		return fmt.Sprintf("added shard %d", m.LastShard)
	}
	return fmt.Sprintf("added shards %d to %d", a.LastShard+1, m.LastShard)
}

// checkMembers requires distinct, current members of a shard, or with 0 of none.
func checkMembers(m *topology.Map, shard topology.ShardID, members []topology.Member) error {
	for i, member := range members {
		switch {
		case !isCurrent(m, member):
			return fmt.Errorf("%s has restarted", name(m, member.ID))
		case m.Node(member.ID).Shard != shard:
			return fmt.Errorf("%s is in shard %d", name(m, member.ID), m.Node(member.ID).Shard)
		case slices.Contains(members[:i], member):
			return fmt.Errorf("%s is named twice", name(m, member.ID))
		}
	}
	return nil
}

// A ShardVersion names the version of a shard that a change was decided on. The change is a
// compare-and-swap: it fails if the shard has another version by then.
type ShardVersion struct {
	Shard   topology.ShardID `json:"shard"`
	Version uint64           `json:"version"`
}

func versionOf(shard *topology.Shard) ShardVersion { return ShardVersion{shard.ID, shard.Version} }

func (s ShardVersion) compare(m *topology.Map, fenced bool) error {
	if shard := m.Shard(s.Shard); shard == nil || shard.Version != s.Version || shard.Fenced() != fenced {
		return errOutdated
	}
	return nil
}

func (s ShardVersion) bump(m *topology.Map) *topology.Shard {
	shard := m.Shard(s.Shard)
	shard.Version++
	return shard
}

func (s ShardVersion) checkSet(m *topology.Map, primary topology.Member, set []topology.Member) error {
	if !slices.Contains(set, primary) {
		return errors.New("the in-sync set lacks the primary")
	}
	return checkMembers(m, s.Shard, set)
}

// SetInSync gives a shard the in-sync set that its primary has requested.
type SetInSync struct {
	ShardVersion
	InSync []topology.Member `json:"in_sync"`
}

func (g *SetInSync) check(m *topology.Map) error {
	if err := g.compare(m, false); err != nil {
		return err
	}
	return g.checkSet(m, m.Shard(g.Shard).Primary, g.InSync)
}

func (g *SetInSync) apply(m *topology.Map) { setInSync(m, g.bump(m), g.InSync) }

func setInSync(m *topology.Map, shard *topology.Shard, set []topology.Member) {
	shard.InSync = slices.Clone(set)
	for _, member := range set {
		node := m.Node(member.ID)
		node.Foreign, node.New = false, false
	}
}

func abortAttempt(m *topology.Map, shard topology.ShardID) {
	if move := m.ActiveMove(shard); move != nil {
		abort(m, move)
	}
}

func (g *SetInSync) describe(m *topology.Map) string {
	return fmt.Sprintf("shard %d: in sync: %s", g.Shard, names(m, g.InSync))
}

// Fence deposes a shard's primary and ends its attempt and its handover.
type Fence struct {
	ShardVersion
	Reason string `json:"reason"`
}

func (f *Fence) check(m *topology.Map) error { return f.compare(m, false) }

func (f *Fence) apply(m *topology.Map) {
	m.Epoch++
	shard := f.bump(m)
	shard.Epoch = m.Epoch
	shard.Primary = topology.Member{}
	shard.Handover = topology.Handover{}
	abortAttempt(m, f.Shard)
}

func (f *Fence) describe(m *topology.Map) string {
	shard := m.Shard(f.Shard)
	return fmt.Sprintf("shard %d: fenced at epoch %d: %s %s", f.Shard, shard.Epoch, name(m, shard.LastPrimary), f.Reason)
}

// Promote gives a fenced shard a primary.
type Promote struct {
	ShardVersion
	Primary topology.Member   `json:"primary"`
	InSync  []topology.Member `json:"in_sync"`
	// Position is what all of the new set hold.
	Position replication.Position `json:"position,omitzero"`
	// OfAll says that every node of the shard has reported its final position, so that none is serving or can be ahead.
	OfAll bool `json:"of_all,omitempty"`
	// Loss, if set, says what the shard goes on without.
	Loss string `json:"loss,omitempty"`
}

func (p *Promote) check(m *topology.Map) error {
	if err := p.compare(m, true); err != nil {
		return err
	}
	shard := m.Shard(p.Shard)
	notInSync := slices.ContainsFunc(p.InSync, func(member topology.Member) bool { return !shard.IsInSync(member) })
	if notInSync && (len(survivors(m, shard)) > 0 && !shard.AcceptsLoss && !p.OfAll || len(p.InSync) > 1) {
		return errors.New("a member that is not in sync can only be promoted alone, when no member that is has kept its run")
	}
	return p.checkSet(m, p.Primary, p.InSync)
}

func (p *Promote) apply(m *topology.Map) {
	shard := p.bump(m)
	shard.Primary = p.Primary
	shard.LastPrimary = p.Primary.ID
	shard.AcceptsLoss = false
	shard.KnownUpTo = 0
	shard.HighWater = p.Position
	beginPrimaryEpoch(shard)
	inherit(shard, p.Position)
	setInSync(m, shard, p.InSync)
	if p.Loss != "" {
		recordLoss(m, shard, p.Loss)
	}
}

func (p *Promote) describe(m *topology.Map) string {
	text := fmt.Sprintf("shard %d: promoted %s; in sync: %s", p.Shard, name(m, p.Primary.ID), names(m, p.InSync))
	if p.Loss != "" {
		text += "; it " + p.Loss
	}
	return text
}

// survivors returns the in-sync members that are not known to have restarted.
func survivors(m *topology.Map, shard *topology.Shard) []topology.Member {
	return slices.DeleteFunc(slices.Clone(shard.InSync), func(member topology.Member) bool { return !isCurrent(m, member) })
}
