// Package importer copies data into a cluster, from files or from live servers. It is a replica at one end and
// an ordinary client at the other, so neither end needs to know of it.
//
//	file or server -> commands -> copier -> target -> each slot's primary
//	                                |
//	                          scratch engine
//
// A snapshot is decoded into commands. The copier builds each value in a scratch engine, and sends it as one
// RESTORE; the target pipelines requests to the slots' owners, and follows moves and failovers. Files are read
// twice, because their checksum comes last and a damaged one must not change the cluster.
//
// A live server has one follower for each shard, which copies its snapshot and then its log. A logged command
// whose keys lie in several slots runs in the scratch engine, on copies of those keys. Since the copy runs
// behind its source, all deadlines are postponed until the end, and the source's log says when a key expires.
//
// A dry run gives a source's snapshots to a copier too, but looks at its requests instead of sending them.
//
// Unlike the operations of the package admin, an import does the work itself, so an interrupted one leaves part
// of the data. The map therefore lists it as unfinished from before its first write until it has succeeded.
package importer
