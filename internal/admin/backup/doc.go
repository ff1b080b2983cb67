// Package backup writes a cluster's data into a folder, one RDB file for each shard, and knows such folders.
//
// [Run] reads all primaries at once, as their replicas would. Each file is a snapshot of one moment of its
// shard, but the shards' moments differ. A slot that moved meanwhile could be in two files or in none, so a
// backup waits for running moves, and starts over if one began while it read.
//
// Each file carries a [Label] in its RDB header: the cluster, the shard and its slots. By the labels, [Expand]
// tells that a folder holds each slot exactly once, and an import knows which shard a file came from.
package backup
