// Package clients serves a node's connections on the loop.
//
// An Acceptor takes a connection in, as far as maxclients and the process's descriptors allow. Other nodes
// use the same port and must get in when it is full, so a member gives a newcomer a moment to show that it
// is one (overflow.go). Access decides what the connection may do, from its user or from its proof of the
// cluster's secret.
//
// The Server reads all ready sockets into one shared buffer and parses them in place (read.go, input.go).
// Requests of many clients form one batch, so that the engine can overlap their cache misses. What a client
// has sent and cannot run yet moves to its own query buffer. A request that the node does not admit now is
// held: it stays there, and is offered again after Retry.
//
// A reply is written to the client's buffer at once, but may not leave until the writes that it depends on
// are safe. Flush is told the commit gate, and sends each client's output up to the first reply that must
// still wait (gate.go, output.go). So replies keep their order, and the loop never waits for a replica.
//
// A goroutine shakes hands with a TLS client (accept_tls.go). From then on netpoll.Conn opens and seals its records
// as part of each read and write, so this package sees only plain text. With io-threads, package iothread does the
// reads, the writes and the parsing, and the loop still decides what runs and what is sent.
//
// The links that carry the log between nodes are clients too. They set Consume to get their raw input, and
// Trusted to be spared the limits that memory.go puts on all others.
package clients
