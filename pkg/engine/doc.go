// Package engine embeds slotkv's data engine in a Go program: Redis's commands on data, transactions,
// blocking, pub/sub and Lua, with no sockets, files or goroutines of its own.
//
// The program is the engine's [Host]. It keeps a [Session] for each client, sets the clock, passes each
// command to [Engine.Execute], and takes the reply, in RESP, from the session. Between commands it calls
// [Engine.Maintain], which expires and evicts keys, frees memory and ends blocked commands' time-outs.
//
// An engine is not safe for concurrent use. That includes its sessions, its log and its replayers.
//
// # Copies
//
// [Engine.Save] writes the data as an RDB file, and [Engine.Load] reads one. With [Log] on, each change is
// also a record of Redis's replication stream, which a [Replayer] applies to another engine. A snapshot and
// the records after it give the same data, whatever the other engine's clock.
//
// The commands that belong to a server, such as AUTH, CLIENT, CONFIG, HELLO, INFO and SAVE, are unknown here.
package engine
