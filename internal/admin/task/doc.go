// Package task runs the goroutines of an import or a backup: one for each shard, which fail together, and one
// that reports their progress each second.
package task
