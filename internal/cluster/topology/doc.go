// Package topology holds the cluster map, and the messages that nodes, sentinels and clusterctl exchange about
// it. It has types and queries, and no rules: package planner changes the map, and package shard obeys it.
//
// The [Map] is the only authority on who does what. It lists each [Node], each [Shard] with its primary, in-sync
// set and slots, and each [Move] of slots. A published map is never changed, so goroutines share it freely.
//
//	node --Report, several times a second--> every sentinel      report.go, wire.go
//	node <--Map, or a Patch to the last one-- every sentinel      map.go, patch.go
//	node <--Settings, when they change------- every sentinel      settings.go, users.go
//	clusterctl --a request, or CmdStatus----> any sentinel        admin.go
//	node --Holding, when it is asked--------> a sentinel          recovery.go
//
// Both directions carry state and not commands. A [Report] repeats what the node wants for as long as it wants
// it, so a lost message or a new leader needs no recovery.
//
// Roles belong to a [Member], which is one run of a node's process. A node that restarts may have lost data, and
// so holds no role until it has earned one again.
//
// Four counters order things:
//
//	Map.Version     rises with each change that nodes are told of
//	Shard.Version   rises with each change of the shard's roles; requests name it, and so apply only once
//	Shard.Epoch     numbers primaries, as Redis Cluster's configEpoch does
//	Term            is random for each leader, and shows that sentinels run on an old copy of their folders
//
// The JSON of these types is stored in Raft's log and read by other releases. A change to it needs a new [Protocol].
package topology
