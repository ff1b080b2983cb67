// Package replication holds the rules by which a primary and its replicas keep one log: what a replica can
// resume from, whose acknowledgements a write waits for, and when a primary may serve. The rules are given the
// time, and open no file or socket.
//
// The log is Redis's replication stream, and an [Offset] counts its bytes. Each primary writes a [History] of its
// own, which has a replication id and branches from its predecessor's. A replica whose log is a prefix of the
// primary's history, and ends within the [Backlog], resumes as with Redis's PSYNC. Any other needs a full resync.
// A [Client] speaks the replica's side of that exchange, over any reader and writer.
//
// In a cluster the sentinels keep an in-sync set for each shard, and promote only its members. So the primary
// may acknowledge a write only when all of them have it. It cannot change the set itself, and learns of a change
// late. Its [Quorum] therefore waits for ("counts") a superset:
//
//	replica catches up -> counted -> requested -> in the set -> removal requested -> out of the set -> not counted
//
// Waiting for replicas keeps a deposed primary from acknowledging writes, but not from answering reads with old
// values. The lease does that. A replica that answers a [Heartbeat] makes a [Promise] not to become a candidate for
// as long as that asks. The primary's [Pulse] measures this time from when it sent the heartbeat, and cuts it a
// little short. The two clocks need only run at about the same rate.
//
// A replica that keeps the primary waiting, for the log or for the lease, is asked out of the set. lateness.go has the
// timers for that. They decide only how long clients wait: no guarantee depends on them.
package replication
