// Package persistence gets data out of the engine and back in: as a log, as snapshots, and as the files that
// are made of them. It knows nothing of replicas.
//
//	            ┌─ Shipper ─────► Store (the AOF), and any other Sink
//	engine ─────┤
//	   ▲        └─ Snapshotter ─► spool ─► a goroutine ─► a file or a socket
//	   └────────── Loader ◄────── a goroutine that decodes a snapshot or a log
//
// The Shipper takes the engine's new log once in each turn, and gives every sink the same bytes. It also
// keeps the History that says whose log this is.
//
// The Snapshotter runs one snapshot at a time, a slice in each turn. It ships the log just before it begins
// one, so each snapshot stands at an exact offset, and a snapshot plus the log from there is the whole data.
// Saving, rewriting the AOF, a full resync and a slot move all rest on that. The goroutine at the spool's other
// end compresses the long strings, and adds the checksum.
//
// The Store owns the snapshot file and the AOF. It starts saves and rewrites by the configured rules, and
// loads the newer of the two files at the start (newest.go). Goroutines do its writing, and the loop reads
// their Progress. When too much waits for them, Congested makes the node hold further writes.
package persistence
