package topology

import (
	"slices"

	"github.com/slotkv/slotkv/pkg/slots"
)

// Placement is what operators have chosen about where slots and primaries go.
type Placement struct {
	// Weights are the shares that a rebalance gives. A shard that is not named weighs 1.
	Weights map[ShardID]float64 `json:"weights,omitempty"`
	// Pinned are the slots that were moved by hand. A rebalance leaves them where they are.
	Pinned slots.Set `json:"pinned,omitzero"`
	// Drained are hosts and ids of nodes. They hand over their primaries, and get no new role.
	Drained []string `json:"drained,omitempty"`
}

// MaxWeight is the most that a shard can weigh.
const MaxWeight = 1e6

// IsDrained reports whether a node, or its host, is drained.
func (p *Placement) IsDrained(node *Node) bool {
	return len(p.Drained) > 0 && (slices.Contains(p.Drained, string(node.ID)) || slices.Contains(p.Drained, node.Host()))
}

// Place asks for weights and pinned slots to be added. With Reset, the earlier ones are forgotten first.
type Place struct {
	Reset   bool                `json:"reset,omitempty"`
	Weights map[ShardID]float64 `json:"weights,omitempty"`
	Pin     slots.Set           `json:"pin,omitzero"`
}

// Drain asks for a host, or the node with an id, to be drained, or with Undo no longer.
type Drain struct {
	Name string `json:"name"`
	Undo bool   `json:"undo,omitempty"`
}
