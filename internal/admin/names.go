package admin

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// minPrefix is the shortest start of an id that names a node.
	minPrefix = 4
	// maxListed is the most names that a message lists; it counts the rest.
	maxListed = 6
)

// findShard returns the shard with a number, or with 0 the only one.
func findShard(m *topology.Map, id topology.ShardID) (*topology.Shard, error) {
	if id == 0 && len(m.Shards) == 1 {
		return &m.Shards[0], nil
	}
	if shard := m.Shard(id); shard != nil {
		return shard, nil
	}
	var ids []string
	for _, shard := range m.Shards {
		ids = append(ids, fmt.Sprint(shard.ID))
	}
	if id == 0 {
		return nil, fmt.Errorf("name a shard: one of %s", list(ids))
	}
	return nil, fmt.Errorf("there is no shard %d; the shards are %s", id, list(ids))
}

func isNamed(name, id string, addrs ...string) bool {
	return name != "" && slices.Contains(addrs, name) || len(name) >= minPrefix && strings.HasPrefix(id, name)
}

var errNoSuchNode = errors.New("no node has the address or id")

// findNode returns the node that has an address, or an id that starts so.
func findNode(m *topology.Map, name string) (*topology.Node, error) {
	var found *topology.Node
	var ids []string
	for i := range m.Nodes {
		if node := &m.Nodes[i]; isNamed(name, string(node.ID), node.Addr, node.Outside) {
			found = node
			state := "up"
			if node.Down {
				state = "down"
			}
			ids = append(ids, fmt.Sprintf("%.12s (%s)", node.ID, state))
		}
	}
	switch len(ids) {
	case 0:
		return nil, fmt.Errorf("%w %q; `clusterctl status` lists them", errNoSuchNode, name)
	case 1:
		return found, nil
	}
	return nil, fmt.Errorf("%q fits several nodes; give one of the ids %s", name, list(ids))
}

// Count returns "1 node" or "2 nodes".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func list(names []string) string {
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return strings.Join(names, ", ")
}

// Ranges returns a set's first few ranges, for a message.
func Ranges(set slots.Set) string { return list(strings.Split(set.String(), ",")) }
