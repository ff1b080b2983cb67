package topology

import "slices"

// Closed reports whether the cluster keeps strangers out: some node with a role does or, before there
// are roles, any node. A spare that was started with a password therefore closes no running cluster.
func (m *Map) Closed() bool {
	return slices.ContainsFunc(m.Nodes, func(n Node) bool { return n.Closed && (n.Shard != 0 || m.LastShard == 0) })
}

// Shuns reports whether a node must get neither a role nor messages, since it would show them to strangers.
// An open node that has a role keeps it, so that a password can be introduced one node at a time.
func (m *Map) Shuns(node *Node) bool { return node.Shard == 0 && !node.Closed && m.Closed() }
