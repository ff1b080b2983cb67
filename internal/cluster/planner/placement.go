package planner

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// Place records weights and pinned slots. They guide clusterctl, and the sentinels only keep them.
type Place topology.Place

func (p *Place) check(m *topology.Map) error {
	for _, id := range slices.Sorted(maps.Keys(p.Weights)) {
		if weight := p.Weights[id]; m.Shard(id) == nil || weight < 0 || weight > topology.MaxWeight {
			return fmt.Errorf("there is no shard %d, or its weight is not between 0 and %d", id, int(topology.MaxWeight))
		}
	}
	if !p.Reset && len(p.Weights)+p.Pin.Len() == 0 {
		return errors.New("give a weight or a slot")
	}
	return nil
}

func (p *Place) apply(m *topology.Map) {
	weights := map[topology.ShardID]float64{}
	if p.Reset {
		m.Pinned = slots.Set{}
	} else {
		maps.Copy(weights, m.Weights)
	}
	maps.Copy(weights, p.Weights)
	m.Weights = weights
	m.Pinned = m.Pinned.Union(p.Pin)
}

func (p *Place) describe(*topology.Map) string {
	var parts []string
	if p.Reset {
		parts = append(parts, "weights and pinned slots are forgotten")
	}
	for _, id := range slices.Sorted(maps.Keys(p.Weights)) {
		parts = append(parts, fmt.Sprintf("shard %d weighs %v", id, p.Weights[id]))
	}
	if p.Pin.Len() > 0 {
		parts = append(parts, fmt.Sprintf("slots %.80s are pinned", p.Pin))
	}
	return fmt.Sprintf("%.400s", strings.Join(parts, "; "))
}

// Drain records that a host or a node is drained, or no longer.
type Drain topology.Drain

func (d *Drain) check(m *topology.Map) error {
	switch {
	case !isWord(d.Name, maxAddress):
		return fmt.Errorf("%.80q is no host or node", d.Name)
	case !d.Undo && len(m.Drained) >= MaxNodes:
		return fmt.Errorf("at most %d hosts and nodes can be drained", MaxNodes)
	}
	return nil
}

func (d *Drain) apply(m *topology.Map) {
	m.Drained = slices.DeleteFunc(m.Drained, func(name string) bool { return name == d.Name })
	if !d.Undo {
		m.Drained = append(m.Drained, d.Name)
	}
}

func (d *Drain) describe(m *topology.Map) string {
	what := d.Name
	if node := m.Node(topology.NodeID(d.Name)); node != nil {
		what = node.Addr
	}
	if d.Undo {
		return what + " is no longer drained"
	}
	return what + " is drained"
}

func (v View) isDrained(member topology.Member) bool {
	return len(v.Map.Drained) > 0 && v.Map.IsDrained(v.Map.Node(member.ID))
}
