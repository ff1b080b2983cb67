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

// Standing returns the epoch in which a node that has taken its role in a shard is a candidate for promotion, or 0.
// If only a lease that it gave is in the way, wait is how long that has left.
func Standing(m *topology.Map, shard *topology.Shard, promise *replication.Promise, now replication.Instant) (epoch replication.Epoch, wait time.Duration) {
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

// A Tenure tracks whether the map has this run of the node, or a later one.
type Tenure struct {
	ancestors []topology.RunID // the earlier runs of this folder, which do not supersede this one
	had, has  bool             // this run has been in a map; it is in the latest
	// Superseded says that a run on a copy of the folder has taken the place.
	Superseded bool
}

// NewTenure takes the receipts that the folder held when the run started.
func NewTenure(earlier []topology.Receipt) (t Tenure) {
	for _, receipt := range earlier {
		t.ancestors = append(t.ancestors, receipt.Run)
	}
	return t
}

// Observe takes in a map, and reports whether the run has just been superseded.
func (t *Tenure) Observe(m *topology.Map, self topology.Member) bool {
	node := m.Node(self.ID)
	was := t.Superseded
	t.has = node != nil && node.Member == self
	t.had = t.had || t.has
	t.Superseded = t.had && !t.has && node != nil && !slices.Contains(t.ancestors, node.Run)
	return t.Superseded && !was
}

// Describe fills in a report.
func (t *Tenure) Describe(r *topology.Report) {
	r.Registered = t.had
	if t.had && !t.has {
		r.Ancestors = t.ancestors
	}
}
