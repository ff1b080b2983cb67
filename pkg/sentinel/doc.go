// Package sentinel runs one process of slotkv's control plane. Sentinels watch the data nodes, keep the cluster
// map under Raft, and decide on failovers and slot moves. [Run] is the whole API.
//
// Unlike Redis Sentinel, a sentinel neither polls nodes nor sends them commands. Each node connects to every
// sentinel and reports its state several times a second. The sentinels send it the map, and it takes whatever
// role the map gives it. Every operation is thus a record in the map, which the next leader can carry on.
//
//	nodes --reports--> watch --opinion, by gossip--> the leader's lead
//	  ^                  ^                                  | changes
//	  +-------map--------+------------- Raft <--------------+
//
// The rules are in internal/cluster/planner, which does no I/O. This package gives them a clock and
// connections, in these goroutines:
//
//   - watch judges the nodes by their reports, gossips that opinion, and sends each new map to the nodes. It
//     never waits for a disk or for Raft, because its pauses would delay the detection of failures.
//   - lead, on the leader, joins the voters' opinions, asks the planner for changes, and commits them.
//   - manageMembership founds the Raft group, and on the leader replaces dead sentinels with blank ones.
//   - saveMaps keeps a copy of the map, from which clients are answered after a restart.
//
// If most of the sentinels' folders are lost or out of date, `clusterctl recover` has one sentinel ask all the others, and
// them the nodes, for the maps that they hold (survey.go). It then starts afresh, as the first voter of a new Raft group
// with the newest map, and the others follow (recovery.go).
//
// One TCP port serves four kinds of connection, which serve tells apart by their requests: nodes
// (node_link.go), other sentinels (package gossip), clusterctl (admin.go), whose commands are forwarded to the
// leader, and Redis Sentinel's clients (session.go, discovery.go, pubsub.go). Where the cluster has a secret,
// the first three must prove it (auth.go).
//
// docs/control-plane.md describes the protocol, and docs/failover.md follows a failover through the code.
package sentinel
