// Package archive keeps snapshots and the log of each shard in a place, and rebuilds the data of any moment from them.
//
//	primary ── log, commits ──► follower ── segments ──► place ◄── catalog, each second
//	replica ── snapshot ──────────────────────────────►
//
// A shard's log is kept as a [Chain]: an unbroken run of segments, and snapshots that stand at offsets of it. A follower
// stores only what a commit covers. Every in-sync replica has that, so after a failover or a restart of the archiver the
// chain goes on from the new primary's backlog. If that does not reach back far enough, a new chain begins, and the
// time until its first snapshot is a gap.
//
// The log itself has the times, as marks, and each change of the shard's slots, as claims. So whatever is fetched late
// is as exact as the rest. While a slot moves, two logs have its keys; the claims say which of them speaks for it at a
// moment, and a move needs no snapshot. coverage.go has those rules.
//
// The [Catalog] lists the chains, and is written after the files that it names. A file that it does not reach yet counts
// for nothing, so the archiver may be killed at any point.
//
// [Rebuild] replays a snapshot and the log after it. It first sorts their records by slot into a temporary file, and then
// replays some slots at a time, so its memory does not grow with the data.
package archive
