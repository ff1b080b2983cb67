package shard

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A Role is what a map asks of a node, which must leave one before it takes another. The zero Role asks nothing.
type Role struct {
	Epoch   replication.Epoch
	Primary topology.Member // zero if the shard is fenced
	Addr    string          // of the primary, if that is another node
}

// RoleIn returns a member's shard and role, or neither if the map has none for this run of the node.
func RoleIn(m *topology.Map, self topology.Member) (*topology.Shard, Role) {
	me := m.Node(self.ID)
	if me == nil || me.Member != self || m.Shard(me.Shard) == nil {
		return nil, Role{}
	}
	shard := m.Shard(me.Shard)
	r := Role{Epoch: shard.Epoch, Primary: shard.Primary}
	if primary := m.Node(shard.Primary.ID); primary != nil && primary.ID != self.ID {
		r.Addr = primary.Addr
	}
	return shard, r
}

// Candidacy returns the epoch in which a node that has taken its role in a shard is a candidate for promotion, or 0.
// If only a lease that it gave is in the way, wait is how long that has left.
func Candidacy(m *topology.Map, shard *topology.Shard, promise *replication.Promise, now replication.Instant) (epoch replication.Epoch, wait time.Duration) {
	if shard == nil || !shard.Fenced() {
		return 0, 0
	}
	wait = promise.Ends(m.Lease()) - now
	if wait > 0 {
		return 0, wait
	}
	return shard.Epoch, 0
}

// CheckReplica returns why a caller, which takes self for the primary of an epoch, is not its replica.
// shard is what RoleIn gives for self.
func CheckReplica(m *topology.Map, shard *topology.Shard, self, caller topology.Member, epoch replication.Epoch) error {
	if shard == nil || shard.Primary != self || shard.Epoch != epoch {
		return fmt.Errorf("this node is not the primary of epoch %d", epoch)
	}
	if node := m.Node(caller.ID); node == nil || node.Member != caller || node.Shard != shard.ID || node.ID == self.ID {
		return errors.New("the caller is no replica of this shard")
	}
	return nil
}

// A Registration tracks whether the map has this run of the node, or a later one.
type Registration struct {
	ancestors []topology.RunID // the earlier runs of this folder, which do not supersede this one
	had, has  bool             // this run has been in a map; it is in the latest
	// Superseded says that a run on a copy of the folder has taken the place.
	Superseded bool
}

// NewRegistration takes the receipts that the folder held when the run started.
func NewRegistration(earlier []topology.Receipt) (r Registration) {
	for _, receipt := range earlier {
		r.ancestors = append(r.ancestors, receipt.Run)
	}
	return r
}

// Observe takes in a map, and reports whether the run has just been superseded.
func (r *Registration) Observe(m *topology.Map, self topology.Member) bool {
	node := m.Node(self.ID)
	was := r.Superseded
	r.has = node != nil && node.Member == self
	r.had = r.had || r.has
	r.Superseded = r.had && !r.has && node != nil && !slices.Contains(r.ancestors, node.Run)
	return r.Superseded && !was
}

// Describe fills in a report.
func (r *Registration) Describe(report *topology.Report) {
	report.Registered = r.had
	if r.had && !r.has {
		report.Ancestors = r.ancestors
	}
}
