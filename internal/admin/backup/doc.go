// Package backup writes a cluster's data into a place, one RDB file for each shard, and knows such places.
//
// [Run] reads each shard as a replica would, from an in-sync replica if it has one, since that has every acknowledged
// write. Each file is a snapshot of one moment of its shard, but the shards' moments differ. A slot that moved between
// them could be in two files or in none, so a backup waits for running moves, and starts over if one began before the
// last snapshot did.
//
// The [Manifest] is written last, and makes the backup one. It lists the files with their checksums, and any shard
// that could not be read. Each file also carries a [Label] in its RDB header: the cluster, the shard and its slots. By
// that an import knows where a single file came from.
package backup
