package planner

import (
	"errors"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

var errOpen = errors.New("it has no password, and the cluster's other nodes have one; start it with their requirepass or users")

// checkClosed keeps a node that lets anyone in out of a closed cluster. A run that has a role may stay, and
// so may one that has just been opened by a command: that is how a password is introduced, and removed.
func (r *Register) checkClosed(m *topology.Map) error {
	node := m.Node(r.ID)
	stays := node != nil && node.Run == r.Run && (node.Shard != 0 || node.Closed)
	if !r.Closed && !stays && m.Closed() {
		return errOpen
	}
	return nil
}
