// Package replicas carries the log from a primary to its replicas, in Redis's PSYNC protocol. Either end may
// be a Redis or Valkey server, unless the node is a member of a cluster.
//
//	primary: Shipper ─► Set ─► backlog
//	                     └───► Stream ══ snapshot, log ══► PrimaryLink ─► engine :replica
//	                                  ◄══ REPLCONF ACK ═══
//
// At a primary, the Set answers PSYNC. A replica whose history and offset are still in the backlog resumes
// from there. Any other first gets a snapshot. The loop writes straight to a replica that keeps up. For one
// that does not, its Stream turns to a spool and a goroutine, so a slow replica costs disk and not memory.
//
// At a replica, the PrimaryLink's goroutine dials, negotiates, and receives the snapshot if there is one.
// The old data stays until that has arrived whole. The connection then moves to the loop, which applies the
// log and acknowledges it in the same turn.
//
// An archiver gets the log in the same way, but in large writes, with word of how much of it has passed the gate.
//
// This package only reports acknowledgements. Which of them a write must wait for is the business of
// replication.Quorum. Waiters are the clients that ask for more with WAIT or WAITAOF.
package replicas
