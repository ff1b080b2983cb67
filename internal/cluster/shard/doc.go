// Package shard holds a data node's side of the cluster's rules, as package planner holds the sentinels'. It
// does no I/O and is given the time, so that internal/node and the simulator in test/sim run the same code.
//
// A node does what the latest map says. [RoleIn] derives its [Role]; when that differs from the one that it has,
// the node leaves the old role completely before it takes the new one. In a fenced shard it has stopped
// replicating, and [Candidacy] says when it may report its position as final and so become a candidate.
//
// A primary runs a write at once, and holds the reply. Its [Gate] says how much of the log replies may show:
//
//	0 ......... released ................. end of the log
//	  replies may go    | waits for the in-sync replicas and the AOF
//
// The gate also gives the end of the lease, after which nothing may be sent at all. Whom it waits for is decided
// by replication.Quorum.
//
// The rest serves three less common events:
//
//   - A crash of the whole in-sync set. [Receipts] record on disk where a run puts each write before it
//     acknowledges it, from which the sentinels tell whether any was lost.
//   - A planned failover. [Yield] says when the primary has drained and must stop serving.
//   - A slot move. [Migration] is the state of its source or its target.
package shard
