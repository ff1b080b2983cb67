// Package node is a data node: the loop, and the wiring of the parts that are its child packages.
//
// One goroutine, the loop, owns the engine and every part, so none of them has a lock. Other goroutines
// dial, shake hands, write files and send heartbeats. They reach the loop only by posting a function to its
// mailbox. The loop never waits for a disk or a peer. Where it would have to, it holds the request or the
// reply, and looks again in its next turn. It does make a small write to the AOF itself, but if that blocks,
// another goroutine becomes the loop (package standby).
//
// A turn (loop.go) has four steps:
//
//	read and execute  clients.Server batches requests for the engine, which asks Admit about each
//	ship              persistence.Shipper passes the new log to the AOF and the replicas
//	reply             clients.Server sends the replies that the commit gate releases
//	background        expiry, eviction, freeing and a running snapshot each get a bounded slice
//
// The parts know nothing of roles. This package holds what joins them:
//
//	node.go, options.go       making the parts, and passing options on to them
//	admission.go              whether a command runs now, is held, or is redirected or refused
//	membership.go, report.go  joining a cluster, and what the node tells the sentinels
//	machine.go, role.go       stepping the shard machine, and carrying out its actions
//	replication.go            becoming a primary or a replica; the streams and heartbeats between them
//	shutdown.go               stopping
//
// In a cluster, every decision is shard.Machine's. That has no I/O, so the simulator runs it too. A rule of the
// cluster's protocol does not belong here.
package node
