// Package commands holds the commands on data, a family to a few files. [New] lists the families.
//
// A command is one entry in its family's table. Arity checks, routing, ACL, COMMAND and the reference follow
// from the entry, so adding one takes only that file and a transcript. doc_test.go says how to record it.
//
//	{Name: "hdel", Arity: -3, Flags: engine.Write | engine.Fast, Keys: key.Use(engine.RW | engine.Delete),
//		ACL: engine.Hash, Run: hdel, Doc: doc("key field [field ...]", "Removes fields.", "O(1) for each field")},
//
// A handler parses, looks up, checks, changes and replies, in that order. Nothing can be rolled back, so every
// error comes before the first change. After each change it calls Call.Changed, and the request is logged as
// it came. If that would not have the same effect again, because it is random, blocks or depends on the
// clock, the handler logs its effect with Call.LogAs. A command from a log must not be refused for a limit,
// which may have been higher where it first ran.
//
// Handlers know nothing of sockets, slots or protocol versions. Their arguments are borrowed from the read
// buffer, and the common ones allocate nothing. The data structures are in packages of their own, such as
// dict, list and zset; docs/value-types.md says how to add one.
package commands
