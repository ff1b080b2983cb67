// Package raftlog keeps the cluster map under Raft (hashicorp/raft), and a sentinel's state on disk.
//
// An entry of the log is a batch of planner.Change. Every sentinel applies it with planner.Apply, which is
// deterministic and checks each change's preconditions again, so all compute the same map and a change that
// was decided on an old map does nothing. A sentinel that cannot read an entry, or store one, stops.
//
// A [Store] is the sentinel's folder:
//
//	raft.db         Raft's log and votes, and the sentinel's [Identity]
//	snapshots/      the map and its latest events
//	last-map.json   a copy of the map, for answering clients while there is no leader, and for a recovery
//	recovery.json   only for a moment: what replaces all of those in a recovery
//
// The id lives in the same file as the votes. A sentinel that loses its folder is therefore a new, blank
// server, which the leader must add to the group. A server's Raft address is its id, and Options.Dial resolves it.
//
// A new leader may not yet have applied all that its predecessors committed. [Log.Leading] is true only once a
// barrier has shown that it has, and nothing is decided before that.
package raftlog
