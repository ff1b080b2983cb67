// Package platform has no code of its own. Its children are what the programs need of the operating system
// and of Go's runtime. They know nothing of keys, shards or maps.
//
//	netpoll    non-blocking sockets, epoll, and the mailbox by which goroutines reach a loop
//	records    the records of TLS, sealed and opened in memory for a loop
//	listen     listeners, and a bound on connections that have yet to show who they are
//	timed      connections on which each read and write has a deadline
//	trust      TLS, and proofs of the cluster's secret
//	datadir    a process's folder, and changes to files that survive a crash
//	telemetry  metrics, health and profiles over HTTP, and the logger
//	standby    a call that may block, made by a loop that another goroutine can take over
//	goheap     keeping Go's own heap small
//	bulk       copying very large values without stalling other goroutines
//	release    the programs' version
package platform
