// Package local runs a whole cluster on loopback, for trying things out: three sentinels and some nodes, each a
// real process with a folder and a log of its own. [Run] starts them, forms the cluster through the package
// admin, and reports the processes that exit. It does not restart them, so that a failover can be watched.
//
// The processes are in a process group of their own. Ctrl-C therefore reaches only the caller, which stops the
// nodes before the sentinels that they need for a clean stop. The group's leader is a shell that terminates
// the group when its input closes, so nothing is left behind even if the caller is killed.
package local
