// Package status describes a node. One typed Status stands behind INFO, ROLE, the metrics, the health checks
// and the reports to the sentinels, so they cannot disagree.
//
// A Collector takes the Status on the loop, from the node's parts and from the Role that the node gives. To
// add a figure, give Status a field, fill it in Collect, and show it in info.go, metrics.go or both.
//
// HTTP is served by other goroutines, which ask the loop for a fresh copy. If the loop is busy they serve the
// last one with its age, so a node that is stuck can still say so.
package status
