// Package migration is a primary's side of an attempt to move slots: as their Source, or as their Target.
// Only the loop may use its types.
//
// A move is replication of some slots. The sentinels put an attempt into the map, and both primaries start
// their sides when they see it:
//
//  1. The target dials the source, and gets a snapshot of the slots and then their log. It applies both as
//     its own writes, so its replicas and its AOF get them too. The source goes on serving.
//  2. If the source keeps files, it asks the target to put what it has on disk, and waits for that.
//  3. When the target has nearly caught up, the source holds all commands for the slots, and ends their log.
//  4. Each side sums up its copy in a digest. The target waits until its in-sync set has the end of the log.
//     Both then report that they are ready.
//  5. If the digests agree, the sentinels flip the slots to the target. The held commands are redirected.
//
// Until it holds, a side may fail, and the sentinels then abort the attempt. After that the flip may be under
// way, so only the map can free it. shard.Machine decides on each step; this package carries it out.
package migration
