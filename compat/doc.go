// Package compat drives real client libraries, with their default options, against slotkv's programs.
// It is a module of its own, so that the product does not depend on those libraries.
//
// The tests share three deployments: one node, a sharded cluster, and an unsharded one behind sentinels.
// Those that kill nodes run alone and restore them; all others run in parallel, on keys of their own.
// The programs for the libraries of other languages are in testdata.
package compat
