// Package engine runs commands against the keyspace. It holds what all families of commands share: sessions,
// the log, transactions, blocking, pub/sub, client tracking, expiry and eviction. It has no sockets or files,
// and only one goroutine at a time may use it. The program around it is its [Host]: a node, or pkg/engine.
//
// # A request
//
//	Prepare ─► validate ─► Host.Admit ─► evict ─► Command.Run ─► end the log's unit ─► serve the blocked
//
// [Engine.Prepare] looks up a batch's commands and prefetches their keys, so that the cache misses overlap.
// [Engine.Execute] then checks one request against its [Command], which is the only declaration of its arity,
// keys, permissions and tips. The host may refuse or hold the request; that is where redirection, leases and
// pauses come in. The handler gets a [Call], and reports each change with [Call.Changed]. That one call dirties
// watches, signals blocked clients, invalidates tracked keys, publishes the event and has the request logged.
//
// # The log
//
// The [Log] is Redis's replication stream. It has effects: a command that is random or depends on the clock
// logs what it did, and an expiry or eviction is a DEL. Replicas, the AOF and slot migrations all read it. A
// [Replayer] applies it, and snapshots too, which are decoded into commands. So there is one way to write data,
// and a value type needs no loader.
//
// A reply may tell of a write that is not yet durable. The engine remembers where each slot was last written,
// and sets Session.Needs to the offset that the reply depends on. The host holds the reply until that offset is
// committed. The engine itself never waits.
//
// # Load
//
// Brief commands are timed only now and then, and one sample stands for the calls up to the next. The same samples, and the
// calls that are always timed, are charged to their slots and to a table of [HotKeys]. So an untimed call does nothing for
// that. The arena keeps each slot's memory, and [Engine.Survey] finds the biggest keys in the background.
//
// # Background work
//
// The host sets the clock, and between batches calls [Engine.TimeOut], [Engine.Expire], [Engine.Evict] and
// [Engine.Reclaim], and hz times a second [Engine.Tick]. Each takes a short step. Writers also do such work in
// proportion to what they cause, so memory stays bounded when the host has no time to spare.
package engine
